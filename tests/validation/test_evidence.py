import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, silhouette_score

import core
from core.pipelines import create_pipeline
from core.pipelines.standard import StandardPipeline
from core.validation.null_test import NullTest, Rotations
from core.validation.random_subsets import compute_random_subset_range
from core.validation.stability import Resamples, run_resamples
from core.validation.trials import Trials

RECIPE = core.Recipe(preprocess=[], k=3)


def make_gaussian_spectra(row_count=30, feature_count=12, seed=0, **fields):
    return core.Spectra(
        np.random.default_rng(seed).standard_normal((row_count, feature_count)),
        np.arange(feature_count),
        **fields,
    )


@given(st.integers(3, 25), st.integers(1, 40), st.integers(0, 99))
def test_rotation_preserves_mean_and_covariance(row_count, feature_count, seed):
    values = make_gaussian_spectra(row_count, feature_count, seed).values + 5
    rotated = Rotations(values).draw_rotation(np.random.default_rng(1000 + seed))
    np.testing.assert_allclose(rotated.mean(axis=0), values.mean(axis=0))
    np.testing.assert_allclose(np.cov(rotated.T), np.cov(values.T), atol=1e-9)
    assert not np.allclose(rotated, values)


def test_rotation_preserves_constant_norm():
    values = make_gaussian_spectra(60, 8).values
    rotated = Rotations(values / np.linalg.norm(values, axis=1, keepdims=True)).draw_rotation(
        np.random.default_rng(1)
    )
    np.testing.assert_allclose(np.linalg.norm(rotated, axis=1), 1, atol=0.02)


def test_separation_matches_wilks_lambda():
    result = core.run(make_gaussian_spectra(), RECIPE)
    scores = pd.DataFrame(PCA(4).fit_transform(result.filled[:, result.selected]))
    within = scores - scores.groupby(result.clusters).transform("mean")
    assert np.exp(-create_pipeline(result.spectra, RECIPE).compute_separation(result)) == pytest.approx(
        np.linalg.det(within.cov()) / np.linalg.det(scores.cov())
    )


def test_p_value_with_and_without_early_stop():
    assert NullTest(0.5, np.repeat([0.6, 0.4], [4, 95])).p_value == 0.05
    assert NullTest(0.5, np.repeat([0.4, 0.6], [30, 10])).p_value == 0.25


def test_stability_matches_hand_computed_values():
    reference = np.array([0, 0, 0, 1, 1, 1])
    partitions = np.array([[1, 1, -1, 0, 0, 0], [0, 0, 1, 1, 1, -1]])
    resamples = Resamples(reference, partitions, np.array([[True, True], [True, False]]), True)
    by_cluster, by_sample = resamples.compute_cluster_and_sample_stability(2)
    assert resamples.compute_overall_stability() == pytest.approx(
        (1 + adjusted_rand_score([0, 0, 0, 1, 1], [0, 0, 1, 1, 1])) / 2
    )
    assert by_cluster == pytest.approx([5 / 6, 5 / 6])
    assert by_sample.tolist() == [1, 1, 0, 1, 1, 1]
    assert resamples.compute_consensus_matrix()[[0, 0, 2], [1, 2, 3]].tolist() == [1, 0, 1]
    assert np.isnan(resamples.compute_consensus_matrix()[2, 5])
    assert resamples.compute_selection_frequency().tolist() == [1, 0.5]


def test_resampling_keeps_specimens_whole_and_repeats_selection():
    values = make_gaussian_spectra().values.copy()
    values[29] = values[0]
    spectra = core.Spectra(values, np.arange(12), pd.DataFrame({"vial": np.arange(30) // 2}), group="vial")
    trials = Trials(core.run(spectra, RECIPE))
    resamples = run_resamples(trials, 20)
    is_omitted = resamples.partitions[:, np.argsort(trials.pool)] < 0
    assert (is_omitted[:, ::2] == is_omitted[:, 1::2]).all()
    assert is_omitted[:, 0].any() and (is_omitted[:, 0] == is_omitted[:, 29]).all()
    assert len(np.unique(resamples.selection_masks, axis=0)) > 1


def test_random_subset_range_coverage():
    spectra, rng = make_gaussian_spectra(feature_count=30), np.random.default_rng(7)
    band = compute_random_subset_range(
        StandardPipeline(spectra, RECIPE), ["silhouette", "v_measure"]
    ).set_index("n_features")
    assert list(band) == ["silhouette_low", "silhouette_high"]
    inside = []
    for count in rng.integers(1, 30, 60):
        subset = spectra.values[:, rng.permutation(30)[:count]]
        score = silhouette_score(subset, fcluster(ward(subset), 3, "maxclust"))
        inside.append(band.loc[count].iloc[0] <= score <= band.loc[count].iloc[1])
    assert 0.75 < np.mean(inside) < 1


def test_random_subset_range_ends_at_baseline_without_search():
    spectra = make_gaussian_spectra(samples=pd.DataFrame({"kind": np.arange(30) % 3}), label="kind")
    pipeline = StandardPipeline(spectra, RECIPE.but(select="sfs"))
    last = compute_random_subset_range(pipeline, ["v_measure", "davies_bouldin"]).iloc[-1]
    scores = core.run(spectra, RECIPE.but(select="none")).scores
    assert last.tolist() == pytest.approx([12, *[scores.v_measure] * 2, *[scores.davies_bouldin] * 2])
    assert pipeline.search_key not in pipeline.stages
