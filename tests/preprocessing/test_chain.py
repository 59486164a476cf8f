from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from core import InputError, Spectra
from core.preprocessing.chain import advance, replay, start
from core.preprocessing.crop import Crop
from core.preprocessing.emsc import EMSC
from core.preprocessing.scaling import Autoscaling

AXIS = np.arange(1000.0, 1100, 2)


def make_linear_spectra(axis, **fields):
    return Spectra(np.outer([1, 2, 4], axis), axis, **{"unit": "cm-1", "quantity": "absorbance"} | fields)


def test_all_nan_sample_is_excluded_before_emsc():
    shape = np.array([0.11, 0.25, 0.62, 0.31, 0.14])
    spectra = Spectra(np.outer([1, np.nan, 2], shape), AXIS[:5], pd.DataFrame({"sample": list("abc")}))
    prepared = advance(start(spectra), EMSC())
    assert prepared.set_aside == {"b": "no values"}
    assert [(notice.code, notice.severity) for notice in prepared.notices] == [
        ("samples_set_aside", "warning")
    ]
    assert prepared.row_of.tolist() == [0, -1, 1]
    assert_allclose(prepared.spectra.values, [1.5 * shape] * 2)


def test_start_drops_feature_observed_only_in_excluded_sample():
    values = make_linear_spectra(AXIS).values.copy()
    values[1:, 3] = np.nan
    prepared = start(Spectra(values, AXIS), exclude=["1", "nobody"])
    assert prepared.spectra.values.shape == (2, 49)
    assert prepared.notices == (
        "nobody could not be excluded: the data has no such sample.",
        "Set aside 1 sample (excluded by you): 1.",
        "Set aside 1 feature (no values): 1006.",
    )
    assert [(notice.code, notice.severity) for notice in prepared.notices] == [
        ("unknown_excluded_samples", "warning"),
        ("samples_set_aside", "info"),
        ("features_set_aside", "info"),
    ]


def test_sample_with_all_nan_after_crop_is_excluded():
    values = make_linear_spectra(AXIS).values.copy()
    values[2, :10] = np.nan
    prepared = advance(start(Spectra(values, AXIS), ["1"]), Crop(keep=((1000, 1010),)))
    assert prepared.row_of.tolist() == [-1, 0, -1]


def test_excluding_all_samples_raises_input_error():
    with pytest.raises(InputError, match="No sample of spectra is left"):
        start(make_linear_spectra(AXIS), ["1", "2", "3"])


@pytest.mark.parametrize(("axis", "tolerance"), [(np.arange(990.5, 1110, 3), 1e-12), (AXIS + 0.01, 1e-4)])
def test_replay_interpolates_to_training_axis(axis, tolerance):
    prepared = advance(start(make_linear_spectra(AXIS)), Autoscaling())
    replayed = replay(prepared, make_linear_spectra(axis).take(np.array([2]))).spectra
    assert_array_equal(replayed.axis, AXIS)
    assert_allclose(replayed.values[0], prepared.spectra.values[2], atol=tolerance)


@pytest.mark.parametrize(
    ("new_spectra", "message"),
    [
        (make_linear_spectra(AXIS[5:]), "does not cover 1000 to 1008"),
        (make_linear_spectra(np.delete(AXIS, range(20, 30))), "does not cover 1040 to 1058"),
        (make_linear_spectra(AXIS, unit="nm"), "is in nm"),
        (make_linear_spectra(AXIS, quantity="transmittance"), "is in transmittance"),
        (make_linear_spectra(AXIS[:2], feature_names=("a", "b")), "holds a plain table"),
    ],
)
def test_replay_rejects_incompatible_layout(new_spectra, message):
    with pytest.raises(InputError, match=message):
        replay(start(make_linear_spectra(AXIS)), new_spectra)


def test_replay_does_not_require_region_removed_by_leading_crop():
    prepared = advance(start(make_linear_spectra(AXIS)), Crop(keep=((1020, 1100),)))
    assert_array_equal(
        replay(prepared, make_linear_spectra(AXIS[5:])).spectra.values, prepared.spectra.values
    )


def test_replay_matches_table_columns_by_name():
    table = Spectra([[1, 20], [3, 60]], [0, 1], feature_names=("pH", "mass"))
    prepared = advance(start(table), Autoscaling())
    new_spectra = Spectra([[60, 7, 1]], [0, 1, 2], feature_names=("mass", "other", "pH"))
    assert replay(prepared, new_spectra).spectra.values.tolist() == [[-1, 1]]
    with pytest.raises(InputError, match="has no column mass"):
        replay(prepared, replace(table, feature_names=("pH", "weight")))
