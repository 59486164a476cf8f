"""Contract tests that run on every preprocessing step."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from core import InputError, Spectra
from core.preprocessing.alignment import Alignment
from core.preprocessing.base import Step
from core.preprocessing.baseline import BaselineRemoval
from core.preprocessing.chain import advance, replay, start
from core.preprocessing.crop import Crop
from core.preprocessing.despike import Despike
from core.preprocessing.emsc import EMSC
from core.preprocessing.resolution import ResolutionMatching
from core.preprocessing.savgol import SavitzkyGolay
from core.preprocessing.subtraction import ReferenceSubtraction

AXIS = np.r_[1000:1120:2, 1400:1480:2].astype(float)
STEPS = [
    *(step() for step in Step.get_registry().values()),
    Crop(exclude=((1020, 1060),)),
    EMSC(reference="median", weights=((1000, 1020, 0.0),)),
    SavitzkyGolay(derivative=2),
    Alignment(intervals=3),
    Despike(method="median"),
    ReferenceSubtraction(reference="mean"),
    ResolutionMatching(target=6),
    *(BaselineRemoval(method=method) for method in ("asls", "modpoly", "rubberband")),
]
pytestmark = [pytest.mark.parametrize("step", STEPS, ids=repr), pytest.mark.filterwarnings("error")]


@pytest.fixture
def spectra():
    rng = np.random.default_rng(0)
    bands = np.exp(-(((AXIS - np.array([[1040], [1090], [1440]])) / 10) ** 2))
    return Spectra(0.1 + rng.uniform(0.3, 0.6, (12, 3)) @ bands + rng.normal(0, 0.002, (12, 100)), AXIS)


def apply_step(step, spectra):
    return advance(start(spectra), step).spectra


def test_step_passes_sklearn_estimator_checks(step):
    if getattr(step, "derivative", 0):
        step = SavitzkyGolay()  # The checks use as few as one feature, which has no derivative.
    check_estimator(step, on_skip=None)


def test_step_has_description_and_settings_round_trip_json(step):
    assert step.title and step.description and step.category
    settings = step.get_settings()
    assert step.check_settings(json.loads(json.dumps(settings))) == settings


def test_pipeline_with_descending_axis_matches_chain(step, spectra):
    values = spectra.values[:, ::-1].copy()
    pipeline = make_pipeline(type(step)(**step.get_settings(), axis=AXIS[::-1]))
    result = pipeline.fit_transform(values)
    assert_array_equal(result[:, ::-1], apply_step(step, spectra).values)
    assert_array_equal(values, spectra.values[:, ::-1])
    assert result.flags.writeable and not np.shares_memory(result, values)


def test_advance_fits_copy_with_array_or_scalar_state(step, spectra):
    initial_state = dict(vars(step))
    [fitted] = advance(start(spectra), step).steps
    assert vars(step) == initial_state
    for name in vars(fitted).keys() - initial_state.keys():
        assert name.endswith("_") and np.asarray(getattr(fitted, name)).dtype != object


def test_replay_matches_training_output(step, spectra):
    prepared = advance(start(spectra), step)
    replayed = replay(prepared, spectra.take(np.array([3]))).spectra
    assert_allclose(replayed.values[0], prepared.spectra.values[3], atol=1e-12)


def test_missing_values_are_preserved_and_do_not_propagate(step, spectra):
    values = spectra.values.copy()
    values[0, :4] = values[1, 52:56] = values[2, 60:] = np.nan
    result, complete = apply_step(step, replace(spectra, values=values)), apply_step(step, spectra)
    expected_missing = np.isnan(values)[:, np.abs(AXIS[:, None] - result.axis).argmin(axis=0)]
    assert_array_equal(result.missing, expected_missing)
    assert np.abs(result.values - complete.values)[3:].max() < 0.2 * np.ptp(complete.values)


def test_axis_segments_are_preserved(step, spectra):
    axis = apply_step(step, spectra).axis
    assert not ((axis > 1118) & (axis < 1400)).any()


def test_output_is_independent_of_labels(step, spectra):
    labelled = replace(spectra, samples=spectra.samples.assign(kind=list("ab") * 6), label="kind")
    assert_array_equal(apply_step(step, labelled).values, apply_step(step, spectra).values)


@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (2, 2), (3, 5), (4, 30)])
@pytest.mark.parametrize("level", [None, 0.0, 0.5])
def test_degenerate_input_gives_finite_output_or_input_error(step, shape, level):
    values = np.random.default_rng(0).uniform(0.1, 1, shape) if level is None else np.full(shape, level)
    try:
        result = apply_step(step, Spectra(values, AXIS[: shape[1]]))
    except InputError:
        assert level is not None or shape[1] < 3
    else:
        assert np.isfinite(result.values).all()


def test_spectral_step_rejects_plain_table(step, spectra):
    table = replace(spectra, feature_names=tuple(map(str, AXIS)))
    if step.needs_spectra:
        with pytest.raises(InputError, match="plain table"):
            apply_step(step, table)
    else:
        assert apply_step(step, table).feature_names == table.feature_names
