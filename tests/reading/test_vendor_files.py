"""Real binary and XML instrument files, compared with the values that independent readers give."""

import io
import struct
import zipfile

import numpy as np
import pandas as pd
import pytest

from core import InputError, read
from core.reading import Corrections, Upload, examine

# The unit and quantity of each file.
EXPECTED_SCALES = {
    "soil.asd": ("nm", "intensity"),
    "v7_field_44231B009.asd": ("nm", "reflectance"),
    "1904090M1_0003.Raw8": ("nm", "intensity"),
    "jobinyvon_test_map_x3-y2.xml": ("nm", "intensity"),
    "4_noimage_agg256.bsp+4_noimage_agg256.dat": ("cm-1", "absorbance"),
    "4x4_pixel_PE_image.fsm": ("cm-1", "transmittance"),
    "single-spectrum_undefined-type.wdf": ("cm-1", "intensity"),
    "LineScans.WIP": ("cm-1", "intensity"),
    "spe_format_3.0.SPE": ("nm", "intensity"),
}


@pytest.fixture
def directory(shared):
    return shared / "formats/vendors"


def load_uploads(directory, names):
    return [Upload(name, (directory / name).read_bytes()) for name in names.split("+")]


@pytest.mark.parametrize("names", EXPECTED_SCALES)
def test_path_upload_and_zip_give_the_expected_spectra(directory, names):
    row = pd.read_csv(directory / "expected.csv", index_col="files").loc[names]
    uploads = load_uploads(directory, names)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for upload in uploads:
            archive.writestr(upload.name, upload.data)
    for source in (directory / uploads[-1].name, uploads, Upload("files.zip", buffer.getvalue())):
        spectra = read(source)
        assert spectra.values.shape == (row.n_spectra, row.n_points)
        assert (spectra.unit, spectra.quantity) == EXPECTED_SCALES[names]
        np.testing.assert_allclose(spectra.axis[[0, -1]], [row.first_x, row.last_x], rtol=1e-5)
        if pd.notna(row.first_y):
            assert spectra.values[0, 0] == pytest.approx(row.first_y, rel=1e-5)


@pytest.mark.parametrize("fraction", [0.1, 0.3, 0.6])
@pytest.mark.parametrize("names", EXPECTED_SCALES)
def test_truncated_file_is_refused_by_name(directory, names, fraction):
    *headers, file = load_uploads(directory, names)
    with pytest.raises(InputError, match=file.name):
        read([*headers, Upload(file.name, file.data[: int(fraction * len(file.data))])])


@pytest.mark.parametrize(
    ("name", "expected_shape", "expected_step"),
    [
        ("formats/vendors/jobinyvon_test_map_x3-y2.xml", (3, 2), 2),
        ("formats/vendors/4_noimage_agg256.dat", (8, 8), 88),
        ("formats/vendors/4x4_pixel_PE_image.fsm", (4, 4), 50),
        ("formats/vendors/LineScans.WIP", (50, 1), 0.4),
        ("data/maps/streamline.wdf", (45, 49), 2.6),
    ],
)
def test_maps_have_positions_in_micrometres(shared, name, expected_shape, expected_step):
    x, y = (np.unique(column.round(6)) for column in read(shared / name).positions.T)
    assert (len(x), len(y)) == expected_shape
    np.testing.assert_allclose(np.diff(x), expected_step, rtol=1e-3)


def test_witec_block_selects_another_graph(directory):
    reading = examine(directory / "LineScans.WIP")
    spectra = examine(directory / "LineScans.WIP", Corrections(block=reading.layout.blocks[1])).spectra
    assert not np.array_equal(spectra.values, reading.spectra.values)
    np.testing.assert_allclose(spectra.positions[:2], [[0, -10], [0, -9.6]], atol=1e-5)


@pytest.mark.parametrize("name", ["4_noimage_agg256.bsp", "4_noimage_agg256.dat"])
def test_agilent_file_alone_asks_for_its_companion(directory, name):
    with pytest.raises(InputError, match=f"{name}.*Add the"):
        read(load_uploads(directory, name))


def test_agilent_tiles_are_assembled_like_the_whole_mosaic(directory, tmp_path):
    header, image = load_uploads(directory, "4_noimage_agg256.bsp+4_noimage_agg256.dat")
    cube = np.random.default_rng(0).random(
        (9, 16, 24), dtype="float32"
    )  # Bands, rows from the bottom, columns.
    mosaic_header = bytearray(image.data[:1020])
    struct.pack_into("<HH", mosaic_header, 24, 24, 16)
    (tmp_path / "leaf.dmt").write_bytes(header.data)
    for column in range(3):
        for row in range(2):
            tile = cube[:, 8 - 8 * row : 16 - 8 * row, 8 * column : 8 * column + 8]
            (tmp_path / f"Leaf_{column:04}_{row:04}.dmd").write_bytes(image.data[:1020] + tile.tobytes())
    assembled = read(tmp_path / "leaf.dmt")
    (tmp_path / "Leaf_0002_0001.dmd").unlink()
    with pytest.raises(InputError, match="5 of its 6"):
        read(tmp_path)
    (tmp_path / "Leaf.dms").write_bytes(mosaic_header + cube.tobytes())
    whole = read(tmp_path)
    np.testing.assert_array_equal(whole.values, cube.reshape(9, -1).T)
    np.testing.assert_array_equal(assembled.values, whole.values)
    np.testing.assert_array_equal(assembled.positions, whole.positions)


def test_wdf_size_miscount_warns_but_a_longer_overrun_is_refused(directory):
    (file,) = load_uploads(directory, "single-spectrum_undefined-type.wdf")
    assert [notice.code for notice in read(file).notices] == ["integrity_check_failed"]
    with pytest.raises(InputError, match="cut short"):
        read(Upload(file.name, file.data[:-40]))
