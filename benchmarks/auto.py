"""Auto's recovery of known classes.

python -m benchmarks.auto [sets] [stress] [planted] [null] [foreign] [speed]

Scores are V-measures, with any samples that were set aside as one more cluster.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import v_measure_score

from benchmarks import reference_implementations as references
from benchmarks.common import DATA_DIRECTORY, load_reference_set, measure_min_seconds, print_table
from benchmarks.simulations import (
    BASELINE_RECIPE,
    SIMULATIONS,
    Rng,
    add_baselines,
    add_noise,
    add_outliers,
    add_scatter,
    build_labelled_spectra,
    compute_gaussian,
    draw_classes,
    draw_concentrations,
    draw_pure_spectra,
    draw_random_rows,
    drop_half_of_classes,
    get_classes,
)
from core.analysis import auto, run
from core.pipelines.auto.foreign import measure_novelty
from core.pipelines.auto.subsample import draw_subsample
from core.recipe import Recipe
from core.result import Result
from core.spectra import Spectra
from core.stages import Stages

DRAW_COUNT = 12
COLLECTIONS = ("spectra", "more")


def count_classes(spectra: Spectra) -> int:
    """Count the distinct classes of labelled `spectra`."""
    return len(np.unique(get_classes(spectra)))


def compute_v_measure(result: Result) -> float:
    """Compute the V-measure of `result`, with excluded samples as one more cluster."""
    return float(v_measure_score(get_classes(result.spectra), result.clusters))


def run_with_and_without_k(spectra: Spectra) -> tuple[Result, Result]:
    """Run Auto on `spectra` at the true k, and with k chosen automatically."""
    recipe, stages = Recipe(auto=True), Stages()
    return run(spectra, recipe.but(k=count_classes(spectra)), stages=stages), run(
        spectra, recipe, stages=stages
    )


def list_reference_sets() -> list[str]:
    """List the names of the reference sets of spectra."""
    return pd.read_csv(DATA_DIRECTORY / "baseline.csv")["name"].tolist()


def print_dataframe(title: str, table: pd.DataFrame) -> None:
    """Print `table` with its index, rounded to 3 decimals."""
    print_table(title, table.round(3).reset_index().to_dict("records"))


def report_reference_sets() -> None:
    """Print the V-measures of EMSC with Ward's method and of Auto, for each collection of labelled sets."""
    for collection in COLLECTIONS:
        rows = {}
        for path in sorted((DATA_DIRECTORY / collection).glob("*.csv")):
            print(path.stem, file=sys.stderr)
            spectra = load_labelled_set(path)
            baseline = compute_v_measure(run(spectra, BASELINE_RECIPE.but(k=count_classes(spectra))))
            true_k_result, free_k_result = run_with_and_without_k(spectra)
            rows[path.stem] = {
                "all features": baseline,
                "Auto": (score := compute_v_measure(true_k_result)),
                "gain": score - baseline,
                "Auto, no k": compute_v_measure(free_k_result),
                "classes": count_classes(spectra),
                "proposed k": free_k_result.k,
            }
        table = pd.DataFrame(rows).T.rename_axis("set")
        table.loc["mean"] = table.mean()
        print_dataframe(f"The sets of {collection}", table)


def load_labelled_set(path: Path) -> Spectra:
    """Load the column `label` and the columns with a numeric header from the CSV file `path`."""
    table = pd.read_csv(path)
    axis = pd.to_numeric(table.columns, errors="coerce").to_numpy()
    is_point = ~np.isnan(axis)
    return Spectra(table.loc[:, is_point].to_numpy(float), axis[is_point], table[["label"]], label="label")


def report_robustness() -> None:
    """Print Auto's V-measure on perturbed reference sets and on simulations."""
    rng = np.random.default_rng(0)
    reference_sets = [draw_random_rows(rng, load_reference_set(name)) for name in list_reference_sets()]
    perturbations: dict[str, Callable[[Rng, Spectra], Spectra]] = {
        "30 samples": partial(draw_random_rows, size=30),
        "half the classes": drop_half_of_classes,
        "noise": add_noise,
        "baselines": add_baselines,
        "outliers": add_outliers,
    }
    families = {
        f"reference sets, {name}": [perturb(rng, s) for s in reference_sets]
        for name, perturb in perturbations.items()
    }
    families |= {
        f"simulated, {name}": [simulate(rng) for _ in range(DRAW_COUNT)]
        for name, simulate in SIMULATIONS.items()
    }
    rows = {}
    for name, family in families.items():
        baseline_scores = np.array(
            [
                compute_v_measure(run(spectra, BASELINE_RECIPE.but(k=count_classes(spectra))))
                for spectra in family
            ]
        )
        true_k_scores, free_k_scores = np.array(
            [list(map(compute_v_measure, run_with_and_without_k(spectra))) for spectra in family]
        ).T
        rows[name] = {
            "all features": baseline_scores.mean(),
            "Auto": true_k_scores.mean(),
            "worst change": (true_k_scores - baseline_scores).min(),
            "Auto, no k": free_k_scores.mean(),
        }
    print_dataframe("Perturbed and simulated sets", pd.DataFrame(rows).T.rename_axis("family"))


def report_planted_bands() -> None:
    """Print the recovery of three weak marker bands among three nuisance bands and a noisy region."""
    rng, axis, width = np.random.default_rng(0), np.arange(1000.0), 10
    rows = []
    for noise in np.repeat([0.01, 0.03, 0.06], DRAW_COUNT):
        classes, centres = draw_classes(rng), rng.permutation(np.linspace(80, 920, 7))
        marker_bands, nuisance_bands = np.array(
            [compute_gaussian(axis, centre, width) for centre in centres[:6]]
        ).reshape(2, 3, -1)
        concentrations = np.column_stack([rng.permutation(classes.max() + 1)[classes] for _ in marker_bands])
        values = 3 * compute_gaussian(axis, 500, 200) + 0.08 * rng.normal(concentrations, 0.1) @ marker_bands
        values += rng.normal(0, 0.4, (len(classes), 3)) @ nuisance_bands
        values = rng.normal(values, noise * np.where(abs(axis - centres[6]) < 50, 5, 1))
        result = auto(spectra := build_labelled_spectra(values, classes), count_classes(spectra))
        centre_distances = abs(axis[:, None] - centres[:3]).min(axis=1)
        rows.append(
            {
                "noise": noise,
                "V-measure": compute_v_measure(result),
                "planted points covered": np.isin(
                    np.flatnonzero(centre_distances <= width), result.selected
                ).mean(),
                "reported points on planted bands": np.mean(centre_distances[result.selected] <= 3 * width),
            }
        )
    print_dataframe(
        "Planted bands, a step of 0.08 between classes", pd.DataFrame(rows).groupby("noise").mean()
    )


def report_false_positives() -> None:
    """Print how often Auto reports groups in mixtures that have none."""
    rng = np.random.default_rng(0)
    rows: list[tuple[int, bool, float]] = []
    for size in np.repeat([10, 30, 100, 300], 30):
        shape = int(size), int(rng.integers(1, 20))
        concentrations = rng.normal(1, 0.1, shape), rng.lognormal(0, 0.6, shape), rng.random(shape)
        values = concentrations[len(rows) % 3] @ draw_pure_spectra(rng, shape[1], 0.02, 300)
        account = auto(Spectra(add_scatter(rng, values, 0.01), np.arange(300.0))).account
        assert account is not None
        rows.append((size, account.supported, account.candidates["separation"].max()))
    table = pd.DataFrame(rows, columns=["samples", "supported", "separation"]).groupby("samples")
    summary = table.agg(
        sets=("supported", "size"), false_positives=("supported", "sum"), highest=("separation", "max")
    )
    print_dataframe("Mixtures without groups, and their highest separation", summary)


def report_foreign_spectra() -> None:
    """Print the detections before and after adding a band of twice the height to 1 spectrum in 200."""
    rng = np.random.default_rng(0)
    families = {"reference sets": [load_reference_set(name) for name in list_reference_sets()]}
    for name, simulate in SIMULATIONS.items():
        families[name] = [simulate(rng) for _ in range(DRAW_COUNT)]
    rows = []
    for family, data_sets in families.items():
        for spectra in data_sets:
            values, voted_rows = spectra.values.copy(), draw_subsample(spectra, 0).rows
            unmodified_count = measure_novelty(values, voted_rows, is_spectral=True).is_foreign.sum()
            band = compute_gaussian(np.linspace(0, 1, values.shape[1]), rng.uniform(0.1, 0.9), 0.01)
            values[::200] += 2 * np.median(np.ptp(values, axis=1)) * band
            is_detected = measure_novelty(values, voted_rows, is_spectral=True).is_foreign[::200]
            rows.append((family, len(values), unmodified_count, len(is_detected), is_detected.sum()))
    table = pd.DataFrame(
        rows, columns=["family", "spectra", "foreign before planting", "planted", "detected"]
    )
    print_dataframe("Foreign spectra", table.groupby("family", sort=False).sum())


def report_speed() -> None:
    """Print the time of Auto on 200 x 3,500, relative to one scikit-learn curve."""
    rng, classes = np.random.default_rng(0), np.arange(200) % 4
    values = add_scatter(
        rng, draw_concentrations(rng, classes, 10, 0.1, 3) @ draw_pure_spectra(rng, 10, 0.01, 3500), 0.01
    )
    seconds = measure_min_seconds(partial(auto, build_labelled_spectra(values, classes)))
    subsets = [np.arange(count) for count in range(50, 3500, 100)]
    curve_seconds = 3500 * references.measure_sklearn_seconds(values, 4, classes, subsets)
    print_table(
        "200 x 3,500",
        [{"Auto (s)": seconds, "scikit-learn curve (s)": curve_seconds, "ratio": seconds / curve_seconds}],
    )


if __name__ == "__main__":
    sections = {
        "sets": report_reference_sets,
        "stress": report_robustness,
        "planted": report_planted_bands,
        "null": report_false_positives,
        "foreign": report_foreign_spectra,
        "speed": report_speed,
    }
    for section in sys.argv[1:] or ["sets"]:
        sections[section]()
