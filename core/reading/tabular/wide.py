"""Validation and extraction of spectra on a common axis, for both wide layouts."""

from typing import Any

import numpy as np

from core.exceptions import InputError
from core.notices import Notice
from core.numerics.typing import IntArray
from core.numerics.units import Quantity, Unit
from core.reading.model import SpectraBlock
from core.reading.tabular.axes import AxisLine
from core.reading.tabular.cells import is_missing
from core.reading.tabular.grid import Grid
from core.reading.tabular.header_keywords import parse_numbered_header
from core.reading.tabular.overlaps import resolve_overlaps


def check_axis_cells(grid: Grid, axis: AxisLine, rows: IntArray, excluded_columns: list[int]) -> None:
    """Check that no column of spectral values is excluded because its axis value is invalid.

    Parameters
    ----------
    grid : Grid
        The cells, with one spectrum per row.
    axis : AxisLine
        The axis row.
    rows : IntArray
        The row indices of the spectra.
    excluded_columns : list[int]
        The indices of the columns that are not on the axis.

    Raises
    ------
    InputError
        If an excluded column within or adjacent to the axis appears to contain spectral values.
    """
    first, last = axis.columns[[0, -1]]
    for column in excluded_columns:
        if not first - 1 <= column <= last + 1 or not grid.is_number[rows, column].any():
            continue
        header = grid.get_texts(axis.row, column)[0]
        if first < column < last:
            is_invalid = bool(header) or not grid.is_transposed
        elif is_missing(header) or np.isinf(grid.numbers[axis.row, column]):
            # A blank corner cell is valid; a blank between the titles and the axis is not.
            is_titled = column < first and grid.is_text[axis.row, :column].any()
            is_invalid = bool(header or is_titled) and not grid.is_transposed
        else:
            end_values = axis.values[:2] if column < first else axis.values[:-3:-1]
            number = parse_numbered_header(header)
            is_invalid = bool(
                number
                and not axis.is_counter
                and 0 < abs(number[0] - end_values[0]) < 1.5 * np.ptp(end_values)
            )
        if is_invalid:
            raise InputError(
                f"The axis value in {grid.format_position(axis.row, column)} is {header[:40] or 'empty'}. "
                "Type a number there, or move those cells away from the spectra."
            )


def build_block(
    grid: Grid,
    axis: AxisLine,
    rows: IntArray,
    metadata: dict[str, list[Any]],
    unit: Unit,
    quantity: Quantity,
    notices: list[Notice],
) -> SpectraBlock:
    """Extract the spectra, sorted by ascending axis value.

    Parameters
    ----------
    grid : Grid
        The cells, with one spectrum per row. The call invalidates the grid.
    axis : AxisLine
        The axis row.
    rows : IntArray
        The ascending row indices of the spectra.
    metadata : dict[str, list[Any]]
        One value per sample, by column name.
    unit : Unit
        The axis unit. It is replaced by "point" if the axis is a counter.
    quantity : Quantity
        The measured quantity.
    notices : list[Notice]
        Receives a notice if detector ranges overlap.

    Returns
    -------
    SpectraBlock
        The spectra.

    Raises
    ------
    InputError
        If there is text among the values, or an end of the axis is out of order.
    """
    grid.require_numbers(rows, axis.columns, lambda column: grid.get_texts(axis.row, column)[0])
    if len(out_of_order_columns := axis.out_of_order_columns):
        raise InputError(
            f"The axis value in {grid.format_position(axis.row, out_of_order_columns[0])} is out of order. "
            "Correct it, or remove it if it is not part of the spectra."
        )
    axis, overlap_notices = resolve_overlaps(axis)
    notices += overlap_notices
    order = np.argsort(axis.values, kind="stable")
    unit = "point" if axis.is_counter else unit
    return SpectraBlock(
        grid.extract_values(rows, axis.columns[order]), axis.values[order], metadata, unit, quantity
    )
