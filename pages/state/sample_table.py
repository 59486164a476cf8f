"""Changes to the sample table of a data set: roles, typed labels and joined metadata."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from core.reading import AmbiguousKeyError, Upload, join_table, with_name_part
from core.spectra import Spectra
from core.utils.text import format_list
from pages.state.data_set import DataSet
from pages.state.messages import queue_message
from pages.state.rereading import reread_files

PENDING_JOIN_KEY = "pending join"


def join_file(data: DataSet, file: Upload, key_column: str | None = None) -> None:
    """Join a metadata table. If its key column is ambiguous, store it under `PENDING_JOIN_KEY`.

    Parameters
    ----------
    data : DataSet
        The data set.
    file : Upload
        The table.
    key_column : str | None
        The column of sample names, or None to detect it.

    Raises
    ------
    InputError
        If the table is unreadable or matches no sample.
    """
    try:
        joined = join_table(data.spectra, file, key=key_column)
    except AmbiguousKeyError as error:
        data.views[PENDING_JOIN_KEY] = file, error.candidates
        return
    data.views.pop(PENDING_JOIN_KEY, None)
    previous = data.spectra.samples
    changed = [str(name) for name, cells in joined.samples.items() if not cells.equals(previous.get(name))]
    queue_message(
        f"Joined {format_list(changed) or 'no new values'}. Any column can be chosen under Labels.",
        "success",
    )
    data.spectra = joined


def assign_role(data: DataSet, role: str, column: str) -> None:
    """Use a column as labels or replicate groups. A feature column becomes metadata first.

    Parameters
    ----------
    data : DataSet
        The data set.
    role : str
        "label" or "group".
    column : str
        The column's name, or "" to clear the role.
    """
    if column and column not in data.spectra.samples:
        reread_files(data, replace(data.corrections, metadata=(*data.corrections.metadata, column)))
    data.spectra = _replace_role(data.spectra, role, column or None)


def _replace_role(spectra: Spectra, role: str, column: str | None) -> Spectra:
    return replace(spectra, label=column) if role == "label" else replace(spectra, group=column)


def select_columns(spectra: Spectra, columns: list[str], text_columns: list[str]) -> pd.DataFrame:
    """Return `columns` of the sample table. Absent ones are empty, so that they can be edited.

    Parameters
    ----------
    spectra : Spectra
        The spectra.
    columns : list[str]
        The column names.
    text_columns : list[str]
        Those to convert to text.

    Returns
    -------
    pd.DataFrame
    """
    return spectra.samples.reindex(columns=columns).astype(dict.fromkeys(text_columns, "str"))


def store_edited_columns(data: DataSet, edited: pd.DataFrame, role_columns: Mapping[str, str]) -> None:
    """Copy each role's column from `edited` if it differs, and assign it that role.

    Parameters
    ----------
    data : DataSet
        The data set.
    edited : pd.DataFrame
        The table from the editor.
    role_columns : Mapping[str, str]
        The column name for each role.
    """
    spectra = data.spectra
    for role, column in role_columns.items():
        if not edited[column].equals(select_columns(spectra, [column], [column])[column]):
            samples = spectra.samples.copy()
            samples[column] = edited[column]
            spectra = _replace_role(replace(spectra, samples=samples), role, column)
    data.spectra = spectra


def derive_role_from_names(data: DataSet, role: str, parts: slice, separators: str, source: str) -> None:
    """Add a column with part of each name, and assign it a role.

    Parameters
    ----------
    data : DataSet
        The data set.
    role : str
        "label" or "group".
    parts : slice
        The parts to keep.
    separators : str
        The characters at which names are split.
    source : str
        The column to split.
    """
    column = f"{role} from name"
    data.spectra = _replace_role(
        with_name_part(data.spectra, column, parts, separators, source), role, column
    )
