"""The conversion and repair steps, against closed forms and planted artefacts."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import savgol_filter

import core
from core import InputError, Recipe, Spectra
from core.base import MethodSpec
from core.numerics.axis import restore_rounded_axis
from core.numerics.quantities import convert_to_absorbance
from core.preprocessing.alignment import estimate_shifts
from core.preprocessing.atmosphere import WATER_LINES
from core.preprocessing.axis_conversion import convert_bands
from core.preprocessing.base import Step
from core.preprocessing.chain import advance, replay, start
from core.preprocessing.splice import find_splices

AXIS = np.arange(900.0, 2600, 2)
CENTRES = (1050, 1240, 1545, 1655, 2100)


def build_bands(centres=CENTRES, sigma=20.0, axis=AXIS):
    return np.exp(-(((axis - np.reshape(centres, (-1, 1))) / sigma) ** 2) / 2)


def build_values(row_count=12, sigma=20.0, noise=2e-4):
    rng = np.random.default_rng(0)
    amounts = rng.uniform(0.4, 0.6, (row_count, len(CENTRES)))
    return 0.05 + amounts @ build_bands(sigma=sigma) + rng.normal(0, noise, (row_count, len(AXIS)))


def run_step(values, name, axis=AXIS, fields=None, **settings):
    step = MethodSpec.parse(Step, (name, settings)).build()
    return advance(start(Spectra(values, axis, **(fields or {}))), step)


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("cm-1", [12500, 20000]),
        ("um", [0.5, 0.8]),
        ("eV", [1.549802, 2.479684]),
        ("raman_shift", [5000, 12500]),
    ],
)
def test_axis_conversion_matches_known_values_and_inverts(unit, expected):
    values, axis = np.array([[1.0, 2.0]]), np.array([500.0, 800.0])
    output = run_step(values, "convert_axis", axis, {"unit": "nm"}, unit=unit, laser=400).spectra
    assert_allclose(output.axis, expected, rtol=1e-6)
    assert output.values.tolist() == [[2, 1] if unit in ("cm-1", "eV") else [1, 2]]
    restored = run_step(output.values, "convert_axis", output.axis, unit="nm", source=unit, laser=400).spectra
    assert_allclose(restored.axis, axis)
    assert_array_equal(restored.values, values)


def test_jacobian_preserves_area():
    output = run_step(
        build_bands([1500]), "convert_axis", AXIS, {"unit": "nm"}, unit="eV", jacobian=True
    ).spectra
    assert np.trapezoid(output.values[0], output.axis) == pytest.approx(20 * np.sqrt(2 * np.pi), rel=1e-4)


def test_bands_and_new_samples_follow_axis_conversion():
    values = build_values()
    values[:6] += 0.5 * build_bands([1240])
    spectra = Spectra(values, AXIS, unit="nm")
    recipe = Recipe(preprocess=["convert_axis"], k=2)
    keep = convert_bands(((1000, 1250),), spectra, (), recipe.preprocess)
    assert_allclose(keep, [[8000, 10000]])
    assert convert_bands(keep, spectra, recipe.preprocess, ()) == ((1000, 1250),)
    for variant in (recipe.but(keep=keep), recipe.but(keep=keep, auto=True)):
        result = core.run(spectra, variant)
        positions = result.preprocessed.axis[result.selected]
        assert result.preprocessed.unit == "cm-1" and positions.min() >= 8000 and positions.max() <= 10000
        assert_array_equal(core.assign(result, spectra).clusters, result.clusters)


def test_alignment_recovers_fractional_shifts():
    shifts = np.linspace(-2.3, 2.3, 12)
    values = np.array([build_bands(np.add(CENTRES, 2 * shift), 5).sum(axis=0) for shift in shifts])
    assert_allclose(estimate_shifts(Spectra(values + np.outer(shifts, AXIS) / 1e4, AXIS)), shifts, atol=0.02)
    assert np.ptp(run_step(values, "align").spectra.values, axis=0).max() < 0.01


def test_interval_alignment_moves_peaks_independently():
    rng = np.random.default_rng(0)
    values = np.array(
        [build_bands(np.add([1200, 1750, 2300], rng.uniform(-12, 12, 3)), 4).sum(axis=0) for _ in range(12)]
    )
    values += rng.normal(0, 0.002, values.shape)
    assert np.ptp(run_step(values, "align", max_shift=15, intervals=3).spectra.values, axis=0).max() < 0.03
    assert np.ptp(run_step(values, "align", max_shift=15).spectra.values, axis=0).max() > 0.5
    on_region = run_step(values, "align", max_shift=15, region=[(1150, 1250)]).spectra.values
    assert np.ptp(on_region[:, AXIS < 1400], axis=0).max() < 0.03


def test_resolution_matching_broadens_only_the_sharper_spectra():
    sharp, broad = build_values(sigma=4), 0.05 + (build_values(sigma=7) - 0.05) * 4 / 7
    assert_allclose(
        run_step(np.vstack([sharp, broad]), "resolution").spectra.values, [*broad, *broad], atol=0.006
    )
    explicit = run_step(sharp, "resolution", current=4 * 2.3548, target=7 * 2.3548).spectra.values
    assert_allclose(explicit, broad, atol=0.002)


@pytest.mark.parametrize("has_reference", [False, True])
def test_atmosphere_removes_co2_and_vapour(has_reference):
    clean, rng = build_values(), np.random.default_rng(1)
    vapour = rng.uniform(0.5, 1, len(WATER_LINES)) @ build_bands(WATER_LINES, 2)
    values = clean + rng.uniform(-0.02, 0.05, (12, 2)) @ [vapour, build_bands([2338, 2361], 9).sum(axis=0)]
    settings = {"reference_spectrum": (AXIS.tolist(), vapour.tolist())} if has_reference else {}
    corrected = run_step(values, "atmosphere", **settings).spectra.values
    assert_allclose(corrected, clean, atol=0.002 if has_reference else 0.01)


@pytest.mark.parametrize("sigma", [3, 20])
def test_atmosphere_keeps_sample_bands_without_vapour(sigma):
    values = build_values(sigma=sigma)
    assert_array_equal(run_step(values, "atmosphere", co2=False).spectra.values, values)


def test_subtraction_fits_the_factor_and_sets_the_blank_aside():
    clean, blank = build_values(), build_bands([1400, 2400]).sum(axis=0)
    values = np.vstack([clean + np.outer(np.linspace(0.5, 2, 12), blank), blank])
    prepared = run_step(values, "subtract", reference="sample", reference_sample="13", region=[(2300, 2500)])
    assert prepared.set_aside == {"13": "the blank"}
    assert_allclose(prepared.spectra.values, clean, atol=1e-3)
    uploaded = run_step(values, "subtract", reference_spectrum=(AXIS.tolist(), blank.tolist()), factor=2)
    assert_allclose(uploaded.spectra.values, values - 2 * blank)


@pytest.mark.parametrize("positions", [(), (1000, 1801)])
def test_splice_correction_removes_planted_jumps(positions):
    clean = build_values(sigma=40)
    jumps = np.random.default_rng(1).normal(0, 0.02, (12, 2)) @ np.array([AXIS <= 1000, AXIS > 1800])
    assert_allclose(run_step(clean + jumps, "splice", positions=positions).spectra.values, clean, atol=0.002)


def test_sharp_bands_and_spikes_are_not_splices():
    values = build_values(sigma=1.5)
    values[0, 20] += 5
    values[1, 40:43] += 5
    assert not find_splices(Spectra(values, AXIS)).size


@pytest.mark.parametrize("quantity", ["reflectance", "absorbance"])
def test_kubelka_munk_matches_formula_and_inverts(quantity):
    absorbance = build_values()
    reflectance = 10**-absorbance
    values = 100 * reflectance if quantity == "reflectance" else absorbance
    prepared = run_step(values, "kubelka_munk", fields={"quantity": quantity})
    assert_allclose(prepared.spectra.values, (1 - reflectance) ** 2 / (2 * reflectance))
    assert_allclose(advance(prepared, Step.get_by_name("absorbance")()).spectra.values, absorbance)


def test_atr_and_normalisations_match_formulas():
    values = build_values()
    assert_allclose(run_step(values, "atr").spectra.values, values * AXIS / 1000)
    assert_allclose(run_step(values, "atr", fields={"unit": "nm"}).spectra.values, values * 1e4 / AXIS)
    expected = (values.T - values.min(axis=1)) / np.ptp(values, axis=1)
    assert_allclose(run_step(values, "minmax").spectra.values, expected.T)
    expected = values.T / values[:, AXIS == 1240].T
    assert_allclose(run_step(values, "peak", region=[(1200, 1280)]).spectra.values, expected.T, rtol=1e-3)


def test_only_transmittance_rows_are_converted():
    absorbance = build_values()
    values = absorbance.copy()
    values[[2, 5]] = 100 * 10 ** -absorbance[[2, 5]]
    assert_allclose(run_step(values, "percent_rows").spectra.values, absorbance)
    values[7] = 10 ** -absorbance[7]
    assert_allclose(convert_to_absorbance(values, ""), absorbance)


@pytest.mark.parametrize(
    ("name", "fields", "settings", "message"),
    [
        ("convert_axis", {"unit": "nm"}, {"unit": "raman_shift"}, "laser"),
        ("convert_axis", {}, {"source": "raman_shift", "laser": 10600}, "no equivalent"),
        ("atr", {"quantity": "transmittance"}, {}, "needs absorbance"),
        ("atr", {"unit": "ppm"}, {}, "needs wavenumbers"),
        ("splice", {}, {"positions": [5]}, "position 5"),
        ("peak", {}, {"region": [(1, 2)]}, "no point"),
        ("align", {}, {"region": [(1, 2)]}, "fewer than 3"),
        ("resolution", {}, {"target": 2, "current": 4}, "must exceed"),
        ("subtract", {}, {"reference": "sample", "reference_sample": "x"}, "not in the data"),
    ],
)
def test_invalid_use_raises_input_error(name, fields, settings, message):
    with pytest.raises(InputError, match=message):
        run_step(build_values(), name, fields=fields, **settings)


@pytest.mark.parametrize("step", [1.9285, 1.2, 7.714])
def test_derivative_on_rounded_axis_matches_scipy(step):
    axis = 900 + step * np.arange(200)
    values = build_bands([axis[100]], 8 * step, axis)
    expected = savgol_filter(values, 11, 3, deriv=2, delta=step)
    output = run_step(values, "savgol", axis.round(), order=3, derivative=2).spectra
    assert_allclose(output.values, expected, atol=0.002 * np.abs(expected).max())


def test_omitted_point_is_not_rounding():
    for axis in (np.delete(np.arange(100.0), 50), np.delete(AXIS, 50)):
        assert_array_equal(restore_rounded_axis(axis), axis)


def test_new_samples_on_coarser_axis_keep_band_heights():
    prepared, axis = start(Spectra(build_values(), AXIS)), np.arange(890.0, 2620, 13)
    replayed = replay(prepared, Spectra(build_bands(axis=axis), axis))
    assert_allclose(replayed.spectra.values, build_bands(), atol=0.003)
    assert [(notice.code, notice.severity) for notice in replayed.notices] == [("coarser_axis", "warning")]


def test_default_steps_convert_only_stated_ratios():
    for quantity in ("transmittance", "reflectance", "absorbance", ""):
        spectra = Spectra(build_values(), AXIS, quantity=quantity)
        expected = ("absorbance", "emsc") if quantity in ("transmittance", "reflectance") else ("emsc",)
        assert Recipe().get_steps(spectra) == expected
        assert Recipe(preprocess=["emsc"]).get_steps(spectra) == ("emsc",)


@pytest.mark.parametrize("name", Step.get_registry())
def test_saved_step_replays_identically(name, tmp_path):
    spectra = Spectra(build_values(), AXIS, unit="nm" if name == "convert_axis" else "cm-1")
    result = core.run(spectra, Recipe(preprocess=[name], select="none", k=2))
    core.save(result, tmp_path / "saved.spectrasift")
    loaded = core.load(tmp_path / "saved.spectrasift").result
    new = replace(spectra, values=np.roll(spectra.values, 1, axis=1))
    assert_array_equal(
        replay(loaded.prepared, new).spectra.values, replay(result.prepared, new).spectra.values
    )
