"""Joining a metadata table to the samples of a data set."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from core.exceptions import InputError
from core.notices import Notice
from core.reading.dispatch import read_grid
from core.reading.key_matching import (
    KeyMatch,
    MetadataTable,
    check_key_is_unique,
    find_key_matches,
    select_key,
)
from core.reading.missing_labels import resolve_missing_tokens
from core.reading.model import Upload
from core.reading.positions import infer_positions
from core.reading.sample_table import SPELLING_VARIANTS_CODE, build_column, find_spelling_variants
from core.reading.sources import Source, collect_sources
from core.reading.tabular import header_keywords
from core.reading.tabular.rows import extract_metadata_columns
from core.spectra import NAME_COLUMN, Spectra
from core.utils.text import format_count, format_list

_UNMATCHED_CODE = "samples_unmatched"


def join_table(spectra: Spectra, source: Source, key: str | None = None) -> Spectra:
    """Add the columns of a metadata table, matching its rows to the samples by name.

    Case and file extensions are ignored. In a column that `spectra` already has, only the non-empty cells
    of matched rows are overwritten.

    Parameters
    ----------
    spectra : Spectra
        The data set.
    source : str, path or Upload
        A text file or workbook with a header row.
    key : str, optional
        The table column that holds the sample names. Inferred by default.

    Returns
    -------
    Spectra
        A copy with the columns. Its notice of unmatched samples replaces that of an earlier join.

    Raises
    ------
    AmbiguousKeyError
        If `key` is None and the key column cannot be inferred.
    InputError
        If no row matches a sample, or if rows with the same key differ.
    """
    file = collect_sources([source])[0]
    spectra = replace(
        spectra, notices=tuple(notice for notice in spectra.notices if notice.code != _UNMATCHED_CODE)
    )
    table = _read_table(file)
    return _merge_columns(spectra, table, find_key_matches(spectra, table, key), file, key)


def join_if_metadata(spectra: Spectra, file: Upload) -> Spectra | None:
    """Join `file` if it is a metadata table of these samples.

    It qualifies if its header is text and its key matches at least half of its rows or of the samples.

    Parameters
    ----------
    spectra : Spectra
        The data set.
    file : Upload
        An input file that contributed no samples.

    Returns
    -------
    Spectra or None
        None if `file` does not qualify. If it qualifies but the join fails, `spectra` with a warning.
    """
    try:
        table = _read_table(file)
    except InputError:
        return None
    if any(
        header_keywords.parse_numbered_header(title) and not re.search(r"[^\W\deE]", title) for title in table
    ):
        return None
    matches = find_key_matches(spectra, table, None)
    if not any(2 * match.sample_count >= min(len(spectra), len(table[match.column])) for match in matches):
        return None
    try:
        notice = Notice("metadata_joined", f"Joined the metadata table {file.path}.")
        return _merge_columns(
            replace(spectra, notices=(*spectra.notices, notice)), table, matches, file, None
        )
    except InputError as error:
        text = f"A metadata table was not joined; join it separately. {error}"
        notice = Notice("metadata_not_joined", text, "warning")
        return replace(spectra, notices=(*spectra.notices, notice))


def _read_table(file: Upload) -> MetadataTable:
    """Read the distinct rows under the header, which is the first row of about the maximum width."""
    grid = read_grid(file)
    counts = np.count_nonzero(grid.is_text | grid.is_number, axis=1)
    is_header = counts >= max(2, counts.max() - 1)
    header = int(is_header.argmax())
    titles = grid.get_row_texts(header)
    rows = [
        row
        for row in range(header + 1, len(counts))
        if any(cells := grid.get_row_texts(row)) and cells != titles
    ]
    if not rows or not is_header.any():
        raise InputError(f"{file.path} needs a header row, a column of sample names, and one to add.")
    table = extract_metadata_columns(grid, np.array(rows), dict(enumerate(titles)))
    distinct_rows = list(dict.fromkeys(zip(*table.values(), strict=True)))
    return {title: [row[index] for row in distinct_rows] for index, title in enumerate(table)}


def _merge_columns(
    spectra: Spectra, table: MetadataTable, matches: list[KeyMatch], file: Upload, key: str | None
) -> Spectra:
    if not matches:
        scope = f"{file.path} has no column of" if key is None else f"The column {key} of {file.path} has no"
        raise InputError(f"{scope} sample names such as {format_list(spectra.names, 3)}.")
    match = select_key(matches, table, file) if key is None else matches[0]
    check_key_is_unique(spectra, match, table, file)
    columns = dict(spectra.samples.items())
    existing_titles = {header_keywords.normalize_name(str(title)): str(title) for title in columns}
    notices = list(spectra.notices)
    for title, cells in table.items():
        if title == match.column:
            continue
        cells = resolve_missing_tokens(title, cells, notices)
        title = (
            title if title in columns else existing_titles.get(header_keywords.normalize_name(title), title)
        )
        title = "sample in table" if title == NAME_COLUMN else title
        merged = [cells[row] if row >= 0 else None for row in match.rows]
        if title in columns:
            previous = [None if pd.isna(cell) else cell for cell in columns[title].tolist()]
            merged = [old if new is None else new for old, new in zip(previous, merged, strict=True)]
        columns[title] = build_column(merged)
    if unmatched := spectra.samples[NAME_COLUMN][match.rows < 0].tolist():
        notices.append(
            Notice(
                _UNMATCHED_CODE,
                f"The joined table {file.path} has no row for {format_list(unmatched)}. "
                f"It leaves {format_count(len(unmatched), 'sample')} unchanged.",
                "warning",
            )
        )
    samples = pd.DataFrame(columns)
    notices = [notice for notice in notices if notice.code != SPELLING_VARIANTS_CODE]
    notices += find_spelling_variants(samples)
    return infer_positions(replace(spectra, samples=samples, notices=tuple(dict.fromkeys(notices))))
