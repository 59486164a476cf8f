from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

import core
from core.interpretation.group_frequencies import load_group_frequencies, suggest_assignments

AXIS = np.arange(900.0, 1900.0, 2.0)
BAND_POSITIONS = np.array([1100.0, 1460.0, 1740.0])
RECIPES = {
    "default": {},
    "raw": {"preprocess": [], "select": "none"},
    "second derivative": {
        "preprocess": ["emsc", {"name": "savgol", "order": 3, "derivative": 2, "window": 21}]
    },
    "auto": {"auto": True},
}


def build_band(position, width):
    return np.exp(-0.5 * ((AXIS - np.asarray(position)[..., None]) / width) ** 2)


def build_background():
    return build_band([980, 1250, 1380, 1640], 25).T @ [0.6, 1.0, 0.4, 0.8]


def make_planted_spectra(seed=0, scatter=0.0):
    rng, classes = np.random.default_rng(seed), np.arange(45) % 3
    values = build_background() + 0.15 * build_band(BAND_POSITIONS, 8)[classes]
    values = values * rng.uniform(1 - scatter, 1 + scatter, (45, 1)) + rng.normal(0, 0.005, values.shape)
    return core.Spectra(values, AXIS, unit="cm-1", quantity="absorbance"), classes


def assert_planted_bands_are_the_only_peaks(result, classes):
    peaks = core.explain(result).peaks
    offsets = np.abs(peaks["position"].to_numpy()[:, None] - BAND_POSITIONS)
    assert (offsets.min(axis=1) <= 4).all()
    owners = np.array([result.clusters[classes == index][0] for index in range(3)])
    np.testing.assert_array_equal(peaks["effect"] > 0, peaks["cluster"] == owners[offsets.argmin(axis=1)])
    assert set(peaks["cluster"][peaks["effect"] > 0]) == {0, 1, 2}
    assert peaks["effect"].abs().is_monotonic_decreasing


@pytest.mark.parametrize("name", RECIPES)
def test_planted_bands_are_located_with_their_sign(name):
    spectra, classes = make_planted_spectra(scatter=0 if name == "raw" else 0.2)
    assert_planted_bands_are_the_only_peaks(core.run(spectra, core.Recipe(k=3, **RECIPES[name])), classes)


@pytest.mark.parametrize("quantity", ["transmittance", ""])
def test_an_absorption_band_is_positive_in_transmittance_data(quantity):
    spectra, classes = make_planted_spectra()
    spectra = replace(spectra, values=100 * 10**-spectra.values, quantity=quantity)
    assert_planted_bands_are_the_only_peaks(core.run(spectra, core.Recipe(preprocess=[], k=3)), classes)


def test_missing_values_and_excluded_samples_do_not_move_the_peaks():
    spectra, classes = make_planted_spectra()
    values = np.where(np.random.default_rng(1).random(spectra.values.shape) < 0.02, np.nan, spectra.values)
    result = core.run(replace(spectra, values=values), core.Recipe(k=3, exclude=spectra.names[-2:]))
    assert_planted_bands_are_the_only_peaks(result, classes)


def test_a_band_that_is_the_whole_spectrum_is_reported():
    rng = np.random.default_rng(0)
    values = np.repeat([1.0, 1.4], 15)[:, None] * build_band(1300.0, 10) + rng.normal(
        0, 0.01, (30, len(AXIS))
    )
    peaks = core.explain(core.run(core.Spectra(values, AXIS), core.Recipe(preprocess=[], k=2))).peaks
    assert len(peaks) == 2
    np.testing.assert_allclose(peaks["position"], 1300, atol=4)


@pytest.mark.parametrize("smoothing", [0.1, 2, 5])
@pytest.mark.parametrize("seed", range(4))
def test_noise_has_no_peaks(smoothing, seed):
    noise = gaussian_filter1d(np.random.default_rng(seed).normal(size=(40, len(AXIS))), smoothing, axis=1)
    spectra = core.Spectra(build_background() + 0.01 * noise / noise.std(), AXIS)
    assert core.explain(core.run(spectra, core.Recipe(k=2 + seed % 2))).peaks.empty


def test_a_plain_table_reports_its_distinguishing_feature():
    values = np.random.default_rng(0).normal(size=(60, 4))
    values[:30, 2] += 10
    table = core.Spectra(values, np.arange(4.0), feature_names=tuple("abcd"))
    peaks = core.explain(core.run(table, core.Recipe(select="none", k=2))).peaks
    assert peaks["position"].tolist() == [2, 2]
    np.testing.assert_allclose(peaks["effect"].abs(), 10, rtol=0.25)


def test_typical_sample_is_nearest_to_its_cluster_mean():
    spectra, _ = make_planted_spectra()
    result = core.run(spectra, core.Recipe(preprocess=[], select="none", k=3))
    for cluster, row in enumerate(core.explain(result).typical_samples):
        rows = np.flatnonzero(result.clusters == cluster)
        distances = np.linalg.norm(spectra.values[rows] - spectra.values[rows].mean(axis=0), axis=1)
        assert row == rows[distances.argmin()]


@pytest.mark.parametrize(
    ("unit", "quantity", "position", "expected"),
    [
        ("cm-1", "absorbance", 1742, "possibly ester C=O stretch"),
        ("um", "absorbance", 1e4 / 1742, "possibly ester C=O stretch"),
        ("cm-1", "intensity", 1003, "possibly phenyl ring breathing"),
        ("nm", "reflectance", 1935, "possibly water O-H"),
        ("cm-1", "absorbance", 1e7 / 1935, "possibly water O-H"),
    ],
)
def test_assignment_depends_on_the_technique(unit, quantity, position, expected):
    spectra = core.Spectra(np.ones((1, 2)), [position - 1, position + 1], unit=unit, quantity=quantity)
    assert suggest_assignments(spectra, np.array([position], float))[0].startswith(expected)


@pytest.mark.parametrize("unit", ["", "ppm", "point"])
def test_no_assignment_without_a_vibrational_axis(unit):
    assert suggest_assignments(core.Spectra(np.ones((1, len(AXIS))), AXIS, unit=unit), AXIS[420:421]) == [""]


def test_every_group_frequency_has_a_range_and_a_source():
    table = load_group_frequencies()
    assert table.notna().all(axis=None)
    assert (table["low"] <= table["high"]).all()
