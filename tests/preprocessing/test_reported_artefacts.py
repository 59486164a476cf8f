"""The steps on reference files with known artefacts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import savgol_filter
from sklearn.metrics import adjusted_rand_score

import core
from core.preprocessing.chain import advance, start
from core.preprocessing.despike import Despike, find_spikes
from core.preprocessing.savgol import SavitzkyGolay
from core.preprocessing.splice import find_splices


@pytest.fixture
def read_file(shared):
    return lambda name, **options: core.read(shared / "formats" / "reported" / f"{name}.csv", **options)


@pytest.mark.parametrize(
    ("name", "options", "steps"),
    [
        ("percent_transmittance", {"quantity": "transmittance"}, None),
        ("axis_drift", {}, ["align", "emsc"]),
        ("three_rows_in_percent", {}, ["percent_rows", "emsc"]),
        ("co2_band", {}, ["atmosphere", "emsc"]),
        ("detector_splices", {"quantity": "reflectance"}, ["splice", "absorbance", "emsc"]),
        ("detector_splices", {"quantity": "reflectance"}, ["absorbance", "splice", "emsc"]),
        (
            "clean_ftir",
            {},
            ["percent_rows", "despike", "splice", "atmosphere", "align", "resolution", "emsc"],
        ),
        ("clean_raman", {}, ["despike", "splice", "align", "resolution", "emsc"]),
    ],
)
def test_repair_recovers_the_classes(read_file, name, options, steps):
    spectra = read_file(name, label="label", **options)
    result = core.run(spectra, core.Recipe(preprocess=steps, k=2))
    assert adjusted_rand_score(spectra.labels.codes, result.clusters) >= 0.9


@pytest.mark.parametrize("rows", [range(8), [2], [5]])
def test_wide_cosmic_rays_are_removed(read_file, rows):
    spectra = read_file("wide_cosmic_rays").take(np.array(rows))
    values = advance(start(spectra), Despike()).spectra.values
    spikes = {"s03": (1200, 1206, 442), "s06": (1350, 1359, 391)}
    for row, name in enumerate(spectra.names):
        low, high, expected = spikes.get(name, (0, 0, 0))
        mask = (spectra.axis >= low) & (spectra.axis <= high)
        assert_allclose(values[row, mask], expected, atol=100)
        assert_array_equal(values[row, ~mask], spectra.values[row, ~mask])


@pytest.mark.parametrize("rows", [range(8), *([row] for row in range(8))])
def test_sharp_band_is_unchanged(read_file, rows):
    spectra = read_file("sharp_band").take(np.array(rows))
    assert_array_equal(advance(start(spectra), Despike()).spectra.values, spectra.values)


def test_new_samples_on_coarser_axis_join_their_class(read_file):
    known, new = read_file("clean_ftir", label="label"), read_file("new_on_coarser_axis", label="label")
    result = core.auto(known)
    cluster_by_label = dict(zip(known.labels, result.clusters, strict=True))
    assignment = core.assign(result, new)
    assert np.sum(assignment.clusters == [cluster_by_label[label] for label in new.labels]) >= 10
    assert "coarser_axis" in [notice.code for notice in assignment.notices]


def test_rounded_axis_gives_the_true_derivative(read_file):
    spectra = read_file("rounded_axis")
    expected = savgol_filter(spectra.values, 11, 3, deriv=2, delta=1.9285)
    values = advance(start(spectra), SavitzkyGolay(order=3, derivative=2)).spectra.values
    assert_allclose(values, expected, atol=0.02 * np.abs(expected).max())


def test_nmr_multiplets_are_not_spikes(shared):
    assert not find_spikes(core.read(shared / "data" / "more" / "wine_nmr.csv")).any()


def test_vapour_lines_are_not_splices(shared):
    assert not find_splices(core.read(shared / "data" / "more" / "cassava_ftir.csv")).size
