"""The directory hierarchy of a multi-file data set, as sample columns."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePosixPath

import pandas as pd

FILE_COLUMN = "file"
PARENT_COLUMN = "folder"
_LEVEL_COLUMN = re.compile(r"directory_\d+")


def count_common_levels(directories: Sequence[tuple[str, ...]]) -> int:
    """Count the leading path components that all directories share.

    Parameters
    ----------
    directories : sequence of tuple of str
        The components of each directory.

    Returns
    -------
    int
        The depth of their common ancestor.
    """
    levels = zip(*directories, strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def get_relative_directories(paths: Sequence[PurePosixPath]) -> list[tuple[str, ...]]:
    """Get the directory of each path, relative to the common ancestor of all the paths.

    Parameters
    ----------
    paths : sequence of PurePosixPath
        File paths.

    Returns
    -------
    list of tuple of str
        The components of each relative directory.
    """
    directories = [path.parts[:-1] for path in paths]
    root_depth = count_common_levels(directories)
    return [directory[root_depth:] for directory in directories]


def build_path_columns(paths: Sequence[PurePosixPath]) -> dict[str, list[str | None]]:
    """Build the sample columns that describe the file paths.

    Parameters
    ----------
    paths : sequence of PurePosixPath
        The path of each sample's file.

    Returns
    -------
    dict of str to list
        The columns `file`, `directory_1` (outermost), `directory_2`, ... and `folder` (innermost). A
        level that equals `folder` for every path is omitted.
    """
    directories = get_relative_directories(paths)
    parents: list[str | None] = [path.parent.name for path in paths]
    columns: dict[str, list[str | None]] = {FILE_COLUMN: [path.name for path in paths]}
    depth = max(map(len, directories))
    for level in range(depth if depth > 1 else 0):
        names = [directory[level] if level < len(directory) else None for directory in directories]
        if names != parents:
            columns[f"directory_{level + 1}"] = names
    return columns | {PARENT_COLUMN: parents}


def get_directory_columns(samples: pd.DataFrame) -> list[str]:
    """Find the columns that `build_path_columns` derived from directories.

    Parameters
    ----------
    samples : DataFrame
        The sample table.

    Returns
    -------
    list of str
        The column titles, outermost directory first. Empty for a single-file data set.
    """
    if FILE_COLUMN not in samples or PARENT_COLUMN not in samples:
        return []
    return [*(name for name in samples if _LEVEL_COLUMN.fullmatch(str(name))), PARENT_COLUMN]


def get_directory_paths(samples: pd.DataFrame) -> list[str]:
    """Reconstruct the relative directory of each sample.

    Parameters
    ----------
    samples : DataFrame
        The sample table.

    Returns
    -------
    list of str
        A path per sample; "" if `samples` has no directory columns.
    """
    paths: list[str] = []
    for row in samples[get_directory_columns(samples)].to_numpy(object).tolist():
        names = [name for name in row if isinstance(name, str) and name]
        # At mixed depths, `folder` repeats the last level.
        paths.append("/".join(names[:-1] if names[-2:-1] == names[-1:] else names))
    return paths
