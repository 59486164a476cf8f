import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, v_measure_score

import core
from core.metrics.external import compute_pairwise_v_measures
from core.numerics.trees import cut_tree
from core.pipelines.auto import subsample
from core.stages import Stages

SAMPLE_COUNT = 72
AXIS = np.arange(90.0)
BATCHES = np.arange(SAMPLE_COUNT) // 3 % 2
CLASSES = np.arange(SAMPLE_COUNT) % 3
NAMES = [f"s{row}" for row in range(SAMPLE_COUNT)]
CLASS_NAMES = np.array(["PE", "PP", "PS"])[CLASSES]


def compute_bands(centres):
    return np.exp(-(((AXIS - np.asarray(centres)[..., None]) / 3) ** 2))


def build_spectra(class_height=0.15, batch_height=1.0, **settings):
    values = 2 * compute_bands(45) + class_height * compute_bands(10 + 10 * CLASSES) + 1
    values += batch_height * compute_bands(65 + 12 * BATCHES)
    values += np.random.default_rng(0).normal(0, 0.01, values.shape)
    samples = pd.DataFrame({"sample": NAMES, "label": CLASS_NAMES, "specimen": np.arange(SAMPLE_COUNT) // 2})
    return core.Spectra(values, AXIS, samples, label="label", **settings)


def select_known(rows):
    return {NAMES[row]: str(CLASS_NAMES[row]) for row in rows}


@pytest.fixture(scope="module")
def crossed():
    return build_spectra()


@pytest.fixture(scope="module")
def separated():
    return build_spectra(1.0, 0.0)


@pytest.fixture(scope="module")
def guided(crossed):
    return core.auto(crossed, known=select_known(range(9)))


def test_known_samples_select_the_weaker_grouping_and_name_it(crossed, guided):
    assert v_measure_score(CLASSES, core.auto(crossed, 3).clusters) < 0.6
    assert np.take(guided.cluster_names, guided.clusters).tolist() == CLASS_NAMES.tolist()
    assert (cut_tree(guided.clustering.tree, 3) == guided.clusters).all()


@pytest.mark.parametrize(("rows", "k"), [([0, 1, 3, 4], None), ([0, 1], 3), ([0, 3], None)])
def test_group_without_known_member_appears(separated, rows, k):
    result = core.auto(separated, k, known=select_known(rows))
    assert adjusted_rand_score(CLASSES, result.clusters) == 1
    assert result.cluster_names[0] == "PE"
    assert result.cluster_names[2] == "Cluster 3"


def test_scores_omit_known_samples():
    result = core.auto(build_spectra(0.0, 0.0), 3, known=select_known(range(30)))
    assert result.clusters[:30].tolist() == CLASSES[:30].tolist()
    assert result.scores.v_measure == pytest.approx(v_measure_score(CLASSES[30:], result.clusters[30:]))
    assert result.scores.silhouette == pytest.approx(result.silhouettes[30:].mean())


def test_known_samples_are_no_evidence_of_groups():
    recipe = core.Recipe(auto=True, known=select_known(range(30)))
    assessment = core.assess(build_spectra(0.0, 0.0), recipe, n_resamples=2, n_draws=2)
    assert not assessment.supported
    assert assessment.separation < 0.6
    assert np.isnan(assessment.sample_stability[:30]).all()


def test_resamples_use_the_known_samples(crossed, guided):
    assert core.assess(crossed, guided.recipe, n_resamples=2, n_draws=1).stability > 0.9


def test_known_samples_are_saved_and_reported(guided, tmp_path):
    core.save(guided, tmp_path / "analysis.sift")
    reopened = core.load(tmp_path / "analysis.sift").result
    assert (reopened.recipe, reopened.cluster_names) == (guided.recipe, guided.cluster_names)
    assert reopened.scores == guided.scores
    core.report(reopened, tmp_path / "report.html")
    assert "9 known samples" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_invalid_known_samples_raise(separated):
    with pytest.raises(core.InputError, match="absent"):
        core.auto(separated, known={"absent": "PE"})
    duplicated = core.Spectra(separated.values[[0, *range(SAMPLE_COUNT - 1)]], AXIS, separated.samples)
    with pytest.raises(core.InputError, match="identical"):
        core.auto(duplicated, known={"s0": "PE", "s1": "PP"})


def test_doubtful_known_samples_warn():
    recipe = core.Recipe(auto=True, k=2, known=select_known(range(4)), exclude=["s3"])
    result = core.run(build_spectra(1.0, 0.0, group="specimen"), recipe)
    expected = {"known_samples_excluded", "k_raised_to_known_classes", "known_replicates_differ"}
    assert expected <= {notice.code for notice in result.notices}
    assert result.k == 3


def test_all_or_no_samples_known(separated, tmp_path):
    result = core.auto(separated, known=select_known(range(SAMPLE_COUNT)))
    assert result.scores.v_measure is None
    assert core.suggest_sample(result) is None
    core.report(result, tmp_path / "report.html")
    assert core.run(separated, core.Recipe(auto=True, known={"s0": "PE"}, exclude=["s0"])).k == 3


def test_known_samples_join_the_subsample(separated, monkeypatch):
    monkeypatch.setattr(subsample, "MAX_SAMPLE_COUNT", 30)
    result = core.auto(separated, known=select_known(range(9)))
    assert np.take(result.cluster_names, result.clusters).tolist() == CLASS_NAMES.tolist()


def test_suggestions_reach_each_class(separated):
    rows, stages = [], Stages()
    for _ in range(3):
        result = core.run(separated, core.Recipe(auto=True, known=select_known(rows)), stages=stages)
        rows.append(NAMES.index(core.suggest_sample(result, stages=stages)))
    assert sorted(CLASSES[rows]) == [0, 1, 2]


@pytest.mark.parametrize("recipe", [core.Recipe(auto=True, k=2), core.Recipe(select="none", k=2)])
def test_alternatives_find_the_second_factor(crossed, recipe):
    first = core.run(crossed, recipe)
    assert adjusted_rand_score(BATCHES, first.clusters) == 1
    others = core.alternatives(first)
    assert 1 <= len(others) <= 3
    assert max(adjusted_rand_score(CLASSES, other.clusters) for other in others) == 1
    similarities = compute_pairwise_v_measures(np.array([result.clusters for result in (first, *others)]))
    assert np.triu(similarities, 1).max() < 0.85
    for other in others:
        assert (
            core.run(crossed, core.Recipe.from_json(other.recipe.to_json())).clusters == other.clusters
        ).all()


def test_alternatives_of_small_inputs():
    values = np.random.default_rng(0).random((12, 2))
    for row_count in (4, 12):
        table = core.Spectra(values[:row_count], np.arange(2.0), feature_names=("a", "b"))
        assert bool(core.alternatives(core.auto(table, 2))) == (row_count == 12)


def test_unknown_voter_raises(crossed):
    with pytest.raises(core.InputError, match="no voter"):
        core.run(crossed, core.Recipe(auto=True, voters=["raw/full99"]))


def test_pairwise_v_measures_match_scikit_learn():
    partitions = np.random.default_rng(0).integers(0, [[1], [2], [5], [3]], (4, 40))
    expected = [[v_measure_score(first, second) for second in partitions] for first in partitions]
    np.testing.assert_allclose(compute_pairwise_v_measures(partitions), expected, atol=1e-12)
