"""Agilent ASP: one number per line, with the point count, the axis limits and three settings first."""

import re

import numpy as np

from core.exceptions import InputError
from core.reading.file_format import HEAD_SIZE, FileFormat, Priority, ReadRequest
from core.reading.model import FileContents, SpectraBlock, Upload
from core.reading.tabular.text import read_text

_HEADER_LINE_COUNT = 6
_POINT_COUNT_LINE = re.compile(rb'\s*"?\+?\d+([.,]0*|[.,]\d+e\+?\d+)?"?[,;\t ]*[\r\n]', re.IGNORECASE)
# Byte order marks, and the null bytes of UTF-16.
_ENCODING_BYTES = b"\xef\xbb\xbf\xfe\xff\0"


def _has_asp_extension(file: Upload) -> bool:
    return file.name.lower().endswith(".asp")


def _is_candidate(file: Upload) -> bool:
    head = file.data[:HEAD_SIZE].translate(None, _ENCODING_BYTES)
    return _has_asp_extension(file) or bool(_POINT_COUNT_LINE.match(head))


def read_asp(request: ReadRequest) -> FileContents | None:
    """Read an Agilent ASP file.

    Parameters
    ----------
    request : ReadRequest
        The file and the decimal mark.

    Returns
    -------
    FileContents or None
        The spectrum, or None if the text does not have the ASP layout.

    Raises
    ------
    InputError
        If a file with the extension .asp does not contain its declared number of points.
    """
    grid = read_text(request.file.data, request.corrections.decimal)[0]
    row_count, column_count = grid.numbers.shape
    if column_count != 1 or row_count <= _HEADER_LINE_COUNT or not grid.is_number[:_HEADER_LINE_COUNT].all():
        return None
    numbers = grid.numbers[grid.is_number]
    (point_count, first, last), values = numbers[:3], numbers[_HEADER_LINE_COUNT:]
    if len(values) == point_count:
        return FileContents([SpectraBlock(values[None], np.linspace(first, last, len(values)), unit="cm-1")])
    if not _has_asp_extension(request.file):
        return None
    raise InputError(
        f"It declares {point_count:,.0f} points but holds {len(values):,}. Copy or export it again."
    )


FORMAT = FileFormat("Agilent ASP", _is_candidate, read_asp, Priority.TEXT_VARIANT)
