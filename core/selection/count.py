"""Validation and resolution of the `count` setting."""

import re
from numbers import Integral

from core.exceptions import InputError

Count = int | str
PEAK = "peak"


def check_count(count: object) -> Count:
    """Validate a feature count.

    Parameters
    ----------
    count : object
        A positive integer, a percentage in (0, 100] such as "60%", or "peak".

    Returns
    -------
    Count
        The count in canonical form.

    Raises
    ------
    InputError
        If `count` is none of these.
    """
    text = str(count).replace(" ", "").lower()
    if text == PEAK:
        return PEAK
    if isinstance(count, Integral | str) and re.fullmatch(r"0*[1-9]\d*", text):
        return int(text)
    if re.fullmatch(r"(\d+\.?\d*|\.\d+)%", text) and 0 < float(text[:-1]) <= 100:
        return f"{float(text[:-1]):g}%"
    raise InputError(
        f'The feature count cannot be {count!r}. Give a whole number from 1, a percentage such as "60%", '
        'or "peak".'
    )


def is_percentage(count: Count) -> bool:
    """Return whether `count`, a result of `check_count`, is a percentage.

    Parameters
    ----------
    count : Count

    Returns
    -------
    bool
    """
    return isinstance(count, str) and count != PEAK


def resolve_count(count: Count, feature_count: int) -> int:
    """Convert a count to a number of features.

    Parameters
    ----------
    count : Count
        A result of `check_count` other than "peak".
    feature_count : int
        The number of available features.

    Returns
    -------
    int
        The number, clipped to [1, `feature_count`].
    """
    requested_count = round(float(count[:-1]) * feature_count / 100) if isinstance(count, str) else count
    return min(max(requested_count, 1), feature_count)
