"""Formatting of lists and counts for messages."""

from collections.abc import Iterable


def format_list(items: Iterable[object], limit: int = 5) -> str:
    """Join items for a sentence.

    Parameters
    ----------
    items : iterable
    limit : int, default=5
        The maximum number of items to name.

    Returns
    -------
    str
        Such as "a, b and c", or "a, b and 7 more".
    """
    names = [str(item) for item in items]
    if len(names) > limit:
        names = [*names[:limit], f"{len(names) - limit:,} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)


def format_count(number: int, singular: str, plural: str = "") -> str:
    """Format a number with its noun.

    Parameters
    ----------
    number : int
    singular, plural : str
        The default `plural` is `singular` followed by "s".

    Returns
    -------
    str
        Such as "1 spectrum" or "1,200 spectra".
    """
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"
