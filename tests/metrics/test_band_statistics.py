import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import f_oneway

from core.metrics.band_statistics import MAX_CONTRAST, compute_between_variance, compute_pair_contrasts


def test_between_variance_matches_anova():
    labels = np.repeat([0, 1, 2], [5, 10, 25])
    values = np.random.default_rng(0).normal(50, 1, (40, 4)) + labels[:, None]
    between = compute_between_variance(values, labels)
    expected = f_oneway(*(values[labels == label] for label in range(3))).statistic
    assert_allclose((between / 2) / ((values.var(axis=0) - between) / 37), expected)


def test_contrasts_skip_singletons_and_are_finite_at_zero_variance():
    values = np.array([[0, 1, 7], [2, 1, 7], [9, 9, 9], [4, 2, 7], [6, 2, 7]], dtype=float)
    pairs, contrasts = compute_pair_contrasts(values, np.array([0, 0, 1, 2, 2]))
    assert_array_equal(pairs, [[0, 2]])
    assert_allclose(contrasts, [[4 / np.sqrt(2), MAX_CONTRAST, 0]])
