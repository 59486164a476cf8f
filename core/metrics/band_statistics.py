"""Per-feature statistics of how a partition separates the values."""

from itertools import combinations

import numpy as np

from core.metrics.centroids import compute_centroids
from core.numerics.typing import FloatArray, IntArray

# Upper bound of Cohen's d, which keeps it finite for clusters with zero variance.
MAX_CONTRAST = 100


def compute_between_variance(values: FloatArray, labels: IntArray) -> FloatArray:
    """Compute each feature's between-cluster variance: the size-weighted variance of the centroids.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_features)
    labels : ndarray of shape (n_samples,)
        Consecutive cluster indices from 0.

    Returns
    -------
    ndarray of shape (n_features,)
        From 0 to `values.var(axis=0)`.
    """
    fractions, centroids = np.bincount(labels) / len(labels), compute_centroids(values, labels)
    return fractions @ (centroids - values.mean(axis=0)) ** 2


def compute_pair_contrasts(values: FloatArray, labels: IntArray) -> tuple[IntArray, FloatArray]:
    """Compute the absolute Cohen's d of each feature, for each pair of clusters with 2 or more samples.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_features)
    labels : ndarray of shape (n_samples,)
        Cluster indices from 0.

    Returns
    -------
    pairs : ndarray of shape (n_pairs, 2)
        Cluster indices, the lower first.
    contrasts : ndarray of shape (n_pairs, n_features)
        The difference of the means over the root of the mean variance, at most `MAX_CONTRAST`.
    """
    clusters = np.flatnonzero(np.bincount(labels) > 1)
    means, variances = np.zeros((2, labels.max() + 1, values.shape[1]))
    for cluster in clusters:
        members = values[labels == cluster]
        means[cluster], variances[cluster] = members.mean(axis=0), members.var(axis=0, ddof=1)
    pairs = np.array(list(combinations(clusters, 2)), dtype=int).reshape(-1, 2)
    first, second = pairs.T
    differences = np.abs(means[first] - means[second])
    deviations = np.maximum(np.sqrt((variances[first] + variances[second]) / 2), differences / MAX_CONTRAST)
    return pairs, np.divide(differences, deviations, out=np.zeros_like(deviations), where=deviations > 0)
