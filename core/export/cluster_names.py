"""Custom cluster names in tables and sentences that identify clusters by their number from 1."""

import re

import pandas as pd

from core.result import Result

# A list such as "clusters 1, 2 and 4" or "between 3 and 5", without the count in "and 3 more".
_CLUSTER_LIST_PATTERN = re.compile(r"\b(?:[Cc]lusters?|between) \d+(?:(?:, | and )\d+\b(?! more))*")


def insert_cluster_names(text: str, result: Result) -> str:
    """Append the custom name to each cluster number in a verdict.

    Parameters
    ----------
    text : str
        Such as "cluster 2 does not hold together".
    result : Result
        The result that `text` describes.

    Returns
    -------
    str
        Such as "cluster 2 (PP) does not hold together".
    """
    return _CLUSTER_LIST_PATTERN.sub(lambda match: annotate_cluster_numbers(match[0], result), text)


def annotate_cluster_numbers(text: str, result: Result) -> str:
    """Append the custom name to every integer in `text`.

    Parameters
    ----------
    text : str
        Text whose integers are all cluster numbers, such as "1 from 2, 3".
    result : Result
        The result that `text` describes.

    Returns
    -------
    str
    """
    names = {str(number): f"{number} ({name})" for number, name in enumerate(result.custom_names, 1) if name}
    return re.sub(r"\d+", lambda match: names.get(match[0], match[0]), text)


def add_name_columns(table: pd.DataFrame, result: Result, *columns: str) -> pd.DataFrame:
    """Insert a column of names after each column of cluster numbers, if any cluster has a custom name.

    Parameters
    ----------
    table : pd.DataFrame
        It is not modified.
    result : Result
        The result that `table` describes.
    *columns : str
        The columns of cluster numbers. The new column for "cluster" is "cluster name".

    Returns
    -------
    pd.DataFrame
    """
    table, names = table.copy(), dict(enumerate(result.cluster_names, start=1))
    for column in columns if result.custom_names else ():
        index = list(table.columns).index(column) + 1
        table.insert(index, f"{column} name", table[column].map(names).astype("str"))
    return table
