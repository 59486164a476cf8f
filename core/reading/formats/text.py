"""Delimited text, the fallback for any file that no other format reads."""

import io
import re
from dataclasses import replace

from core.exceptions import InputError
from core.reading.file_format import FileFormat, Priority, ReadRequest
from core.reading.model import Corrections, FileContents, Orientation
from core.reading.tabular.layout import detect_layout
from core.reading.tabular.text import read_text
from core.utils.limits import MAX_SPECTRUM_COUNT, check_size

_DIGIT = re.compile(rb"\d")
# The row count of a file of at least this many bytes is checked before the file is parsed.
_MIN_PRECHECK_SIZE = 1 << 23
# The allowance for header and footer rows in that check.
_MAX_NON_DATA_ROW_COUNT = 200


def read_delimited_text(request: ReadRequest) -> FileContents:
    """Parse a text file and detect its layout.

    Parameters
    ----------
    request : ReadRequest
        The file and the corrections.

    Returns
    -------
    FileContents
        The spectra or the plain table.

    Raises
    ------
    InputError
        If no layout fits, or a size limit is exceeded.
    """
    _check_row_count(request.file.data, request.corrections)
    grid, notices = read_text(request.file.data, request.corrections.decimal)
    contents = detect_layout(grid, request.corrections)
    contents.notices += notices
    return contents


def _check_row_count(data: bytes, corrections: Corrections) -> None:
    """Raise SizeLimitError for a large row-oriented file with too many spectra, parsing only its head."""
    if len(data) < _MIN_PRECHECK_SIZE or sum(1 for _ in io.BytesIO(data)) <= MAX_SPECTRUM_COUNT:
        return
    head = data[: data.rfind(b"\n", 0, _MIN_PRECHECK_SIZE // 8) + 1]
    # The head of a column-oriented file can also parse as rows, so that orientation must fail.
    point_count = _count_axis_points(head, corrections, "rows")
    if point_count and not _count_axis_points(head, corrections, "columns"):
        row_count = sum(1 for line in io.BytesIO(data) if len(line) > point_count and _DIGIT.search(line))
        if row_count > MAX_SPECTRUM_COUNT + _MAX_NON_DATA_ROW_COUNT:
            check_size(spectra=row_count - 1)


def _count_axis_points(text: bytes, corrections: Corrections, orientation: Orientation) -> int:
    """Return the length of the measured axis of `text` in `orientation`, or 0 if it has none."""
    try:
        grid = read_text(text, corrections.decimal)[0]
        part = detect_layout(grid, replace(corrections, orientation=orientation)).parts[0]
    except InputError:
        return 0
    return 0 if part.feature_names or part.unit == "point" else len(part.axis)


FORMAT = FileFormat("text", lambda file: True, read_delimited_text, Priority.TEXT)
