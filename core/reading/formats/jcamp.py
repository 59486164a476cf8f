"""JCAMP-DX."""

import re
from functools import partial

from core.reading.file_format import HEAD_SIZE, FileFormat, Priority, ReadRequest
from core.reading.formats._jcamp_structure import (
    check_completeness,
    compute_uneven_axis,
    convert_pages_to_blocks,
)
from core.reading.model import FileContents, Upload

_JCAMP_LABEL = re.compile(rb"##(JCAMP-?DX|XYDATA|XYPOINTS|PEAK ?TABLE|DATA ?TABLE)\s*=", re.IGNORECASE)


def _is_jcamp(file: Upload) -> bool:
    return b"##" in file.data[:HEAD_SIZE] and bool(_JCAMP_LABEL.search(file.data))


def read_jcamp(request: ReadRequest) -> FileContents | None:
    """Read a JCAMP-DX file, accepting the non-standard `##XYDATA=(XY..XY)` and decimal commas.

    Parameters
    ----------
    request : ReadRequest
        The file and the block to read.

    Returns
    -------
    FileContents or None
        None if the text is not JCAMP-DX.

    Raises
    ------
    InputError
        If the file is damaged or contains no spectrum.
    """
    from core.reading.formats._openreadout import read_with_openreadout

    data = request.file.data.removeprefix(b"\xef\xbb\xbf")
    data = re.sub(rb"##XYDATA(?=\s*=\s*\(XY\.\.XY\))", b"##XYPOINTS", data)
    if re.search(rb"##(FIRST[XY]|LASTX|DELTAX|[XY]FACTOR)\s*=\s*-?\d+,\d", data):
        data = re.sub(rb"(?<=\d),(?=\d)", b".", data)
    # Latin-1 maps each byte to one character, so the titles keep their encoding.
    text = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").decode("latin-1")
    check_completeness(text)
    text = convert_pages_to_blocks(text)
    return read_with_openreadout(
        Upload("spectrum.jdx", text.encode("latin-1")),
        request.corrections.block,
        partial(compute_uneven_axis, text),
    )


FORMAT = FileFormat("JCAMP-DX", _is_jcamp, read_jcamp, Priority.HEURISTIC)
