"""Distinguishing a category called "NA" from a missing entry in a metadata column."""

import re
from typing import Any

from core.notices import Notice
from core.reading.tabular.cells import is_missing
from core.utils.text import format_count, format_list

# "None", "null", "Na" and "-" are in neither set: beside other text they are always categories.
_MISSING_TOKENS = {"N/A", "n/a", "#N/A", "<NA>"}
_AMBIGUOUS_TOKENS = {"NA", "NaN", "nan"}
_ABBREVIATION = re.compile(r"[A-Z]{2,4}")


def resolve_missing_tokens(title: str, cells: list[Any], notices: list[Notice]) -> list[Any]:
    """Replace the missing-value tokens of a column by None.

    "NA", "NaN" and "nan" are categories if the column marks missing entries with empty cells, if it has
    three or more such spellings, or if it consists of upper-case abbreviations.

    Parameters
    ----------
    title : str
        The column title, for the notice.
    cells : list
        The column.
    notices : list of Notice
        Receives the interpretation of the ambiguous tokens.

    Returns
    -------
    list
        The cells, with None for missing entries.
    """
    categories = {cell for cell in cells if isinstance(cell, str)}
    tokens = set(filter(is_missing, categories))
    if not tokens:
        return cells
    others = categories - tokens
    if any(isinstance(cell, int | float) for cell in cells) or (not others and len(tokens) == 1):
        return [None if cell in tokens else cell for cell in cells]
    missing = tokens & _MISSING_TOKENS
    if ambiguous := tokens & _AMBIGUOUS_TOKENS:
        is_category = (
            None in cells
            or len(tokens - missing) >= (3 if others else 2)
            or all(map(_ABBREVIATION.fullmatch, others | ambiguous))
        )
        description = (
            f"In the column {title}, {format_list(sorted(ambiguous))} "
            f"({format_count(sum(cell in ambiguous for cell in cells), 'cell')}) was read as"
        )
        if is_category:
            text = f"{description} a category. To mark an entry as missing, leave its cell empty."
            notices.append(Notice("token_read_as_category", text))
        else:
            text = f"{description} missing. If it is a category, rename it."
            notices.append(Notice("token_read_as_missing", text))
            missing |= ambiguous
    return [None if cell in missing else cell for cell in cells]
