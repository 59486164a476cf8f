"""The consensus selector, alone and in its pipeline."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.metrics import adjusted_rand_score, v_measure_score

import core
from core import InputError, Recipe, Spectra
from core.comparison.cells import PAPER_COUNTS, recipe_grid
from core.pipelines import create_pipeline
from core.pipelines.auto import AutoPipeline
from core.selection.consensus import ConsensusSelection
from core.selection.search import Curve
from core.stages import Stages
from core.validation.stability import run_resamples
from core.validation.trials import Trials

RECIPE = Recipe(select="consensus", k=3)
CLASSES = np.arange(45) % 3


@pytest.fixture(scope="module")
def spectra():
    """Weak class bands at 1030 and 1070, and a strong band at 1130 that varies regardless of the class."""
    rng, axis = np.random.default_rng(0), np.arange(1000.0, 1200, 2)
    bands = np.exp(-(((axis - np.array([[1030], [1070], [1130], [1170]])) / 5) ** 2))
    amounts = np.column_stack([0.1 * (CLASSES == 1), 0.1 * (CLASSES == 2), rng.normal(1, 0.3, 45), [3] * 45])
    values = amounts @ bands + rng.normal(0, 0.004, (45, 100))
    return Spectra(values, axis, pd.DataFrame({"label": CLASSES}), label="label")


@pytest.fixture(scope="module")
def stages():
    return Stages()


@pytest.fixture
def auto_inputs(monkeypatch):
    """The input of each run of Auto."""
    inputs, run = [], AutoPipeline.run
    monkeypatch.setattr(AutoPipeline, "run", lambda self: inputs.append(self.spectra) or run(self))
    return inputs


def cluster_with_scipy(values, k=3):
    return fcluster(ward(values), k, "maxclust")


def generate_overlapping_groups():
    values = np.random.default_rng(1).normal(size=(45, 40))
    values[:, :12] += 0.8 * CLASSES[:, None]
    return values


def test_few_points_recover_classes_that_all_features_miss(spectra, stages):
    result = core.run(spectra, RECIPE, stages=stages)
    assert core.run(spectra, RECIPE.to_baseline(), stages=stages).scores.v_measure < 0.3
    assert len(result.selected) <= 5
    assert adjusted_rand_score(CLASSES, cluster_with_scipy(result.filled[:, result.selected])) == 1
    assert sorted(result.ranking) == list(range(100))


def test_count_is_shortest_prefix_with_highest_agreement():
    values = generate_overlapping_groups()
    selector = ConsensusSelection(n_clusters=3, target=CLASSES, min_cluster_size=1).fit(values)
    ranking, count = selector.search_.ranking, len(selector.selected_)
    agreements = [
        v_measure_score(CLASSES, cluster_with_scipy(values[:, ranking[:size]]))
        for size in range(1, count + 9)
    ]
    assert count == np.argmax(np.round(agreements, 9)) + 1 > 1
    assert len(ConsensusSelection(n_clusters=3, target=CLASSES, max_count=2).fit(values).selected_) <= 2


def test_rows_without_target_are_ignored():
    values = np.random.default_rng(0).normal(size=(45, 6))
    values[:, 4] += 20 * CLASSES
    target = np.where(np.arange(45) < 10, -1, CLASSES)
    selector = ConsensusSelection(n_clusters=3, target=target).fit(values)
    assert selector.selected_.tolist() == [4] and "1.00" in selector.search_.notices[0]
    with pytest.raises(InputError, match="44 targets"):
        ConsensusSelection(target=CLASSES[1:]).fit(values)


@pytest.mark.parametrize("stop_count", [1, 4])
def test_resumed_search_equals_uninterrupted_search(stop_count):
    values, reported_counts = generate_overlapping_groups(), []
    selector = ConsensusSelection(n_clusters=3, target=CLASSES)
    expected = selector.search(values)
    stopped = selector.search(values, None, lambda progress: len(progress.partial.counts) == stop_count)
    assert not stopped.finished and stopped.reached == (1, stop_count)
    resumed = selector.set_context(checkpoint=stopped.checkpoint).search(
        values, None, lambda progress: reported_counts.append(len(progress.partial.counts))
    )
    assert resumed.finished and reported_counts[0] == stop_count + 1
    assert np.array_equal(resumed.ranking, expected.ranking)
    assert np.array_equal(resumed.subset, expected.subset)


def test_stopped_search_survives_saving_and_resumes(spectra, tmp_path):
    stages = Stages()
    result = core.run(spectra, RECIPE, stages=stages, progress=lambda item: isinstance(item.partial, Curve))
    core.save(result, tmp_path / "stopped.spectrasift")
    loaded = core.load(tmp_path / "stopped.spectrasift").result
    assert not loaded.search.finished and len(loaded.selected) == 1
    pipeline = create_pipeline(spectra, RECIPE, stages)
    pipeline.restore_search(loaded, keep_checkpoint=True)
    pipeline.finish_search()
    assert pipeline.run().scores.v_measure == pytest.approx(1)


def test_number_sets_count_and_percentage_does_not(spectra, stages):
    default, by_number, by_percentage = (
        core.run(spectra, RECIPE.but(count=count), stages=stages) for count in ("60%", 40, "10%")
    )
    assert set(by_number.selected) == set(default.ranking[:40])
    assert np.array_equal(by_percentage.selected, default.selected)
    assert "percentage_ignored" in {notice.code for notice in by_percentage.notices}
    grid = recipe_grid(RECIPE, selectors=["consensus"], counts=PAPER_COUNTS)
    assert grid == [RECIPE, RECIPE.but(count="peak")]


def test_labels_and_row_order_do_not_change_selection(spectra, stages):
    rng = np.random.default_rng(0)
    relabelled = replace(spectra, samples=spectra.samples.assign(label=rng.permutation(CLASSES)))
    shuffled = core.run(relabelled.take(rng.permutation(45)), RECIPE)
    assert np.array_equal(shuffled.selected, core.run(spectra, RECIPE, stages=stages).selected)


def test_auto_runs_once_on_input_spectra(spectra, auto_inputs):
    stages = Stages()
    for recipe in (RECIPE, RECIPE.but(preprocess=["snv"]), RECIPE.but(band_width=6, keep=[(1000, 1100)])):
        core.run(spectra, recipe, stages=stages)
    assert auto_inputs == [spectra]


def test_resamples_repeat_auto_on_uncorrected_spectra(spectra, auto_inputs):
    recipe = RECIPE.but(preprocess=[{"name": "emsc", "reference": "sample", "reference_sample": "7"}])
    resamples = run_resamples(Trials(core.run(spectra, recipe)), 2)
    assert resamples.compute_overall_stability() > 0.9
    assert [len(trial) for trial in auto_inputs] == [45, 36, 36]
    assert np.isin(auto_inputs[1].values, spectra.values).all()


def test_estimator_without_target_runs_auto(spectra):
    selector = ConsensusSelection(n_clusters=3, axis=spectra.axis).fit(spectra.values)
    expected = core.run(spectra, RECIPE.but(preprocess=[]))
    assert np.array_equal(selector.selected_, expected.selected)
