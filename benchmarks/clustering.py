"""Quality, speed and memory of the clusterers: `python -m benchmarks.clustering [SECTION ...]`."""

import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import minmax_scale

from benchmarks.common import DATA_DIRECTORY, load_reference_set, measure_min_seconds, print_table
from core.clustering.base import Clusterer
from core.clustering.density_peaks import DensityPeaks, TsneDensityPeaks
from core.clustering.fuzzy import FuzzyCMeans, IntervalFuzzyCMeans
from core.clustering.fuzzy_iteration import fit_fuzzy_c_means
from core.clustering.ward import Ward
from core.evaluation.choose_k import survey_k
from core.metrics.external import compute_external_score
from core.numerics.pca import normalize_points
from core.numerics.typing import FloatArray, IntArray
from core.preprocessing.chain import advance, start
from core.preprocessing.emsc import EMSC

SEED_COUNT = 3
DRAW_COUNT = 100
SPEED_SHAPES = [(1000, 1000), (5000, 500)]


def compute_score(name: str, classes: IntArray, labels: IntArray) -> float:
    """Compute the external score `name` of the cluster `labels` against `classes`."""
    return float(compute_external_score(name, classes, labels[None])[0])


count_misclassified = partial(compute_score, "misclassified")
compute_v_measure = partial(compute_score, "v_measure")


def load_reference_table(name: str) -> tuple[FloatArray, IntArray]:
    """Load a non-spectral reference table.

    Parameters
    ----------
    name : str
        The stem of its CSV file.

    Returns
    -------
    tuple[ndarray of float, ndarray of int]
        The values and the class codes.
    """
    table = pd.read_csv(DATA_DIRECTORY / "tables" / f"{name}.csv")
    return table.drop(columns=["sample", "label"]).to_numpy(float), pd.factorize(table["label"])[0]


def mask_random_cells(values: FloatArray, missing_fraction: float, seed: int) -> FloatArray:
    """Set random cells to NaN, leaving at least one value in every row.

    Parameters
    ----------
    values : ndarray of float
        The complete matrix. Not modified.
    missing_fraction : float
        The fraction of cells to set to NaN.
    seed : int
        Seeds the choice of cells.

    Returns
    -------
    ndarray of float
        The incomplete copy.
    """
    rng = np.random.default_rng(seed)
    priorities = rng.random(values.shape)
    priorities[np.arange(len(values)), rng.integers(values.shape[1], size=len(values))] = np.inf
    incomplete = values.copy()
    incomplete.flat[priorities.argsort(axis=None)[: round(missing_fraction * values.size)]] = np.nan
    return incomplete


def _iterate_corrected_sets() -> Iterator[tuple[Any, FloatArray, IntArray]]:
    """Yield each set's baseline row, values after EMSC (bad fits kept, as in the baseline) and classes."""
    for baseline in pd.read_csv(DATA_DIRECTORY / "baseline.csv").itertuples():
        spectra = advance(start(load_reference_set(baseline.name)), EMSC(keep_bad_fits=True)).spectra
        yield baseline, spectra.values, pd.factorize(spectra.samples["label"])[0]


def _append_mean_row(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [*rows, {"set": "mean", **pd.DataFrame(rows).mean(numeric_only=True)}]


def _generate_four_groups(sample_count: int, feature_count: int) -> FloatArray:
    rng = np.random.default_rng(0)
    means = rng.normal(size=(4, feature_count))
    return means[np.arange(sample_count) % 4] + rng.normal(size=(sample_count, feature_count))


def report_spectra() -> None:
    """Print each clusterer's V-measure on the reference spectra."""
    rows = [
        {"set": baseline.name}
        | {
            name: round(compute_v_measure(classes, method(n_clusters=baseline.k).fit_predict(values)), 2)
            for name, method in Clusterer.get_registry().items()
            if not method.accepts_missing
        }
        for baseline, values, classes in _iterate_corrected_sets()
    ]
    print_table("V-measure after EMSC, on all features, at the true k", _append_mean_row(rows))


def report_choice_of_k() -> None:
    """Print the suggested k and its V-measure on the reference spectra."""
    rows = []
    for baseline, values, classes in _iterate_corrected_sets():
        k = survey_k(values).suggested
        rows.append(
            {
                "set": baseline.name,
                "true k": baseline.k,
                "suggested k": k,
                "peak silhouette k": baseline.peak_silhouette_k,
                "V at true": round(baseline.v_measure, 2),
                "V at suggested": round(
                    compute_v_measure(classes, Ward(n_clusters=k).fit_predict(values)), 2
                ),
                "V at peak": round(baseline.v_measure_at_peak_k, 2),
            }
        )
    print_table("Choosing k for Ward after EMSC", _append_mean_row(rows))


def report_density_peaks() -> None:
    """Print the scores and times of the density peak clusterers on the reference tables."""
    rows = []
    for name in ("aggregation", "r15", "d31", "iris", "wine", "pima", "waveform"):
        values, classes = load_reference_table(name)
        if values.shape[1] > 2:
            values = minmax_scale(values)
        row: dict[str, Any] = {"table": name}
        for method, seed_count in ((DensityPeaks, 1), (TsneDensityPeaks, SEED_COUNT)):
            start_time = time.perf_counter()
            fits = [
                method(n_clusters=int(classes.max()) + 1, random_state=s).fit(values)
                for s in range(seed_count)
            ]
            row[f"{method.name} seconds"] = (time.perf_counter() - start_time) / seed_count
            for title, score_name in (("F", "f_measure"), ("NMI", "nmi")):
                scores = [compute_score(score_name, classes, fit.labels_) for fit in fits]
                range_text = f" ({min(scores):.2f} to {max(scores):.2f})" if np.ptp(scores) else ""
                row[f"{method.name} {title}"] = f"{np.mean(scores):.3f}{range_text}"
        rows.append(row)
    print_table(
        f"Density peaks at the true k ({SEED_COUNT} seeds; over two features: scaled to [0, 1])", rows
    )


def report_fuzzy_c_means() -> None:
    """Print the errors of fuzzy c-means on incomplete tables, with intervals and with mean imputation."""
    rows = []
    for name in ("iris", "wine", "bupa"):
        values, classes = load_reference_table(name)
        if name != "iris":
            values = minmax_scale(values)
        k = int(classes.max()) + 1
        for missing_fraction in (0, 0.1, 0.2):
            errors = []
            for seed in range(DRAW_COUNT if missing_fraction else 1):
                incomplete = mask_random_cells(values, missing_fraction, seed)
                direct = IntervalFuzzyCMeans(n_clusters=k).fit_predict(incomplete)
                imputed = FuzzyCMeans(n_clusters=k).fit_predict(SimpleImputer().fit_transform(incomplete))
                errors.append([count_misclassified(classes, direct), count_misclassified(classes, imputed)])
            means = np.mean(errors, axis=0)
            rows.append(
                {
                    "table": name,
                    "missing": f"{missing_fraction:.0%}",
                    "fcm_nni": means[0],
                    "means + fcm": means[1],
                }
            )
    print_table(f"Misclassified, mean of {DRAW_COUNT} draws (wine and bupa scaled to [0, 1])", rows)


def report_speed() -> None:
    """Print the speed of fuzzy c-means and density peaks relative to scikit-fuzzy and pydpc."""
    rows = [
        compare_speed(_generate_four_groups(*shape))
        for compare_speed in (_compare_fuzzy_speed, _compare_density_peaks_speed)
        for shape in SPEED_SHAPES
    ]
    print_table("Speed relative to other libraries", rows)


def _compare_fuzzy_speed(values: FloatArray) -> dict[str, Any]:
    import skfuzzy

    initial_memberships = np.random.default_rng(0).dirichlet(np.ones(4), len(values))
    # scikit-fuzzy has another stopping criterion, so it runs a fixed, equal number of iterations.
    fit = fit_fuzzy_c_means(normalize_points(values), initial_memberships, 2.0)
    run_reference = partial(skfuzzy.cmeans, values.T, 4, 2.0, 0, fit.steps, init=initial_memberships.T)
    np.testing.assert_allclose(fit.memberships, run_reference()[1].T, atol=1e-6)
    seconds = measure_min_seconds(
        lambda: fit_fuzzy_c_means(normalize_points(values), initial_memberships, 2.0), 9
    )
    return _build_speed_row("fcm", "scikit-fuzzy", values, seconds, measure_min_seconds(run_reference, 9))


def _compare_density_peaks_speed(values: FloatArray) -> dict[str, Any]:
    import pydpc

    def run_reference() -> None:
        graph = pydpc.Cluster(values, autoplot=False)
        graph.assign(0, np.sort(graph.delta)[-5])

    seconds = measure_min_seconds(lambda: DensityPeaks(n_clusters=4).fit(values), 7)
    return _build_speed_row("dpc", "pydpc", values, seconds, measure_min_seconds(run_reference, 2))


def _build_speed_row(
    method: str, library: str, values: FloatArray, seconds: float, reference_seconds: float
) -> dict[str, Any]:
    size = "{:,} x {:,}".format(*values.shape)
    return {
        "method": method,
        "reference": library,
        "size": size,
        "s": seconds,
        "reference s": reference_seconds,
        "ratio": reference_seconds / seconds,
    }


def report_scaling() -> None:
    """Print each clusterer's time and peak memory on 10,000 x 1,000."""
    # Use one process per method, because `ru_maxrss` is the maximum over the process lifetime.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        print_table("10,000 x 1,000", list(pool.map(_measure_at_scale, Clusterer.get_registry())))


def _measure_at_scale(name: str) -> dict[str, Any]:
    method, values = Clusterer.get_by_name(name), _generate_four_groups(10_000, 1000)
    if method.accepts_missing:
        values = mask_random_cells(values, 0.1, seed=0)
    seconds = measure_min_seconds(lambda: method(n_clusters=4).fit(values), 1)
    return {
        "method": name,
        "seconds": seconds,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }


if __name__ == "__main__":
    # `scale` runs first, because a child process inherits the `ru_maxrss` of its parent.
    sections = {
        "scale": report_scaling,
        "spectra": report_spectra,
        "choice": report_choice_of_k,
        "peaks": report_density_peaks,
        "fuzzy": report_fuzzy_c_means,
        "speed": report_speed,
    }
    for name in sys.argv[1:] or sections:
        sections[name]()
