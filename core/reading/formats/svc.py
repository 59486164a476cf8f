"""Spectra Vista (SVC) .sig text, whose columns have no titles."""

import re

from core.exceptions import InputError
from core.reading.file_format import FileFormat, Priority, ReadRequest
from core.reading.model import FileContents, Upload
from core.reading.tabular.layout import detect_layout
from core.reading.tabular.text import read_text

_SIGNATURE_PATTERN = re.compile(rb"Spectra\W+Vista\W+SIG\W+Data")
_SIGNATURE_SIZE = 128
_DATA_MARKER_PATTERN = re.compile(rb'(?<=[\r\n])"?data *=[^\r\n]*\s*?[\r\n](?=[^\r\n]*\d)([^\r\n]*)')
_COLUMN_TITLES = [b"Wavelength(nm)", b"Reference", b"Target", b"Reflectance(%)"]


def _is_svc_file(file: Upload) -> bool:
    return bool(_SIGNATURE_PATTERN.search(file.data[:_SIGNATURE_SIZE].replace(b"\0", b"")))


def read_svc(request: ReadRequest) -> FileContents:
    """Read the reflectance of an SVC file, or the column that `Corrections.block` names.

    Parameters
    ----------
    request : ReadRequest
        The file and the corrections.

    Returns
    -------
    FileContents
        One spectrum, with one detector in each overlap.

    Raises
    ------
    InputError
        If the file has no data section of four columns.
    """
    data = request.file.data.replace(b"\0", b"")  # Reduces UTF-16 to ASCII.
    marker = _DATA_MARKER_PATTERN.search(data)
    if not marker or len(marker[1].split()) != len(_COLUMN_TITLES):
        raise InputError("It has no data section of four columns. Copy or export it again.")
    # Blank lines replace the settings, so that error messages keep their row numbers.
    padding = b"\n" * (len(data[: marker.start(1)].splitlines()) - 1)
    table = padding + b" ".join(_COLUMN_TITLES) + b"\n" + data[marker.start(1) :]
    grid, notices = read_text(table, request.corrections.decimal)
    contents = detect_layout(grid, request.corrections)
    contents.notices += notices
    return contents


FORMAT = FileFormat("Spectra Vista", _is_svc_file, read_svc, Priority.TEXT_VARIANT)
