"""Selection under a band width and a minimum spacing."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.metrics import adjusted_rand_score, silhouette_score

import core
from core import InputError, Recipe, Spectra
from core.pipelines import describe_recipe
from core.pipelines.sensor import build_band_list, compute_band_scores
from core.selection.base import Selector

AXIS = np.r_[1000:1100:2, 1300:1360:2].astype(float)
RECIPE = Recipe(select="variance", count=4, k=2, band_width=8, min_spacing=14)


def generate_spectra(seed=0):
    rng, classes = np.random.default_rng(seed), np.arange(30) % 2
    bands = np.exp(-(((AXIS - np.array([[1030], [1070], [1330]])) / 6) ** 2))
    amounts = np.column_stack([0.5 * classes, np.ones(30), np.ones(30)]) * rng.uniform(0.95, 1.05, (30, 1))
    values = 0.2 + amounts @ bands + rng.normal(0, 0.005, (30, len(AXIS)))
    return Spectra(values, AXIS, pd.DataFrame({"label": classes}), unit="nm", label="label")


def average_bands(values, bands):
    masks = [(low <= AXIS) & (high >= AXIS) for low, high in zip(bands["low"], bands["high"], strict=True)]
    return np.column_stack([values[:, mask].mean(axis=1) for mask in masks])


@pytest.mark.parametrize("name", Selector.get_registry())
def test_every_selector_keeps_spacing_and_is_scored_on_measured_averages(name):
    spectra = generate_spectra()
    result = core.run(spectra, RECIPE.but(select=name))
    bands = build_band_list(result)
    assert np.diff(np.sort(bands["centre"])).min(initial=np.inf) >= 14
    assert np.isin(bands[["low", "high"]], AXIS).all()
    measured = average_bands(spectra.values, bands)
    expected = fcluster(ward(measured), 2, "maxclust")
    assert adjusted_rand_score(expected, result.clusters) == 1
    scores = compute_band_scores(result).set_index("n_features")
    assert result.scores.silhouette == pytest.approx(silhouette_score(measured, expected))
    assert scores["silhouette"][len(bands)] == pytest.approx(result.scores.silhouette)


def test_transmittance_is_averaged_before_conversion_to_absorbance():
    spectra = generate_spectra()
    spectra = replace(spectra, values=10**-spectra.values, quantity="transmittance")
    result = core.run(spectra, RECIPE.but(preprocess=["absorbance", "savgol", "snv"]))
    expected = -np.log10(average_bands(spectra.values, build_band_list(result).sort_values("centre")))
    assert_allclose(result.filled[:, result.selected], expected)
    [notice] = [notice for notice in result.notices if notice.code == "sensor_omits_steps"]
    assert "SNV" in notice and "Savitzky" in notice


def test_no_band_overlaps_dropped_range():
    bands = build_band_list(core.run(generate_spectra(), RECIPE.but(drop=[(1028, 1032)])))
    assert ((bands["high"] < 1028) | (bands["low"] > 1032)).all()


def test_saved_sensor_assigns_new_samples_from_its_bands_alone(tmp_path):
    core.save(core.run(generate_spectra(), RECIPE.but(count=2)), tmp_path / "sensor.spectrasift")
    result, new = core.load(tmp_path / "sensor.spectrasift").result, generate_spectra(seed=1)
    assert result.recipe == Recipe.from_json(RECIPE.but(count=2).to_json()) == RECIPE.but(count=2)
    is_measured = np.abs(AXIS[:, None] - build_band_list(result)["centre"].to_numpy()).min(axis=1) <= 4
    expected = core.assign(result, new).clusters
    assert np.mean(expected == result.clusters) > 0.8
    corrupted = replace(new, values=np.where(is_measured, new.values, 9.0))
    assert np.array_equal(core.assign(result, corrupted).clusters, expected)


def test_comparison_sets_sensor_against_full_spectrum():
    spectra, full_recipe = generate_spectra(), RECIPE.but(band_width=0, min_spacing=0)
    comparison = core.compare(spectra, [RECIPE, full_recipe])
    sensor, full = comparison.outcomes
    assert sensor.baseline == full.baseline and sensor.stability > 0.9
    assert comparison.titles[sensor.key] == "Variance, bands 8 wide at least 14 apart"


def test_methods_text_states_sensor_and_no_omitted_step():
    result = core.run(generate_spectra(), RECIPE)
    text = " ".join(describe_recipe(RECIPE).format_methods(result, lambda citation: ""))
    assert "bands 8 nm wide at least 14 nm apart" in text and "EMSC" not in text


def test_invalid_sensor_is_rejected():
    spectra = generate_spectra()
    with pytest.raises(InputError, match="min_spacing cannot be -1"):
        Recipe(min_spacing=-1)
    with pytest.raises(InputError, match="band width of 120 does not fit"):
        core.run(spectra, RECIPE.but(band_width=120))
    with pytest.raises(InputError, match="plain table"):
        core.run(replace(spectra, feature_names=tuple(map(str, AXIS))), RECIPE)
