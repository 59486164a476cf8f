"""ASD (Malvern Panalytical) FieldSpec, LabSpec and TerraSpec files.

The offsets are those of "ASD File Format version 8, Revision B".
"""

import re

import numpy as np

from core.exceptions import InputError
from core.notices import Notice
from core.numerics.units import Quantity
from core.reading.file_format import FileFormat, ReadRequest
from core.reading.formats._arrays import check_length, read_array, read_integer
from core.reading.formats._binary import count_binary_sequences
from core.reading.formats._blocks import divide_by_reference, select_block
from core.reading.model import FileContents, SpectraBlock, Upload
from core.utils.limits import check_size

_SIGNATURE = re.compile(rb"ASD|as[d2-8]")
_DATA_TYPE_OFFSET = 186
_AXIS_OFFSET = 191
_DATA_FORMAT_OFFSET = 199
_POINT_COUNT_OFFSET = 204
_HEADER_SIZE = 484
# A 2-byte flag and two 8-byte times precede the length of the reference's description.
_DESCRIPTION_LENGTH_OFFSET = 18
_DTYPES = {0: "<f4", 2: "<f8"}
_RATIO_DATA_TYPES: dict[int, Quantity] = {1: "reflectance", 6: "transmittance", 8: "reflectance"}
_RADIOMETRIC_DATA_TYPES = (2, 4)


def _is_asd(file: Upload) -> bool:
    return bool(_SIGNATURE.match(file.data)) and count_binary_sequences(file) > 0


def read_asd(request: ReadRequest) -> FileContents:
    """Read the ratio to the white reference if the file was saved in a ratio mode, otherwise the counts.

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
        If the file is truncated, or does not store floating-point values.
    """
    data = request.file.data
    check_length(data, _HEADER_SIZE)
    data_type, dtype = data[_DATA_TYPE_OFFSET], _DTYPES.get(data[_DATA_FORMAT_OFFSET])
    if dtype is None:
        raise InputError("This variant of the ASD format cannot be read. Export it as text.")
    point_count = read_integer(data, "<u2", _POINT_COUNT_OFFSET)
    check_size(points=point_count)
    start, step = read_array(data, "<f4", _AXIS_OFFSET, 2)
    axis = start + step * np.arange(point_count)
    sample = read_array(data, dtype, _HEADER_SIZE, point_count)[np.newaxis]
    ratio_quantity = _RATIO_DATA_TYPES.get(data_type)
    if not data[2:3].isdigit():  # Version 1 stores the processed spectrum, and no reference.
        return FileContents([SpectraBlock(sample, axis, {}, "nm", ratio_quantity or "intensity")])

    offset = _HEADER_SIZE + point_count * np.dtype(dtype).itemsize
    has_reference = read_integer(data, "<u2", offset) != 0
    offset += _DESCRIPTION_LENGTH_OFFSET
    offset += 2 + read_integer(data, "<u2", offset)
    reference = read_array(data, dtype, offset, point_count)[np.newaxis]
    blocks = {"counts": SpectraBlock(sample, axis, {}, "nm", "intensity")}
    if reference.any() and (has_reference or ratio_quantity):
        quantity = ratio_quantity or "reflectance"
        ratio: dict[str, SpectraBlock] = {
            quantity: SpectraBlock(divide_by_reference(sample, reference), axis, {}, "nm", quantity)
        }
        blocks = ratio | blocks if ratio_quantity else blocks | ratio
        blocks["reference"] = SpectraBlock(reference, axis, {}, "nm", "intensity")
    contents = select_block(blocks, request.corrections.block)
    if data_type in _RADIOMETRIC_DATA_TYPES:
        text = "The radiometric calibration was not applied. For radiance or irradiance, export it as text."
        contents.notices.append(Notice("calibration_not_applied", text, "warning"))
    return contents


FORMAT = FileFormat("ASD", _is_asd, read_asd)
