from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import core
from core import Recipe, Spectra
from core.exceptions import InputError
from core.pipelines import build_manual_recipe, create_pipeline
from core.preprocessing.batch_gain import estimate_log_gains
from core.preprocessing.factor_removal import FactorRemoval
from core.stages import Stages
from core.validation.null_test import run_null_test
from core.validation.stability import run_resamples
from core.validation.trials import Trials

AXIS = np.linspace(1000, 1800, 80)
CLASSES, DAYS = np.arange(60) % 2, np.arange(60) % 3
DEFAULT, AUTO = Recipe(k=2, ignore=["day"]), Recipe(k=2, auto=True, ignore=["day"])


def build_band(centre, width=25):
    return np.exp(-0.5 * ((AXIS - centre) / width) ** 2)


OFFSETS = np.array([build_band(1100), build_band(1500) + (AXIS - 1000) / 1600, -0.7 * build_band(1700)])


def build_spectra(cells=None, offsets=OFFSETS[DAYS], classes=CLASSES, seed=0):
    rng = np.random.default_rng(seed)
    values = 2 * build_band(1200, 60) + 3 * build_band(1600, 50) + 0.3 * np.outer(classes, build_band(1400))
    values = values * rng.uniform(0.9, 1.1, (60, 1)) + rng.normal(0, 0.01, values.shape) + offsets
    cells = np.array(["mon", "tue", "wed"])[DAYS] if cells is None else cells
    samples = pd.DataFrame({"kind": np.array(["a", "b"])[classes], "day": cells})
    return Spectra(values, AXIS, samples, label="kind")


def list_codes(item):
    return [notice.code for notice in item.notices]


def recovers_classes(spectra, recipe=DEFAULT, classes=CLASSES, **options):
    return adjusted_rand_score(classes, core.run(spectra, recipe, **options).clusters) == 1


@pytest.mark.parametrize(
    "recipe",
    [DEFAULT, AUTO, DEFAULT.but(select="consensus"), DEFAULT.but(preprocess=["savgol", "snv"])],
    ids=repr,
)
def test_ignoring_the_batch_restores_the_classes(recipe):
    assert not recovers_classes(build_spectra(), recipe.but(ignore=[]))
    assert recovers_classes(build_spectra(), recipe)


@pytest.mark.parametrize(
    "cells",
    [
        DAYS + 1,
        DAYS * 0.5,
        pd.Categorical(DAYS),
        [f"{day + 12}/03/2026 10:{row:02}" for row, day in enumerate(DAYS)],
        pd.Timestamp("2026-01-05") + pd.to_timedelta(DAYS * 24 * 60 + np.arange(60), "min"),
    ],
    ids=["integer", "float", "category", "date text", "timestamp"],
)
def test_numbers_and_dates_name_batches(cells):
    expected = core.run(build_spectra(), DEFAULT).filled
    np.testing.assert_allclose(core.run(build_spectra(cells), DEFAULT).filled, expected, atol=1e-8)


@pytest.mark.parametrize("is_date", [False, True])
def test_a_continuous_column_removes_a_curved_trend(is_date):
    numbers = np.random.default_rng(1).permutation(60)
    cells = pd.Timestamp("2026-01-05") + pd.to_timedelta(numbers, "D") if is_date else numbers / 7
    spectra = build_spectra(cells, np.outer((numbers / 30) ** 2, OFFSETS[0]))
    assert not recovers_classes(spectra, Recipe(k=2))
    assert recovers_classes(spectra)


def test_two_columns_are_removed_together():
    operators = np.arange(60) // 30
    spectra = build_spectra(offsets=OFFSETS[DAYS] + np.outer(operators, build_band(1300)))
    spectra = replace(spectra, samples=spectra.samples.assign(operator=operators))
    assert not recovers_classes(spectra)
    assert recovers_classes(spectra, DEFAULT.but(ignore=["day", "operator"]))


def test_an_unbalanced_design_keeps_the_class_difference():
    classes = (np.arange(60) // 3 < np.array([4, 10, 16])[DAYS]).astype(int)
    result = core.run(build_spectra(classes=classes), DEFAULT.but(preprocess=[]))
    heights = pd.Series(result.filled[:, np.abs(AXIS - 1400).argmin()]).groupby([classes, DAYS]).mean()
    # Subtracting the batch means would leave a range of 0.6 x 0.3 within each class.
    assert np.ptp(heights[0]) < 0.03
    assert heights[1].mean() - heights[0].mean() == pytest.approx(0.3, abs=0.03)


def test_an_offset_along_the_variation_within_batches_is_removed():
    amounts = np.random.default_rng(2).normal(0, 0.1, 60) + 0.4 * DAYS
    result = core.run(build_spectra(offsets=np.outer(amounts, OFFSETS[0])), DEFAULT.but(preprocess=[]))
    assert np.ptp(pd.Series(result.filled[:, OFFSETS[0].argmax()]).groupby(DAYS).mean()) < 0.1


def test_response_curves_are_recovered_despite_offsets():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 3)) @ (1 + np.sin(np.outer([0.05, 0.08, 0.13], AXIS)))
    expected = np.outer([-0.2, 0, 0.2], np.cos(np.linspace(0, 2 * np.pi, 80)))
    estimated = estimate_log_gains(values * np.exp(expected[DAYS]) + OFFSETS[DAYS], DAYS, 3)
    assert np.std(estimated[2] - estimated[0] - 2 * expected[2]) < 0.2 * np.std(2 * expected[2])


def test_missing_entries_and_single_samples_take_the_batch_that_fits():
    cells = np.array(["mon", "tue", "wed"], dtype=object)[DAYS]
    cells[:3] = None, "", "sun"
    result = core.run(build_spectra(cells), DEFAULT)
    assert adjusted_rand_score(CLASSES, result.clusters) == 1
    assert "3 samples (1, 2 and 3)" in result.notices[list_codes(result).index("unknown_batch")]


@pytest.mark.parametrize("is_table", [False, True])
def test_missing_cells_stay_missing(is_table):
    spectra = build_spectra()
    is_missing = np.random.default_rng(0).random(spectra.values.shape) < 0.03
    names = tuple(map(str, AXIS)) if is_table else None
    spectra = replace(spectra, values=np.where(is_missing, np.nan, spectra.values), feature_names=names)
    corrected = core.run(spectra, DEFAULT.but(preprocess=[])).preprocessed
    assert (corrected.missing == is_missing).all()
    assert np.ptp(pd.Series(corrected.values[:, OFFSETS[0].argmax()]).groupby(DAYS).mean()) < 0.03


@pytest.mark.parametrize("cells", [["mon"] * 60, [None] * 60, [f"id{row}" for row in range(60)]])
def test_a_column_without_batches_removes_nothing(cells):
    result = core.run(build_spectra(cells), DEFAULT)
    assert "factor_not_removed" in list_codes(result)
    np.testing.assert_array_equal(result.filled, core.run(build_spectra(cells), Recipe(k=2)).filled)


@pytest.mark.parametrize("recipe", [DEFAULT, AUTO])
def test_an_unknown_column_is_an_error(recipe):
    with pytest.raises(InputError, match=r"Cannot ignore “month”.*kind and day"):
        core.run(build_spectra(), recipe.but(ignore=["month"]))


@pytest.mark.parametrize("recipe", [DEFAULT, AUTO, DEFAULT.but(select="consensus")], ids=repr)
def test_cache_keys_cover_the_values_of_the_column(recipe):
    stages = Stages()
    assert not recovers_classes(build_spectra(np.arange(60) // 30), recipe, stages=stages)
    assert recovers_classes(build_spectra(), recipe, stages=stages)


def test_confounding_warns_and_labels_do_not_change_the_correction():
    spectra = build_spectra(classes=(DAYS == 0).astype(int))
    result = core.run(spectra, DEFAULT)
    assert "ignored_factor_confounded" in list_codes(result)
    assert "ignored_factor_confounded" not in list_codes(core.run(build_spectra(), DEFAULT))
    np.testing.assert_array_equal(core.run(replace(spectra, label=None), DEFAULT).filled, result.filled)


def test_row_order_does_not_change_the_correction():
    spectra, order = build_spectra(), np.random.default_rng(0).permutation(60)
    expected = core.run(spectra, DEFAULT).filled[order]
    np.testing.assert_allclose(core.run(spectra.take(order), DEFAULT).filled, expected, atol=1e-10)


@pytest.mark.parametrize("recipe", [DEFAULT, AUTO])
def test_new_samples_receive_the_saved_correction(recipe, tmp_path):
    result = core.run(build_spectra(), recipe)
    core.save(result, tmp_path / "a.spectrasift")
    loaded = core.load(tmp_path / "a.spectrasift").result
    assert loaded.recipe == recipe
    new = build_spectra(seed=1).take(np.flatnonzero(DAYS == 1))
    stated = core.assign(loaded, new)
    expected = core.assign(result, new).prepared.spectra.values
    np.testing.assert_array_equal(stated.prepared.spectra.values, expected)
    assert np.mean(stated.clusters == result.clusters[DAYS == 1]) >= 0.8
    assert "unknown_batch" not in list_codes(stated)
    for samples in (new.samples.drop(columns="day"), new.samples.assign(day="sun")):
        unstated = core.assign(loaded, replace(new, samples=samples))
        assert "unknown_batch" in list_codes(unstated)
        np.testing.assert_allclose(unstated.prepared.spectra.values, expected, atol=1e-10)


def test_an_unseen_batch_with_its_own_offset_is_unlike_every_cluster():
    new = build_spectra(["sun"] * 60, build_band(1300), seed=1)
    assert core.assign(core.run(build_spectra(), DEFAULT), new).unlike.all()


def test_explanation_uses_the_corrected_spectra():
    explanation = core.explain(core.run(build_spectra(), AUTO))
    assert explanation.peaks["position"].iloc[0] == pytest.approx(1400, abs=15)
    heights = pd.Series(explanation.display.spectra.values[:, OFFSETS[0].argmax()])
    assert np.ptp(heights.groupby(DAYS).mean()) < 0.05


@pytest.mark.parametrize("recipe", [DEFAULT, AUTO])
def test_resamples_and_null_draws_refit_the_correction(recipe, monkeypatch):
    trials, row_counts, learn = Trials(core.run(build_spectra(), recipe)), [], FactorRemoval.learn
    assert len(trials.spectra) == 60

    def record_fit(step, spectra):
        learn(step, spectra)
        row_counts.append(len(spectra) * len(step.encodings))

    monkeypatch.setattr(FactorRemoval, "learn", record_fit)
    assert run_resamples(trials, 2).compute_overall_stability() == 1
    assert row_counts == [48, 48]
    null_test = run_null_test(trials, 2)
    assert row_counts[2:] == [60] * 3
    assert null_test.separation > null_test.null_separations.max()


def test_the_manual_recipe_and_the_baseline_of_auto_keep_the_column():
    result = core.run(build_spectra(), AUTO)
    np.testing.assert_array_equal(core.run(result.spectra, build_manual_recipe(result)).filled, result.filled)
    assert create_pipeline(result.spectra, AUTO).run_baseline(result).scores.v_measure == 1


def test_steering_fields_round_trip():
    recipe = Recipe(auto=True, ignore=["day"], known={"s2": "PP", "s1": "PE"}, voters=["a"])
    assert Recipe.from_json(recipe.to_json()) == eval(repr(recipe)) == recipe.to_auto() == recipe
    assert recipe.strip_sample_data() == recipe.but(known={})
    assert dict(recipe.rename_samples({"s1": "t1"}).known) == {"t1": "PE", "s2": "PP"}


@pytest.mark.parametrize("known", ["s1", ["s1", "s2"], {"s1": None}, {"s1": " "}, 3])
def test_invalid_known_samples_are_an_error(known):
    with pytest.raises(InputError, match="known"):
        Recipe(known=known)
