import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import KNNImputer
from sklearn.preprocessing import StandardScaler

from benchmarks.common import load_reference_set
from core import InputError, Spectra
from core.exceptions import StoppedError
from core.imputation import Imputer, compare_imputers, default_imputer
from core.imputation.comparison import draw_holdout_mask
from core.imputation.interpolate import Interpolation
from core.imputation.joint import JointImputation, rank_predictors
from core.imputation.knn import NearestNeighbours

AXIS = np.arange(100.0)


def mask_random_values(values, fraction=0.1, seed=0):
    return np.where(np.random.default_rng(seed).random(values.shape) < fraction, np.nan, values)


def make_band_values(sample_count=40):
    rng = np.random.default_rng(0)
    bands = np.exp(-(((AXIS - np.array([[3], [50]])) / 6) ** 2)).sum(axis=0)
    return rng.uniform(0.8, 1.2, (sample_count, 1)) * bands + rng.normal(0, 0.001, (sample_count, 100))


def test_linear_interpolation_uses_axis_values_within_segments():
    axis = np.array([0, 1, 3, 4, 5, 6, 7, 100, 101, 102.0])
    values = np.array([[0, np.nan, 3, 4, 5, 6, np.nan, np.nan, 101, 102]])
    filled = Interpolation(axis=axis, shape="straight").fit_transform(values)
    assert filled.tolist() == [[0, 1, 3, 4, 5, 6, 6, 101, 101, 102]]


def test_donor_interpolation_is_exact_for_linear_differences():
    axis = np.geomspace(100, 300, 100)
    true_values = np.sin(AXIS / 3) + np.random.default_rng(0).normal(size=(20, 2)) @ [axis / 100, AXIS**0]
    values = true_values.copy()
    values[:, 1:-1] = mask_random_values(true_values[:, 1:-1], 0.2)
    assert_allclose(
        Interpolation(axis=axis[::-1]).fit_transform(values[:, ::-1])[:, ::-1], true_values, atol=1e-12
    )


@pytest.mark.parametrize("missing_columns", [np.s_[40:60], np.s_[:10]])
def test_default_imputer_restores_interior_and_edge_bands(missing_columns):
    true_values = make_band_values()
    values = true_values.copy()
    values[:8, missing_columns] = np.nan
    assert_allclose(default_imputer(Spectra(values, AXIS)).fit_transform(values), true_values, atol=0.08)


def test_default_table_imputer_is_independent_of_column_order():
    values = mask_random_values(np.random.default_rng(0).normal(size=(40, 6)) * [1, 1000, 1, 5, 1, 1], 0.05)
    imputer, order = (
        default_imputer(Spectra(values, AXIS[:6], feature_names=tuple("abcdef"))),
        [3, 0, 5, 1, 4, 2],
    )
    assert_allclose(imputer.fit_transform(values[:, order]), imputer.fit_transform(values)[:, order])


@pytest.mark.parametrize("seed", range(3))
def test_knn_matches_sklearn_on_standardised_features(seed):
    values = mask_random_values(
        np.random.default_rng(seed).normal(size=(50, 12)) * np.arange(1, 13), 0.2, seed + 10
    )
    scaler = StandardScaler()
    expected = scaler.inverse_transform(KNNImputer().fit_transform(scaler.fit_transform(values)))
    assert_allclose(NearestNeighbours().fit_transform(values), expected, atol=1e-12)


def test_joint_matches_knn_on_most_correlated_observed_features():
    rng = np.random.default_rng(0)
    values = mask_random_values(
        rng.normal(size=(40, 3)) @ rng.normal(size=(3, 12)) + rng.normal(size=(40, 12)), seed=1
    )
    values = StandardScaler().fit_transform(values)
    correlations = pd.DataFrame(values).corr().abs().to_numpy()
    filled = JointImputation().fit_transform(values)
    for row, column in np.argwhere(np.isnan(values)):
        predictors = [
            other for other in np.argsort(-correlations[column]) if not np.isnan(values[row, other])
        ][:5]
        expected = KNNImputer(n_neighbors=3).fit_transform(values[:, [column, *predictors]])[row, 0]
        assert filled[row, column] == pytest.approx(expected)


def test_rank_predictors_finds_distant_correlated_feature():
    features = np.random.default_rng(0).normal(size=(6000, 30))
    features[4200] = -features[5000]
    assert rank_predictors(features, np.array([5000]))[0, 0] == 4200


def test_networks_fit_quadratic_relation():
    x = np.random.default_rng(0).uniform(-2, 2, 300)
    values = np.column_stack([x, np.where(np.arange(300) < 30, np.nan, x**2)])
    filled = JointImputation(model="networks").fit_transform(values)
    assert np.std(filled[:30, 1] - x[:30] ** 2) < 0.3 * np.std(x**2)


@pytest.mark.parametrize("name", ["meat", "olive_oil"])
def test_joint_error_is_at_most_60_percent_of_knnimputer(shared, name):
    true_values = load_reference_set(name).values
    imputers = JointImputation(), KNNImputer(n_neighbors=3)
    joint_error, knn_error = (
        np.linalg.norm(imputer.fit_transform(mask_random_values(true_values)) - true_values)
        for imputer in imputers
    )
    assert joint_error <= 0.6 * knn_error


def test_holdout_mask_copies_missingness_patterns():
    missing = np.zeros((40, 100), dtype=bool)
    missing[:3, 40:60] = True
    holdout = draw_holdout_mask(missing, missing, np.random.default_rng(0))
    assert_array_equal(holdout.any(axis=0), missing[0])
    assert not (holdout & missing).any()


def test_comparison_ranks_linear_interpolation_last_for_missing_band():
    values = make_band_values()
    values[:4, 40:60] = np.nan
    table = compare_imputers(Spectra(values, AXIS))
    assert table["method"].iloc[-1] == "Interpolation, straight lines"
    assert table["relative_error"].iloc[0] < 1 < table["relative_error"].iloc[-1]
    assert Imputer.get_by_name(table["impute"].iloc[-1])(**table["settings"].iloc[-1]).shape == "straight"


def test_comparison_omits_interpolation_for_table():
    table = Spectra(make_band_values()[:, :8], AXIS[:8], feature_names=tuple("abcdefgh"))
    assert set(compare_imputers(table)["impute"]) == {"knn", "joint"}


def test_cancelled_comparison_returns_partial_results():
    spectra = Spectra(make_band_values(), AXIS)
    assert len(compare_imputers(spectra, progress=lambda report: len(report.partial) == 2)) == 2
    with pytest.raises(StoppedError):
        compare_imputers(spectra, progress=lambda report: True)


def test_comparison_rejects_single_sample():
    with pytest.raises(InputError, match="too few known values"):
        compare_imputers(Spectra(make_band_values(1), AXIS))
