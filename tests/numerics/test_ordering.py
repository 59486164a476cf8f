import numpy as np

from core.numerics.ordering import compute_canonical_order


def test_order_is_invariant_to_permutation_scale_and_rounding():
    rng = np.random.default_rng(0)
    values = rng.integers(0, 3, (200, 6)).astype(float)
    values[rng.random(values.shape) < 0.05] = np.nan
    permuted = values[rng.permutation(200)]
    perturbed = 1000 * permuted * (1 + 1e-15 * rng.standard_normal(values.shape))

    expected = values[compute_canonical_order(values)]
    actual = permuted[compute_canonical_order(perturbed)]
    np.testing.assert_array_equal(np.nan_to_num(actual), np.nan_to_num(expected))
