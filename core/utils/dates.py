"""Dates in a column of the sample table."""

import warnings
from typing import NamedTuple

import pandas as pd

_DATE = r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}\b"


class ParsedTimes(NamedTuple):
    """Naive UTC timestamps, and whether an ambiguous date was read with the day first."""

    times: pd.Series
    is_day_first: bool


def parse_times(cells: pd.Series, prefer_day_first: bool = False) -> ParsedTimes | None:
    """Parse a column of dates, with or without times of day.

    Parameters
    ----------
    cells : Series
        Text or timestamps. Missing cells stay missing.
    prefer_day_first : bool, default=False
        The order that is tried first for dates such as 01/02/2024.

    Returns
    -------
    ParsedTimes or None
        None unless every cell that is not missing is a date.
    """
    texts = cells.dropna().astype("str")
    if texts.empty or not texts.str.match(_DATE).all():
        return None
    # With `dayfirst`, pandas reads 2024-01-02 as 1 February.
    prefer_day_first &= not texts.str.match(r"\d{4}").all()
    for is_day_first in (prefer_day_first, not prefer_day_first):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            times = pd.to_datetime(cells, errors="coerce", dayfirst=is_day_first, utc=True)
        if times.count() == len(texts):
            return ParsedTimes(times.dt.tz_localize(None), is_day_first)
    return None
