import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import savgol_filter
from scipy.stats import zscore
from sklearn.preprocessing import StandardScaler, normalize

from core import InputError, Spectra
from core.preprocessing.absorbance import Absorbance
from core.preprocessing.averaging import AverageReplicates, Binning
from core.preprocessing.baseline import BaselineRemoval
from core.preprocessing.chain import advance, replay, start
from core.preprocessing.crop import Crop
from core.preprocessing.despike import Despike
from core.preprocessing.normalisation import SNV, AreaNormalisation, VectorNormalisation
from core.preprocessing.presets import presets
from core.preprocessing.savgol import SavitzkyGolay
from core.preprocessing.scaling import Autoscaling, ParetoScaling

SEGMENTED_AXIS = np.r_[0:40:2, 100:140:2].astype(float)
VALUES = np.random.default_rng(0).normal(3, 1, (6, 40))


def make_peaks(axis, width):
    return sum(np.exp(-(((axis - centre) / width) ** 2)) for centre in (700, 1000, 1450))


def test_crop_applies_exclude_within_keep():
    cropped = Crop(keep=((30, 10),), exclude=((14, 26),)).apply(Spectra(VALUES, SEGMENTED_AXIS)).spectra
    assert cropped.axis.tolist() == [10, 12, 28, 30]
    assert_array_equal(cropped.values, VALUES[:, [5, 6, 14, 15]])
    with pytest.raises(InputError, match="runs from 0 to 138"):
        Crop(keep=((50, 60),)).apply(Spectra(VALUES, SEGMENTED_AXIS))


@pytest.mark.parametrize("full_scale", [1, 100])
def test_absorbance_of_nonpositive_value_is_nan_with_warning(full_scale):
    values = np.array([[1, 0.1, 0, -0.004, 0.01]]) * full_scale
    prepared = advance(start(Spectra(values, np.arange(1000, 1010, 2))), Absorbance())
    assert_allclose(prepared.spectra.values, [[0, 1, np.nan, np.nan, 2]], atol=1e-15)
    assert prepared.spectra.quantity == "absorbance"
    [notice] = prepared.notices
    assert (notice.code, notice.severity) == ("absorbance_undefined", "warning")
    assert "1004 and 1006" in notice


def test_absorbance_skips_absorbance_input():
    prepared = advance(start(Spectra(VALUES, SEGMENTED_AXIS, quantity="absorbance")), Absorbance())
    assert_array_equal(prepared.spectra.values, VALUES)
    assert [notice.code for notice in prepared.notices] == ["already_absorbance"]


def test_absorbance_warns_on_scale_mismatch_in_replay():
    prepared = advance(start(Spectra(50 + VALUES, SEGMENTED_AXIS)), Absorbance())
    [notice] = replay(prepared, Spectra(0.5 + VALUES / 100, SEGMENTED_AXIS)).notices
    assert (notice.code, notice.severity) == ("absorbance_scale_mismatch", "warning")
    assert "converted as percent" in notice


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (SNV(), zscore(VALUES, axis=1, ddof=1)),
        (VectorNormalisation(), normalize(VALUES)),
        (Autoscaling(), StandardScaler().fit_transform(VALUES)),
        (ParetoScaling(), (VALUES - VALUES.mean(axis=0)) / np.sqrt(VALUES.std(axis=0))),
    ],
)
def test_normalisation_and_scaling_match_definitions(step, expected):
    assert_allclose(step.fit_transform(VALUES), expected, atol=1e-12)


def test_area_integrates_each_segment_separately():
    result = np.abs(AreaNormalisation(axis=SEGMENTED_AXIS).fit_transform(VALUES))
    assert_allclose(
        np.trapezoid(result[:, :20], SEGMENTED_AXIS[:20]) + np.trapezoid(result[:, 20:], SEGMENTED_AXIS[20:]),
        1,
    )


@pytest.mark.parametrize("step", [SNV(), VectorNormalisation(), AreaNormalisation()])
def test_normalisation_is_robust_to_missing_values(step):
    values = np.tile(make_peaks(np.arange(600.0, 1600), 30), (2, 1))
    values[1, 380:420:2] = np.nan
    complete, incomplete = step.fit_transform(values)
    assert_allclose(incomplete[1::2], complete[1::2], rtol=1e-3, atol=1e-3 * complete.max())


def test_rounding_error_is_not_amplified():
    values = np.column_stack([0.1 + 0.2 * np.arange(6) - 0.2 * np.arange(6), np.arange(6)])
    assert_allclose(Autoscaling().fit_transform(values)[:, 0], 0, atol=1e-12)
    assert advance(start(Spectra(values.T, SEGMENTED_AXIS[:6])), SNV()).set_aside == {"1": "flat"}


@given(half_window=st.integers(2, 9), order=st.integers(2, 4), derivative=st.integers(0, 2))
def test_savgol_matches_scipy_per_segment(half_window, order, derivative):
    window = 2 * half_window + 1
    result = SavitzkyGolay(
        axis=SEGMENTED_AXIS, window=window, order=order, derivative=derivative
    ).fit_transform(VALUES)
    expected = [savgol_filter(block, window, order, derivative, delta=2) for block in np.hsplit(VALUES, 2)]
    assert_allclose(result, np.hstack(expected), atol=1e-9)


def test_savgol_derivative_is_exact_on_uneven_axis():
    axis = 1e7 / np.linspace(1100, 2500, 80)
    assert_allclose(SavitzkyGolay(axis=axis, derivative=1).fit_transform([axis**2])[0], 2 * axis)


def test_savgol_rejects_invalid_order_and_short_segment():
    with pytest.raises(InputError, match="at least the derivative"):
        SavitzkyGolay(order=1, derivative=2).fit(VALUES)
    with pytest.raises(InputError, match="from 500 to 500"):
        SavitzkyGolay(axis=[*range(39), 500], derivative=1).fit(VALUES)


@pytest.mark.parametrize("method", ["arpls", "asls", "modpoly", "rubberband"])
@pytest.mark.parametrize("n_points", [300, 5000])
def test_baseline_removal_recovers_peaks_at_any_resolution(method, n_points):
    axis = np.geomspace(400, 1800, n_points)
    signal = make_peaks(axis, 12)
    spectrum = signal + 5 + ((axis - 900) / 900) ** 2 + np.random.default_rng(0).normal(0, 0.003, n_points)
    result = BaselineRemoval(axis=axis, method=method).fit_transform([spectrum])[0]
    assert np.sqrt(np.mean((result - signal) ** 2)) < 0.03


def test_transmittance_baseline_is_upper_envelope():
    axis = np.arange(400.0, 1800, 4)
    spectra = Spectra([95 - 50 * make_peaks(axis, 12)], axis, quantity="transmittance")
    result = BaselineRemoval(method="rubberband").apply(spectra).spectra
    assert_allclose(result.values[0], -50 * make_peaks(axis, 12), atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_despike_replaces_spikes_and_preserves_narrow_bands(seed):
    axis = np.arange(600.0, 1600)
    clean = 100 * make_peaks(axis + seed / 5, 2) + np.random.default_rng(seed).normal(size=(3, 1000))
    spiked = clean.copy()
    spiked[1, [0, 250, 600, 601]] += [80, 30, 500, 200]
    output = advance(start(Spectra(spiked, axis)), Despike())
    assert_array_equal(output.spectra.values != spiked, spiked != clean)
    assert_allclose(output.spectra.values, clean, atol=5)
    assert output.notices == ("Replaced 4 points of spikes in 1 spectrum: 2.",)
    assert output.notices[0].code == "spikes_replaced"


def test_bins_do_not_span_segments():
    binned = Binning(points=15).apply(Spectra(VALUES, SEGMENTED_AXIS)).spectra
    assert binned.axis.tolist() == [14, 34, 114, 134]
    assert_allclose(binned.values.T, [block.mean(axis=1) for block in np.hsplit(VALUES, [15, 20, 35])])


def test_average_merges_replicates_and_keeps_common_metadata():
    samples = pd.DataFrame({"oil": ["y", "x", "y", None, "x", "z"], "origin": list("abacde")})
    prepared = advance(
        start(Spectra(VALUES, SEGMENTED_AXIS, samples, group="oil"), ["6"]), AverageReplicates()
    )
    assert prepared.spectra.names == ["y", "x", "4"]
    assert prepared.row_of.tolist() == [0, 1, 0, 2, 1, -1]
    assert prepared.spectra.samples["origin"].fillna("").tolist() == ["a", "", "c"]
    assert_allclose(prepared.spectra.values[1], VALUES[[1, 4]].mean(axis=0))


@pytest.mark.parametrize("quantity", ["absorbance", "transmittance"])
def test_presets_run_and_convert_only_transmittance(quantity):
    axis = np.arange(600.0, 1600, 4)
    values = 0.9 - 0.5 * make_peaks(axis, 20) + np.random.default_rng(0).normal(0, 0.002, (5, 250))
    spectra = Spectra(values, axis, quantity=quantity)
    assert isinstance(presets(spectra)["FTIR"][0], Absorbance) == (quantity == "transmittance")
    for steps in presets(spectra).values():
        prepared = start(spectra)
        for step in steps:
            prepared = advance(prepared, step)
        assert np.isfinite(prepared.spectra.values).all() and not prepared.notices
