"""Despiking removes planted spikes, and leaves sharp bands unchanged."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from core import Recipe, Spectra
from core.preprocessing.chain import advance, replay, start
from core.preprocessing.despike import Despike, find_spikes

AXIS = np.arange(400.0)
SPIKE_SHAPES = [(1,), (1, 0.4), (0.4, 1, 0.5), (0.25, 1, 0.75, 0.15), (1, 1, 1, 1), (0.5, 0.9, 1, 0.8, 0.6)]


def build_band(centre, width, shape="gaussian"):
    squares = (2 * (AXIS - centre) / width) ** 2
    return 0.5**squares if shape == "gaussian" else 1 / (1 + squares)


def build_clean_values(row_count):
    noise = np.random.default_rng(0).normal(0, 5, (row_count, len(AXIS)))
    return 300 + AXIS / 2 + 900 * build_band(300, 25) + noise


@pytest.mark.parametrize("row_count", [1, 8])
@pytest.mark.parametrize("column", [0, 1, 100, 285, 395])
@pytest.mark.parametrize("shape", SPIKE_SHAPES)
def test_spike_is_removed(shape, column, row_count):
    clean = build_clean_values(row_count)
    spiked = clean.copy()
    spiked[0, column : column + len(shape)] += 6000 * np.array(shape)
    values = advance(start(Spectra(spiked, AXIS)), Despike()).spectra.values
    assert_allclose(values, clean, atol=40)
    assert_array_equal(values[1:], clean[1:])


@pytest.mark.parametrize("shape", ["gaussian", "lorentzian"])
@pytest.mark.parametrize("width", [2, 3, 5])
@pytest.mark.parametrize("height", [60, 250, 1000, 20000])
def test_sharp_band_of_single_spectrum_is_kept(shape, width, height):
    for row, offset in zip(build_clean_values(10), np.arange(10) / 10, strict=True):
        values = row + height * build_band(100 + offset, width, shape)
        assert not find_spikes(Spectra(values[None], AXIS)).any()


def test_one_point_band_of_one_class_is_kept_in_training_and_new_samples():
    values = build_clean_values(12)
    values[:4, 100] += [900, 1000, 1100, 1200]
    spiked = values.copy()
    spiked[0, 200] += 1000
    spiked[7, 100] += 20000
    spectra = Spectra(spiked, AXIS)
    prepared = advance(start(spectra.take(np.arange(1, 12))), Despike())
    assert_allclose(prepared.spectra.values, values[1:], atol=40)
    assert_allclose(replay(prepared, spectra.take(np.array([0]))).spectra.values, values[:1], atol=40)


def test_version_1_recipe_keeps_the_median_method():
    text = '{"version": 1, "preprocess": [{"name": "despike", "threshold": 8.0, "width": 2}]}'
    assert Recipe.from_json(text).preprocess == ({"name": "despike", "width": 2, "method": "median"},)
