"""Conversion of text cells to numbers."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.numerics.typing import BoolArray, FloatArray

# The thousands separator. Any other comma or point is a decimal mark.
ThousandsSeparator = Literal[",", ".", ""]

_PLAIN_NUMBER_REGEX = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NUMBER_PATTERN = re.compile(rf"{_PLAIN_NUMBER_REGEX}|[+-]?inf(?:inity)?", re.IGNORECASE)
_GROUPED_NUMBER_PATTERN = re.compile(r"[+-]?[1-9]\d{0,2}([, '\N{RIGHT SINGLE QUOTATION MARK}]\d{3})+(\.\d*)?")
_MISSING_TOKEN_PATTERN = re.compile(
    r"|[-?.*\N{EN DASH}\N{EM DASH}]+|[+-]?nan(\(ind\))?|<?n[./]?[ad]\.?>?|null|none|missing"
    r"|#(n/a|nv|div/0!|value!|wert!|num!|ref!|name\?|null!)|-?1\.#(ind|qnan)0*",
    re.IGNORECASE,
)
_DECIMAL_POINT_TRANSLATIONS = {".": bytes.maketrans(b",.", b".,"), "": bytes.maketrans(b",", b".")}

NUMBER_LIKE_PATTERN = re.compile(
    r"[+-]?(?:\d{1,3}(?:[.,\xa0\u202f']\d{3})+|\d*)(?:[.,]\d*)?(?<=[\d.])(?:[eE][+-]?\d+)?"
)


def infer_thousands_separator(cells: Iterable[str]) -> ThousandsSeparator:
    """Infer the thousands separator from the cells whose decimal mark is unambiguous.

    Parameters
    ----------
    cells : Iterable[str]
        A sample of the file's cells.

    Returns
    -------
    Grouping
        The mark that is never decimal while the other one is, or "" if that is undetermined.
    """
    decimal_marks = set()
    for cell in cells:
        if NUMBER_LIKE_PATTERN.fullmatch(cell):
            marks = [mark for mark in ",." if mark in cell]
            if len(marks) == 2:
                decimal_marks.add(max(marks, key=cell.rfind))
            elif marks and not _GROUPED_NUMBER_PATTERN.fullmatch(cell.replace(".", ",")):
                decimal_marks.add(marks[0])
    return "," if decimal_marks == {"."} else "." if decimal_marks == {","} else ""


def is_missing(cell: str) -> bool:
    """Test whether a cell denotes a missing value.

    Parameters
    ----------
    cell : str
        The stripped text of the cell.

    Returns
    -------
    bool
        True for an empty cell or a token such as "NA" or "#DIV/0!".
    """
    return bool(_MISSING_TOKEN_PATTERN.fullmatch(cell))


def parse_numbers(
    cells: pa.StringArray, thousands_separator: ThousandsSeparator, is_separate: BoolArray
) -> tuple[FloatArray, BoolArray, BoolArray]:
    """Convert text cells to numbers.

    Parameters
    ----------
    cells : pa.StringArray
        The stripped cells.
    thousands_separator : Grouping
        The thousands separator.
    is_separate : BoolArray
        The cells to cast in a second pass, so that a column of dates does not force the regex fallback on all
        cells.

    Returns
    -------
    tuple[FloatArray, BoolArray, BoolArray]
        The numbers (NaN for text or missing values), the mask of text cells, and the mask of non-empty cells
        that are not plain numbers.
    """
    _, offset_buffer, buffer = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    buffer = buffer or pa.py_buffer(b" ")
    if thousands_separator != ",":
        buffer = pa.py_buffer(buffer.to_pybytes().translate(_DECIMAL_POINT_TRANSLATIONS[thousands_separator]))
    byte_values = np.frombuffer(buffer, np.uint8)
    is_filled = offsets[1:] > offsets[:-1]
    first_bytes, last_bytes = (
        byte_values.take(offsets[:-1], mode="clip"),
        byte_values.take(offsets[1:] - 1, mode="clip"),
    )
    is_candidate = is_filled & (first_bytes <= ord("9")) & (last_bytes >= ord("0")) & (last_bytes <= ord("9"))

    def mask_cells(is_valid: BoolArray) -> pa.StringArray:
        validity_bitmap = pa.py_buffer(np.packbits(is_valid, bitorder="little"))
        return pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets), buffer, validity_bitmap)

    numbers = _cast_to_float(mask_cells(is_candidate & ~is_separate))
    if len(indices := np.flatnonzero(is_separate)):
        numbers[indices] = _cast_to_float(mask_cells(is_candidate).take(indices))
    is_irregular = is_filled & np.isnan(numbers)
    is_text = np.zeros(len(cells), dtype=bool)
    if len(indices := np.flatnonzero(is_irregular)):
        distinct = mask_cells(is_irregular).take(indices).dictionary_encode()
        parsed = [_parse_cell(cell) for cell in distinct.dictionary.to_pylist()]
        distinct_indices = distinct.indices.to_numpy()
        numbers[indices] = np.array(parsed, dtype=float)[distinct_indices]
        is_text[indices] = np.array([number is None for number in parsed])[distinct_indices]
    return numbers, is_text, is_irregular


def _cast_to_float(cells: pa.StringArray) -> FloatArray:
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        numbers = pc.if_else(pc.match_substring_regex(cells, f"^{_PLAIN_NUMBER_REGEX}$"), cells, None).cast(
            pa.float64()
        )
    return numbers.to_numpy(zero_copy_only=False, writable=True)


def _parse_cell(cell: str) -> float | None:
    """Return the value of a formatted number, NaN for a missing-value token, or None for text."""
    cell = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").lstrip("' ").rstrip("% ")
    if is_missing(cell.replace(",", ".")):
        return np.nan
    cell = (
        re.sub(r"[^\d.+-]", "", cell) if _GROUPED_NUMBER_PATTERN.fullmatch(cell) else cell.replace(",", ".")
    )
    return float(cell) if _NUMBER_PATTERN.fullmatch(cell) else None
