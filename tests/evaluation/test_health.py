import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from core import Spectra
from core.evaluation.health import check_health

pytestmark = pytest.mark.filterwarnings("error")

AXIS = np.arange(200.0)
BANDS = np.exp(-(((AXIS - np.array([[40], [100], [160]])) / 12) ** 2))


def make_clean_values(row_count=60, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal([1, 2, 1], 0.1, (row_count, 3)) @ BANDS + rng.normal(0, 0.002, (row_count, 200))


def get_samples_by_finding(values, **fields):
    return {
        finding.kind: finding.samples for finding in check_health(Spectra(values, AXIS, **fields)).findings
    }


def test_false_alarm_rate_is_low_on_clean_data():
    reports = [check_health(Spectra(make_clean_values(seed=seed), AXIS)) for seed in range(40)]
    assert sum(bool(health.findings) for health in reports) <= 4
    assert sum(health.tendency.is_significant for health in reports) <= 2


def test_findings_list_missing_duplicate_and_flat_samples():
    values = make_clean_values()
    values[1], values[2, 50], values[5], values[6] = np.nan, np.nan, 0.5, 0
    values[[3, 9]] = values[2]
    values[4] = values[0, ::-1]  # The same sum does not make a duplicate.
    health = check_health(Spectra(values, AXIS))
    assert health.n_missing == 203
    assert health.duplicates == (("3", "4", "10"),)
    expected = {"empty": ("2",), "missing": ("3", "4", "10"), "duplicate": ("4", "10"), "flat": ("6", "7")}
    assert expected.items() <= get_samples_by_finding(values).items()
    assert np.flatnonzero(np.isnan(health.t2.values)).tolist() == [1, 5, 6]


@pytest.mark.parametrize(
    "convert", [lambda a: a, lambda a: 100 * 10**-a], ids=["absorbance", "transmittance"]
)
def test_clipped_band_is_reported_as_saturated(convert):
    values = make_clean_values()
    values[7] = values[7].clip(max=1.3)
    assert get_samples_by_finding(convert(values))["saturated"] == ("8",)


def test_quantisation_and_constant_baseline_are_not_saturation():
    assert "saturated" not in get_samples_by_finding(make_clean_values().round(1))
    assert "saturated" not in get_samples_by_finding((make_clean_values() - 0.3).clip(min=0))


def test_extra_band_is_emsc_and_pca_outlier():
    values = make_clean_values()
    values[11] += 3 * np.exp(-(((AXIS - 70) / 8) ** 2))
    assert get_samples_by_finding(values) == {"emsc_outlier": ("12",), "pca_outlier": ("12",)}


def test_t2_and_q_detect_outliers_and_match_sklearn():
    values = make_clean_values(200)
    values[0] += BANDS[1]
    values[1] += np.random.default_rng(1).normal(0, 0.02, 200)
    health = check_health(Spectra(values, AXIS))
    assert np.flatnonzero(health.t2.exceeded).tolist() == [0]
    assert np.flatnonzero(health.q.exceeded).tolist() == [1]
    pca = PCA(health.n_components, svd_solver="full")
    scores = pca.fit_transform(values)
    assert_allclose(health.t2.values, (scores**2 / pca.explained_variance_).sum(axis=1), rtol=1e-6)
    assert_allclose(health.q.values, ((values - pca.inverse_transform(scores)) ** 2).sum(axis=1), rtol=1e-4)


def test_tendency_is_significant_for_two_groups():
    values = make_clean_values()
    values[:30] += 0.8 * BANDS[0]
    assert check_health(Spectra(values, AXIS)).tendency.is_significant


def test_tendency_uses_one_sample_per_replicate_group():
    values = make_clean_values(10).repeat(10, axis=0) + np.random.default_rng(1).normal(0, 0.002, (100, 200))
    samples = pd.DataFrame({"specimen": np.arange(100) // 10})
    assert check_health(Spectra(values, AXIS, samples)).tendency.is_significant
    assert not check_health(Spectra(values, AXIS, samples, group="specimen")).tendency.is_significant


def test_table_is_standardised_before_pca():
    values = np.random.default_rng(0).normal(size=(100, 4)) * [1e4, 1, 1, 1e-3]
    values[5, 3] = 0.02
    health = check_health(Spectra(values, AXIS[:4], feature_names=tuple("abcd")))
    assert [(finding.kind, finding.samples) for finding in health.findings] == [("pca_outlier", ("6",))]
    assert health.emsc_residual is None


@given(
    row_count=st.integers(1, 30),
    column_count=st.integers(1, 9),
    missing_fraction=st.floats(0, 1),
    is_table=st.booleans(),
)
def test_check_health_accepts_any_small_data_set(row_count, column_count, missing_fraction, is_table):
    rng = np.random.default_rng(row_count * column_count)
    values = np.where(
        rng.random((row_count, column_count)) < missing_fraction**3,
        np.nan,
        rng.integers(9, size=(row_count, column_count)),
    )
    health = check_health(
        Spectra(
            values, AXIS[:column_count], feature_names=tuple("abcdefghi"[:column_count]) if is_table else None
        )
    )
    assert health.n_missing == np.isnan(values).sum()
    for statistic in filter(None, (health.emsc_residual, health.t2, health.q)):
        assert np.isfinite(statistic.limit) and len(statistic.values) == row_count
