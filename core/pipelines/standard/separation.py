"""The standard pipeline's statistic for the null test."""

import numpy as np

from core.metrics.centroids import compute_centroids
from core.numerics.pca import RELATIVE_TOLERANCE, fit_pca, normalize_points
from core.numerics.typing import FloatArray, IntArray


def compute_wilks_separation(values: FloatArray, labels: IntArray, k: int) -> float:
    """Compute -log(Wilks' lambda) on the k + 1 leading principal components.

    It measures the within-cluster variance only in the directions that separate the clusters. The
    silhouette misses groups that lie within a larger, unrelated variation.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_selected)
    labels : ndarray of shape (n_samples,)
    k : int
        The number of clusters.

    Returns
    -------
    float
    """
    sample_count = len(labels)
    # With as many components as residual degrees of freedom, every partition is perfectly separated.
    component_count = max(min(k + 1, (sample_count - k) // 2), 1)
    pca = fit_pca(normalize_points(values), component_count, solver="gram")
    scores = pca.left_vectors[:, pca.singular_values**2 > RELATIVE_TOLERANCE**2 * sample_count]
    residuals = scores - compute_centroids(scores, labels)[labels]
    return float(-np.log(np.linalg.eigvalsh(residuals.T @ residuals).clip(RELATIVE_TOLERANCE**2)).sum())
