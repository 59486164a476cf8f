"""Formats that openreadout detects: Bruker, JASCO, PerkinElmer, Renishaw, Shimadzu, Thermo, WITec."""

from core.reading.file_format import FileFormat, Priority, ReadRequest
from core.reading.formats._binary import count_binary_sequences
from core.reading.model import FileContents


def read_instrument(request: ReadRequest) -> FileContents | None:
    """Read a binary instrument file.

    Parameters
    ----------
    request : ReadRequest
        The file and the block to read.

    Returns
    -------
    FileContents or None
        None if openreadout does not recognise the format.

    Raises
    ------
    InputError
        If the file is damaged, is an unsupported variant, or contains no spectrum.
    """
    from core.reading.formats._openreadout import read_with_openreadout

    return read_with_openreadout(request.file, request.corrections.block)


FORMAT = FileFormat(
    "instrument", lambda file: count_binary_sequences(file) > 0, read_instrument, Priority.BINARY
)
