import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import cut_tree, ward
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_score

from core.clustering.base import Clusterer
from core.clustering.ward import Ward
from core.evaluation.choose_k import survey_k
from core.exceptions import InputError

pytestmark = pytest.mark.filterwarnings("error")


def make_clusters(k, n_samples=120, n_features=50, seed=0):
    return make_blobs(n_samples, n_features, centers=k, cluster_std=3, random_state=seed)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("k", [2, 3, 5, 9])
def test_survey_recovers_true_k(k, seed):
    survey = survey_k(make_clusters(k, seed=seed)[0])
    assert survey.suggested == k
    assert f"all point to {k}" in survey.reason


@pytest.mark.parametrize("distance", [100, 1e4])
def test_outlier_adds_one_cluster_to_suggestion(distance):
    values, classes = make_clusters(3)
    values[0] += distance
    survey = survey_k(values)
    labels = Ward(n_clusters=survey.suggested).fit_predict(values)
    assert adjusted_rand_score(classes[1:], labels[1:]) == 1
    assert "1 cluster for outlying samples" in survey.reason


@pytest.mark.parametrize("seed", range(3))
def test_gaussian_noise_gives_no_evidence_of_groups(seed):
    survey = survey_k(np.random.default_rng(seed).normal(size=(100, 30)))
    assert survey.suggested == 2
    assert "no sign of separate groups" in survey.reason


def test_table_matches_scipy_and_sklearn():
    values, _ = make_clusters(4, n_features=6)
    table = survey_k(values).table.set_index("k")
    for k in range(2, 7):
        labels = cut_tree(ward(values), k).ravel()
        within_variance = sum(values[labels == c].var(axis=0).sum() * np.mean(labels == c) for c in range(k))
        assert table.dispersion[k] == pytest.approx(within_variance / values.var(axis=0).sum())
        assert table.silhouette[k] == pytest.approx(silhouette_score(values, labels))


def test_gap_statistic_of_uniform_data_is_zero_within_error():
    table = survey_k(np.random.default_rng(0).random((300, 2)) * [5, 1]).table
    assert (table.gap.abs() < 4 * table.gap_error).all()
    assert table.gap_error.max() < 0.2


@pytest.mark.parametrize("name", Clusterer.get_registry())
def test_survey_supports_every_clusterer(name):
    assert survey_k(make_clusters(3, n_samples=45)[0], Clusterer.get_by_name(name)()).suggested == 3


def test_missing_values_require_clusterer_that_accepts_them():
    values, _ = make_clusters(3, n_samples=30)
    values[::3, ::7] = np.nan
    assert survey_k(values, Clusterer.get_by_name("fcm_nni")(starts=1)).suggested == 3
    with pytest.raises(InputError, match="missing"):
        survey_k(values)


@pytest.mark.parametrize("n_samples", range(3, 10))
def test_suggestion_is_valid_for_degenerate_data(n_samples):
    noise = np.random.default_rng(n_samples).normal(size=(n_samples, 4))
    for values in (noise, noise[:, :1], np.ones_like(noise), noise[np.arange(n_samples) % 2]):
        survey = survey_k(values)
        assert 2 <= survey.suggested < n_samples
        assert np.isfinite(survey.table[["dispersion", "gap", "gap_error"]]).all(axis=None)


def test_survey_rejects_two_samples():
    with pytest.raises(InputError, match="at least 3"):
        survey_k(np.eye(2))


def test_subsampling_is_reproducible_and_reported():
    values, _ = make_clusters(4, n_samples=1500)
    first, second = survey_k(values, seed=5), survey_k(values, seed=5)
    pd.testing.assert_frame_equal(first.table, second.table)
    assert first.suggested == 4
    [notice] = (notice for notice in first.notices if notice.code == "k_survey_subsampled")
    assert "1,000 of the 1,500" in notice
