"""Detection of the orientation and the axis of a grid."""

from dataclasses import replace

import numpy as np

from core.exceptions import InputError
from core.notices import Notice
from core.numerics.typing import FloatArray, IntArray
from core.reading.model import Corrections, FileContents, Orientation, SpectraBlock
from core.reading.tabular.axes import (
    AxisLine,
    compute_roughness,
    is_ordered,
    is_plausible_axis,
    is_smooth,
    parse_axis_line,
)
from core.reading.tabular.body import Body, check_last_row, find_body, read_preamble
from core.reading.tabular.grid import MARGIN_CELL_COUNT, Grid
from core.reading.tabular.header_keywords import (
    CALENDAR_PATTERN,
    is_identifier,
    is_metadata_name,
    normalize_name,
    parse_quantity,
    parse_unit,
    rank_axis_header,
)
from core.reading.tabular.long import read_long
from core.reading.tabular.sections import find_axis_sections, find_section_names, find_stacked_sections
from core.reading.tabular.table import read_table
from core.reading.tabular.wide_columns import find_paired_axes, read_columns
from core.reading.tabular.wide_rows import read_rows
from core.spectra import NAME_COLUMN
from core.utils.text import format_list

_MAX_AXIS_CANDIDATE_COUNT = 4
_MAX_COMPARED_LINE_COUNT = 20
_MAX_SENTINEL_VALUE = -1e30


def detect_layout(grid: Grid, corrections: Corrections) -> FileContents:
    """Detect the layout of a grid, and read its samples.

    Parameters
    ----------
    grid : Grid
        The cells. The call invalidates the grid.
    corrections : Corrections
        The user's overrides of the detection.

    Returns
    -------
    FileContents
        The samples, the detected layout and the notices.

    Raises
    ------
    InputError
        If the grid contains no samples, is truncated, or has text among its values.
    """
    preview = grid.build_preview()
    with np.errstate(all="ignore"):
        contents = _read_section(grid, corrections)
    contents.layout = replace(contents.layout, preview=preview)
    return contents


def _replace_sentinels(grid: Grid, body: Body) -> list[Notice]:
    """Replace by NaN the huge negative number with which spectral libraries mark a deleted point."""
    if grid.numbers.shape[1] > MARGIN_CELL_COUNT:
        return []
    is_sentinel = (grid.numbers < _MAX_SENTINEL_VALUE) & np.isfinite(grid.numbers)
    is_sentinel[: body.rows[0]] = False
    if not is_sentinel.any():
        return []
    message = f"Treated {grid.numbers[is_sentinel][0]:.3g} as a missing value."
    grid.numbers[is_sentinel] = np.nan
    return [Notice("sentinel_values", message)]


def _read_section(grid: Grid, corrections: Corrections) -> FileContents:
    body = find_body(grid)
    check_last_row(grid, body)
    preamble = read_preamble(grid, body)
    notices = _replace_sentinels(grid, body)
    orientation, contents = _read_grid(grid, body, corrections)
    contents.notices += notices
    has_overlap = any(notice.code == "detector_overlap" for notice in contents.notices)
    for block in contents.parts:
        if block.feature_names is None:
            block.unit = block.unit or preamble.unit
            block.quantity = block.quantity or preamble.quantity
            if (
                orientation == "columns"
                and max(len(block.axis), len(body.rows) * has_overlap) < preamble.point_count
            ):
                raise InputError(
                    f"It declares {preamble.point_count:,} points but holds {len(block.axis):,}, so it "
                    "seems to be cut short. Copy or export it again."
                )
    contents.layout = replace(contents.layout, orientation=orientation)
    return contents


def _read_sections(
    grid: Grid, ranges: list[slice], orientation: Orientation, corrections: Corrections
) -> FileContents:
    """Read each range of rows of `grid` as a table with its own axis."""
    sections = [grid.copy_rows(rows) for rows in ranges]
    sections = [section.transpose() if grid.is_transposed else section for section in sections]
    names = find_section_names(sections) if orientation == "columns" else [""] * len(sections)
    noun = "column" if grid.is_transposed else "row"
    tables = []
    spellings: dict[str, str] = {}
    for rows, section, name in zip(ranges, sections, names, strict=True):
        try:
            table = _read_section(section, replace(corrections, orientation=orientation))
        except InputError as error:
            if not rows.start:
                raise
            raise type(error)(f"In the table whose {noun} 1 is {noun} {rows.start + 1}: {error}") from error
        if name and len(table.parts) == len(table.parts[0].values) == 1:
            table.parts[0].columns.setdefault(NAME_COLUMN, [name])
        for part in table.parts:
            titles = {title: spellings.get(normalize_name(title), title) for title in part.columns}
            part.columns = {titles[title]: cells for title, cells in part.columns.items()}
            spellings |= {normalize_name(title): title for title in part.columns}
        tables.append(table)
    starts = format_list(str(rows.start + 1) for rows in ranges)
    notices = [Notice("several_tables", f"Read {len(tables)} tables, which start in {noun}s {starts}.")]
    notices += dict.fromkeys(notice for table in tables for notice in table.notices)
    return FileContents([part for table in tables for part in table.parts], tables[0].layout, notices)


def _read_grid(grid: Grid, body: Body, corrections: Corrections) -> tuple[Orientation, FileContents]:
    orientation = corrections.orientation
    if corrections.kind != "table":
        row_axis = _find_axis_row(grid, body, corrections) if orientation in (None, "rows") else None
        column_axis = _find_axis_column(grid, body, corrections) if orientation in (None, "columns") else None
        is_wide = row_axis and len(body.columns) > MARGIN_CELL_COUNT and not column_axis
        if orientation in (None, "columns") and not is_wide and (ranges := find_stacked_sections(grid, body)):
            first_section = grid.copy_rows(ranges[0])
            if column_axis or _find_axis_column(first_section, find_body(first_section), corrections):
                return "columns", _read_sections(grid, ranges, "columns", corrections)
        may_be_long = orientation == "long" or not (orientation or row_axis or column_axis)
        if may_be_long and (contents := read_long(grid, body, required=orientation == "long")):
            return "long", contents
        if column_axis and not (row_axis and _is_row_axis_preferred(row_axis, column_axis)):
            transposed = grid.transpose()
            ranges = find_axis_sections(transposed, column_axis)
            if ranges and not find_paired_axes(transposed, body, column_axis):
                return "columns", _read_sections(transposed, ranges, "columns", corrections)
            return "columns", read_columns(grid, body, column_axis, corrections)
        if row_axis:
            if ranges := find_axis_sections(grid, row_axis):
                return "rows", _read_sections(grid, ranges, "rows", corrections)
            return "rows", read_rows(grid, row_axis, corrections)
        if orientation in (None, "columns") and (contents := _read_single_column(grid, body)):
            return "columns", contents
    if orientation == "columns" or (
        not orientation and corrections.kind != "table" and _is_headerless_column_layout(grid, body)
    ):
        transposed = grid.transpose()
        return "columns", read_table(transposed, find_body(transposed), corrections)
    return "rows", read_table(grid, body, corrections)


def _read_single_column(grid: Grid, body: Body) -> FileContents | None:
    """Read a title and one value per line as a spectrum, if the values are smooth and not sorted."""
    rows = slice(body.rows[0], body.rows[-1] + 1)
    if len(body.columns) > 1 or grid.is_text[rows].any() or not grid.is_text[: rows.start].any():
        return None
    values = grid.numbers[None, rows, body.columns[0]].copy()
    if not is_smooth(values) or is_ordered(np.diff(values[0])):
        return None
    title = " ".join(grid.get_texts(np.arange(rows.start)[-2:], body.columns[0]))
    axis = np.arange(1.0, values.size + 1)
    return FileContents([SpectraBlock(values, axis, unit="point", quantity=parse_quantity(title))])


def _is_row_axis_preferred(row_axis: AxisLine, column_axis: AxisLine) -> bool:
    """Return whether the row is the axis, when both a row and a column are candidates."""
    # The corner cell is the header of the column, so its title counts for the column only.
    row_score = replace(row_axis, title="").score if row_axis.title in column_axis.title else row_axis.score
    if abs(row_score - column_axis.score) < 1:
        return len(row_axis.values) >= len(column_axis.values) and not column_axis.is_counter
    return row_score > column_axis.score


def _find_axis_row(grid: Grid, body: Body, corrections: Corrections) -> AxisLine | None:
    """Return the best axis candidate among the last text rows and the first numeric rows."""
    first_row = int(body.rows[0])
    candidates = []
    for row in [*range(max(first_row - MARGIN_CELL_COUNT, 0), first_row), *body.rows[:3].tolist()]:
        data_rows = body.rows[body.rows > row][:_MAX_COMPARED_LINE_COUNT]
        is_filled = grid.is_number[row, body.columns] | grid.is_text[row, body.columns]
        if not len(data_rows) or is_filled.mean() <= 0.5 or (row >= first_row and len(body.columns) < 3):
            continue
        line = parse_axis_line(grid, row, slice(0, None))
        if line is None or not _covers_body(line, body):
            continue
        data = grid.numbers[np.ix_(data_rows, line.columns)]
        if _is_axis_row(grid, line, data, corrections):
            candidates.append(line)
        elif row >= first_row and not grid.is_text[row].any():
            break  # This is the first data row.
    return max(candidates, key=lambda line: line.score, default=None)


def _covers_body(line: AxisLine, body: Body) -> bool:
    """Return whether `line` spans half of the numeric columns, or at least 3. The others are metadata."""
    covered_count = np.count_nonzero(np.isin(body.columns, line.columns))
    return bool(covered_count >= min(0.5 * len(body.columns), 3))


def _is_axis_row(grid: Grid, line: AxisLine, data: FloatArray, corrections: Corrections) -> bool:
    if rank_axis_header(line.affix):
        return parse_unit(line.affix) != "ppm" or len(line.values) > 10
    if line.affix:
        # R writes a wavenumber as X1650, but x1, x2, x3 may be the feature names of a table.
        is_spectral = line.affix == "x" and not line.is_counter and bool(line.values.min() >= 100)
        min_point_count = 10 if line.is_spectral and not line.is_consecutive else 50
        is_spectral = (
            is_spectral
            or corrections.kind == "spectra"
            or (len(line.values) >= min_point_count and is_smooth(data))
        )
        return is_spectral and is_plausible_axis(line.values, data[0], named=True)
    has_names = line.row > 0 and grid.is_text[line.row - 1, line.columns].all()
    if has_names and not (line.is_spectral and len(line.values) > MARGIN_CELL_COUNT):
        return False
    titles = grid.get_texts(line.row, np.flatnonzero(grid.is_text[line.row])[:MARGIN_CELL_COUNT])
    named = any(normalize_name(title) in ("sample", "label") or is_identifier(title) for title in titles)
    return is_plausible_axis(line.values, data[0], named=named)


def _find_axis_column(grid: Grid, body: Body, corrections: Corrections) -> AxisLine | None:
    """Return the best axis candidate among the first numeric columns, as a row of the transposed grid."""
    transposed = grid.transpose()
    candidates: list[AxisLine] = []
    columns = body.columns[:-1][:_MAX_AXIS_CANDIDATE_COUNT].tolist() + body.columns[1:][-1:].tolist()
    # An axis that is calibrated for under half of the pixels is not a column of the body.
    sparse_columns = [
        column
        for column in range(min(body.columns[-1], MARGIN_CELL_COUNT))
        if column not in body.columns and not grid.is_text[body.rows, column].any()
    ]
    for column in sorted(columns + sparse_columns):
        # The last column, or one that follows another candidate, requires an axis header.
        headers = np.flatnonzero(grid.is_text[: body.rows[0] + MARGIN_CELL_COUNT, column])[-2:]
        has_axis_header = any(map(rank_axis_header, grid.get_texts(headers, column)))
        if not grid.is_number[body.rows, column].any():
            continue
        if not has_axis_header and (
            column in (body.columns[-1], *sparse_columns) or any(not line.is_counter for line in candidates)
        ):
            continue
        line = parse_axis_line(transposed, column, _find_axis_span(grid, body, column))
        if line and _is_axis_column(grid, body, line, corrections):
            candidates.append(line)
    return max(candidates, key=lambda line: line.score, default=None)


def _find_axis_span(grid: Grid, body: Body, column: int) -> slice:
    """Return the body's row range, extended by adjacent rows that continue the axis without data."""
    numbers = grid.numbers[:, column]
    rows = _find_main_segment(grid, body.rows[grid.is_number[body.rows, column]], column)
    start, stop = int(rows[0]), int(rows[-1]) + 1
    if stop - start > 1:
        step = abs(numbers[start + 1] - numbers[start])
        while start and abs(numbers[start] - numbers[start - 1]) <= 2.5 * step:
            start -= 1
        step = abs(numbers[stop - 1] - numbers[stop - 2])
        while stop < len(numbers) and abs(numbers[stop] - numbers[stop - 1]) <= 2.5 * step:
            stop += 1
    return slice(start, stop)


def _find_main_segment(grid: Grid, rows: IntArray, column: int) -> IntArray:
    """Return `rows` without a peak list or calibration, delimited by a heading and an axis discontinuity."""
    is_heading = grid.is_text[:, column] & ~grid.is_number.any(axis=1)
    follows_heading = np.diff(np.cumsum(is_heading)[rows]) > 0
    if not follows_heading.any():
        return rows
    steps = np.abs(np.diff(grid.numbers[rows, column]))
    longest_segment = max(
        np.split(rows, np.flatnonzero(follows_heading & (steps > 2.5 * np.median(steps))) + 1), key=len
    )
    return longest_segment if len(longest_segment) >= 0.7 * len(rows) else rows


def _is_axis_column(grid: Grid, body: Body, line: AxisLine, corrections: Corrections) -> bool:
    other_columns = body.columns[body.columns != line.row]
    other_columns = np.roll(other_columns, -other_columns.searchsorted(line.row))[:_MAX_COMPARED_LINE_COUNT]
    data = grid.numbers[np.ix_(line.columns, other_columns)].T
    named = bool(rank_axis_header(line.title) or rank_axis_header(line.affix))
    is_sparse = len(line.values) < 0.5 * len(body.rows) - MARGIN_CELL_COUNT / 4
    is_partly_calibrated = (
        named
        and len(line.values) > MARGIN_CELL_COUNT
        and np.ptp(line.columns) < len(line.columns) == np.count_nonzero(grid.is_number[body.rows, line.row])
    )
    if (is_sparse and not is_partly_calibrated) or (line.affix and not named):
        return False
    if not is_plausible_axis(line.values, data[0], named=named):
        return False
    if named or corrections.orientation == "columns":
        return True
    if grid.is_text[line.columns].mean(axis=0).max() > 0.5:
        return False
    if line.is_counter:
        is_pair = len(body.columns) == 2 and is_smooth(data) and not is_identifier(line.title)
        return is_pair or (
            len(body.columns) > 10 and _are_columns_smoother(grid, line.columns, body.columns[1:])
        )
    row_values = grid.numbers[np.ix_(line.columns[:_MAX_COMPARED_LINE_COUNT], body.columns[1:])]
    if (
        line.is_consecutive
        and len(body.columns) > 20
        and compute_roughness(row_values) < 0.2
        and not is_smooth(data)
    ):
        return False  # The column contains serial numbers, and each row is a spectrum.
    if normalize_name(line.title) in ("", "x") or corrections.kind == "spectra":
        return True
    # With any other title, the column may contain the years or serial numbers of a feature table.
    if CALENDAR_PATTERN.fullmatch(normalize_name(line.title)):
        return False
    is_integer = bool((line.values % 1 == 0).all())
    if line.is_spectral and not is_integer:
        return True
    if is_identifier(line.title) and line.is_consecutive:
        return (
            line.is_spectral
            and len(other_columns) > 10
            and _are_columns_smoother(grid, line.columns, body.columns[1:])
        )
    # Rough columns under a full header are features. Smoothness is undefined for under 10 points, and a
    # title such as "sample" describes the header row instead of the column.
    has_header = line.columns[0] > 0 and grid.is_text[line.columns[0] - 1, body.columns].all()
    is_feature_table = has_header and len(body.columns) > 2 and len(line.values) >= 10
    is_exempt = not is_feature_table or is_metadata_name(line.title) or bool(parse_unit(line.title))
    return is_smooth(data) or (
        is_exempt and line.is_spectral and not line.is_consecutive and not np.diff(line.values, 2).any()
    )


def _is_headerless_column_layout(grid: Grid, body: Body) -> bool:
    """Return whether a matrix with no header and no axis has one spectrum per column."""
    is_headerless = not grid.is_text.any() and len(body.columns) not in (2, 3)
    return is_headerless and _are_columns_smoother(grid, body.rows, body.columns)


def _are_columns_smoother(grid: Grid, rows: IntArray, columns: IntArray) -> bool:
    row_values = grid.numbers[np.ix_(rows[:: len(rows) // _MAX_COMPARED_LINE_COUNT + 1], columns)]
    column_values = grid.numbers[np.ix_(rows, columns[:_MAX_COMPARED_LINE_COUNT])].T
    return len(rows) > len(columns) and compute_roughness(column_values) < 0.2 * min(
        compute_roughness(row_values), 1
    )
