"""The header rows of a grid that has one spectrum per column."""

from typing import Any

import numpy as np

from core.numerics.typing import IntArray
from core.reading.tabular.axes import AxisLine
from core.reading.tabular.grid import MARGIN_CELL_COUNT, Grid
from core.reading.tabular.header_keywords import (
    LABEL_PATTERN,
    normalize_name,
    parse_quantity,
    parse_unit,
    rank_axis_header,
)
from core.reading.tabular.rows import extract_metadata_columns
from core.spectra import NAME_COLUMN


def find_header_rows(grid: Grid, axis: AxisLine, signal_columns: IntArray) -> list[int]:
    """Find the rows next to the numeric region that describe most spectra.

    Parameters
    ----------
    grid : Grid
        The cells.
    axis : AxisLine
        The axis column, as a row of the transposed grid.
    signal_columns : IntArray
        The column indices of the spectra.

    Returns
    -------
    list[int]
        The indices of the rows below the region, then of those above it. The nearest row above is last.
    """
    start, stop = int(axis.columns[0]), int(axis.columns[-1]) + 1

    def is_header_row(row: int) -> bool:
        has_content = grid.is_text[row, signal_columns] | grid.is_number[row, signal_columns]
        return bool(
            len(signal_columns)
            and has_content.mean() >= 0.5
            and (has_content[-2:].any() or has_content.sum() > 2)
        )

    def is_label_row(row: int) -> bool:
        return bool(LABEL_PATTERN.search(normalize_name(grid.get_texts(row, axis.row)[0]))) and is_header_row(
            row
        )

    def has_class_codes(row: int) -> bool:
        codes, values = grid.numbers[row, signal_columns], grid.numbers[start, signal_columns]
        return bool((codes % 1 == 0).all() and 1 < len(set(codes)) < len(codes) and (values % 1 > 0).any())

    has_text = grid.is_text[:start].sum(axis=1) > 0
    is_filled = np.add(*grid.count_cells(signal_columns)) > 0
    leading_rows: list[int] = []
    marker_count = 0
    for row in range(start - 1, -1, -1):
        # Numbers without an axis value are a header in the first row only; elsewhere, uncalibrated pixels.
        is_titled = (
            has_text[row]
            or leading_rows
            or (len(signal_columns) > 1 and not is_filled[:row].any() and row == start - 1)
        )
        if (is_titled or (row == start - 1 and has_class_codes(row))) and is_header_row(row):
            leading_rows.insert(0, row)
        elif leading_rows or (marker_count := marker_count + has_text[row]) > 1:
            break
        if len(leading_rows) == (2 if len(signal_columns) == 1 else 4 * MARGIN_CELL_COUNT):
            break
    trailing_rows = [
        row
        for row in range(stop, min(stop + 2, len(grid.numbers)))
        if len(signal_columns) > 1 and (grid.is_text[row, signal_columns].all() or is_label_row(row))
    ]
    return trailing_rows + leading_rows


def build_titles(grid: Grid, headers: list[int], signal_columns: IntArray) -> list[str]:
    """Join the header cells of each column. For a single column, prefer the cell that names a quantity.

    Parameters
    ----------
    grid : Grid
        The cells.
    headers : list[int]
        The indices of the header rows.
    signal_columns : IntArray
        The column indices of the spectra.

    Returns
    -------
    list[str]
        One title per column.
    """
    column_headers = list(zip(*(grid.get_texts(row, signal_columns) for row in headers), strict=True))
    if len(column_headers) == 1:
        return [next(filter(parse_quantity, reversed(column_headers[0])), column_headers[0][-1])]
    return [" ".join(cells).strip() for cells in column_headers] or [""] * len(signal_columns)


def extract_header_metadata(
    transposed: Grid, axis: AxisLine, signal_rows: IntArray, headers: list[int]
) -> dict[str, list[Any]]:
    """Convert header rows to metadata columns. An untitled row contains sample names or labels.

    Parameters
    ----------
    transposed : Grid
        The transposed grid, with one spectrum per row.
    axis : AxisLine
        The axis row of `transposed`.
    signal_rows : IntArray
        The indices of the spectra in `transposed`.
    headers : list[int]
        The indices of the header rows in the original grid.

    Returns
    -------
    dict[str, list[Any]]
        One value per sample, by column name.
    """
    names = {}
    for header, title in zip(headers, transposed.get_texts(axis.row, headers), strict=True):
        cells = transposed.get_texts(signal_rows, header)
        if not title or rank_axis_header(title) or parse_unit(title) or normalize_name(title) == "x":
            if len(set(cells)) == 1:
                continue
            title = NAME_COLUMN if len(set(cells)) > 0.5 * len(cells) else "label"
        names[header] = title.rstrip(": ")
    return extract_metadata_columns(transposed, signal_rows, names)
