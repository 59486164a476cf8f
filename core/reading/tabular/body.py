"""Detection of the numeric region of a grid, and parsing of the preamble above it."""

import re
from dataclasses import dataclass

import numpy as np

from core.exceptions import InputError
from core.numerics.typing import IntArray
from core.numerics.units import Quantity, Unit
from core.reading.tabular.grid import Grid
from core.reading.tabular.header_keywords import parse_quantity, parse_unit

_MAX_PREAMBLE_LINE_COUNT = 200
# Matches preamble lines that describe the axis or the values. Others have units too: "Laser (nm)".
_DESCRIPTION_PATTERN = re.compile(
    r"^\W*([xy][ _-]?(units?|axis|label)|axis ?(unit|type)|data ?type|[xy]data(kind|unit)|range \().*", re.I
)
_POINT_COUNT_PATTERN = re.compile(r"\W*(?:npoints|number of pixels in \w+ spectrum)\W+(\d{1,9})\W*", re.I)


@dataclass(frozen=True)
class Body:
    """The numeric region of a grid, including numeric header rows.

    Attributes
    ----------
    rows, columns : IntArray
        The ascending indices of the rows and columns in which most cells are numbers.
    """

    rows: IntArray
    columns: IntArray


def find_body(grid: Grid) -> Body:
    """Find the numeric region of a grid.

    Parameters
    ----------
    grid : Grid
        The cells.

    Returns
    -------
    Body
        The rows and columns of the region.

    Raises
    ------
    InputError
        If the grid contains no number.
    """
    row_counts = grid.count_cells(np.arange(grid.numbers.shape[1]))[0]
    if not row_counts.any():
        raise InputError("It holds no numbers. Choose a table of spectra, or an instrument file.")
    # The modal row length, weighted by cell count. A row with a single number is usually a setting.
    weights = np.bincount(row_counts, weights=row_counts)
    modal_count = 1 if len(weights) == 2 or weights[1] > 20 * weights[2:].sum() else 2 + weights[2:].argmax()
    is_full_row = row_counts >= modal_count
    column_counts = grid.is_number[is_full_row].sum(axis=0, dtype=np.int32)
    is_numeric_column = column_counts >= 0.5 * np.count_nonzero(is_full_row)
    if not is_numeric_column.any():
        is_numeric_column = column_counts > 0
    number_counts, text_counts = grid.count_cells(np.flatnonzero(is_numeric_column))
    rows = np.flatnonzero(
        (number_counts > text_counts) & (number_counts >= min(2, int(is_numeric_column.sum())))
    )
    return Body(rows if len(rows) else np.flatnonzero(is_full_row), np.flatnonzero(is_numeric_column))


def check_last_row(grid: Grid, body: Body) -> None:
    """Check that the file does not end in the middle of a row.

    Parameters
    ----------
    grid : Grid
        The cells.
    body : Body
        The numeric region.

    Raises
    ------
    InputError
        If the last row is a truncated data row.
    """
    last_row = len(grid.lengths) - 1
    previous_lengths = grid.lengths[body.rows[body.rows < last_row]]
    if (
        len(previous_lengths) > 1
        and grid.is_number[last_row].any()
        and 1 < grid.lengths[last_row] < previous_lengths.min()
    ):
        matches_previous_row = grid.is_text[last_row] == grid.is_text[last_row - 1]
        if (
            matches_previous_row[: grid.lengths[last_row] - 1].all()
            and grid.lengths[last_row] <= body.columns[-1]
        ):
            raise InputError(
                f"Row {last_row + 1} stops after {grid.lengths[last_row]:,} of {previous_lengths.min():,} "
                "cells, so the file seems to be cut short. Copy or export it again, or delete that row."
            )


@dataclass(frozen=True)
class Preamble:
    """The declarations in the lines above the numeric region.

    Attributes
    ----------
    unit : Unit
        The axis unit, or "".
    quantity : Quantity
        The measured quantity, or "".
    point_count : int
        The declared number of points, or 0.
    """

    unit: Unit
    quantity: Quantity
    point_count: int


def read_preamble(grid: Grid, body: Body) -> Preamble:
    """Parse the lines above the numeric region.

    Parameters
    ----------
    grid : Grid
        The cells.
    body : Body
        The numeric region.

    Returns
    -------
    Preamble
        The declared unit, quantity and point count.
    """
    rows = np.arange(min(body.rows[0], _MAX_PREAMBLE_LINE_COUNT))
    cells = [grid.get_texts(rows, column) for column in range(min(grid.numbers.shape[1], 3))]
    lines = [" ".join(line) for line in zip(*cells, strict=True)]
    description = " ".join(line for line in lines if _DESCRIPTION_PATTERN.match(line))
    if (
        graph_row := next((row for row, line in enumerate(lines) if line.strip() == "#GR"), None)
    ) is not None:
        description += " ".join(lines[graph_row : graph_row + 3])  # PerkinElmer lists its two units here.
    if any(line.startswith("##RRUFFID") for line in lines):
        description += " raman shift" if grid.numbers[body.rows[0], 0] < 300 else " cm-1"
    point_counts = (int(match[1]) for line in lines if (match := _POINT_COUNT_PATTERN.fullmatch(line)))
    return Preamble(
        parse_unit(description),
        parse_quantity(description),
        next(point_counts, 0),
    )
