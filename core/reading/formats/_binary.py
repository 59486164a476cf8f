"""Distinguishing binary files from text."""

import re

from core.reading.file_format import HEAD_SIZE
from core.reading.model import Upload

_BINARY_SEQUENCE = re.compile(rb"[\x01-\x08\x0e-\x19]|\0\0\0\0")
# AvaSoft and ViewSpec pad a name in a text header with null bytes, up to the end of its line or cell.
_NAME_PADDING = re.compile(rb"(?<=[ -~\r\n]{4})\0+(?=[\r\n\t])")
_UTF16_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff")


def count_binary_sequences(file: Upload) -> int:
    """Return the number of control characters and null runs in the head of `file`; 0 for UTF-16 text."""
    if file.data.startswith(_UTF16_BYTE_ORDER_MARKS):
        return 0
    head = file.data[: 2 * HEAD_SIZE]
    head = _NAME_PADDING.sub(b"", head) if b"\0" in head else head
    return len(_BINARY_SEQUENCE.findall(head, 0, HEAD_SIZE))
