"""Reader for the wide layout with one spectrum per column."""

from collections.abc import Iterable
from itertools import takewhile

import numpy as np

from core.exceptions import InputError
from core.notices import Notice
from core.numerics.units import Quantity
from core.reading.model import Corrections, FileContents, SpectraBlock
from core.reading.tabular.axes import AxisLine, is_ordered, is_plausible_axis, parse_axis_line
from core.reading.tabular.body import Body
from core.reading.tabular.channels import choose_channel, expand_initials
from core.reading.tabular.column_headers import build_titles, extract_header_metadata, find_header_rows
from core.reading.tabular.grid import Grid
from core.reading.tabular.header_keywords import (
    SUMMARY_PATTERN,
    normalize_name,
    parse_quantity,
    parse_unit,
    rank_axis_header,
)
from core.reading.tabular.rows import is_standard_sample
from core.reading.tabular.sections import find_further_axes
from core.reading.tabular.uncertainties import exclude_uncertainties
from core.reading.tabular.wide import build_block, check_axis_cells
from core.spectra import NAME_COLUMN
from core.utils.text import format_count, format_list


def read_columns(grid: Grid, body: Body, axis: AxisLine, corrections: Corrections) -> FileContents:
    """Read one spectrum per column, next to a column that contains the axis.

    Parameters
    ----------
    grid : Grid
        The cells. The call invalidates the grid.
    body : Body
        The numeric region.
    axis : AxisLine
        The axis column, as a row of the transposed grid.
    corrections : Corrections
        The user's overrides of the detection.

    Returns
    -------
    FileContents
        One block per axis, and notices of the excluded rows and columns.

    Raises
    ------
    InputError
        If there is no spectrum, an axis value is invalid, there is text among the values, or the columns mix
        absorbance and transmittance.
    """
    transposed = grid.transpose()
    if pairs := find_paired_axes(transposed, body, axis):
        notices: list[Notice] = []
        blocks = [_read_column_pair(transposed, line, notices) for line in pairs]
        return FileContents(blocks, notices=list(dict.fromkeys(notices)))
    number_counts, text_counts = transposed.count_cells(axis.columns)
    rows = np.setdiff1d(np.flatnonzero(number_counts), [axis.row])
    headers = find_header_rows(grid, axis, rows)
    titled_signals = zip(rows.tolist(), build_titles(grid, headers, rows), strict=True)
    signals = {
        row: title for row, title in titled_signals if not _is_second_axis(transposed, axis, row, title)
    }
    if not signals:
        raise InputError("It holds an axis but no spectrum. Export it again with its values.")
    axis, signals = expand_initials(axis, signals)
    summaries = _find_summary_columns(signals)
    if summaries and is_standard_sample(transposed, np.array(list(signals)), list(signals.values())[-2:]):
        summaries = {}
    samples = {row: title for row, title in signals.items() if row not in summaries}
    samples, notices = exclude_uncertainties(transposed, axis, samples)
    signals, layout, channel_notices = choose_channel(transposed, axis, samples, corrections.block)
    notices += channel_notices
    if summaries:
        message = f"Left out the columns after the spectra: {format_list(summaries.values())}."
        notices.append(Notice("summary_columns_ignored", message))
    rows = np.array(list(signals))
    off_axis_rows = body.rows[
        ~transposed.build_column_mask(np.append(axis.columns, headers).astype(int))[body.rows]
    ]
    check_axis_cells(transposed, axis, rows, [*off_axis_rows.tolist(), *headers[-1:]])
    if len(off_axis_rows):
        count = format_count(len(off_axis_rows), "row")
        message = f"Left out {count} not on the axis, starting with row {off_axis_rows[0] + 1}."
        notices.append(Notice("off_axis_rows_ignored", message))
    if headers:
        has_cells = np.arange(len(number_counts)) < grid.lengths[axis.columns[0]]
        is_named = grid.is_text[headers[-1]] & (has_cells | (len(rows) > 1))
        is_empty = (
            (number_counts == 0) & (is_named | (text_counts > 0)) & (np.arange(len(number_counts)) > axis.row)
        )
        if names := format_list(grid.get_texts(headers[-1], np.flatnonzero(is_empty))):
            notices.append(
                Notice("empty_samples_excluded", f"Set aside for holding no values: {names}.", "warning")
            )
    columns = extract_header_metadata(transposed, axis, rows, headers) if len(rows) > 1 else {}
    unit = parse_unit(f"{axis.title} {axis.affix}")
    quantity = _parse_common_quantity(signals.values()) or parse_quantity(axis.title)
    block = build_block(transposed, axis, rows, columns, unit, quantity, notices)
    return FileContents([block], layout, notices)


def _find_summary_columns(signals: dict[int, str]) -> dict[int, str]:
    """Return the trailing columns whose titles name a summary statistic, such as "Mean" or "SD"."""
    titled_signals = list(signals.items())
    names = map(normalize_name, reversed(signals.values()))
    count = len(list(takewhile(SUMMARY_PATTERN.fullmatch, names)))
    return dict(titled_signals[-count:]) if 0 < count < len(titled_signals) else {}


def _is_second_axis(transposed: Grid, axis: AxisLine, row: int, title: str) -> bool:
    """Return whether a column is a point index, the axis in any unit, or a constant stage position."""
    values = transposed.numbers[row, axis.columns]
    if values[0] == axis.values[0] and np.array_equal(values, axis.values):
        return True
    has_axis_header = bool(rank_axis_header(title))
    if row > axis.row and not has_axis_header:
        return False
    steps = np.diff(values)
    if not has_axis_header and not transposed.is_number[axis.row + 1 :, axis.columns[0]].any():
        return bool((steps == 1).all())  # The spectra precede the axis.
    if row < axis.row and np.ptp(values) == 0:
        return True
    return is_ordered(steps) and is_plausible_axis(values, axis.values, named=True)


def find_paired_axes(transposed: Grid, body: Body, axis: AxisLine) -> list[AxisLine]:
    """Find the axis of each spectrum, if the columns alternate between axis and values.

    Parameters
    ----------
    transposed : Grid
        The transposed grid.
    body : Body
        The numeric region of the original grid.
    axis : AxisLine
        The first axis.

    Returns
    -------
    list[AxisLine]
        Every axis, or an empty list for another layout.
    """
    if len(body.columns) < 3 and transposed.numbers.shape[0] < 4:
        return []
    span = slice(int(axis.columns[0]), int(body.rows[-1]) + 1)
    rows = np.flatnonzero(transposed.is_number[:, span].any(axis=1))
    if len(rows) < 4 or len(rows) % 2 or rows[0] != axis.row:
        return []
    lines = []
    for row, value_row in rows.reshape(-1, 2).tolist():
        line = parse_axis_line(transposed, row, span)
        if line is None or value_row != row + 1:
            return []
        overlaps = line.values.min() < axis.values.max() and line.values.max() > axis.values.min()
        if not is_plausible_axis(line.values, transposed.numbers[value_row, line.columns]):
            return []
        if not (overlaps or row in find_further_axes(transposed, axis)):
            return []
        lines.append(line)
    return lines


def _read_column_pair(transposed: Grid, axis: AxisLine, notices: list[Notice]) -> SpectraBlock:
    headers = np.arange(axis.columns[0])[-2:]
    cells = transposed.get_texts(axis.row + 1, headers) + transposed.get_texts(axis.row, headers)
    names = [
        cell for cell in cells if cell and not rank_axis_header(cell) and normalize_name(cell) not in "xy"
    ]
    names.sort(key=lambda name: bool(parse_quantity(name)))
    columns = {NAME_COLUMN: names[:1]} if names else {}
    description = " ".join(cells)
    rows = np.array([axis.row + 1])
    return build_block(
        transposed,
        axis,
        rows,
        columns,
        parse_unit(axis.title),
        parse_quantity(description),
        notices,
    )


def _parse_common_quantity(titles: Iterable[str]) -> Quantity:
    """Return the quantity that every title names, or ""."""
    quantities = set(map(parse_quantity, titles))
    if {"absorbance", "transmittance"} <= quantities:
        raise InputError("Its columns mix absorbance and transmittance. Export them all as one or the other.")
    return quantities.pop() if len(quantities) == 1 else ""
