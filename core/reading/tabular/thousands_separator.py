"""Deciding whether the separator in "3,500" or "3.500" is a decimal mark or groups thousands."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from core.notices import Notice
from core.numerics.typing import BoolArray, FloatArray
from core.reading.tabular.cells import ThousandsSeparator
from core.reading.tabular.grid import Grid

_GROUPED_NUMBER_PATTERN = re.compile(r"[1-9]\d{0,2}(?:[.,]\d{3})+")
_MIN_WIDE_ROW_LENGTH = 20


def resolve_thousands_separator(
    build_grid: Callable[[ThousandsSeparator], Grid], find_numbers: Callable[[str], Iterable[str]]
) -> tuple[Grid, list[Notice]]:
    """Build the grid of a file whose sampled cells do not identify the decimal mark.

    A separator groups thousands if every number that contains it has that form, and those numbers lie
    among integers. Otherwise it is a decimal mark.

    Parameters
    ----------
    build_grid : callable
        Parses the file with the given thousands separator.
    find_numbers : callable
        Yields the unsigned numbers that contain the given separator.

    Returns
    -------
    tuple of Grid and list of Notice
        The grid, and a notice of the interpretation.
    """
    grid = build_grid("")
    notices: list[Notice] = []
    separators: tuple[ThousandsSeparator, ...] = (",", ".")
    for separator in separators:
        numbers = iter(find_numbers(separator))
        example = next(numbers, "")
        if not (
            _GROUPED_NUMBER_PATTERN.fullmatch(example)
            and all(map(_GROUPED_NUMBER_PATTERN.fullmatch, numbers))
        ):
            continue
        grouped = build_grid(separator)
        is_grouped = grouped.is_number & (grouped.numbers != grid.numbers)
        if _is_among_integers(grouped.numbers, is_grouped):
            integer = example.replace(separator, "")
            message = f"{example} lies among whole numbers, and was read as {integer}."
            return grouped, [Notice("thousands_separator_inferred", message)]
        if separator == "," and is_grouped.any():
            remedy = "If the comma groups thousands, set the decimal mark to a point."
            message = f"{example} was read as {example.replace(',', '.')}. {remedy}"
            notices.append(Notice("ambiguous_decimal_mark", message, "warning"))
    return grid, notices


def _is_among_integers(numbers: FloatArray, is_grouped: BoolArray) -> bool:
    """Whether a column, or a wide row, has both grouped numbers and non-zero integers below 1,000."""
    is_integer = (numbers == numbers.round()) & (numbers != 0) & (np.abs(numbers) < 1000)
    # The first row with numbers may be the axis, whose format is independent of the values.
    header = np.isfinite(numbers).any(axis=1).argmax()
    is_integer[header] &= is_grouped[header].any()
    grouped_counts, integer_counts = is_grouped[header + 1 :].sum(axis=0), is_integer.sum(axis=0)
    has_hundreds = (is_integer & (np.abs(numbers) >= 100))[header + 1 :].any(axis=0)
    in_column = (grouped_counts > 0) & (has_hundreds | (integer_counts > grouped_counts))
    in_row = is_grouped.any(axis=1) & (is_integer.sum(axis=1) >= _MIN_WIDE_ROW_LENGTH)
    return bool(in_column.any() or in_row.any())
