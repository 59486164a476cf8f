"""Known samples, suggested samples and alternative groupings, on the reference sets.

python -m benchmarks.steering [known] [suggestions] [alternatives]

Scores are V-measures on the samples that are not known, with any that were set aside as one more cluster.
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import adjusted_rand_score, v_measure_score
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.auto import compute_v_measure, count_classes, print_dataframe
from benchmarks.common import DATA_DIRECTORY
from benchmarks.simulations import draw_random_rows, get_classes
from core.analysis import run
from core.numerics.typing import IntArray
from core.pipelines.auto.views import View
from core.preprocessing.emsc import EMSC
from core.reading import read
from core.recipe import Recipe
from core.result import Result
from core.spectra import Spectra
from core.stages import Stages
from core.steering import alternatives, suggest_sample

MAX_SAMPLE_COUNT = 300
KNOWN_SEEDS, SUGGESTION_SEEDS = range(100, 105), range(100, 102)
PLS_COMPONENT_COUNT = 5


def draw_known_rows(spectra: Spectra, count_per_class: int, seed: int) -> IntArray:
    """Draw `count_per_class` rows of each class, and leave at least one of a class of two or more."""
    rng, classes = np.random.default_rng(seed), get_classes(spectra)
    members = [rng.permutation(np.flatnonzero(classes == code)) for code in np.unique(classes)]
    return np.concatenate([rows[: min(count_per_class, max(len(rows) - 1, 1))] for rows in members])


def run_with_known(spectra: Spectra, rows: IntArray, stages: Stages, k: int | None = None) -> Result:
    """Run Auto with the labels of `rows` as known classes."""
    known = {spectra.names[row]: str(get_classes(spectra)[row]) for row in rows}
    return run(spectra, Recipe(auto=True, k=k, known=known), stages=stages)


def score_unknown_rows(spectra: Spectra, rows: IntArray, clusters: IntArray) -> float:
    """Compute the V-measure of `clusters` without `rows`."""
    return float(v_measure_score(np.delete(get_classes(spectra), rows), np.delete(clusters, rows)))


def measure_known(spectra: Spectra) -> dict[str, float]:
    """Compare Auto with two classifiers after EMSC, all given the same three samples of each class."""
    classes, stages, scores = get_classes(spectra), Stages(), []
    values = View("EMSC", (EMSC(keep_bad_fits=True),)).transform_spectra(spectra)
    for seed in KNOWN_SEEDS:
        rows = draw_known_rows(spectra, 3, seed)
        pls = PLSRegression(min(PLS_COMPONENT_COUNT, len(rows) - 2), scale=False)
        pls.fit(values[rows], pd.get_dummies(classes[rows], dtype=float))
        partitions = {
            "PLS-DA": pls.predict(values).argmax(axis=1),
            "nearest neighbour": KNeighborsClassifier(1).fit(values[rows], classes[rows]).predict(values),
            "Auto, true k": run_with_known(spectra, rows, stages, count_classes(spectra)).clusters,
            "Auto, no k": run_with_known(spectra, rows, stages).clusters,
        }
        scores.append(
            {name: score_unknown_rows(spectra, rows, labels) for name, labels in partitions.items()}
        )
    means = {name: float(np.mean([score[name] for score in scores])) for name in scores[0]}
    return means | {"better classifier": max(means["PLS-DA"], means["nearest neighbour"])}


def measure_suggestions(spectra: Spectra) -> dict[str, float]:
    """Start from one known sample of each class, and add twice as many: suggested, or at random."""
    k, stages, scores = count_classes(spectra), Stages(), []
    for seed in SUGGESTION_SEEDS:
        suggested = initial = draw_known_rows(spectra, 1, seed)
        for _ in range(2 * k):
            name = suggest_sample(run_with_known(spectra, suggested, stages, k), stages=stages)
            assert name is not None
            suggested = np.append(suggested, spectra.names.index(name))
        others = np.delete(np.arange(len(spectra)), initial)
        random = np.append(initial, np.random.default_rng(seed).choice(others, 2 * k, replace=False))
        # Both are scored on the same samples, so removing the hard ones gains nothing.
        omitted = np.union1d(suggested, random)
        results = (run_with_known(spectra, rows, stages, k) for rows in (random, suggested))
        scores.append([score_unknown_rows(spectra, omitted, result.clusters) for result in results])
    return dict(zip(("random", "suggested"), np.mean(scores, axis=0), strict=True))


def measure_alternatives(spectra: Spectra) -> dict[str, float]:
    """Score Auto, and the best of Auto and its first two alternatives."""
    stages, scores = Stages(), {}
    for title, k in (("true k", count_classes(spectra)), ("no k", None)):
        first = run(spectra, Recipe(auto=True, k=k), stages=stages)
        results = [first, *alternatives(first, stages=stages)[:2]]
        v_measures = [compute_v_measure(result) for result in results]
        indices = [adjusted_rand_score(get_classes(spectra), result.clusters) for result in results]
        scores[f"Auto, {title}"] = v_measures[0]
        scores[f"gain, {title}"] = max(v_measures) - v_measures[0]
        scores[f"ARI gain, {title}"] = max(indices) - indices[0]
    return scores


def report_section(title: str, measure: Callable[[Spectra], dict[str, float]]) -> None:
    """Print `measure` of each reference set, and its means by directory."""
    rows = {}
    for directory in ("spectra", "more"):
        for path in sorted((DATA_DIRECTORY / directory).glob("*.csv")):
            spectra = draw_random_rows(np.random.default_rng(1), read(path), MAX_SAMPLE_COUNT)
            rows[directory, path.stem] = measure(spectra)
            print(path.stem, file=sys.stderr)
    table = pd.DataFrame(rows).T.rename_axis(["directory", "set"])
    print_dataframe(title, table)
    means = table.groupby("directory").mean()
    means.loc["all"] = table.mean()
    print_dataframe("Means", means)


if __name__ == "__main__":
    sections = {
        "known": measure_known,
        "suggestions": measure_suggestions,
        "alternatives": measure_alternatives,
    }
    for section in sys.argv[1:] or sections:
        report_section(section, sections[section])
