"""MATLAB versions 4 to 7.3: image cubes, objects and PLS_Toolbox data sets."""

import struct

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from core import InputError
from core.reading import read

AXIS = np.arange(400.0, 420, 2)
CUBE = np.random.default_rng(0).random((2, 3, len(AXIS)))
VALUES = CUBE.reshape(6, -1)
EMPTY = np.empty((0, 0))


def build_cell(rows):
    cell = np.empty((len(rows), len(rows[0])), dtype=object)
    for row, column in np.ndindex(cell.shape):
        cell[row, column] = rows[row][column]
    return cell


def write_hdf5_variable(group, name, value):
    if isinstance(value, dict):
        node, matlab_class = group.create_group(name), "struct"
        for field, field_value in value.items():
            write_hdf5_variable(node, field, field_value)
    elif isinstance(value, str):
        node, matlab_class = group.create_dataset(name, data=np.uint16([[ord(c)] for c in value])), "char"
    elif value.dtype == object:
        store = group.file.require_group("#refs#")
        references = [write_hdf5_variable(store, str(len(store)), cell).ref for cell in value.T.flat]
        data = np.array(references, dtype=h5py.ref_dtype).reshape(value.T.shape)
        node, matlab_class = group.create_dataset(name, data=data), "cell"
    else:
        node, matlab_class = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
    node.attrs["MATLAB_class"] = np.bytes_(matlab_class)
    return node


def save_version_7_3(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            write_hdf5_variable(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def build_opaque_variable(name, class_name):
    """An mxOPAQUE_CLASS element of version 5, which is how MATLAB stores a string or a table."""

    def pack_element(type_code, payload):
        return struct.pack("<II", type_code, len(payload)) + payload + b"\0" * (-len(payload) % 8)

    reference = [(6, struct.pack("<II", 13, 0)), (5, struct.pack("<ii", 6, 1)), (1, b"")]
    reference.append((6, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1)))
    elements = [(6, struct.pack("<II", 17, 0)), (1, name), (1, b"MCOS"), (1, class_name)]
    elements.append((14, b"".join(pack_element(*element) for element in reference)))
    return pack_element(14, b"".join(pack_element(*element) for element in elements))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.mat"


def test_version_4(path):
    savemat(path, {"spectra": VALUES, "wavenumber": AXIS}, format="4")
    np.testing.assert_array_equal(read(path).values, VALUES)


@pytest.mark.parametrize("spectral_dimension", [0, 1, 2])
def test_cube_keeps_positions_and_label_image(path, spectral_dimension):
    variables = {
        "cube": np.moveaxis(CUBE, 2, spectral_dimension),
        "wn": AXIS,
        "truth": [[1, 1, 2], [2, 2, 1]],
    }
    savemat(path, variables | {"x": [0.5, 1.5, 2.5], "y": [10, 20]})
    spectra = read(path)
    np.testing.assert_array_equal(spectra.values, VALUES)
    assert spectra.positions.tolist() == [[x, y] for y in (10, 20) for x in (0.5, 1.5, 2.5)]
    assert spectra.samples["truth"].tolist() == [1, 1, 2, 2, 2, 1]


@pytest.mark.parametrize("save", [savemat, save_version_7_3])
def test_image_dataset_honours_include(path, save):
    dataset = {
        "data": CUBE.reshape(6, -1, order="F"),
        "imagesize": np.array([2.0, 3]),
        "axisscale": build_cell([[EMPTY, "none"], [AXIS, "nm"]]),
        "imageaxisscale": build_cell([[np.array([0.0, 5]), "um"], [np.array([0.0, 7, 14]), "um"]]),
        "include": build_cell([[np.array([1.0, 2, 5])], [np.arange(3.0, 11)]]),
    }
    save(path, {"scan": dataset})
    spectra = read(path)
    np.testing.assert_array_equal(spectra.values, CUBE[[0, 1, 0], [0, 0, 2], 2:])
    assert (spectra.axis.tolist(), spectra.unit, spectra.names) == (AXIS[2:].tolist(), "nm", ["1", "2", "5"])
    assert spectra.positions.tolist() == [[0, 0], [0, 5], [14, 0]]
    assert "3 samples and 2 variables" in spectra.notices[0]


def test_version_7_3_selects_the_first_name_and_skips_objects(path):
    variables = {name: VALUES + index for index, name in enumerate("hgfedcba")}
    table = np.uint32([0xDD000000, 2, 1, 1, 1, 1])
    save_version_7_3(path, variables | {"wn": AXIS, "info": table, "#subsystem#": {"MCOS": np.ones(999)}})
    spectra = read(path)
    np.testing.assert_array_equal(spectra.values, variables["a"])
    assert list(spectra.samples) == ["sample"]


@pytest.mark.parametrize("class_name", [b"string", b"table"])
def test_version_5_objects_are_named_and_skipped(path, class_name):
    savemat(path, {"spectra": VALUES, "wn": AXIS})
    data, opaque = path.read_bytes(), build_opaque_variable(b"info", class_name)
    path.write_bytes(data + opaque)
    spectra = read(path)
    np.testing.assert_array_equal(spectra.values, VALUES)
    assert "cannot be read: info" in spectra.notices[0]
    path.write_bytes(data[:128] + opaque)
    with pytest.raises(InputError, match="cannot be read: info"):
        read(path)
