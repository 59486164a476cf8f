import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage
from sklearn.metrics import adjusted_rand_score, silhouette_score

import core
from benchmarks.common import load_reference_set
from benchmarks.synthetic import PLANTED_CENTRES, generate_grouped_spectra
from core.exceptions import StoppedError
from core.pipelines.auto import build_manual_recipe, pipeline, subsample
from core.stages import Stages


@pytest.fixture(scope="module")
def spectra():
    return generate_grouped_spectra(60, 200)


@pytest.fixture(scope="module")
def result(spectra):
    return core.auto(spectra)


def has_exact_clusters(result):
    return adjusted_rand_score(result.spectra.labels.codes, result.clusters) == 1


def make_labelled_spectra(values, classes, **fields):
    samples = pd.DataFrame({"label": classes})
    return core.Spectra(values, np.arange(values.shape[1]), samples, label="label", **fields)


def make_mixtures(sample_count, seed=0):
    """Spectra of one continuous family."""
    rng = np.random.default_rng(seed)
    bands = np.exp(-0.5 * ((np.arange(100) - np.array([[20], [35], [55], [80]])) / 5) ** 2)
    return rng.normal(1, 0.05, (sample_count, 4)) @ bands + rng.normal(0, 0.003, (sample_count, 100))


def test_auto_recovers_weak_groups_and_k(spectra, result):
    assert core.run(spectra, core.Recipe(select="none", k=3)).scores.v_measure < 0.5
    assert has_exact_clusters(result)
    assert result.account.supported
    assert result.account.candidates.iloc[0][["k", "chosen"]].tolist() == [3, True]
    assert "proposes 3 clusters, ahead of" in result.account.paragraph


def test_bands_match_planted_bands(spectra, result):
    assert all(any(low < centre < high for low, high in result.bands) for centre in PLANTED_CENTRES)
    from_planted = np.abs(spectra.axis[result.selected, None] - PLANTED_CENTRES).min(axis=1)
    assert np.mean(from_planted < 35) > 0.8


def test_result_tree_memberships_and_scores_are_consistent(result):
    tree, memberships = result.clustering.tree, result.clustering.memberships
    assert is_valid_linkage(tree) and is_monotonic(tree)
    assert adjusted_rand_score(fcluster(tree, 3, "maxclust"), result.clusters) == 1
    np.testing.assert_allclose(memberships.sum(axis=1), 1)
    np.testing.assert_array_equal(memberships.argmax(axis=1), result.clusters)
    chosen = result.preprocessed.values[:, result.selected]
    assert result.scores.silhouette == pytest.approx(silhouette_score(chosen, result.clusters))
    assert set(result.ranking[: len(result.selected)]) == set(result.selected)


def test_new_samples_are_assigned_to_their_class(result):
    new = generate_grouped_spectra(30, 200, seed=1)
    assigned = result.clusters[core.assign(result, new).nearest]
    assert adjusted_rand_score(new.labels.codes, assigned) == 1


@pytest.mark.parametrize("unit", [1e-9, 731.0])
def test_result_is_invariant_to_row_order_scale_and_labels(unit):
    # Without groups the partition is sensitive to any change of the input.
    values, order = make_mixtures(40), np.random.default_rng(1).permutation(40)
    first = core.auto(make_labelled_spectra(values, np.arange(40) % 2))
    second = core.auto(make_labelled_spectra(unit * values[order], np.arange(40) % 5))
    assert adjusted_rand_score(first.clusters[order], second.clusters) == 1
    np.testing.assert_array_equal(first.selected, second.selected)
    np.testing.assert_allclose(first.confidence[order], second.confidence, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_unimodal_data_is_partitioned_but_unsupported(seed):
    result = core.auto(core.Spectra(make_mixtures(50, seed), np.arange(100)), 3)
    assert result.k == 3
    assert not result.account.supported
    assert result.account.paragraph.split(". ")[-1].startswith("The plots show")
    assert result.notices == ()


def test_centred_spectra_are_not_split_by_their_sign():
    values = make_mixtures(80) * np.random.default_rng(1).normal(1, 0.3, (80, 1))
    assert not core.auto(core.Spectra(values - values.mean(axis=0), np.arange(100))).account.supported


def test_replicates_and_duplicates_do_not_raise_support():
    specimen = np.repeat(np.arange(10), 8)
    copies = core.Spectra(make_mixtures(10)[specimen], np.arange(100), pd.DataFrame({"specimen": specimen}))
    result = core.auto(copies, 2)
    assert not result.account.supported
    assert (np.ptp(result.clusters.reshape(10, 8), axis=1) == 0).all()

    repeats = replace(copies, values=np.random.default_rng(0).normal(copies.values, 0.001))
    assert core.auto(repeats).account.supported
    assert not core.auto(replace(repeats, group="specimen")).account.supported


@pytest.mark.parametrize(("scale", "offset"), [(0.5, 0), (0, 0.3)])
def test_auto_recovers_scale_and_offset_classes(scale, offset):
    classes = np.arange(50) % 2
    values = make_mixtures(50) * (1 + scale * classes[:, None]) + offset * classes[:, None]
    result = core.auto(make_labelled_spectra(values, classes), 2)
    assert has_exact_clusters(result)
    assert result.prepared.steps == ()


def test_auto_is_robust_to_outliers_and_flat_spectra(spectra):
    values = spectra.values.copy()
    values[0], values[1] = 0, np.random.default_rng(0).normal(size=200)
    clusters = core.auto(replace(spectra, values=values), 3).clusters
    assert clusters[0] >= 0 and clusters[1] not in clusters[2:]
    assert adjusted_rand_score(spectra.labels.codes[2:], clusters[2:]) == 1


def test_outlier_takes_no_cluster_from_a_small_class_and_is_named():
    classes = np.repeat([0, 1, 2], [45, 30, 5])
    bands = np.exp(-0.5 * ((np.arange(100) - np.array([[10], [68], [92]])) / 3) ** 2)
    values = make_mixtures(80) + 0.1 * bands[classes]
    values[0] += 0.2 * np.sin(np.arange(100) / 2)
    spectra = make_labelled_spectra(values, classes)
    result = core.auto(spectra, 3)
    assert result.clusters.min() == 0
    assert adjusted_rand_score(classes[1:], result.clusters[1:]) == 1
    assert result.confidence[0] < result.confidence[1:].min()
    (notice,) = (notice for notice in result.notices if notice.code == "outliers_attached")
    assert f"1 outlier: {spectra.names[0]}." in notice


def test_auto_handles_missing_cells_and_axis_gaps(spectra):
    kept = np.r_[:70, 80, 90:200]  # An isolated point has no derivative.
    values = np.where(np.random.default_rng(0).random((60, 200)) < 0.05, np.nan, spectra.values)
    result = core.auto(replace(spectra, values=values).take_features(kept), 3)
    assert has_exact_clusters(result)
    assert np.isfinite(result.filled).all()
    assert "missing_cells_imputed" in [notice.code for notice in result.notices]


def test_table_account_names_informative_column_at_any_scale():
    rng, classes = np.random.default_rng(0), np.arange(60) % 2
    values = rng.normal(size=(60, 4)) * [1e6, 1e-6, 1, 0]
    values[:, 1] += 1e-5 * classes
    result = core.auto(make_labelled_spectra(values, classes, feature_names=("mass", "trace", "pH", "blank")))
    assert has_exact_clusters(result)
    assert "differ most in trace." in result.account.paragraph


@pytest.mark.parametrize("sample_count", [3, 4, 7])
@pytest.mark.parametrize("point_count", [1, 2, 30])
def test_tiny_data_is_clustered(sample_count, point_count):
    values = np.random.default_rng(0).normal(size=(sample_count, point_count))
    result = core.auto(core.Spectra(values, np.arange(point_count)), sample_count - 1)
    assert result.k == sample_count - 1
    assert np.isfinite(result.confidence).all()


@pytest.mark.parametrize(
    ("rows", "k", "message"),
    [
        ([0, 1], None, "at least 3 samples"),
        ([0] * 6, None, "same values"),
        ([0, 1, 2, 3], 4, "Set k to 3 or less"),
        ([0, 1] * 5, 3, "Set k to 2 or less"),
    ],
)
def test_insufficient_data_raises_input_error(rows, k, message):
    with pytest.raises(core.InputError, match=message):
        core.auto(core.Spectra(make_mixtures(4)[rows], np.arange(100)), k)


def test_excluded_samples_do_not_affect_clusters(spectra):
    without = core.auto(spectra.take(np.arange(2, 60)), 4)
    result = core.run(spectra, core.Recipe(auto=True, k=4, exclude=spectra.names[:2]))
    assert result.clusters.tolist() == [-1, -1, *without.clusters]


def test_despiking_is_applied_before_the_vote(spectra):
    values = spectra.values.copy()
    values[np.arange(0, 60, 2), np.arange(10, 190, 6)] += 5
    spiked = replace(spectra, values=values)
    result = core.run(spiked, core.Recipe(auto=True, preprocess=["despike"]))
    assert has_exact_clusters(result) and result.prepared.steps[0].name == "despike"
    assert "auto_cropped" not in [notice.code for notice in result.notices]


def test_replicates_are_averaged_before_the_vote(spectra):
    offsets = np.random.default_rng(0).normal(0, 0.05, spectra.values.shape)
    values = np.vstack([spectra.values + offsets, spectra.values - offsets])
    samples = pd.DataFrame({"specimen": np.tile(np.arange(60), 2)})
    replicates = core.Spectra(values, spectra.axis, samples, group="specimen")
    result = core.run(replicates, core.Recipe(auto=True, preprocess=["average"]))
    assert len(result.preprocessed) == 60
    assert adjusted_rand_score(np.tile(spectra.labels.codes, 2), result.clusters) == 1


def test_k_from_labels_counts_the_classes_that_are_not_excluded(spectra):
    result = core.run(spectra, core.Recipe(auto=True, k="labels", exclude=spectra.names[::3]))
    assert result.k == 2
    assert "The labels give 2 clusters" in result.account.paragraph
    assert result.curve["v_measure"].max() <= 1 and build_manual_recipe(result).k == "labels"


@pytest.mark.parametrize("is_table", [False, True])
def test_manual_recipe_keeps_k_bands_preprocessing_and_exclusions(spectra, is_table):
    recipe = core.Recipe(auto=True, exclude=spectra.names[:1], seed=4)
    if is_table:
        spectra = make_labelled_spectra(
            spectra.values[:, ::10], spectra.labels, feature_names=tuple("abcdefghijklmnopqrst")
        )
    else:
        recipe = recipe.but(preprocess=["despike"], drop=[(1100, 1150)])
    result = core.run(spectra, recipe)
    manual_recipe = core.Recipe.from_json(build_manual_recipe(result).to_json())
    manual = core.run(spectra, manual_recipe.but(cluster="kmeans"))
    assert (manual.k, manual.recipe.seed, manual.account) == (result.k, 4, None)
    np.testing.assert_array_equal(manual.selected, result.selected)
    np.testing.assert_array_equal(manual.filled, result.filled)


def test_large_data_is_sampled_and_every_row_gets_a_cluster(monkeypatch):
    monkeypatch.setattr(subsample, "MAX_SAMPLE_COUNT", 60)
    result = core.auto(generate_grouped_spectra(150, 200), 3)
    tree = result.clustering.tree
    assert has_exact_clusters(result)
    assert is_valid_linkage(tree) and tree[-1, 3] == 150
    np.testing.assert_array_equal(result.clustering.memberships.argmax(axis=1), result.clusters)
    assert "60 of the 150" in {notice.code: notice for notice in result.notices}["auto_subsampled"]


def test_memory_is_below_one_pairwise_matrix(monkeypatch):
    monkeypatch.setattr(subsample, "MAX_SAMPLE_COUNT", 60)
    spectra = generate_grouped_spectra(10_000, 30)
    tracemalloc.start()
    try:
        core.auto(spectra, 3)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 4 * len(spectra) ** 2  # A condensed float64 matrix.


def test_changed_k_reuses_cached_voters(spectra, monkeypatch):
    stages = Stages()
    core.run(spectra, core.Recipe(auto=True), stages=stages)
    monkeypatch.delattr(pipeline, "build_voters")
    assert core.run(spectra, core.Recipe(auto=True, k=15), stages=stages).k == 15


def test_progress_is_monotonic_and_stop_raises(spectra):
    fractions = []

    def stop_halfway(progress):
        fractions.append(progress.fraction)
        return progress.fraction > 0.5

    with pytest.raises(StoppedError):
        core.auto(spectra, progress=stop_halfway)
    assert len(fractions) > 2 and fractions == sorted(fractions)


@pytest.mark.parametrize("name", ["coffee", "meat", "coffee_origin_ftir"])
def test_auto_recovers_reference_classes(shared, name):
    assert core.auto(load_reference_set(name)).scores.v_measure > 0.9
