"""Variants of the ASD, Avantes, Horiba, Princeton and WITec formats, built from their published layouts."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from core import InputError, read
from core.exceptions import SizeLimitError
from core.reading import Upload
from core.reading.formats._witec import make_names_unique, select_graphs

AXIS = np.arange(400.0, 412.0)
DARK = np.full(12, 100.0)
RATIO = np.arange(1, 13) / 16
REFERENCE = DARK + 1600
SAMPLE = DARK + 1600 * RATIO


def pack_array(values, dtype):
    return np.asarray(values, dtype).tobytes()


def build_asd(signature=b"as7", data_type=1, dtype="<f8", has_reference=True):
    header = bytearray(signature.ljust(484, b"\0"))
    header[186], header[199] = data_type, 2 if dtype == "<f8" else 0
    struct.pack_into("<ff", header, 191, 400, 1)
    struct.pack_into("<H", header, 204, 12)
    reference = struct.pack("<hddH5s", -has_reference, 0, 0, 5, b"panel")
    reference += pack_array(REFERENCE * has_reference, dtype)
    return bytes(header) + pack_array(SAMPLE, dtype) + (b"" if signature == b"ASD" else reference)


def build_avantes_8(mode, channel_count=1, padding=100):
    data = b"AVS84" + bytes([channel_count])
    for channel in range(channel_count):
        header = bytearray(322)
        body = pack_array([AXIS + 100 * channel, SAMPLE, DARK, REFERENCE], "<f4") + bytes(padding)
        struct.pack_into("<IBB", header, 0, len(header) + len(body), channel, mode)
        struct.pack_into("<HH", header, 83, 5, 16)
        data += header + body + bytes(10)
    return data


def build_avantes_legacy(version, values):
    calibration, pixel_range = [395, 1, 0, 0, 0], [5, 16]
    if version == 60:
        header = [60, *calibration, *[0] * 9, *pixel_range, 0, 0]
    else:
        header = [70, *[0] * 73, *calibration, *pixel_range, *[0] * 19]
    return pack_array([*header, *np.ravel(values), 1, 1, 0], "<f4")


def build_avantes_series():
    header = bytearray(b"STR80\3\0".ljust(10_000, b"\0")) + struct.pack("<hbhb", 12, 0, 12, 0)
    struct.pack_into("<HH", header, 87, 2, 9)
    frames = [struct.pack("<I", 50_000 * index) + pack_array(SAMPLE + index, "<f8") for index in range(3)]
    return bytes(header) + pack_array([np.ones(12), AXIS, DARK, REFERENCE], "<f8") + b"".join(frames)


def build_horiba(dimensions, row_count, unit="1/cm", encoding="utf-8"):
    elements = "".join(
        f'<LSX ID="{index:#x}"><LSX ID="0x6D707974">{name}</LSX><LSX ID="0x7C696E75">{unit}</LSX>'
        f'<LSX ID="0x7D6CD4DB">{" ".join(map(str, values))}</LSX></LSX>'
        for index, (name, values) in enumerate({"Intens": [], "Spectr": AXIS[::-1], **dimensions}.items())
    )
    rows = "".join(f"<LSX_Row>{' '.join(map(str, SAMPLE[::-1] + row))}</LSX_Row>" for row in range(row_count))
    return (
        f'<LSX_Data><LSX_Tree><LSX ID="0x7A74D9D6"><LSX ID="0x7B697861">{elements}</LSX></LSX></LSX_Tree>'
        f"<LSX_Matrix>{rows}</LSX_Matrix></LSX_Data>"
    ).encode(encoding)


def build_spe_2(frames, data_type=3, coefficients=(399, 1), frame_count=None):
    header = bytearray(4100)
    for offset, layout, *values in [
        (42, "H", frames.shape[2]),
        (108, "h", data_type),
        (656, "H", frames.shape[1]),
        (1446, "i", frame_count or len(frames)),
        (1992, "f", 2.5),
        (2996, "I", 0x01234567),
        (3100, "BB", 4, 1),
        (3263, "2d", *coefficients),
    ]:
        struct.pack_into(f"<{layout}", header, offset, *values)
    return bytes(header) + frames.tobytes()


def build_spe_3():
    """Two frames, each of a full-width region, a cropped and binned region, and an 8-byte timestamp."""
    body = b"".join(pack_array([*(SAMPLE + i), *(SAMPLE[:4] - i)], "<u2") + b"\xff" * 8 for i in range(2))
    header = bytearray(build_spe_2(np.empty((0, 1, 12))))
    struct.pack_into("<f", header, 1992, 3)
    struct.pack_into("<Q", header, 678, 4100 + len(body))
    footer = f"""<SpeFormat xmlns="http://www.princetoninstruments.com/spe/2009"><DataFormat>
        <DataBlock type="Frame" count="2" pixelFormat="MonochromeUnsigned16" stride="40" calibrations="1">
        <DataBlock type="Region" width="12" height="1" stride="24" calibrations="2"/>
        <DataBlock type="Region" width="4" height="1" stride="8" calibrations="3"/></DataBlock></DataFormat>
        <Calibrations><WavelengthMapping id="1"><Wavelength>{",".join(map(str, AXIS))}</Wavelength>
        </WavelengthMapping><SensorMapping id="2" x="0" xBinning="1"/>
        <SensorMapping id="3" x="2" xBinning="2"/></Calibrations></SpeFormat>"""
    return bytes(header) + body + footer.encode()


LEGACY_TRIPLETS = np.column_stack([SAMPLE, REFERENCE, DARK])
SINGLE_SPECTRA = [
    ("reflectance.asd", build_asd(), "reflectance", SAMPLE / REFERENCE),
    ("float32.001", build_asd(b"as2", dtype="<f4"), "reflectance", SAMPLE / REFERENCE),
    ("transmittance.asd", build_asd(data_type=6), "transmittance", SAMPLE / REFERENCE),
    ("raw.asd", build_asd(data_type=0), "intensity", SAMPLE),
    ("no_reference.asd", build_asd(has_reference=False), "intensity", SAMPLE),
    ("version_1.000", build_asd(b"ASD", dtype="<f4"), "reflectance", SAMPLE),
    ("a.Raw8", build_avantes_8(0), "intensity", SAMPLE),
    ("a.RWD8", build_avantes_8(2), "intensity", SAMPLE - DARK),
    ("a.ABS8", build_avantes_8(1), "absorbance", -np.log10(RATIO)),
    ("a.TRM8", build_avantes_8(3), "transmittance", 100 * RATIO),
    ("a.RFL8", build_avantes_8(4), "reflectance", 100 * RATIO),
    ("version_6.ROH", build_avantes_legacy(60, SAMPLE), "intensity", SAMPLE),
    ("version_6.TRM", build_avantes_legacy(60, LEGACY_TRIPLETS), "transmittance", 100 * RATIO),
    ("version_7.ABS", build_avantes_legacy(70, LEGACY_TRIPLETS), "absorbance", -np.log10(RATIO)),
    ("utf_16.xml", build_horiba({}, 1, "nm", "utf-16"), "intensity", SAMPLE),
    *(
        (f"type_{code}.spe", build_spe_2(SAMPLE.astype(dtype).reshape(1, 1, 12), code), "intensity", SAMPLE)
        for code, dtype in [(0, "<f4"), (1, "<i4"), (2, "<i2"), (3, "<u2"), (8, "<u4")]
    ),
]


@pytest.mark.parametrize(
    ("name", "data", "quantity", "expected"), SINGLE_SPECTRA, ids=[case[0] for case in SINGLE_SPECTRA]
)
def test_saved_mode_is_read_and_truncation_is_refused(name, data, quantity, expected):
    spectra = read(Upload(name, data))
    assert (spectra.unit, spectra.quantity) == ("nm", quantity)
    assert_array_equal(spectra.axis, AXIS)
    assert_allclose(spectra.values, [expected])
    with pytest.raises(InputError, match=f"{name}.*cut short"):
        read(Upload(name, data[:-20]))


def test_raw_asd_offers_reflectance_as_a_block():
    spectra = read(Upload("a.asd", build_asd(data_type=0)), block="reflectance")
    assert_allclose(spectra.values, [SAMPLE / REFERENCE])


@pytest.mark.parametrize("data", [build_asd(data_type=2), build_avantes_8(5)], ids=["ASD", "Avantes"])
def test_radiometric_mode_warns_that_values_are_counts(data):
    assert "calibration_not_applied" in [notice.code for notice in read(Upload("a", data)).notices]


def test_avantes_channel_longer_than_65535_bytes_is_skipped_correctly():
    upload = Upload("a.RFL8", build_avantes_8(4, channel_count=2, padding=70_000))
    assert_array_equal(read(upload).axis, AXIS)
    assert_array_equal(read(upload, block="channel 2 reflectance").axis, AXIS + 100)


def test_avantes_series_gives_the_active_pixels_of_each_frame():
    spectra = read(Upload("a.STR8", build_avantes_series()))
    assert_array_equal(spectra.axis, AXIS[2:10])
    assert_array_equal(spectra.values, SAMPLE[2:10] + np.arange(3)[:, None])
    assert spectra.samples["time_s"].tolist() == [0, 0.5, 1]


@pytest.mark.parametrize(
    ("dimensions", "expected"),
    [
        ({"X": [1, 2], "Y": [5, 7]}, [[1, 5], [2, 5], [1, 7], [2, 7]]),
        ({"Y": [0, 1, 2], "X": [9]}, [[9, 0], [9, 1], [9, 2]]),
        ({"X": [0, 1, 2], "Y": [3, 4, 6]}, [[0, 3], [1, 4], [2, 6]]),
        ({"X": [0, 1]}, [[0, 0], [1, 0]]),
    ],
)
def test_horiba_scan_dimensions_give_positions(dimensions, expected):
    spectra = read(Upload("a.xml", build_horiba(dimensions, len(expected))))
    assert_array_equal(spectra.positions, expected)
    assert_array_equal(spectra.values, SAMPLE + np.arange(len(expected))[:, None])


@pytest.mark.parametrize(("unit", "expected"), [("1/cm", "cm-1"), ("1/cm abs", "cm-1"), ("eV", "eV")])
def test_horiba_time_series_has_a_column_and_no_positions(unit, expected):
    spectra = read(Upload("a.xml", build_horiba({"Time": [0, 5, 10]}, 3, unit)))
    assert (spectra.unit, spectra.positions, spectra.samples["time"].tolist()) == (expected, None, [0, 5, 10])


def test_incomplete_horiba_map_is_refused():
    with pytest.raises(InputError, match="3 of the 4 spectra"):
        read(Upload("a.xml", build_horiba({"X": [1, 2], "Y": [5, 7]}, 3)))


def test_uncalibrated_spe_gives_each_row_of_each_frame_on_pixel_numbers():
    frames = np.arange(72, dtype="<u2").reshape(3, 2, 12)
    spectra = read(Upload("a.spe", build_spe_2(frames, coefficients=(0, 1))))
    assert spectra.unit == "point"
    assert_array_equal(spectra.values, frames.reshape(6, 12))
    assert spectra.samples["frame"].tolist() == [1, 1, 2, 2, 3, 3]


def test_spe_regions_have_their_own_wavelengths_and_skip_frame_metadata():
    upload = Upload("a.spe", build_spe_3())
    assert_array_equal(read(upload).values, [SAMPLE, SAMPLE + 1])
    binned = read(upload, block="region 2")
    assert_array_equal(binned.axis, [402.5, 404.5, 406.5, 408.5])
    assert_array_equal(binned.values, [SAMPLE[:4], SAMPLE[:4] - 1])


def test_spe_size_limit_is_checked_from_the_header():
    with pytest.raises(SizeLimitError):
        read(Upload("a.spe", build_spe_2(np.ones((1, 1, 12), "<u2"), frame_count=10**9)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("prefix", ["", "<!-- export -->\n", '<?xml version="1.0"?>\n'])
def test_other_markup_is_refused(prefix, encoding):
    with pytest.raises(InputError, match="It is a document"):
        read(Upload("a.txt", f"{prefix}<Data>\n1,2\n2,3\n3,5\n</Data>".encode(encoding)))


@pytest.mark.parametrize("title", ["ASD", "as7", "AVS84", "<id>"])
def test_table_whose_first_header_resembles_a_signature_is_read(title):
    assert read(Upload("a.spe", f"{title},400,401,402\na,1,2,3\nb,2,3,5\n".encode())).values.shape == (2, 3)


def build_trace(index, spectrum_count=1, quantity="raman_shift", last=3000):
    axis = {"quantity": quantity, "unit": "1/cm", "first": 100, "last": last, "size": 50}
    return {
        "index": index,
        "name": "Graph",
        "sweep_count": spectrum_count,
        "sample_count": 50,
        "extra": {"axis": axis},
    }


def test_witec_selects_the_largest_spectral_scan_or_the_spectra_with_a_common_axis():
    singles = [build_trace(0, last=1800), build_trace(1), build_trace(2), build_trace(3, 99, "time")]
    scans = [build_trace(4, 10), build_trace(5, 20)]
    assert select_graphs(singles) == singles[1:3]
    assert select_graphs(singles + scans) == scans[1:]
    make_names_unique(scans)
    assert [trace["name"] for trace in scans] == ["Graph (5)", "Graph (6)"]
