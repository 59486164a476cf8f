"""Reader for a table without an axis: named features, or spectra with numbered points."""

import numpy as np

from core.exceptions import InputError
from core.notices import Notice
from core.numerics.typing import FloatArray, IntArray
from core.reading.model import Corrections, FileContents, SpectraBlock
from core.reading.tabular.axes import is_counter, is_plausible_axis, is_smooth
from core.reading.tabular.body import Body
from core.reading.tabular.grid import MARGIN_CELL_COUNT, Grid
from core.reading.tabular.header_keywords import (
    LABEL_PATTERN,
    is_identifier,
    is_metadata_name,
    normalize_name,
    parse_unit,
    rank_axis_header,
)
from core.reading.tabular.rows import (
    ORANGE_ROLE_PATTERN,
    build_column_names,
    extract_metadata_columns,
    find_sample_rows,
)
from core.utils.text import format_list


def read_table(grid: Grid, body: Body, corrections: Corrections) -> FileContents:
    """Read one sample per row. Labels and identifiers are metadata, even if they are numeric.

    Parameters
    ----------
    grid : Grid
        The cells. The call invalidates the grid.
    body : Body
        The numeric region.
    corrections : Corrections
        The user's overrides of the detection.

    Returns
    -------
    FileContents
        One block, and notices of the excluded rows and columns.

    Raises
    ------
    InputError
        If there is no column of measurements, or there is text among the values.
    """
    header_row = find_header(grid, body, allow_numeric=corrections.kind == "table")
    titles = grid.get_row_texts(header_row)
    preceding_row = body.rows[0] - 1 if header_row is None else header_row
    rows, extra_header_rows, notices = find_sample_rows(grid, preceding_row, body.columns)
    names = build_column_names(dict(enumerate(titles)))
    roles = grid.get_row_texts(extra_header_rows[-1] if len(extra_header_rows) > 1 else None)
    number_counts, text_counts = (cells[rows].sum(axis=0) for cells in (grid.is_number, grid.is_text))
    numeric_columns = [
        column
        for column in names
        if number_counts[column] > text_counts[column] and (titles[column] or column in body.columns)
    ]
    has_classes = (
        (text_counts > number_counts).any()
        if header_row is None
        else any(map(LABEL_PATTERN.search, map(normalize_name, titles)))
    )
    candidates = [
        column
        for column in numeric_columns[-1:] + numeric_columns[:1]
        if header_row is None or normalize_name(titles[column]) == "y"
    ]
    class_column = None if has_classes else _find_class_column(grid, rows, numeric_columns, candidates)

    def is_metadata_column(column: int) -> bool:
        return bool(
            is_metadata_name(names[column])
            or ORANGE_ROLE_PATTERN.fullmatch(roles[column])
            or (len(rows) > 3 and is_counter(grid.numbers[rows, column]))
            or (header_row is None and _is_code_column(grid, rows, body, column))
            or column == class_column
        )

    forced_features, forced_metadata = (
        set(map(normalize_name, column_names))
        for column_names in (corrections.features, corrections.named_columns)
    )
    numeric_columns = [
        column for column in numeric_columns if normalize_name(names[column]) not in forced_metadata
    ]
    metadata_columns = [
        column
        for column in numeric_columns
        if normalize_name(names[column]) not in forced_features and is_metadata_column(column)
    ]
    feature_columns = np.setdiff1d(numeric_columns, metadata_columns).astype(int)
    is_notes = header_row is None and len(feature_columns) == 1 and text_counts.any()
    if is_notes or not len(feature_columns):
        raise InputError("It has no column of measurements. Choose a table, or an instrument file.")
    if reported_names := [
        names[column]
        for column in metadata_columns
        if normalize_name(names[column]) not in ("sample", "label")
    ]:
        message = f"Kept out of the features, as names or labels: {format_list(reported_names)}."
        notices.append(Notice("columns_read_as_metadata", message))
    grid.require_numbers(rows, feature_columns, names.__getitem__)
    columns = extract_metadata_columns(
        grid,
        rows,
        {
            column: titles[column]
            for column in np.flatnonzero(~grid.build_column_mask(feature_columns)).tolist()
        },
    )
    block = SpectraBlock(
        grid.extract_values(rows, feature_columns), np.arange(1.0, len(feature_columns) + 1), columns
    )
    is_headerless_spectra = not any(titles[column] for column in feature_columns) and is_smooth(
        block.values[:20]
    )
    if corrections.kind == "spectra" or (is_headerless_spectra and not corrections.kind):
        block.unit = "point"
        if len(rows) == 1 and len(np.unique(np.sign(np.diff(block.values)))) == 1:
            _reject_axis_without_data(block.values[0])
    else:
        block.feature_names = tuple(names[column] for column in feature_columns)
        notices += [] if corrections.kind else _check_axis_columns(block.values, block.feature_names)
    return FileContents([block], notices=notices)


def _reject_axis_without_data(values: FloatArray) -> None:
    if is_plausible_axis(values, values[::-1]):
        raise InputError("It holds an axis but no spectrum. Export it again with its values.")


def _check_axis_columns(values: FloatArray, names: tuple[str, ...]) -> list[Notice]:
    """Return a warning if a feature has an axis header, which indicates spectra with an invalid axis."""
    if len(names) == 1:
        _reject_axis_without_data(values[:, 0])
    axis_names = [name for name in names if parse_unit(name) in ("cm-1", "nm") and rank_axis_header(name)]
    if not axis_names:
        return []
    message = f"Read as a plain table, because {axis_names[0]} is not in order like an axis."
    return [Notice("unordered_axis", message, "warning")]


def _is_code_column(grid: Grid, rows: IntArray, body: Body, column: int) -> bool:
    """Return whether an outer column of a headerless matrix is integer while the inner ones are not."""
    if len(body.columns) <= 2 * MARGIN_CELL_COUNT or column not in body.columns[[0, 1, -1]]:
        return False
    codes, inner_values = grid.numbers[rows, column], grid.numbers[rows[0], body.columns[1:-1]]
    return bool((codes % 1 == 0).all() and len(set(codes)) > 1 and (inner_values % 1 > 0).mean() > 0.9)


def _find_class_column(
    grid: Grid, rows: IntArray, numeric_columns: list[int], candidates: list[int]
) -> int | None:
    """Return the first candidate with class codes from 0 or 1, unless most columns have such codes."""

    def has_class_codes(column: int) -> bool:
        codes = np.unique(grid.numbers[rows, column])
        return is_counter(codes) and len(codes) <= len(rows) / 5

    compared_columns = numeric_columns[: 2 * MARGIN_CELL_COUNT]
    if (
        len(numeric_columns) < 3
        or not candidates
        or sum(map(has_class_codes, compared_columns)) > len(compared_columns) / 2
    ):
        return None
    return next(filter(has_class_codes, candidates), None)


def find_header(grid: Grid, body: Body, *, allow_numeric: bool = False) -> int | None:
    """Find the first of the rows above the numeric region that name most columns.

    Parameters
    ----------
    grid : Grid
        The cells.
    body : Body
        The numeric region.
    allow_numeric : bool
        Whether numbers can be column names.

    Returns
    -------
    int | None
        The row index, or None if there is no header.
    """
    first_row = int(body.rows[0])
    header_row = None
    for row in range(first_row - 1, max(first_row - MARGIN_CELL_COUNT, 0) - 1, -1):
        is_filled = grid.is_text[row, body.columns] | grid.is_number[row, body.columns]
        if is_filled.mean() >= 0.5 and is_filled[-1] and grid.is_text[row, body.columns].any():
            if header_row is not None and (
                header_row > row + 1 or is_filled.sum() < grid.is_text[header_row, body.columns].sum()
            ):
                break
            header_row = row
    if header_row is None:
        has_text_in_body = grid.is_text[first_row, body.columns].any()
        titles = grid.get_texts(first_row, np.flatnonzero(grid.is_text[first_row])[:MARGIN_CELL_COUNT])
        if (
            has_text_in_body
            or any(map(is_identifier, titles))
            or (allow_numeric and grid.is_text[first_row].any())
        ):
            return first_row
    return header_row
