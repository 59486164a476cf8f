"""Detection of several tables in one grid, each with its own axis."""

import re
from itertools import pairwise

import numpy as np

from core.numerics.typing import FloatArray, IntArray
from core.reading.tabular.axes import AxisLine, is_counter, is_ordered, is_plausible_axis, parse_axis_line
from core.reading.tabular.body import Body, find_body
from core.reading.tabular.grid import MARGIN_CELL_COUNT, Grid
from core.reading.tabular.header_keywords import SAMPLE_NAME_PATTERN, normalize_name, rank_axis_header
from core.reading.tabular.uncertainties import UNCERTAINTY_PATTERN

_MIN_POINT_COUNT = 4
# A shorter run of rows, relative to the longest, is a peak list or a calibration.
_MIN_RELATIVE_LENGTH = 0.3
_MAX_HEADER_LINE_COUNT = 200
_SETTING_PATTERN = re.compile(r"\W*(.+?)\s*[=:\t]\s*(.+)", re.DOTALL)


def find_stacked_sections(grid: Grid, body: Body) -> list[slice]:
    """Find column-oriented tables below one another: the axis restarts, or the titles change.

    Parameters
    ----------
    grid : Grid
        The cells.
    body : Body
        The numeric region.

    Returns
    -------
    list[slice]
        The rows of each table, including its header. Empty if there are fewer than two tables.
    """
    gaps = np.flatnonzero(np.diff(body.rows) > 1) + 1
    if not len(gaps) or len(body.columns) < 2 or len(gaps) > len(body.rows) / _MIN_POINT_COUNT:
        return []
    runs = np.split(body.rows, gaps)
    min_length = max(_MIN_POINT_COUNT, _MIN_RELATIVE_LENGTH * max(map(len, runs)))
    runs = [run for run in runs if len(run) >= min_length]
    axes = [grid.numbers[run, body.columns[0]] for run in runs]
    if len(runs) < 2 or not all(
        is_ordered(np.diff(axis)) and np.ptp(axis) > 0 and not grid.is_text[run].any(axis=1).all()
        for run, axis in zip(runs, axes, strict=True)
    ):
        return []
    # A column that is constant within each run, but not overall, is the key of a long layout.
    first_values = grid.numbers[np.ix_([run[0] for run in runs], body.columns[:MARGIN_CELL_COUNT])]
    is_constant = [
        np.ptp(grid.numbers[np.ix_(run, body.columns[:MARGIN_CELL_COUNT])], axis=0) == 0 for run in runs
    ]
    if len(body.columns) > 2 and (np.all(is_constant, axis=0) & (np.ptp(first_values, axis=0) > 0)).any():
        return []
    starts = [
        int(previous_run[-1]) + 1
        for (previous_run, run), (previous_axis, axis) in zip(pairwise(runs), pairwise(axes), strict=True)
        if (_is_restart(previous_axis, axis) or _has_other_titles(grid, body, runs[0][0] - 1, run[0] - 1))
        and (len(body.columns) == 2 or grid.is_text[previous_run[-1] + 1 : run[0]].any())
    ]
    return _build_slices(starts)


def _has_other_titles(grid: Grid, body: Body, first_row: int, row: int) -> bool:
    """Return whether both rows title every column, and differently."""
    is_titled = first_row >= 0 and grid.is_text[np.ix_([first_row, row], body.columns)].all()
    return bool(is_titled) and grid.get_texts(first_row, body.columns) != grid.get_texts(row, body.columns)


def _is_restart(previous: FloatArray, current: FloatArray) -> bool:
    """Return whether the axes share most of the shorter range, unlike pages or detector ranges."""
    shared_width = min(previous.max(), current.max()) - max(previous.min(), current.min())
    return bool(shared_width > 0.5 * min(np.ptp(previous), np.ptp(current)))


def _build_slices(starts: list[int]) -> list[slice]:
    return [slice(*limits) for limits in pairwise([0, *starts, None])] if starts else []


def find_further_axes(grid: Grid, axis: AxisLine) -> list[int]:
    """Find the rows among the spectra that contain the axis of another table.

    Parameters
    ----------
    grid : Grid
        The cells, with one spectrum per row.
    axis : AxisLine
        The first axis.

    Returns
    -------
    list[int]
        The row indices. Empty if every further axis equals `axis`.
    """
    if len(axis.values) < _MIN_POINT_COUNT or axis.is_counter:
        return []
    rows, has_other_axis = [], False
    for row in _find_axis_candidates(grid, axis).tolist():
        line = parse_axis_line(grid, row, slice(int(axis.columns[0]) if grid.is_transposed else 0, None))
        if line and _is_further_axis(grid, axis, line):
            rows.append(row)
            has_other_axis |= not np.array_equal(line.values, axis.values)
    return rows if has_other_axis else []


def _find_axis_candidates(grid: Grid, axis: AxisLine) -> IntArray:
    """Return the rows that start with text, or with regular steps of a magnitude like those of `axis`."""
    region = slice(axis.row + 2, -1), axis.columns[:MARGIN_CELL_COUNT]
    steps = np.diff(grid.numbers[region])
    mean_steps = steps.mean(axis=1, keepdims=True)
    step_ratios = np.abs(mean_steps[:, 0] / np.diff(axis.values[:MARGIN_CELL_COUNT]).mean())
    is_regular = (np.abs(steps / mean_steps - 1) < 0.5).all(axis=1) & (np.abs(np.log10(step_ratios)) < 1.5)
    return axis.row + 2 + np.flatnonzero(is_regular | grid.is_text[region].all(axis=1))


def _is_further_axis(grid: Grid, axis: AxisLine, line: AxisLine) -> bool:
    steps = np.diff(line.values)
    if len(line.values) < _MIN_POINT_COUNT or line.affix != axis.affix or is_counter(line.values):
        return False
    following = grid.numbers[line.row + 1, line.columns]
    if not is_ordered(steps) or np.isnan(following).all():
        return False
    if not is_plausible_axis(line.values, following, named=True):
        return False
    if axis.title and normalize_name(line.title) == normalize_name(axis.title) and line.is_spectral:
        return not grid.is_transposed or bool(rank_axis_header(line.title)) or _is_linear(steps)
    # Next to another monotonic line, it is a spectrum or the same axis in another unit.
    if is_ordered(np.diff(following)) or is_ordered(np.diff(grid.numbers[line.row - 1, line.columns])):
        return False
    if rank_axis_header(line.title):
        return True
    magnitude_ratio = np.median(np.abs(line.values)) / np.median(np.abs(axis.values))
    return len(steps) >= MARGIN_CELL_COUNT and _is_linear(steps) and bool(0.1 < magnitude_ratio < 10)


def _is_linear(steps: FloatArray) -> bool:
    return bool(np.ptp(steps) <= 0.5 * np.abs(steps).mean())


def find_axis_sections(grid: Grid, axis: AxisLine) -> list[slice]:
    """Split a grid at each further axis.

    Parameters
    ----------
    grid : Grid
        The cells, with one spectrum per row.
    axis : AxisLine
        The first axis.

    Returns
    -------
    list[slice]
        The rows of each table, including its titles. Empty if all spectra are on `axis`.
    """
    if not (rows := find_further_axes(grid, axis)):
        return []
    data_rows = np.flatnonzero(grid.count_cells(axis.columns)[0] > 1)
    return _build_slices([int(data_rows[data_rows < row].max(initial=axis.row)) + 1 for row in rows])


def find_section_names(sections: list[Grid]) -> list[str]:
    """Name column-oriented tables by a setting such as "Title = oak", or by the header text that differs.

    Parameters
    ----------
    sections : list[Grid]
        The tables.

    Returns
    -------
    list[str]
        One name per table; "" if its header has none.
    """
    headers = [
        [
            "\t".join(
                cell for cell in section.get_row_texts(row) if cell and not rank_axis_header(cell)
            ).strip("#;%![] ")
            for row in range(find_body(section).rows[0])[-_MAX_HEADER_LINE_COUNT:]
        ]
        for section in sections
    ]
    shared_lines = set.intersection(*map(set, headers)) | {""}
    return [_select_name([line for line in lines if line not in shared_lines]) for lines in headers]


def _select_name(lines: list[str]) -> str:
    for match in filter(None, map(_SETTING_PATTERN.fullmatch, lines)):
        key = normalize_name(match[1])
        if key == "title" or SAMPLE_NAME_PATTERN.fullmatch(key):
            return " ".join(match[2].lstrip("=:").split())
    first_cell, *cells = next((line for line in reversed(lines) if not re.search("[=:]", line)), "").split(
        "\t"
    )
    return " ".join(
        [first_cell, *(cell for cell in cells if not UNCERTAINTY_PATTERN.search(cell.casefold()))]
    )
