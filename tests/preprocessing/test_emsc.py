from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import silhouette_score, v_measure_score

from benchmarks.common import load_reference_set
from core import InputError, Spectra
from core.preprocessing.chain import advance, replay, start
from core.preprocessing.crop import Crop
from core.preprocessing.emsc import EMSC, MSC
from core.preprocessing.savgol import SavitzkyGolay
from core.preprocessing.scaling import Autoscaling

AXIS = np.r_[900:1300:4, 1500:1800:4].astype(float)


def make_band(centre):
    return np.exp(-(((AXIS - centre) / 25) ** 2))


PURE_SPECTRUM = make_band(1050) + 0.6 * make_band(1650)


def make_scattered_values(sample_count=30, seed=0, noise=0.0):
    rng = np.random.default_rng(seed)
    baselines = rng.normal(0, 0.2, (sample_count, 3)) @ np.vander(AXIS / 1000, 3).T
    return (
        rng.uniform(0.5, 2, (sample_count, 1)) * PURE_SPECTRUM
        + baselines
        + rng.normal(0, noise, (sample_count, len(AXIS)))
    )


def make_spectrum_data(values):
    return tuple(AXIS), tuple(values)


def apply_steps(values, *steps):
    prepared = start(Spectra(values, AXIS))
    for step in steps:
        prepared = advance(prepared, step)
    return prepared


def test_emsc_matches_orange(shared):
    input_values, expected = (
        pd.read_csv(shared / f"data/emsc/{sample_count}.csv") for sample_count in ("input", "orange_output")
    )
    corrected = EMSC(axis=input_values.columns.astype(float)).fit_transform(input_values.to_numpy())
    assert_allclose(corrected, expected, atol=1e-10, rtol=0)


def test_emsc_reproduces_baseline_scores_on_reference_sets(shared):
    for row in pd.read_csv(shared / "data/baseline.csv").itertuples():
        raw = start(load_reference_set(row.name))
        default = advance(raw, EMSC())
        assert not default.skipped_steps
        assert bool(default.set_aside) == (row.name in ("plastics_turtle_ftir", "plastics_industrial_ftir"))
        spectra = advance(raw, EMSC(keep_bad_fits=True)).spectra
        clusters = AgglomerativeClustering(row.k).fit_predict(spectra.values)
        scores = silhouette_score(spectra.values, clusters), v_measure_score(spectra.labels.codes, clusters)
        assert scores == pytest.approx((row.silhouette, row.v_measure), abs=1e-5), row.name


@given(
    seed=st.integers(0, 1000),
    order=st.integers(0, 4),
    weight=st.floats(0, 5),
    missing_fraction=st.floats(0, 0.4),
)
def test_emsc_matches_weighted_least_squares_on_observed_points(seed, order, weight, missing_fraction):
    values = make_scattered_values(5, seed, noise=0.02)
    values[np.random.default_rng(seed).random(values.shape) < missing_fraction] = np.nan
    emsc = EMSC(
        axis=AXIS,
        order=order,
        reference="uploaded",
        reference_spectrum=make_spectrum_data(PURE_SPECTRUM),
        weights=((1100, 1000, weight),),
        interferents=(make_spectrum_data(make_band(1200)),),
    )
    design = np.column_stack([PURE_SPECTRUM, make_band(1200), np.vander(AXIS / 500 - 3, order + 1)])
    weights = np.where((AXIS >= 1000) & (AXIS <= 1100), weight, 1)
    for spectrum, corrected in zip(values, emsc.fit_transform(values), strict=True):
        observed = ~np.isnan(spectrum)
        fit = np.linalg.lstsq((design * weights[:, None])[observed], (spectrum * weights)[observed])[0]
        assert_allclose(corrected, (spectrum - design[:, 1:] @ fit[1:]) / fit[0], atol=1e-8)


@pytest.mark.parametrize(
    ("settings", "reference"),
    [
        ({}, lambda values: values.mean(axis=0)),
        ({"reference": "median"}, lambda values: np.median(values, axis=0)),
        ({"reference": "sample", "reference_sample": "4"}, lambda values: values[3]),
    ],
)
def test_scatter_only_spectra_are_corrected_to_reference(settings, reference):
    values = np.linspace(0.5, 2, 9)[:, None] ** 2 * (PURE_SPECTRUM + 1) + np.arange(9)[:, None]
    for step in (EMSC(**settings), MSC(**settings)):
        assert_allclose(apply_steps(values, step).spectra.values - reference(values), 0, atol=1e-10)


@pytest.mark.parametrize("magnitude", [1e-9, 1e9])
def test_emsc_is_scale_equivariant(magnitude):
    values = make_scattered_values(noise=0.01)
    expected = apply_steps(values, EMSC()).spectra.values
    assert_allclose(apply_steps(values * magnitude, EMSC()).spectra.values / magnitude, expected, atol=1e-10)
    rescaled_emsc = EMSC(
        reference="uploaded", reference_spectrum=make_spectrum_data(PURE_SPECTRUM * magnitude)
    )
    assert not apply_steps(values, rescaled_emsc).notices


def test_earlier_steps_are_applied_to_setting_spectra():
    values = make_scattered_values() + np.random.default_rng(1).normal(size=(30, 1)) * make_band(1200)
    earlier_steps = Crop(keep=((950, 1700),)), SavitzkyGolay(derivative=1)
    covered = AXIS < 1750
    reference = tuple(AXIS[covered][::-1]), tuple(PURE_SPECTRUM[covered][::-1])
    emsc = EMSC(
        reference="uploaded",
        reference_spectrum=reference,
        interferents=(make_spectrum_data(make_band(1200)),) * 2,
    )
    expected = apply_steps(PURE_SPECTRUM[None], *earlier_steps).spectra.values
    assert_allclose(apply_steps(values, *earlier_steps, emsc).spectra.values - expected, 0, atol=1e-10)


def test_bad_fits_are_excluded_from_output_and_reference():
    values = make_scattered_values(noise=0.01)
    values[4], values[7], values[9] = -PURE_SPECTRUM, 0.5, np.where(AXIS < 910, 1, np.nan)
    prepared = apply_steps(values, EMSC())
    assert prepared.set_aside == {"5": "bad EMSC fit", "8": "flat", "10": "too few points for EMSC"}
    clean = apply_steps(np.delete(values, [4, 7, 9], axis=0), EMSC())
    assert_allclose(prepared.spectra.values, clean.spectra.values, atol=1e-12)
    assert replay(prepared, Spectra(values, AXIS)).set_aside == prepared.set_aside


def test_keep_bad_fits_retains_samples_with_warning():
    values = make_scattered_values()
    values[4], values[7] = -PURE_SPECTRUM, 0.5
    prepared = apply_steps(values, EMSC(keep_bad_fits=True))
    assert len(prepared.spectra) == 30 and np.isfinite(prepared.spectra.values).all()
    assert prepared.notices == ("Kept 2 spectra that EMSC fits badly: 5 and 8.",)
    assert (prepared.notices[0].code, prepared.notices[0].severity) == ("bad_fits_kept", "warning")


def test_emsc_is_skipped_above_max_bad_fit_fraction():
    values = make_scattered_values()
    values[:8] *= -1
    prepared = apply_steps(values, EMSC())
    assert np.array_equal(prepared.spectra.values, values)
    [notice] = prepared.notices
    assert (notice.code, notice.severity) == ("scatter_correction_skipped", "warning")
    assert "8 of 30" in notice
    assert not np.allclose(apply_steps(values, EMSC(keep_bad_fits=True)).spectra.values, values)


def test_emsc_is_skipped_on_centred_data():
    values = make_scattered_values(noise=0.01)
    prepared = apply_steps(values, Autoscaling(), EMSC(keep_bad_fits=True))
    assert np.array_equal(prepared.spectra.values, apply_steps(values, Autoscaling()).spectra.values)
    assert "no bands" in prepared.notices[0]


def test_emsc_is_skipped_when_underdetermined():
    spectra = Spectra(np.random.default_rng(0).random((5, 4)), AXIS[:4])
    prepared = advance(start(spectra), EMSC())
    assert prepared.spectra is spectra and "4 terms" in prepared.notices[0]


def test_flat_spectra_do_not_count_as_bad_fits():
    values = [[0.11, 0.25, 0.62, 0.31, 0.14], [0.12, 0.27, 0.6, 0.3, 0.15], [0.5] * 5, [0] * 5]
    spectra = Spectra(values, AXIS[:5])
    spectra = replace(spectra, samples=pd.DataFrame({"sample": ["a", "b", "flat", "zero"]}))
    assert advance(start(spectra), EMSC()).set_aside == {"flat": "flat", "zero": "flat"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reference": "sample", "reference_sample": "oil"}, "'oil' is not in the data"),
        ({"reference": "uploaded"}, "Upload one"),
        ({"interferents": (((900, 904, 908), (1, 2, 1)),)}, "does not cover 912 to 1296"),
        ({"weights": ((900, 1000, -1),)}, "weights cannot be"),
    ],
)
def test_invalid_settings_raise_input_error(settings, message):
    with pytest.raises(InputError, match=message):
        apply_steps(make_scattered_values(), EMSC(**settings))
