"""Avantes AvaSoft 6, 7 and 8 binary files. They store counts, from which the saved mode is computed."""

import re
import struct

import numpy as np
from numpy.polynomial.polynomial import polyval

from core.exceptions import InputError
from core.notices import Notice
from core.numerics.typing import FloatArray
from core.numerics.units import Quantity
from core.reading.file_format import FileFormat, Priority, ReadRequest
from core.reading.formats._arrays import check_length, read_array, read_integer
from core.reading.formats._binary import count_binary_sequences
from core.reading.formats._blocks import divide_by_reference, select_block
from core.reading.model import FileContents, SpectraBlock, Upload
from core.utils.limits import check_size

_COUNTS = "counts"
_DARK_CORRECTED = "dark-corrected counts"

_VERSION_8_SIGNATURE = re.compile(rb"(AVS|STR)8\d")
_PREAMBLE_SIZE = 6
# Byte offsets within a channel.
_MODE_OFFSET = 5
_PIXEL_RANGE_OFFSET = 83
_CHANNEL_HEADER_SIZE = 322
# The stored length of a channel excludes this many bytes.
_CHANNEL_TRAILER_SIZE = 10
_BLOCKS_BY_MODE = {0: _COUNTS, 1: "absorbance", 3: "transmittance", 4: "reflectance"}
_IRRADIANCE_MODES = (5, 6)
# Published descriptions disagree on the codes of these two modes, so the suffix takes precedence.
_BLOCKS_BY_SUFFIX = {".abs8": "absorbance", ".rwd8": _DARK_CORRECTED}

# Byte offsets in a Store-to-RAM file, which holds a time series of one channel.
_SERIES_FRAME_COUNT_OFFSET = 5
_SERIES_PIXEL_RANGE_OFFSET = 87
_SERIES_PIXEL_COUNT_OFFSET = 10_000
_SERIES_ARRAYS_OFFSET = 10_006
_SERIES_TICKS_PER_SECOND = 100_000

# Versions 6 and 7 are float32 arrays that start with 60 or 70. The values are the indices of the wavelength
# polynomial, of the pixel range and of the first count.
_LEGACY_INDICES = {struct.pack("<f", 60): (1, 15, 19), struct.pack("<f", 70): (74, 79, 100)}
_LEGACY_BLOCKS_BY_SUFFIX = {".abs": "absorbance", ".trm": "transmittance"}
_LEGACY_SUFFIXES = (*_LEGACY_BLOCKS_BY_SUFFIX, ".roh", ".drk", ".ref")


def _is_version_8(file: Upload) -> bool:
    return bool(_VERSION_8_SIGNATURE.match(file.data)) and count_binary_sequences(file) > 0


def _is_legacy(file: Upload) -> bool:
    return file.data[:4] in _LEGACY_INDICES and file.path.suffix.lower() in _LEGACY_SUFFIXES


def read_version_8(request: ReadRequest) -> FileContents:
    """Read an AvaSoft 8 file, such as .Raw8, .RWD8, .ABS8, .TRM8, .RFL8, .IRR8 or .STR8.

    Parameters
    ----------
    request : ReadRequest
        The file and the block to read.

    Returns
    -------
    FileContents
        By default, the first channel in the mode that it was saved in.

    Raises
    ------
    InputError
        If the file is truncated.
    """
    data = request.file.data
    if data.startswith(b"STR"):
        return select_block(_read_series(data), request.corrections.block)
    channel_count = read_integer(data, "u1", _PREAMBLE_SIZE - 1)
    blocks: dict[str, SpectraBlock] = {}
    modes = []
    offset = _PREAMBLE_SIZE
    for channel in range(1, channel_count + 1):
        first_pixel, last_pixel = read_array(data, "<u2", offset + _PIXEL_RANGE_OFFSET, 2)
        point_count = int(last_pixel - first_pixel) + 1
        check_size(points=point_count, values=channel_count * point_count)
        arrays = read_array(data, "<f4", offset + _CHANNEL_HEADER_SIZE, 4 * point_count)
        axis, sample, dark, reference = arrays.reshape(4, point_count)
        modes.append(data[offset + _MODE_OFFSET])
        default_name = _BLOCKS_BY_SUFFIX.get(request.file.path.suffix.lower()) or _BLOCKS_BY_MODE.get(
            modes[-1], _DARK_CORRECTED
        )
        for name, block in _build_blocks(axis, sample, dark, reference, default_name).items():
            blocks[name if channel_count == 1 else f"channel {channel} {name}"] = block
        offset += read_integer(data, "<u4", offset)
        check_length(data, offset)
        offset += _CHANNEL_TRAILER_SIZE
    contents = select_block(blocks, request.corrections.block)
    if modes[0] in _IRRADIANCE_MODES:
        text = "The radiometric calibration was not applied. For irradiance, export it as text."
        contents.notices.append(Notice("calibration_not_applied", text, "warning"))
    return contents


def _read_series(data: bytes) -> dict[str, SpectraBlock]:
    frame_count = read_integer(data, "<u2", _SERIES_FRAME_COUNT_OFFSET)
    pixel_count = read_integer(data, "<u2", _SERIES_PIXEL_COUNT_OFFSET)
    check_size(spectra=frame_count, points=pixel_count)
    first_pixel, last_pixel = map(int, read_array(data, "<u2", _SERIES_PIXEL_RANGE_OFFSET, 2))
    active = slice(first_pixel, last_pixel + 1)
    arrays = read_array(data, "<f8", _SERIES_ARRAYS_OFFSET, 4 * pixel_count).reshape(4, pixel_count)
    _, axis, dark, reference = arrays[:, active]
    frame_dtype = np.dtype([("ticks", "<u4"), ("counts", "<f8", pixel_count)])
    offset = _SERIES_ARRAYS_OFFSET + arrays.nbytes
    expected_length = offset + frame_count * frame_dtype.itemsize
    check_length(data, expected_length)
    if len(data) > expected_length:
        raise InputError("This variant of the Avantes STR8 format cannot be read. Export it as text.")
    frames = np.frombuffer(data, frame_dtype, frame_count, offset)
    blocks = _build_blocks(axis, frames["counts"][:, active], dark, reference, _COUNTS)
    for block in blocks.values():
        block.columns["time_s"] = (frames["ticks"] / _SERIES_TICKS_PER_SECOND).tolist()
    return blocks


def read_legacy(request: ReadRequest) -> FileContents:
    """Read an AvaSoft 6 or 7 file: .ROH, .ABS, .TRM, .DRK or .REF.

    Parameters
    ----------
    request : ReadRequest
        The file and the block to read.

    Returns
    -------
    FileContents
        One spectrum.

    Raises
    ------
    InputError
        If the file is truncated.
    """
    data = request.file.data
    polynomial_index, range_index, data_index = _LEGACY_INDICES[data[:4]]
    header = read_array(data, "<f4", 0, data_index)
    first_pixel, last_pixel = map(int, header[range_index : range_index + 2])
    point_count = last_pixel - first_pixel + 1
    check_size(points=point_count)
    coefficients = header[polynomial_index : polynomial_index + 5]
    axis = polyval(np.arange(first_pixel, last_pixel + 1), coefficients).astype(float)
    default_name = _LEGACY_BLOCKS_BY_SUFFIX.get(request.file.path.suffix.lower())
    if default_name is None:
        sample = read_array(data, "<f4", 4 * data_index, point_count)
        return FileContents([SpectraBlock(sample[np.newaxis], axis, {}, "nm", "intensity")])
    sample, reference, dark = read_array(data, "<f4", 4 * data_index, 3 * point_count).reshape(-1, 3).T
    return select_block(_build_blocks(axis, sample, dark, reference, default_name), request.corrections.block)


def _build_blocks(
    axis: FloatArray, sample: FloatArray, dark: FloatArray, reference: FloatArray, default_name: str
) -> dict[str, SpectraBlock]:
    """Return the signals that the counts determine, `default_name` first. Ratios are in percent."""
    signals: dict[str, tuple[FloatArray, Quantity]] = {_COUNTS: (sample, "intensity")}
    if dark.any():
        signals[_DARK_CORRECTED] = sample - dark, "intensity"
    if reference.any():
        ratio = divide_by_reference(sample - dark, reference - dark)
        signals["transmittance"] = 100 * ratio, "transmittance"
        signals["reflectance"] = 100 * ratio, "reflectance"
        signals["absorbance"] = -np.log10(np.where(ratio > 0, ratio, np.nan)), "absorbance"
    return {
        name: SpectraBlock(np.array(signals[name][0], ndmin=2), axis, {}, "nm", signals[name][1])
        for name in sorted(signals, key=lambda name: name != default_name)
    }


VERSION_8 = FileFormat("Avantes", _is_version_8, read_version_8)
LEGACY = FileFormat("Avantes", _is_legacy, read_legacy, Priority.HEURISTIC)
