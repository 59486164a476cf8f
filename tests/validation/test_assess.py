import threading
import time
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d

import core
from benchmarks.common import load_reference_set
from benchmarks.synthetic import generate_grouped_spectra
from core.clustering.base import Clusterer
from core.exceptions import StoppedError
from core.pipelines import create_pipeline
from core.selection.base import Selector
from core.stages import Stages
from core.validation import trials
from core.validation.assessment import compute_assessment_key

AXIS = np.linspace(1000, 1790, 80)
IS_PLANTED = (AXIS >= 1200) & (AXIS <= 1290)
RECIPE = core.Recipe(preprocess=[], k=2)
MIN_TRIAL_COUNTS = {"n_resamples": 2, "n_draws": 2}


def make_noise(seed, row_count=40):
    return 3 * gaussian_filter1d(np.random.default_rng(seed).standard_normal((row_count, len(AXIS))), 2)


def make_grouped_spectra(seed=0, row_count=40, **fields):
    classes = np.arange(row_count) % 2
    values = make_noise(seed, row_count) + 8 * np.outer(classes, IS_PLANTED)
    return core.Spectra(values, AXIS, pd.DataFrame({"kind": classes}), label="kind", **fields)


def test_planted_groups_are_significant_and_stable():
    assessment = core.assess(make_grouped_spectra(), RECIPE.but(count=10))
    assert assessment.p_value == 0.01
    assert assessment.stability == 1
    assert (assessment.cluster_stability == 1).all() and (assessment.sample_stability == 1).all()
    assert assessment.bands.loc[0, ["low", "high", "separates"]].tolist() == [1200, 1290, "1 from 2"]
    assert assessment.frequency[IS_PLANTED].min() > assessment.frequency[~IS_PLANTED].max()
    assert assessment.verdict.startswith("Gaps separate the 2 clusters") and assessment.supported
    np.testing.assert_array_equal(assessment.consensus, np.equal.outer(*[assessment.consensus_rows % 2] * 2))


@pytest.mark.parametrize("seed", range(3))
def test_null_test_detects_weak_bands_under_large_variance(seed):
    assert (
        core.assess(
            generate_grouped_spectra(90, 200, seed), core.Recipe(k=3), n_resamples=1, n_draws=19
        ).p_value
        <= 0.05
    )


def make_outlier_spectra(seed):
    return core.Spectra(make_noise(seed) * np.append(12, np.ones(39))[:, None], AXIS)


def make_triplicates(seed):
    return core.Spectra(make_noise(seed, 14).repeat(3, axis=0) + 0.2 * make_noise(seed + 100, 42), AXIS)


def make_declared_triplicates(seed):
    values = make_noise(seed, 10).repeat(3, axis=0) + 0.7 * make_noise(seed + 100, 30)
    return core.Spectra(values, AXIS, pd.DataFrame({"vial": np.arange(30) // 3}), group="vial")


@pytest.mark.parametrize(
    "make_spectra",
    [
        lambda seed: core.Spectra(make_noise(seed), AXIS),
        make_outlier_spectra,
        make_triplicates,
        make_declared_triplicates,
    ],
)
def test_null_test_false_positive_rate(make_spectra):
    p_values = [
        core.assess(make_spectra(seed), RECIPE.but(k=3), n_resamples=1, n_draws=19).p_value
        for seed in range(10)
    ]
    assert sum(value <= 0.05 for value in p_values) <= 2
    assert np.median(p_values) > 0.2


@pytest.mark.parametrize(("name", "k"), [("coffee", 2), ("meat", 3), ("olive_oil", 4)])
def test_null_test_is_significant_on_reference_sets(shared, name, k):
    assert core.assess(load_reference_set(name), core.Recipe(k=k), n_resamples=1, n_draws=39).p_value <= 0.05


def test_verdict_names_single_specimen_clusters():
    values = make_grouped_spectra().values.copy()
    values[0] += 60
    values[1:4] = values[1] - 60 + 0.1 * values[1:4]
    samples = pd.DataFrame({"sample": [f"s{i}" for i in range(40)], "vial": [0, 1, 1, 1, *range(2, 38)]})
    assessment = core.assess(
        core.Spectra(values, AXIS, samples, group="vial"), RECIPE.but(k=4), **MIN_TRIAL_COUNTS
    )
    assert "Cluster 1 is only the outlier s0 and cluster 2 is only the replicates of s1" in assessment.verdict


@pytest.mark.parametrize("select", Selector.get_registry())
def test_every_selector_can_be_assessed(select):
    spectra = make_grouped_spectra(row_count=20).take_features(np.arange(14, 26))
    assessment = core.assess(spectra, RECIPE.but(select=select), n_resamples=1, n_draws=1)
    assert assessment.stability == 1 and assessment.p_value == 0.5


@pytest.mark.parametrize("cluster", Clusterer.get_registry())
def test_every_clusterer_can_be_assessed_with_missing_cells(cluster):
    spectra = make_grouped_spectra(row_count=20)
    values = np.where(np.random.default_rng(0).random(spectra.values.shape) < 0.03, np.nan, spectra.values)
    recipe = RECIPE.but(cluster=cluster, count=10)
    assessment = core.assess(replace(spectra, values=values), recipe, n_resamples=1, n_draws=1)
    assert np.isfinite([assessment.stability, assessment.p_value]).all()


def test_auto_assessment_reports_reduced_trial_counts():
    spectra = make_grouped_spectra(row_count=24)
    incomplete = replace(spectra, values=np.where(AXIS == 1500, np.nan, spectra.values))
    assessment = core.assess(incomplete, core.Recipe(auto=True, k=2), **MIN_TRIAL_COUNTS)
    assert assessment.separation > assessment.null_separations.max()
    assert "reduced_trial_counts" in [notice.code for notice in assessment.notices]


def test_table_features_are_separate_bands():
    table = make_grouped_spectra(feature_names=tuple(f"f{i}" for i in range(80)))
    assert (
        core.assess(table, RECIPE.but(count=10), **MIN_TRIAL_COUNTS).bands["n_features"].tolist() == [1] * 10
    )


def test_excluded_sample_stability_is_nan():
    assessment = core.assess(make_grouped_spectra(), RECIPE.but(exclude=["3"]), n_draws=1)
    assert np.flatnonzero(np.isnan(assessment.sample_stability)).tolist() == [2]


@pytest.mark.parametrize("row_count", [3, 4, 7])
def test_p_value_is_nan_for_too_few_samples(row_count):
    assessment = core.assess(make_grouped_spectra(row_count=row_count), RECIPE)
    assert np.isnan(assessment.p_value) and "not tested" in assessment.verdict


def test_large_data_is_subsampled_with_notice(monkeypatch):
    monkeypatch.setattr(trials, "MAX_POOL_SIZE", 110)
    assessment = core.assess(make_grouped_spectra(row_count=300), RECIPE, **MIN_TRIAL_COUNTS)
    assert assessment.consensus.shape == (110, 110)
    assert "110 of the 300" in {notice.code: notice for notice in assessment.notices}["assessment_subsampled"]


def assert_same_assessment(actual, expected):
    assert (actual.p_value, actual.stability) == (expected.p_value, expected.stability)
    np.testing.assert_allclose(actual.null_separations, expected.null_separations)
    np.testing.assert_array_equal(actual.consensus, expected.consensus)


def test_assessment_is_independent_of_thread_count(monkeypatch):
    spectra = core.Spectra(make_noise(3), AXIS)
    monkeypatch.setattr("core.utils.threads.config", Mock(NUMBA_NUM_THREADS=1))
    serial = core.assess(spectra, RECIPE, n_resamples=5)

    thread_ids = set()

    def create_pipeline_with_delay(*args, **kwargs):
        thread_ids.add(threading.get_ident())
        if threading.current_thread() is threading.main_thread():
            time.sleep(0.02)  # Later trials then finish before earlier ones.
        return create_pipeline(*args, **kwargs)

    monkeypatch.setattr(trials, "create_pipeline", create_pipeline_with_delay)
    monkeypatch.setattr("core.utils.threads.config", Mock(NUMBA_NUM_THREADS=3))
    parallel = core.assess(spectra, RECIPE, n_resamples=5)
    # The early stop must fall inside a batch of 6 trials, where the batch size could affect it.
    assert len(thread_ids) > 1 and len(serial.null_separations) < 99
    assert (len(serial.null_separations) + 1) % 6 in (1, 2, 3, 4)
    assert_same_assessment(parallel, serial)


def test_assessment_is_independent_of_labels_and_intensity_scale():
    labelled = replace(make_grouped_spectra(), values=make_noise(3))
    scaled = core.Spectra(1024 * labelled.values, AXIS)
    assert_same_assessment(*(core.assess(spectra, RECIPE, n_resamples=5) for spectra in (scaled, labelled)))


def test_stop_during_null_test_returns_partial_assessment():
    stages = Stages()
    assessment = core.assess(
        make_grouped_spectra(), RECIPE, stages=stages, progress=lambda report: report.fraction > 0.5
    )
    assert not assessment.finished and 0 < len(assessment.null_separations) < 99
    assert (assessment.notices[-1].code, assessment.notices[-1].severity) == ("null_test_stopped", "warning")
    stages.discard(compute_assessment_key(core.run(make_grouped_spectra(), RECIPE)))
    assert core.assess(make_grouped_spectra(), RECIPE, stages=stages).finished


def test_stop_during_resampling_raises():
    with pytest.raises(StoppedError):
        core.assess(make_grouped_spectra(), RECIPE, progress=lambda report: True)
