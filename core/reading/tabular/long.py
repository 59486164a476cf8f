"""Reader for the long layout, which has one row per point of each spectrum."""

import numpy as np
import pandas as pd

from core.exceptions import InputError
from core.numerics.typing import FloatArray, IntArray
from core.reading.model import FileContents, SpectraBlock
from core.reading.tabular.axes import is_plausible_axis
from core.reading.tabular.body import Body
from core.reading.tabular.grid import MARGIN_CELL_COUNT, Grid
from core.reading.tabular.header_keywords import (
    SUMMARY_PATTERN,
    normalize_name,
    parse_quantity,
    parse_unit,
    rank_axis_header,
)
from core.reading.tabular.rows import extract_metadata_columns, name_coordinate_columns
from core.reading.tabular.table import find_header
from core.utils.limits import MAX_SPECTRUM_COUNT, check_size

_MIN_POINT_COUNT = 3


def read_long(grid: Grid, body: Body, *, required: bool) -> FileContents | None:
    """Read a grid in the long layout.

    Parameters
    ----------
    grid : Grid
        The cells.
    body : Body
        The numeric region.
    required : bool
        Whether another layout is an error.

    Returns
    -------
    FileContents | None
        One block per spectrum, or None if the grid has another layout.

    Raises
    ------
    InputError
        If `required` is True and the grid has another layout, or there is text among the values.
    """
    contents = _parse_long_layout(grid, body) if 2 <= len(body.columns) <= 4 * MARGIN_CELL_COUNT else None
    if contents is None and required:
        raise InputError(
            "The long layout needs a column of axis values, such as 'wavenumber', then a column of values, "
            "and a row for each point. Name the columns so, or choose another orientation."
        )
    return contents


def _parse_long_layout(grid: Grid, body: Body) -> FileContents | None:
    header_row = find_header(grid, body)
    titles = grid.get_row_texts(header_row)
    numeric_columns = body.columns.tolist()
    axis_column = max(
        numeric_columns,
        key=lambda column: (rank_axis_header(titles[column]), column == numeric_columns[-2]),
    )
    named = bool(rank_axis_header(titles[axis_column]))
    if (
        header_row is not None
        and not named
        and normalize_name(titles[axis_column]) not in ("x", "variable", "name")
    ):
        return None
    rows = np.flatnonzero(np.isfinite(grid.numbers[:, axis_column]))
    rows = rows[rows >= (body.rows[0] if header_row is None else header_row + 1)]
    codes = {
        column: _factorize_column(grid, rows, column)
        for column in range(len(titles))
        if column != axis_column
    }
    varying_columns = [
        column for column in codes if codes[column].max(initial=0) >= len(rows) / _MIN_POINT_COUNT
    ]
    signal_column = max(
        (column for column in numeric_columns if column != axis_column),
        key=lambda column: (
            bool(parse_quantity(titles[column])),
            column in varying_columns,
            column == axis_column + 1,
        ),
    )
    key_columns = [column for column in codes if column != signal_column and column not in varying_columns]
    point_groups = _group_points(grid.numbers[rows, axis_column], [codes[column] for column in key_columns])
    last_name = normalize_name(grid.get_texts(rows[-1], 0)[0]) if len(rows) else ""
    if SUMMARY_PATTERN.fullmatch(last_name) and len(point_groups[-1]) == 1:
        point_groups.pop()
    if len(point_groups) < 2 or np.median(list(map(len, point_groups))) < _MIN_POINT_COUNT:
        return None
    if (
        signal_column not in varying_columns
        and not parse_quantity(titles[signal_column])
        and signal_column < axis_column
    ):
        return None
    longest_rows = rows[max(point_groups, key=len)]
    if not is_plausible_axis(
        grid.numbers[longest_rows, axis_column], grid.numbers[longest_rows, signal_column], named=named
    ):
        return None
    if not named and (
        len(longest_rows) < 5 or np.ptp(list(map(len, point_groups))) > 0.2 * len(longest_rows)
    ):
        return None
    check_size(spectra=len(point_groups))
    start = (
        rows[0]
        if header_row is None
        else header_row + 1 + grid.is_number[header_row + 1 :, signal_column].argmax()
    )
    text_rows = start + np.flatnonzero(grid.is_text[start : rows[-1] + 1, axis_column])
    repeated_headers = [row for row in text_rows[:MAX_SPECTRUM_COUNT] if grid.get_row_texts(row) == titles]
    data_rows = np.setdiff1d(np.arange(start, rows[-1] + 1), repeated_headers, assume_unique=True)
    grid.require_numbers(data_rows, np.array([axis_column, signal_column]), titles.__getitem__)
    first_rows = rows[[point_indices[0] for point_indices in point_groups]]
    headers = name_coordinate_columns(grid, first_rows, {column: titles[column] for column in key_columns})
    columns = extract_metadata_columns(grid, first_rows, headers)
    unit = parse_unit(titles[axis_column])
    quantity = parse_quantity(titles[signal_column])
    blocks = []
    for index, point_indices in enumerate(point_groups):
        metadata = {name: [cells[index]] for name, cells in columns.items()}
        points = grid.numbers[rows[point_indices]]
        blocks.append(
            SpectraBlock(points[None, :, signal_column], points[:, axis_column], metadata, unit, quantity)
        )
    return FileContents(blocks)


def _factorize_column(grid: Grid, rows: IntArray, column: int) -> IntArray:
    """Return an integer code per row, equal for equal cells of `column`."""
    if grid.is_text[rows, column].any():
        cells = np.array(grid.get_raw_texts(rows, np.full(len(rows), column)), dtype=object)
        return pd.factorize(cells, use_na_sentinel=False)[0]
    return pd.factorize(grid.numbers[rows, column], use_na_sentinel=False)[0]


def _group_points(axis: FloatArray, key_columns: list[IntArray]) -> list[IntArray]:
    """Return the point indices of each spectrum. A repeated axis value with equal keys starts a new one."""
    table = pd.DataFrame(dict(enumerate([axis, *key_columns])))
    table[0] = table.groupby(list(table), sort=False).cumcount()
    spectrum = table.groupby(list(table), sort=False).ngroup().to_numpy()
    order = np.argsort(spectrum, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(spectrum[order])) + 1)
