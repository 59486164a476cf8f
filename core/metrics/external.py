"""Scores of partitions against known classes, vectorised over the partitions of a curve."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import entr
from sklearn.metrics import adjusted_mutual_info_score

from core.numerics.typing import FloatArray, IntArray


def compute_contingency_tables(classes: IntArray, partitions: IntArray) -> IntArray:
    """Count the samples of each class in each cluster.

    Parameters
    ----------
    classes : ndarray of shape (n_samples,)
    partitions : ndarray of shape (n_partitions, n_samples)
        Classes and clusters are integer codes from 0.

    Returns
    -------
    ndarray of shape (n_partitions, n_classes, n_clusters)
    """
    shape = len(partitions), int(classes.max()) + 1, int(partitions.max()) + 1
    cells = (np.arange(shape[0])[:, None] * shape[1] + classes) * shape[2] + partitions
    return np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)


def compute_external_score(score: str, classes: IntArray, partitions: IntArray) -> FloatArray:
    """Score each partition against the classes.

    Parameters
    ----------
    score : str
        A key of `SCORES` whose `needs_labels` is True.
    classes : ndarray of shape (n_samples,)
    partitions : ndarray of shape (n_partitions, n_samples)
        Classes and clusters are integer codes from 0.

    Returns
    -------
    ndarray of shape (n_partitions,)
    """
    # Consecutive partitions of a curve are usually equal, and are scored once.
    is_new = np.append(True, (partitions[1:] != partitions[:-1]).any(axis=1))
    distinct = partitions[is_new]
    if score == "adjusted_mutual_information":
        values = np.array([adjusted_mutual_info_score(classes, partition) for partition in distinct])
    else:
        values = _TABLE_SCORE_FUNCTIONS[score](compute_contingency_tables(classes, distinct))
    return values[np.cumsum(is_new) - 1]


def _divide_or_one(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    """Divide, with 1 where `denominator` is 0, as in scikit-learn's scores."""
    return np.divide(numerator, denominator, out=np.ones(len(numerator)), where=denominator != 0)


def _compute_entropies(tables: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the mutual information, the class entropy and the cluster entropy."""
    total = tables[0].sum()
    class_entropy, cluster_entropy = (entr(tables.sum(axis=axis) / total).sum(axis=1) for axis in (2, 1))
    information = class_entropy + cluster_entropy - entr(tables / total).sum(axis=(1, 2))
    return information.clip(0, np.minimum(class_entropy, cluster_entropy)), class_entropy, cluster_entropy


def _compute_homogeneity(tables: IntArray) -> FloatArray:
    information, class_entropy, _ = _compute_entropies(tables)
    return _divide_or_one(information, class_entropy)


def _compute_v_measure(tables: IntArray) -> FloatArray:
    information, class_entropy, cluster_entropy = _compute_entropies(tables)
    return _divide_or_one(2 * information, class_entropy + cluster_entropy)


def _compute_adjusted_rand(tables: IntArray) -> FloatArray:
    def count_pairs(counts: IntArray) -> FloatArray:
        return (counts * (counts - 1) / 2).reshape(len(tables), -1).sum(axis=1)

    class_pairs, cluster_pairs = count_pairs(tables.sum(axis=2)), count_pairs(tables.sum(axis=1))
    expected = class_pairs * cluster_pairs / count_pairs(tables.sum(axis=(1, 2))).clip(1)
    return _divide_or_one(count_pairs(tables) - expected, (class_pairs + cluster_pairs) / 2 - expected)


def _compute_f_measure(tables: IntArray) -> FloatArray:
    """Return the mean of each class's maximum F1 over the clusters, weighted by class size."""
    class_sizes = tables.sum(axis=2, keepdims=True)
    best = (2 * tables / (class_sizes + tables.sum(axis=1, keepdims=True)).clip(1)).max(axis=2)
    return (best * class_sizes[..., 0]).sum(axis=1) / tables[0].sum()


def _count_misclassified(tables: IntArray) -> FloatArray:
    """Count the samples outside the optimal one-to-one matching of clusters to classes."""
    return np.array([table.sum() - table[linear_sum_assignment(-table)].sum() for table in tables])


_TABLE_SCORE_FUNCTIONS = {
    "v_measure": _compute_v_measure,
    "homogeneity": _compute_homogeneity,
    "completeness": lambda tables: _compute_homogeneity(tables.transpose(0, 2, 1)),
    "adjusted_rand": _compute_adjusted_rand,
    "nmi": _compute_v_measure,  # With arithmetic normalisation, NMI equals the V-measure.
    "f_measure": _compute_f_measure,
    "misclassified": _count_misclassified,
}


def compute_pairwise_v_measures(partitions: IntArray) -> FloatArray:
    """Compute the V-measure of every pair of partitions, with all contingency tables from matrix products.

    Parameters
    ----------
    partitions : ndarray of shape (n_partitions, n_samples)
        Integer codes from 0.

    Returns
    -------
    ndarray of shape (n_partitions, n_partitions)
    """
    sample_count, cluster_counts = partitions.shape[1], partitions.max(axis=1) + 1
    offsets = np.cumsum(cluster_counts) - cluster_counts
    indicators = np.zeros((cluster_counts.sum(), sample_count), dtype=np.float32)
    indicators[partitions + offsets[:, None], np.arange(sample_count)] = 1
    entropy_terms = entr(np.arange(sample_count + 1) / sample_count)
    joint = np.array(
        [
            np.add.reduceat(entropy_terms[(block @ indicators.T).astype(int)].sum(axis=0), offsets)
            for block in np.split(indicators, offsets[1:])
        ]
    )
    totals = joint.diagonal() + joint.diagonal()[:, None]
    return np.divide(2 * (totals - joint), totals, out=np.ones_like(joint), where=totals > 0)
