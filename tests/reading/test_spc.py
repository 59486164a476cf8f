"""SPC variants, written according to SPC.H."""

import struct

import numpy as np
import pytest

from core import InputError
from core.reading import Upload, read

VALUES = np.array([[1.5, -2.25, 3, 0.5], [0.25, 1, -1, 7], [4, 3, 2, 1], [2, 2, 5, 1]])
AXIS = [1000, 1001, 1005, 1012]


def build_subheader(exponent, index):
    return struct.pack("<BbHf24x", 0, exponent, index, index)


def build_new_file(is_mixed, y_type=2, plane_count=0):
    """A multifile with a shared X array. If `is_mixed`, its last subfile has floats instead of integers."""
    header = bytearray(512)
    struct.pack_into("<BBBbIddIBB", header, 0, 0x84, 0x4B, 0, 4, 4, 1000, 1012, 4, 1, y_type)
    struct.pack_into("<fIf", header, 312, 1, plane_count, 1)
    subfiles = [build_subheader(4, i) + (row * 2**28).astype("<i4").tobytes() for i, row in enumerate(VALUES)]
    if is_mixed:
        subfiles[3] = build_subheader(-128, 3) + VALUES[3].astype("<f4").tobytes()
    return Upload("a.spc", bytes(header) + np.array(AXIS, "<f4").tobytes() + b"".join(subfiles))


def build_old_file(bit_count):
    data = struct.pack("<BBhfffBB", 4 + (bit_count == 16), 0x4D, 4, 4, 400, 406, 3, 129).ljust(224, b"\0")
    for index, row in enumerate(VALUES):
        data += build_subheader(4 + index, index)
        for value in (row * 2 ** (bit_count - 4 - index)).astype(int):
            data += struct.pack("<h", value) if bit_count == 16 else struct.pack("<hH", *divmod(value, 65536))
    return data


@pytest.mark.parametrize("is_mixed", [False, True])
@pytest.mark.parametrize(("y_type", "quantity"), [(3, "kubelka-munk"), (10, "absorbance")])
def test_shared_x_array_quantity_and_planes(is_mixed, y_type, quantity):
    spectra = read(build_new_file(is_mixed, y_type, plane_count=2))
    np.testing.assert_array_equal(spectra.values, VALUES)
    assert (spectra.axis.tolist(), spectra.unit, spectra.quantity) == (AXIS, "cm-1", quantity)
    assert spectra.positions.tolist() == [[0, 0], [1, 0], [0, 1], [1, 1]]


@pytest.mark.parametrize("bit_count", [16, 32])
def test_old_multifile(bit_count):
    spectra = read(Upload("a.spc", build_old_file(bit_count)))
    np.testing.assert_array_equal(spectra.values, VALUES)
    assert (spectra.axis.tolist(), spectra.unit) == ([400, 402, 404, 406], "nm")
    with pytest.raises(InputError, match="cut short"):
        read(Upload("a.spc", build_old_file(bit_count)[:-3]))
