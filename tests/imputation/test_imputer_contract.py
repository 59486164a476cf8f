"""Contract tests that run on every imputer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from core.imputation import Imputer
from core.imputation.interpolate import Interpolation
from core.imputation.joint import JointImputation

IMPUTERS = [
    *(imputer() for imputer in Imputer.get_registry().values()),
    Interpolation(shape="straight"),
    JointImputation(model="networks"),
]
pytestmark = [pytest.mark.parametrize("imputer", IMPUTERS, ids=repr), pytest.mark.filterwarnings("error")]

RNG = np.random.default_rng(0)
TRUE_VALUES = RNG.normal(size=(60, 2)) @ np.sin(np.arange(150) / [[20], [35]]) + RNG.normal(
    0, 0.01, (60, 150)
)
MISSING_MASK = RNG.random(TRUE_VALUES.shape) < 0.1
VALUES = np.where(MISSING_MASK, np.nan, TRUE_VALUES)


def test_imputer_passes_sklearn_estimator_checks(imputer):
    check_estimator(imputer, on_skip=None)


def test_imputer_beats_mean_and_preserves_observed_values(imputer):
    values = VALUES.copy()
    filled = clone(imputer).fit_transform(values)
    assert_array_equal(values, VALUES)
    assert_array_equal(filled[~MISSING_MASK], TRUE_VALUES[~MISSING_MASK])
    assert np.std((filled - TRUE_VALUES)[MISSING_MASK]) < 0.35 * np.std(TRUE_VALUES)


def test_fill_of_column_subset_matches_transform(imputer):
    fitted, columns = clone(imputer).fit(VALUES), [140, 3, 4]
    expected = VALUES.copy()
    expected[:, columns] = fitted.transform(VALUES)[:, columns]
    assert_allclose(fitted.fill(VALUES, columns), expected, atol=1e-10)


def test_transform_is_independent_of_batch(imputer):
    fitted = clone(imputer).fit(VALUES[:50])
    assert_allclose(fitted.transform(VALUES[55:56])[0], fitted.transform(VALUES[50:])[5], atol=1e-10)


def test_output_is_independent_of_thread_count(imputer, monkeypatch):
    results = []
    for count in (1, 3):
        monkeypatch.setattr("core.utils.threads.get_thread_count", lambda count=count: count)
        results.append(clone(imputer).fit_transform(VALUES))
    assert_array_equal(*results)


def test_imputer_is_scale_equivariant(imputer):
    expected = clone(imputer).fit_transform(VALUES)
    assert_allclose(clone(imputer).fit_transform(VALUES * 2.0**-30) * 2.0**30, expected, atol=1e-9)


def test_fitted_state_is_arrays_or_scalars(imputer):
    fitted = clone(imputer).fit(VALUES)
    for name in vars(fitted).keys() - vars(imputer).keys():
        assert name.endswith("_") and np.asarray(getattr(fitted, name)).dtype != object


@given(
    row_count=st.integers(1, 12),
    column_count=st.integers(1, 6),
    missing_fraction=st.floats(0, 1),
    seed=st.integers(0, 100),
)
def test_output_is_finite_for_any_missingness_pattern(
    imputer, row_count, column_count, missing_fraction, seed
):
    rng = np.random.default_rng(seed)
    values = np.where(
        rng.random((row_count, column_count)) < missing_fraction,
        np.nan,
        rng.integers(3, size=(row_count, column_count)),
    )
    assert np.isfinite(clone(imputer).fit_transform(values)).all()
