"""Implementations with other libraries, against which the benchmarks compare."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import fastcluster
import numpy as np
from joblib import Parallel, cpu_count, delayed
from scipy.cluster.hierarchy import fcluster
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import silhouette_score, v_measure_score

from benchmarks.common import measure_min_seconds
from core.numerics.typing import FloatArray, IntArray


def run_sklearn_loop(
    values: FloatArray, k: int, classes: IntArray | None, subsets: Sequence[IntArray]
) -> list[float]:
    """Run Ward, the silhouette and the V-measure on each subset with scikit-learn, as the paper does.

    Parameters
    ----------
    values : ndarray of float
        The sample-by-feature matrix.
    k : int
        The number of clusters.
    classes : ndarray of int or None
        Class codes. None skips the V-measure.
    subsets : Sequence[ndarray of int]
        The column indices of each subset.

    Returns
    -------
    list[float]
        One silhouette per subset.
    """
    scores = []
    for subset in subsets:
        subset_values = values.take(subset, axis=1)
        labels = AgglomerativeClustering(k).fit_predict(subset_values)
        scores.append(silhouette_score(subset_values, labels))
        if classes is not None:
            v_measure_score(classes, labels)
    return scores


def compute_fastcluster_curve(values: FloatArray, k: int, ranking: IntArray, counts: IntArray) -> list[float]:
    """Compute a curve with an incremental distance matrix, fastcluster's Ward and a NumPy silhouette.

    Parameters
    ----------
    values : ndarray of float
        The sample-by-feature matrix.
    k : int
        The number of clusters.
    ranking : ndarray of int
        Column indices, best first.
    counts : ndarray of int
        Consecutive feature counts.

    Returns
    -------
    list[float]
        One silhouette per count.
    """
    squared = pdist(values[:, ranking[: counts[0] - 1]], "sqeuclidean")
    scores = []
    for count in counts:
        squared += pdist(values[:, ranking[count - 1 : count]], "sqeuclidean")
        distances = np.sqrt(squared)
        labels = fcluster(fastcluster.linkage(distances, "ward"), k, "maxclust") - 1
        members = np.eye(k)[labels]
        sums, sizes, is_member = squareform(distances) @ members, members.sum(axis=0), members > 0
        intra_distances = sums[is_member] / np.maximum(sizes[labels] - 1, 1)
        inter_distances = np.where(is_member | (sizes == 0), np.inf, sums / np.maximum(sizes, 1)).min(axis=1)
        scores.append(
            np.mean(
                (sizes[labels] > 1)
                * (inter_distances - intra_distances)
                / np.maximum(intra_distances, inter_distances)
            )
        )
    return scores


def measure_parallel_seconds(task: Callable[[Any], object], items: Any, chunks: Sequence[Any]) -> float:
    """Time a task in one process with threaded BLAS, and in one process per core.

    Parameters
    ----------
    task : callable
        Called with `items`, or with one of `chunks`.
    items : Any
        The whole input.
    chunks : Sequence[Any]
        `items`, split into one part per core.

    Returns
    -------
    float
        The lower of the two times, in seconds.
    """
    single_process_seconds = measure_min_seconds(partial(task, items), 2)
    with Parallel(n_jobs=cpu_count()) as parallel:
        return min(
            single_process_seconds,
            measure_min_seconds(lambda: parallel(delayed(task)(chunk) for chunk in chunks), 3),
        )


def measure_sklearn_seconds(
    values: FloatArray, k: int, classes: IntArray | None, subsets: Sequence[IntArray]
) -> float:
    """Time `run_sklearn_loop` with `measure_parallel_seconds`.

    Parameters
    ----------
    values, k, classes, subsets
        As in `run_sklearn_loop`.

    Returns
    -------
    float
        Seconds per subset.
    """
    chunks = [subsets[start :: cpu_count()] for start in range(cpu_count())]
    return measure_parallel_seconds(partial(run_sklearn_loop, values, k, classes), subsets, chunks) / len(
        subsets
    )


def run_pyeasyga(values: FloatArray, k: int, seed: int) -> float:
    """Run the paper's genetic algorithm, pyeasyga, with its default settings.

    Parameters
    ----------
    values : ndarray of float
        The sample-by-feature matrix.
    k : int
        The number of clusters.
    seed : int
        Seeds the `random` module.

    Returns
    -------
    float
        The final best silhouette.
    """
    from pyeasyga.pyeasyga import GeneticAlgorithm

    def compute_fitness(genes: list[int], _: object) -> float:
        return run_sklearn_loop(values, k, None, [np.flatnonzero(genes)])[0]

    random.seed(seed)
    search = GeneticAlgorithm(range(values.shape[1]))
    search.fitness_function = compute_fitness
    search.run()
    return search.best_individual()[0]


def simulate_hopkins(values: FloatArray, run_count: int = 1000) -> FloatArray:
    """Estimate the Hopkins statistic by vectorised Monte Carlo runs with n / 10 probes each.

    Parameters
    ----------
    values : ndarray of float
        The sample-by-feature matrix.
    run_count : int
        The number of runs per feature.

    Returns
    -------
    ndarray of float
        The mean statistic of each feature.
    """
    rng = np.random.default_rng(0)
    shape = run_count, max(len(values) // 10, 1)
    scores = []
    for feature in values.T:
        probes = rng.uniform(feature.min(), feature.max(), shape)
        probe_distances = np.abs(probes[..., None] - feature).min(axis=2).sum(axis=1)
        nearest_distances = np.partition(np.abs(feature[:, None] - feature), 1)[:, 1]
        sample_distances = nearest_distances[rng.integers(len(feature), size=shape)].sum(axis=1)
        scores.append(np.mean(probe_distances / (probe_distances + sample_distances)))
    return np.array(scores)


def simulate_hopkins_sorted(values: FloatArray, run_count: int = 1000) -> FloatArray:
    """Estimate the Hopkins statistic like `simulate_hopkins`, with a binary search for the nearest sample.

    Parameters
    ----------
    values : ndarray of float
        The sample-by-feature matrix.
    run_count : int
        The number of runs per feature.

    Returns
    -------
    ndarray of float
        The mean statistic of each feature.
    """
    rng = np.random.default_rng(0)
    shape = run_count, max(len(values) // 10, 1)
    scores = []
    for feature in np.sort(values.T):
        probes = rng.uniform(feature[0], feature[-1], shape)
        upper_indices = np.searchsorted(feature, probes).clip(1, len(feature) - 1)
        probe_distances = np.minimum(
            probes - feature[upper_indices - 1], feature[upper_indices] - probes
        ).sum(axis=1)
        spacings = np.diff(feature, prepend=-np.inf, append=np.inf)
        sample_distances = np.minimum(spacings[1:], spacings[:-1])[
            rng.integers(len(feature), size=shape)
        ].sum(axis=1)
        scores.append(np.mean(probe_distances / (probe_distances + sample_distances)))
    return np.array(scores)
