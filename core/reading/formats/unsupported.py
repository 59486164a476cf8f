"""File types that are recognised only to be rejected with a specific message."""

import re
from collections.abc import Callable
from typing import NoReturn

from core.exceptions import InputError
from core.reading.file_format import HEAD_SIZE, ZIP_SIGNATURE, FileFormat, Priority, ReadRequest
from core.reading.formats._binary import count_binary_sequences
from core.reading.model import Upload

_BYTE_ORDER_MARK = re.compile(rb"\A(\xef\xbb\xbf|\xff\xfe|\xfe\xff)")
_DOCUMENT_START = re.compile(rb'\s*(%PDF|<\?xml|<!doctype|<!--|<html|\[?\s*\{\s*")', re.IGNORECASE)
_ROOT_TAG = re.compile(rb"\s*<([A-Za-z_][\w:.-]*)[\s>]")
# Text exports can contain a few control characters.
_MAX_TEXT_BINARY_SEQUENCE_COUNT = 4


def _is_document(file: Upload) -> bool:
    """Whether `file` is PDF, JSON or markup. Removing the nulls reduces UTF-16 to ASCII."""
    head = _BYTE_ORDER_MARK.sub(b"", file.data[:HEAD_SIZE]).replace(b"\0", b"")
    if _DOCUMENT_START.match(head):
        return True
    if root_tag := _ROOT_TAG.match(head):
        # The closing tag distinguishes markup from a table whose first header is in angle brackets.
        return b"</" + root_tag[1] in file.data[-HEAD_SIZE:].replace(b"\0", b"") or b"</" in head
    return False


def _build_rejecting_reader(message: str) -> Callable[[ReadRequest], NoReturn]:
    def reject_file(request: ReadRequest) -> NoReturn:
        raise InputError(message)

    return reject_file


# `collect_sources` has replaced every readable zip by its members.
UNREADABLE_ZIP = FileFormat(
    "zip",
    lambda file: file.data.startswith(ZIP_SIGNATURE) and file.path.suffix.lower() == ".zip",
    _build_rejecting_reader(
        "This zip is damaged, locked or inside another zip. Unpack it, and load its files."
    ),
    Priority.CONTAINER,
)
DOCUMENT = FileFormat(
    "document",
    _is_document,
    _build_rejecting_reader(
        "It is a document, not a table or an instrument file. Export the spectra as CSV."
    ),
    Priority.CONTAINER,
)
UNKNOWN_BINARY = FileFormat(
    "binary",
    lambda file: count_binary_sequences(file) > _MAX_TEXT_BINARY_SEQUENCE_COUNT,
    _build_rejecting_reader(
        "It is neither text nor a known instrument format. Export it as CSV or JCAMP-DX."
    ),
    Priority.UNKNOWN_BINARY,
)
