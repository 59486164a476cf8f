"""Selection of the sample rows under a header, and extraction of their metadata."""

import re
from typing import Any

import numpy as np

from core.exceptions import InputError
from core.notices import Notice
from core.numerics.typing import BoolArray, IntArray
from core.reading.tabular.axes import is_counter
from core.reading.tabular.grid import Grid
from core.reading.tabular.header_keywords import SUMMARY_PATTERN, normalize_name
from core.utils.text import format_list

# The name for the untitled index column that pandas and R write.
INDEX_COLUMN_NAME = "index"
# The third header row of an Orange file, and the prefixes of its one-row form ("mS#name").
ORANGE_ROLE_PATTERN = re.compile(r"class|meta|ignore|weight|[cmiw]")
_ORANGE_PREFIX_PATTERN = re.compile(r"^([cmi][CDST]?|[CDST])#")


def find_sample_rows(
    grid: Grid, header_row: int, value_columns: IntArray
) -> tuple[IntArray, list[int], list[Notice]]:
    """Find the rows that contain samples.

    Parameters
    ----------
    grid : Grid
        The cells.
    header_row : int
        The index of the header, or -1 if there is none.
    value_columns : IntArray
        The indices of the columns of measurements.

    Returns
    -------
    tuple[IntArray, list[int], list[Notice]]
        The sample rows, the additional header rows, and notices of the excluded or truncated rows.

    Raises
    ------
    InputError
        If no row under the header contains a number.
    """
    number_counts, text_counts = grid.count_cells(value_columns)
    rows = np.arange(header_row + 1, len(number_counts))
    rows = rows[np.add(*grid.count_cells(np.arange(grid.numbers.shape[1])))[rows] > 0]
    if header_row >= 0:
        rows = rows[~_find_repeated_headers(grid, header_row, rows, value_columns)]
    numeric_rows = rows[number_counts[rows] > 0]
    if not len(numeric_rows):
        raise InputError("It has a header but no values under it. Export it again with its spectra.")
    first_row, last_row = (
        numeric_rows[0],
        _find_last_sample_row(grid, numeric_rows, number_counts, text_counts),
    )
    extra_header_rows = [
        row for row in rows[rows < first_row].tolist() if text_counts[row] or _is_orange_role_row(grid, row)
    ]
    table_rows = rows[(rows <= last_row) & ~np.isin(rows, extra_header_rows)]
    is_sample = (number_counts + text_counts)[table_rows] > 0
    trailing_rows = rows[rows > last_row]
    # A named row with all its separators is an empty sample; without them it is a comment.
    is_empty = ((number_counts + text_counts)[trailing_rows] == 0) & (
        trailing_rows == last_row + 1 + np.arange(len(trailing_rows))
    )
    if not grid.is_transposed:
        is_empty &= grid.lengths[trailing_rows] > value_columns[-1]
    notices: list[Notice] = []
    if len(empty_rows := [*table_rows[~is_sample], *trailing_rows[is_empty]]):
        message = f"Set aside for holding no values: {_format_row_names(grid, empty_rows)}."
        notices.append(Notice("empty_samples_excluded", message, "warning"))
    if (
        len(extra_header_rows) == 1
        and grid.is_text[extra_header_rows[0], 0]
        and grid.is_text[numeric_rows[0], 0]
        and header_row >= 0
    ):
        message = f"Read as part of the header: {_format_row_names(grid, extra_header_rows)}."
        notices.append(Notice("rows_read_as_header", message))
    if len(footer_rows := trailing_rows[number_counts[trailing_rows] > 0]):
        message = f"Left out the rows under the table: {_format_row_names(grid, footer_rows)}."
        notices.append(Notice("footer_rows_ignored", message))
    rows = table_rows[is_sample]
    if not grid.is_transposed and len(truncated_rows := rows[grid.lengths[rows] <= value_columns[-1]]):
        message = (
            f"Some rows stop early, and their ends are missing: {_format_row_names(grid, truncated_rows)}."
        )
        notices.append(Notice("truncated_rows", message, "warning"))
    return rows, extra_header_rows, notices


def _find_repeated_headers(grid: Grid, header_row: int, rows: IntArray, value_columns: IntArray) -> BoolArray:
    """Return the mask of `rows` that equal the header, as in concatenated tables."""
    end_columns = value_columns[[0, -1]]
    is_repeated = np.isclose(
        grid.numbers[np.ix_(rows, end_columns)], grid.numbers[header_row, end_columns], equal_nan=True
    ).all(axis=1)
    is_repeated &= grid.is_text[rows, end_columns[0]] == grid.is_text[header_row, end_columns[0]]
    for index in np.flatnonzero(is_repeated):
        is_repeated[index] = grid.get_row_texts(rows[index]) == grid.get_row_texts(header_row)
    return is_repeated


def _find_last_sample_row(
    grid: Grid, numeric_rows: IntArray, number_counts: IntArray, text_counts: IntArray
) -> int:
    """Return the last numeric row that is neither a summary statistic nor a comment."""
    median_count = np.median(number_counts[numeric_rows])
    for row, previous_row in zip(numeric_rows[::-1].tolist(), numeric_rows[-2::-1].tolist(), strict=False):
        is_summary = SUMMARY_PATTERN.fullmatch(
            normalize_name(grid.get_texts(row, 0)[0])
        ) and not is_standard_sample(
            grid, numeric_rows[numeric_rows <= row], grid.get_texts([previous_row, row], 0)
        )
        is_comment = number_counts[row] < 0.5 * median_count and (
            row > previous_row + 1
            or (not grid.is_transposed and grid.lengths[row] < 0.5 * grid.lengths[numeric_rows[0]])
        )
        if not (is_summary or is_comment):
            return row
    return int(numeric_rows[0])


def is_standard_sample(grid: Grid, rows: IntArray, names: list[str]) -> bool:
    """Test whether the last row is a reference standard named "STD", and not a standard deviation.

    Parameters
    ----------
    grid : Grid
        The cells.
    rows : IntArray
        The indices of the numeric rows.
    names : list[str]
        The names of the last two rows.

    Returns
    -------
    bool
        True if the name is "STD" and most values differ from the standard deviation of the other rows.
    """
    if (
        normalize_name(names[-1]) != "std"
        or SUMMARY_PATTERN.fullmatch(normalize_name(names[-2]))
        or len(rows) < 3
    ):
        return False
    columns = np.flatnonzero(grid.is_number[rows].all(axis=0))
    values = grid.numbers[np.ix_(rows, columns)]
    # rtol covers rounding and the choice between the sample and the population formula.
    is_deviation = np.isclose(values[-1], values[:-1].std(axis=0, ddof=1), rtol=0.35)
    return bool(len(columns) and is_deviation.mean() < 0.5)


def _is_orange_role_row(grid: Grid, row: int) -> bool:
    cells = grid.get_texts(row, np.flatnonzero(grid.is_text[row]))
    follows_types = row > 0 and grid.is_text[row - 1].all() and not grid.is_number[row].any()
    return bool(follows_types and row > 1 and all(map(ORANGE_ROLE_PATTERN.fullmatch, cells)))


def _format_row_names(grid: Grid, rows: Any) -> str:
    noun = "column" if grid.is_transposed else "row"
    names = zip(rows, grid.get_texts(rows, 0), strict=True)
    return format_list(f"{name[:40]} ({noun} {row + 1})".strip() for row, name in names)


def build_column_names(headers: dict[int, str]) -> dict[int, str]:
    """Build a unique, non-empty name for each column.

    Parameters
    ----------
    headers : dict[int, str]
        The header text, by column index.

    Returns
    -------
    dict[int, str]
        The names, by column index.
    """
    names: dict[int, str] = {}
    used_names = set()
    for column, header in headers.items():
        name = " ".join(_ORANGE_PREFIX_PATTERN.sub("", header).split())
        name = name.lstrip("# ") or name or f"column {column + 1}"
        while name in used_names:
            name = f"{name} ({column + 1})"
        used_names.add(name)
        names[column] = name
    return names


def name_coordinate_columns(grid: Grid, rows: IntArray, headers: dict[int, str]) -> dict[int, str]:
    """Title the first two columns "x" and "y", if they have no titles and form a raster.

    Parameters
    ----------
    grid : Grid
        The cells.
    rows : IntArray
        One row index per spectrum.
    headers : dict[int, str]
        The header text of each metadata column, by column index.

    Returns
    -------
    dict[int, str]
        `headers`, with the titles if they apply.
    """
    if headers.get(0) != "" or headers.get(1) != "" or not grid.is_number[rows, :2].all():
        return headers
    positions = grid.numbers[rows, :2]
    x, y = map(np.unique, positions.T)
    # An interrupted scan leaves its last line incomplete, and a line scan can run in any direction.
    is_raster = len(x) * len(y) < len(rows) + min(max(len(x), len(y)), len(rows) / 2)
    steps = np.diff(positions, axis=0)
    is_line = len(rows) > 2 and np.allclose(steps, steps[0], rtol=0.05)
    are_codes = all(len(values) == 1 or is_counter(values) for values in (x, y))
    is_map = (is_raster or is_line) and not are_codes and len(np.unique(positions, axis=0)) == len(rows)
    return headers | {0: "x", 1: "y"} if is_map else headers


def extract_metadata_columns(grid: Grid, rows: IntArray, headers: dict[int, str]) -> dict[str, list[Any]]:
    """Extract the metadata of the samples.

    Parameters
    ----------
    grid : Grid
        The cells.
    rows : IntArray
        The row indices of the samples.
    headers : dict[int, str]
        The header text of each metadata column, by column index.

    Returns
    -------
    dict[str, list[Any]]
        One value per sample, by column name.

    Raises
    ------
    InputError
        If a row has more cells than the header.
    """
    columns = {}
    for column, name in build_column_names(headers).items():
        is_filled = grid.is_number[rows, column] | grid.is_text[rows, column]
        if not headers[column] and not grid.is_transposed and 0 < grid.is_number[rows, column].mean() < 0.5:
            row = rows[grid.is_number[rows, column].argmax()]
            if grid.lengths[row] > np.median(grid.lengths[rows]):
                raise InputError(
                    f"Row {row + 1} has more cells than the header. Remove the extra one, or put quotes "
                    "around a name that holds the separator."
                )
        if is_filled.any() or (headers[column] and not grid.is_transposed):
            name = (
                INDEX_COLUMN_NAME
                if not (column or headers[0]) and is_counter(grid.numbers[rows, 0])
                else name
            )
            columns[name] = grid.extract_metadata(rows, column)
    return columns
