"""Rare spectra get their own cluster or are set aside, whether or not Auto votes on them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, is_valid_linkage
from sklearn.metrics import adjusted_rand_score

import core
from benchmarks.common import load_reference_set
from benchmarks.synthetic import generate_grouped_spectra
from core.pipelines.auto import build_manual_recipe, subsample
from core.pipelines.auto.foreign import FOREIGN_REASON, find_misassigned_rows, measure_novelty


def add_band(spectra, rows, height=2.0, position=1290):
    values = spectra.values.copy()
    values[rows] += height * np.exp(-0.5 * ((spectra.axis - position) / 12) ** 2)
    return replace(spectra, values=values)


@pytest.fixture(autouse=True)
def limit_voted_rows(monkeypatch):
    monkeypatch.setattr(subsample, "MAX_SAMPLE_COUNT", 150)


@pytest.mark.parametrize("k", [None, 3])
@pytest.mark.parametrize(("row_count", "foreign_count"), [(90, 1), (400, 5), (3000, 1)])
def test_foreign_spectra_never_join_an_ordinary_cluster(row_count, foreign_count, k):
    spectra = add_band(generate_grouped_spectra(row_count, 150), slice(foreign_count))
    result = core.auto(spectra, k)
    foreign, ordinary = np.split(result.clusters, [foreign_count])
    assert ordinary.min() >= 0 and not np.isin(foreign, ordinary).any()
    assert adjusted_rand_score(spectra.labels.codes[foreign_count:], ordinary) > 0.99
    assert is_valid_linkage(result.clustering.tree)
    tree_labels = fcluster(result.clustering.tree, result.k, "maxclust")
    assert adjusted_rand_score(tree_labels, result.clustering.labels) == 1


def test_set_aside_spectrum_is_named_and_stays_out_of_the_manual_recipe():
    result = core.auto(add_band(generate_grouped_spectra(1000, 150), [7]), 3)
    assert result.prepared.set_aside == {"synthetic 8": FOREIGN_REASON}
    assert any("synthetic 8" in notice for notice in result.notices)
    assert np.isnan(result.confidence[7])
    assert not any(low < 1290 < high for low, high in result.bands)
    assert build_manual_recipe(result).exclude == ("synthetic 8",)


@pytest.mark.parametrize("foreign_rows", [[3], [19_999], [1, 2, 3, 4, 5, 15_000]])
def test_novelty_is_independent_of_membership_in_the_reference_rows(foreign_rows):
    values = add_band(generate_grouped_spectra(20_000, 100), foreign_rows).values
    novelty = measure_novelty(values, np.arange(1000), is_spectral=True)
    assert np.flatnonzero(novelty.is_foreign).tolist() == foreign_rows


def test_spikes_intensity_and_noise_are_not_foreign():
    values = generate_grouped_spectra(500, 200).values.copy()
    values[0, 70:72] += 20
    values[1] *= 30
    values[2] += np.random.default_rng(0).normal(0, 0.1, 200)
    values[3] = 0
    assert not measure_novelty(values, np.arange(500), is_spectral=True).is_foreign.any()


def test_extreme_concentrations_of_ordinary_compounds_are_not_foreign():
    rng = np.random.default_rng(0)
    compounds = np.exp(-0.5 * ((np.arange(150) - np.linspace(10, 140, 8)[:, None]) / 3) ** 2)
    values = rng.normal(rng.lognormal(0, 1.2, (3000, 8)) @ compounds, 0.01)
    assert not measure_novelty(values, np.arange(1000), is_spectral=True).is_foreign.any()


@pytest.mark.parametrize("name", ["coffee", "fruit_puree", "liver", "mango", "meat", "plastics_flopp_ftir"])
def test_real_spectra_are_not_foreign(shared, name):
    values = load_reference_set(name).values
    assert not measure_novelty(values, np.arange(len(values)), is_spectral=True).is_foreign.any()


def test_table_outlier_is_foreign_and_a_skewed_tail_is_not():
    values = np.random.default_rng(0).lognormal(size=(5000, 6)) * [1e-6, 1, 1, 1, 1e6, 0]
    assert not measure_novelty(values, np.arange(1000), is_spectral=False).is_foreign.any()
    values[4000, 0] = 1e-3
    novelty = measure_novelty(values, np.arange(1000), is_spectral=False)
    assert np.flatnonzero(novelty.is_foreign).tolist() == [4000]


def test_unvoted_row_stays_only_in_the_cluster_of_the_same_foreign_band():
    values = add_band(add_band(generate_grouped_spectra(30, 150), [0, 1]), [2], position=1600).values
    is_foreign, is_voted = np.arange(30) < 3, ~np.isin(np.arange(30), [1, 2])
    is_misassigned = find_misassigned_rows(values, is_foreign, is_foreign.astype(int), is_voted)
    assert np.flatnonzero(is_misassigned).tolist() == [2]


def test_unvoted_blend_and_contaminated_spectrum_have_low_confidence():
    spectra = add_band(generate_grouped_spectra(2000, 150), [3], height=0.15)
    values = spectra.values.copy()
    values[0] = (values[1::3].mean(axis=0) + values[2::3].mean(axis=0)) / 2
    spectra = replace(spectra, values=values)
    assert (subsample.draw_subsample(spectra, 0).indices[[0, 3]] < 0).all()
    confidence = core.auto(spectra, 3).confidence
    assert confidence[[0, 3]].max() < 0.6 < np.quantile(confidence, 0.02)
