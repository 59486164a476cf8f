import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples

from core.metrics.silhouette import compute_silhouettes, compute_silhouettes_from_distances
from core.numerics.distances import compute_squared_distances


@pytest.mark.parametrize("sample_count", [5, 256, 257, 777])
def test_tiled_silhouettes_match_sklearn_and_equal_the_matrix_path(sample_count):
    rng = np.random.default_rng(0)
    values, labels = rng.normal(1e6, 1, (sample_count, 6)), rng.integers(3, size=sample_count)
    labels[0] = 3  # A singleton cluster.
    actual = compute_silhouettes(values, labels)
    expected = silhouette_samples(cdist(values, values), labels, metric="precomputed")
    assert_allclose(actual, expected, atol=1e-12)
    assert_array_equal(actual, compute_silhouettes_from_distances(compute_squared_distances(values), labels))


def test_noise_is_nan_and_excluded_from_other_scores():
    values, labels = np.random.default_rng(0).normal(size=(30, 3)), np.arange(30) % 3 - 1
    actual, is_assigned = compute_silhouettes(values, labels), labels >= 0
    assert np.isnan(actual[~is_assigned]).all()
    assert_allclose(actual[is_assigned], silhouette_samples(values[is_assigned], labels[is_assigned]))


def test_single_cluster_scores_zero():
    assert_array_equal(compute_silhouettes(np.eye(4), np.zeros(4, dtype=int)), 0)
