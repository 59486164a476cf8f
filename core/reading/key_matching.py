"""Matching the rows of a metadata table to samples, and selecting its key column."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from core.exceptions import InputError
from core.numerics.typing import IntArray
from core.reading.directories import FILE_COLUMN, get_directory_columns, get_directory_paths
from core.reading.model import Upload
from core.reading.sample_table import ORIGINAL_NAME_COLUMN
from core.reading.tabular import header_keywords
from core.reading.tabular.cells import is_missing
from core.spectra import NAME_COLUMN, Spectra
from core.utils.text import format_list

type MetadataTable = dict[str, list[Any]]

_EXTENSION = re.compile(r"\.[a-z]\w{1,3}$")


class AmbiguousKeyError(InputError):
    """The key column of a metadata table cannot be inferred.

    Attributes
    ----------
    candidates : tuple of str
        The columns that match sample names. Pass one as `key` to `join_table`.
    """

    def __init__(self, message: str, candidates: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.candidates = tuple(candidates)


@dataclass(frozen=True)
class KeyMatch:
    """The result of matching one table column to one identifier of the samples.

    Attributes
    ----------
    column : str
        The title of the table column.
    rows : ndarray of int
        The table row of each sample, or -1.
    conflicts : tuple of str
        The matched keys that occur in several rows with different contents.
    """

    column: str
    rows: IntArray
    conflicts: tuple[str, ...]

    @property
    def sample_count(self) -> int:
        """The number of samples that have a row."""
        return int(np.count_nonzero(self.rows >= 0))


def find_key_matches(spectra: Spectra, table: MetadataTable, key: str | None) -> list[KeyMatch]:
    """Match the columns of a metadata table to the identifiers of the samples.

    Parameters
    ----------
    spectra : Spectra
        The data set.
    table : dict of str to list
        The metadata table.
    key : str or None
        The only column to match. None matches all.

    Returns
    -------
    list of KeyMatch
        The best match of each column that matches at least one sample.

    Raises
    ------
    InputError
        If `table` has no column `key`.
    """
    samples = spectra.samples
    columns = list(table) if key is None else [header_keywords.find_name(key, table, "column")]
    directories = get_directory_paths(samples)
    directory_columns = get_directory_columns(samples)
    names = [
        samples[name].tolist() for name in (NAME_COLUMN, ORIGINAL_NAME_COLUMN, FILE_COLUMN) if name in samples
    ]
    paths = [_concatenate_keys(directories, cells) for cells in names] if len(set(directories)) > 1 else []
    group_columns = filter(None, [spectra.group, *reversed(directory_columns)])
    groups = [samples[name].tolist() for name in group_columns]
    # Replicate groups and directories serve as keys only if no column identifies the samples themselves.
    for identifiers in ([*names, *paths], groups):
        matches = []
        for column in columns:
            options = [_match_keys(column, cells, table[column]) for cells in identifiers]
            if paths and identifiers is not groups and any(option.sample_count for option in options):
                options = _match_composite_keys(spectra, table, column, names) + options
            best = max(
                options,
                key=lambda match: (not match.conflicts and match.sample_count, match.sample_count),
                default=None,
            )
            matches += [best] if best and best.sample_count else []
        if matches:
            return matches
    return []


def _match_composite_keys(
    spectra: Spectra, table: MetadataTable, column: str, names: list[list[Any]]
) -> list[KeyMatch]:
    """Match `column` together with each table column that holds directory names."""
    matches = []
    for directory_column in get_directory_columns(spectra.samples):
        directories = spectra.samples[directory_column].tolist()
        for title, cells in table.items():
            if title != column and _match_keys(title, directories, cells).sample_count:
                keys = _concatenate_keys(cells, table[column])
                matches += [
                    _match_keys(column, _concatenate_keys(directories, identifiers), keys)
                    for identifiers in names
                ]
    return matches


def _concatenate_keys(directories: Iterable[Any], names: Iterable[Any]) -> list[str]:
    return [f"{directory}/{name}" for directory, name in zip(directories, names, strict=True)]


def _normalize_key(name: str) -> str:
    return header_keywords.normalize_name(name).replace("\\", "/").removeprefix("./")


def _strip_extension(name: str) -> str:
    return _EXTENSION.sub("", _normalize_key(name))


def _match_keys(column: str, names: list[Any], keys: list[Any]) -> KeyMatch:
    """Match exactly, then ignoring case, then ignoring the extension of the key, then that of the name."""
    rows = np.full(len(names), -1)
    conflicts: dict[str, None] = {}
    transforms: list[tuple[Callable[[str], str], Callable[[str], str]]] = [
        (str, str),
        (_normalize_key, _normalize_key),
        (_normalize_key, _strip_extension),
        (_strip_extension, _normalize_key),
    ]
    exact_names = set(map(str, names))
    for transform_name, transform_key in transforms:
        rows_by_key: dict[str, list[int]] = {}
        for row, key in enumerate(keys):
            # A row that names one sample exactly must not also match a sample with a similar name.
            if key is not None and (transform_key is str or str(key) not in exact_names):
                rows_by_key.setdefault(transform_key(str(key)), []).append(row)
        for index in np.flatnonzero(rows < 0):
            if not pd.isna(names[index]) and (
                matching_rows := rows_by_key.get(transform_name(str(names[index])))
            ):
                rows[index] = matching_rows[0]
                conflicts |= {str(names[index]): None} if len(matching_rows) > 1 else {}
    return KeyMatch(column, rows, tuple(conflicts))


def select_key(matches: list[KeyMatch], table: MetadataTable, file: Upload) -> KeyMatch:
    """Select the key column: among those with at least half the maximum match count, one titled as names.

    Parameters
    ----------
    matches : list of KeyMatch
        The non-empty result of `find_key_matches`.
    table : dict of str to list
        The metadata table.
    file : Upload
        Its file, for error messages.

    Returns
    -------
    KeyMatch
        The match of the key column.

    Raises
    ------
    AmbiguousKeyError
        If the candidates match different rows, or the best one may be a row counter.
    """
    max_count = max(match.sample_count for match in matches)
    name_columns = [
        title
        for title in table
        if header_keywords.SAMPLE_NAME_PATTERN.fullmatch(header_keywords.normalize_name(title))
    ]
    candidates = [match for match in matches if 2 * match.sample_count >= max_count]
    candidates = [match for match in candidates if match.column in name_columns] or candidates
    best = max(candidates, key=lambda match: match.sample_count)
    titles = [match.column for match in candidates]
    if any(((match.rows != best.rows) & (match.rows >= 0)).any() for match in candidates):
        raise AmbiguousKeyError(
            f"In {file.path}, the columns {format_list(titles, 12)} each match the sample names, in "
            "different rows. Choose the key column.",
            titles,
        )
    is_numeric = all(str(cell).isdigit() or is_missing(str(cell)) for cell in table[best.column])
    if is_numeric and name_columns and best.column not in name_columns:
        raise AmbiguousKeyError(
            f"In {file.path}, the column {name_columns[0]} matches few or no sample names, and the numbers "
            f"in {best.column} may match by coincidence. Choose the key column.",
            [match.column for match in matches],
        )
    return best


def check_key_is_unique(spectra: Spectra, match: KeyMatch, table: MetadataTable, file: Upload) -> None:
    """Check that a key assigns each sample one row.

    Parameters
    ----------
    spectra : Spectra
        The data set.
    match : KeyMatch
        The match of the key column.
    table : dict of str to list
        The metadata table.
    file : Upload
        Its file, for error messages.

    Raises
    ------
    InputError
        If rows with the same key differ, or a file name matches independent samples.
    """
    if match.conflicts:
        raise InputError(
            f"{file.path} has differing rows for {format_list(match.conflicts)}. Keep one for each."
        )
    if not get_directory_columns(spectra.samples):
        return
    samples = pd.DataFrame(
        {
            "directory": get_directory_paths(spectra.samples),
            "specimen": spectra.replicates,
            "file": spectra.samples[FILE_COLUMN],
        }
    )
    counts = samples.groupby(match.rows).nunique().drop(-1, errors="ignore")
    is_shared = (counts["directory"] > 1) & (counts["specimen"] > 1) & (counts["file"] == 1)
    for row in counts.index[is_shared][:1]:
        names = spectra.samples[NAME_COLUMN][match.rows == row]
        raise InputError(
            f"In {file.path}, the key {table[match.column][row]} matches {format_list(names)}. "
            "Include the directory in the key, or add a column of directory names."
        )
