"""Princeton Instruments SPE: version 2 (WinSpec) and version 3 (LightField).

The offsets and element names are those of the "SPE 3.0 File Format Specification".
"""

import struct
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.polynomial.polynomial import polyval

from core.notices import Notice
from core.numerics.typing import FloatArray
from core.numerics.units import Unit
from core.reading.file_format import FileFormat, ReadRequest
from core.reading.formats._arrays import check_length, read_array, read_integer
from core.reading.formats._blocks import select_block
from core.reading.model import FileContents, SpectraBlock, Upload
from core.utils.limits import check_size

_WIDTH_OFFSET = 42
_DATA_TYPE_OFFSET = 108
_HEIGHT_OFFSET = 656
_FOOTER_POINTER_OFFSET = 678
_FRAME_COUNT_OFFSET = 1446
_VERSION_OFFSET = 1992
_SIGNATURE_OFFSET = 2996
_POLYNOMIAL_UNIT_OFFSET = 3100
_POLYNOMIAL_ORDER_OFFSET = 3101
_POLYNOMIAL_OFFSET = 3263
_LASER_OFFSET = 3311
_HEADER_SIZE = 4100
_SIGNATURE = struct.pack("<I", 0x01234567)
_DTYPES = {0: "<f4", 1: "<i4", 2: "<i2", 3: "<u2", 5: "<f8", 6: "u1", 8: "<u4"}
_PIXEL_FORMATS = {"MonochromeUnsigned16": "<u2", "MonochromeUnsigned32": "<u4", "MonochromeFloating32": "<f4"}
_POLYNOMIAL_UNITS: dict[int, Unit] = {4: "nm", 5: "cm-1", 6: "cm-1", 7: "eV"}


def _is_spe(file: Upload) -> bool:
    if file.data.startswith(_SIGNATURE, _SIGNATURE_OFFSET):
        return True
    # Some writers omit the signature. Text files and other binary formats also use this suffix.
    data_type = file.data[_DATA_TYPE_OFFSET : _DATA_TYPE_OFFSET + 2]
    is_known_type = data_type[1:] == b"\0" and data_type[0] in _DTYPES
    return is_known_type and file.path.suffix.lower() == ".spe"


def read_spe(request: ReadRequest) -> FileContents:
    """Read a spectrum for each sensor row of each frame.

    Parameters
    ----------
    request : ReadRequest
        The file and the region of interest to read.

    Returns
    -------
    FileContents
        The spectra on the calibrated axis, or on pixel numbers if there is no calibration.

    Raises
    ------
    InputError
        If the file is truncated or exceeds a size limit.
    """
    data = request.file.data
    check_length(data, _HEADER_SIZE)
    if read_array(data, "<f4", _VERSION_OFFSET, 1)[0] >= 3:
        contents, laser_wavelength = _read_version_3(data, request.corrections.block)
    else:
        contents = FileContents([_read_version_2(data)])
        laser_wavelength = read_array(data, "<f8", _LASER_OFFSET, 1)[0]
    if laser_wavelength > 0 and contents.parts[0].unit == "nm":
        text = (
            f"The axis is in nm, and the file states a laser of {laser_wavelength:g} nm. "
            "For Raman shifts, convert the axis in preprocessing."
        )
        contents.notices.append(Notice("laser_wavelength", text))
    return contents


def _read_version_2(data: bytes) -> SpectraBlock:
    dtype = _DTYPES[read_integer(data, "<i2", _DATA_TYPE_OFFSET)]
    width, height = (read_integer(data, "<u2", offset) for offset in (_WIDTH_OFFSET, _HEIGHT_OFFSET))
    shape = read_integer(data, "<u4", _FRAME_COUNT_OFFSET), height, width
    block = _read_region(data, dtype, shape, _HEADER_SIZE, height * width * np.dtype(dtype).itemsize)
    coefficients = read_array(data, "<f8", _POLYNOMIAL_OFFSET, 6)[: data[_POLYNOMIAL_ORDER_OFFSET] + 1]
    # WinSpec numbers pixels from 1, as `block.axis` does. An uncalibrated file has the identity or zeros.
    axis = polyval(block.axis, coefficients).astype(float)
    if coefficients[1:].any() and not np.array_equal(axis, block.axis):
        block.axis, block.unit = axis, _POLYNOMIAL_UNITS.get(data[_POLYNOMIAL_UNIT_OFFSET], "")
    return block


def _read_version_3(data: bytes, requested_block: str | None) -> tuple[FileContents, float]:
    """Return the selected region, and the laser wavelength in nm or 0."""
    footer_offset = read_integer(data, "<u8", _FOOTER_POINTER_OFFSET)
    check_length(data, footer_offset + 1)
    root = ElementTree.fromstring(data[footer_offset:].rstrip(b"\0"))
    frame = root.findall("{*}DataFormat/{*}DataBlock")[0]
    calibrations = {element.get("id"): element for element in root.iterfind("{*}Calibrations/*")}
    regions = frame.findall("{*}DataBlock")
    frame_count = int(frame.attrib["count"])
    shapes = [(frame_count, int(region.attrib["height"]), int(region.attrib["width"])) for region in regions]
    check_size(values=sum(frame_count * height * width for _, height, width in shapes))
    blocks: dict[str, SpectraBlock] = {}
    offset, laser_wavelength = _HEADER_SIZE, 0.0
    for number, (region, shape) in enumerate(zip(regions, shapes, strict=True), 1):
        dtype = _PIXEL_FORMATS[frame.attrib["pixelFormat"]]
        block = _read_region(data, dtype, shape, offset, int(frame.attrib["stride"]))
        offset += int(region.attrib["stride"])
        ids = f"{frame.get('calibrations')},{region.get('calibrations')}".split(",")
        elements = {
            calibrations[id_].tag.rpartition("}")[2]: calibrations[id_] for id_ in ids if id_ in calibrations
        }
        if (mapping := elements.get("WavelengthMapping")) is not None:
            laser_wavelength = float(mapping.get("laserLine", 0))
            axis = _compute_wavelengths(mapping, elements.get("SensorMapping"), len(block.axis))
            if axis is not None:
                block.axis, block.unit = axis, "nm"
        blocks[f"region {number}"] = block
    return select_block(blocks, requested_block), laser_wavelength


def _compute_wavelengths(
    mapping: ElementTree.Element, sensor_mapping: ElementTree.Element | None, width: int
) -> FloatArray | None:
    """Crop and bin the sensor's wavelengths to a region. Returns None if they do not cover it."""
    cells = mapping.findtext("{*}Wavelength", "").replace(",", " ").split() or [
        pair.partition(",")[0] for pair in mapping.findtext("{*}WavelengthError", "").split()
    ]
    wavelengths = np.array(cells, dtype=float)
    if len(wavelengths) == width:
        return wavelengths
    if sensor_mapping is None:
        return None
    start, binning = int(sensor_mapping.attrib["x"]), int(sensor_mapping.attrib["xBinning"])
    wavelengths = wavelengths[start : start + width * binning]
    return wavelengths.reshape(width, binning).mean(axis=1) if len(wavelengths) == width * binning else None


def _read_region(
    data: bytes, dtype: str, shape: tuple[int, int, int], offset: int, frame_stride: int
) -> SpectraBlock:
    """Read an array of `shape` (frames, rows, pixels), on an axis of pixel numbers from 1."""
    frame_count, height, width = shape
    check_size(spectra=frame_count * height, points=width)
    if not frame_count * height * width:
        raise ValueError(f"The region is empty: shape={shape}.")
    frames = [
        read_array(data, dtype, offset + index * frame_stride, height * width) for index in range(frame_count)
    ]
    frame_indices, row_indices = np.divmod(np.arange(frame_count * height), height)
    columns: dict[str, list[Any]] = {
        name: (indices + 1).tolist()
        for name, indices in (("frame", frame_indices), ("sensor_row", row_indices))
        if indices.any()
    }
    return SpectraBlock(
        np.reshape(frames, (-1, width)), np.arange(1.0, width + 1), columns, "point", "intensity"
    )


FORMAT = FileFormat("Princeton SPE", _is_spe, read_spe)
