"""Reader for the wide layout with one spectrum per row."""

from dataclasses import replace

import numpy as np

from core.exceptions import InputError
from core.notices import Notice
from core.numerics.typing import BoolArray
from core.reading.model import Corrections, FileContents
from core.reading.tabular.axes import AxisLine, is_counter
from core.reading.tabular.grid import MARGIN_CELL_COUNT, Grid
from core.reading.tabular.header_keywords import normalize_name, parse_quantity, parse_unit, rank_axis_header
from core.reading.tabular.rows import extract_metadata_columns, find_sample_rows, name_coordinate_columns
from core.reading.tabular.wide import build_block, check_axis_cells
from core.spectra import NAME_COLUMN
from core.utils.text import format_list

_MAX_OUTLYING_HEADER_COUNT = 3
# The distance from the axis, in its largest steps, beyond which a number is a column name.
_MIN_OUTLYING_STEP_COUNT = 10


def read_rows(grid: Grid, axis: AxisLine, corrections: Corrections) -> FileContents:
    """Read one spectrum per row, under a header that contains the axis.

    Parameters
    ----------
    grid : Grid
        The cells. The call invalidates the grid.
    axis : AxisLine
        The axis row.
    corrections : Corrections
        The user's overrides of the detection.

    Returns
    -------
    FileContents
        One block, and notices of the excluded rows.

    Raises
    ------
    InputError
        If there are no values, an axis value is invalid, or there is text among the values.
    """
    metadata_names = set(map(normalize_name, corrections.named_columns))
    if corrections.metadata:
        is_point = np.array(
            [normalize_name(cell) not in metadata_names for cell in grid.get_texts(axis.row, axis.columns)]
        )
        if not is_point.any():
            raise InputError("Every column is marked as metadata. Leave some for the spectra.")
        axis = replace(axis, columns=axis.columns[is_point], values=axis.values[is_point])
    is_outlying = _find_outlying_headers(grid, axis)
    outlying_names = grid.get_texts(axis.row, axis.columns[is_outlying])
    axis = replace(axis, columns=axis.columns[~is_outlying], values=axis.values[~is_outlying])
    metadata_columns = np.flatnonzero(~grid.build_column_mask(axis.columns))
    rows, header_rows, notices = find_sample_rows(grid, _find_last_axis_row(grid, axis), axis.columns)
    if outlying_names:
        message = f"Read as metadata, being far from the rest of the axis: {format_list(outlying_names)}."
        notices.append(Notice("columns_read_as_metadata", message))
    names = dict(zip(metadata_columns.tolist(), grid.get_texts(axis.row, metadata_columns), strict=True))
    for row in filter(lambda row: row >= 0, [*header_rows, axis.row - 1]):
        if not grid.is_number[row].any() and any(
            grid.is_text[row, indices].all() for indices in (metadata_columns, axis.columns)
        ):
            names = {column: name or grid.get_texts(row, column)[0] for column, name in names.items()}
    check_axis_cells(
        grid,
        axis,
        rows,
        [column for column in names if normalize_name(names[column]) not in metadata_names],
    )
    description = " ".join([axis.affix, *(name for name in names.values() if rank_axis_header(name))])
    if not axis.affix and header_rows:
        description += " " + " ".join(grid.get_texts(header_rows, axis.columns[0]))
    if (corner := names.get(0, "")) and (rank_axis_header(corner) or parse_quantity(corner)):
        description += f" {corner}"
        names[0] = NAME_COLUMN if axis.columns[0] == 1 or grid.is_text[rows, 0].all() else corner
    columns = extract_metadata_columns(grid, rows, name_coordinate_columns(grid, rows, names))
    block = build_block(
        grid,
        axis,
        rows,
        columns,
        parse_unit(description),
        parse_quantity(description),
        notices,
    )
    return FileContents([block], notices=notices)


def _find_outlying_headers(grid: Grid, axis: AxisLine) -> BoolArray:
    """Return the mask of integer headers, such as years, that are far beyond either end of a regular axis.

    A column whose values continue the spectra is not included: its axis value is isolated or mistyped.
    """
    is_outlying = np.zeros(len(axis.values), dtype=bool)
    margin = _MAX_OUTLYING_HEADER_COUNT
    if len(axis.values) < 4 * margin:
        return is_outlying
    steps = np.abs(np.diff(axis.values))
    is_gap = steps > _MIN_OUTLYING_STEP_COUNT * steps[margin:-margin].max()
    for order in (slice(None), slice(None, None, -1)):
        if not len(gaps := np.flatnonzero(is_gap[order][:margin])):
            continue
        count = gaps[-1] + 1
        values = grid.numbers[axis.row + 1 : axis.row + 51, axis.columns[order][count - 1 : count + 5]]
        differences = np.abs(np.diff(values))
        is_continuous = (
            np.nanmean(differences[:, 0]) <= 3 * np.nanmean(differences[:, 1:])
            if np.isfinite(differences[:, 0]).any()
            else False
        )
        if not (is_continuous or (axis.values[order][:count] % 1).any()):
            is_outlying[order][:count] = True
    return is_outlying


def _find_last_axis_row(grid: Grid, axis: AxisLine) -> int:
    """Return the axis row, or the next row if it repeats the axis as point numbers or in another unit."""
    row = axis.row + 1
    if row + 1 < len(grid.numbers):
        has_axis_header = axis.columns[0] > 0 and rank_axis_header(grid.get_texts(row, 0)[0])
        if has_axis_header or (
            len(axis.columns) > MARGIN_CELL_COUNT and is_counter(grid.numbers[row, axis.columns])
        ):
            return row
    return axis.row
