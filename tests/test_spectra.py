from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from core import InputError, Spectra
from core.notices import Notice
from core.numerics.axis import find_bands, find_segments, is_wavenumber_axis
from core.spectra import transfer_ownership


def test_columns_are_sorted_with_the_axis():
    spectra = Spectra([[1, 2, 3]], [30, 10, 20])
    assert spectra.axis.tolist() == [10, 20, 30] and spectra.values.tolist() == [[2, 3, 1]]


def make_read_only_view(array):
    return np.broadcast_to(array, array.shape)


@pytest.mark.parametrize("wrap", [np.asarray, make_read_only_view, memoryview])
@pytest.mark.parametrize("through_replace", [False, True])
def test_spectra_copies_caller_arrays(wrap, through_replace):
    values, axis, days = np.ones((2, 3)), np.arange(3.0), np.array([1, 2])
    fields = {"values": wrap(values), "axis": wrap(axis), "samples": pd.DataFrame({"day": days}, copy=False)}
    spectra = replace(Spectra(np.eye(2), [1, 2]), **fields) if through_replace else Spectra(**fields)
    values[:], axis[:], days[:] = 7, 7, 7
    assert (spectra.values == 1).all() and spectra.axis.tolist() == [0, 1, 2]
    assert spectra.samples["day"].tolist() == [1, 2]
    assert not spectra.values.flags.writeable and not spectra.axis.flags.writeable


def test_replace_and_transferred_arrays_are_not_copied():
    values = np.ones((2, 3))
    spectra = Spectra(transfer_ownership(values), np.arange(3))
    assert np.shares_memory(replace(spectra, name="other").values, values)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"values": [[1, np.inf], [1, 2]]}, "Sample 1 is infinite at 20"),
        ({"axis": [10, 10]}, "repeats 10"),
        ({"axis": [10]}, "column per axis value"),
        ({"samples": pd.DataFrame({"sample": ["a", "a"]})}, "these repeat: a"),
        ({"label": "origin"}, "no label column 'origin'"),
    ],
)
def test_inconsistent_fields_raise_input_error(fields, message):
    with pytest.raises(InputError, match=message):
        Spectra(**{"values": np.eye(2), "axis": [10, 20]} | fields)


def test_plain_string_notice_is_converted_and_typed_notice_is_preserved():
    spectra = Spectra([[1, 2]], [10, 20], notices=["Diluted 1:10.", Notice("example", "Text.", "warning")])
    assert spectra.notices == ("Diluted 1:10.", "Text.")
    actual = [(notice.code, notice.severity) for notice in replace(spectra, name="other").notices]
    assert actual == [("user_note", "info"), ("example", "warning")]


def test_digest_changes_with_single_value():
    values = np.zeros((200, 3350))
    before = Spectra(values.copy(), np.arange(3350)).digest
    values[117, 2001] = 1e-12
    assert Spectra(values, np.arange(3350)).digest != before


def test_bands_split_at_axis_gaps_but_not_at_growing_step():
    axis = np.r_[0:10, 50:60].astype(float)
    assert find_bands(axis, np.array([1, 8, 9, 10, 11])) == ((1, 1), (8, 9), (50, 51))
    assert len(find_segments(1e7 / np.linspace(10_000, 4_000, 500))) == 1


def test_wavenumber_detection_rejects_ambiguous_axes():
    assert is_wavenumber_axis(np.arange(650, 4001.0))
    assert is_wavenumber_axis(900 + 1.9287 * np.arange(470))
    assert not is_wavenumber_axis(np.arange(1100, 2500.0, 2))
    assert not is_wavenumber_axis(np.arange(1, 3501.0))
