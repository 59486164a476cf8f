"""Columns that contain the uncertainty of the preceding column, and are not samples."""

import re

import numpy as np

from core.notices import Notice
from core.reading.tabular.axes import AxisLine
from core.reading.tabular.grid import Grid
from core.reading.tabular.header_keywords import normalize_name
from core.utils.text import format_list

UNCERTAINTY_PATTERN = re.compile(
    r"(?<![a-z])(sigma|sig|σ|e?sd|sem?|(st(d|andard)?[ ._]*)?(dev(iation)?|err(or)?s?)|std|"  # noqa: RUF001
    r"unc(ert(aint(y|ies))?)?|var(iance)?|noise|fehler|dy|yerr)(?![a-z])|±|\+/-"
)
_UNIT_PATTERN = re.compile(r"[(\[].*?[)\]]")
_WORD_PATTERN = re.compile(r"[^\W\d_]+|\d+")
_FILLER_WORDS = frozenset({"of", "y", "i"})
# The largest median ratio of an uncertainty to its value, with and without a title that names it.
_MAX_TITLED_RATIO = 0.5
_MAX_UNTITLED_RATIO = 0.1


def exclude_uncertainties(
    transposed: Grid, axis: AxisLine, signals: dict[int, str]
) -> tuple[dict[int, str], list[Notice]]:
    """Remove the signals that are non-negative, small beside the preceding one, and titled as uncertainties.

    Without titles, only the second of exactly two signals can be an uncertainty.

    Parameters
    ----------
    transposed : Grid
        The transposed grid, with one signal per row.
    axis : AxisLine
        The axis row of `transposed`.
    signals : dict[int, str]
        The title of each signal, by row index.

    Returns
    -------
    tuple[dict[int, str], list[Notice]]
        The other signals, and a notice that names the removed ones.
    """
    rows = list(signals)

    def compute_ratio(row: int, value_row: int) -> float:
        uncertainties, values = transposed.numbers[np.ix_([row, value_row], axis.columns)]
        is_finite = np.isfinite(uncertainties + values)
        if not is_finite.any() or (uncertainties < 0).any():
            return np.inf
        return float(np.median(uncertainties[is_finite]) / np.abs(values[is_finite]).mean())

    if len(rows) == 2 and not any(signals.values()):
        if not compute_ratio(rows[1], rows[0]) < _MAX_UNTITLED_RATIO:
            return signals, []
        message = f"Left out column {rows[1] + 1} as the uncertainty of column {rows[0] + 1}."
        if (transposed.numbers[rows[1], axis.columns] > 0).any():
            message += " If it is a spectrum, give the columns titles."
            return {rows[0]: ""}, [Notice("uncertainty_columns_ignored", message, "warning")]
        return {rows[0]: ""}, [Notice("uncertainty_columns_ignored", message)]
    if len(rows) > 1 and _is_uncertainty_title(signals[rows[0]], signals[rows[1]]):
        rows.reverse()  # Each uncertainty precedes its values.
    kept = {rows[0]: signals[rows[0]]}
    for row in rows[1:]:
        value_row = next(reversed(kept))
        if not (
            _is_uncertainty_title(signals[row], signals[value_row])
            and compute_ratio(row, value_row) < _MAX_TITLED_RATIO
        ):
            kept[row] = signals[row]
    if len(kept) == len(signals):
        return signals, []
    names = format_list(dict.fromkeys(title for row, title in signals.items() if row not in kept))
    return dict(sorted(kept.items())), [
        Notice("uncertainty_columns_ignored", f"Left out the uncertainties: {names}.")
    ]


def _is_uncertainty_title(title: str, value_title: str) -> bool:
    """Return whether `title` is an uncertainty keyword, alone or with words of `value_title`."""
    if not UNCERTAINTY_PATTERN.search(title.casefold()):
        return (value_title.casefold(), title.casefold()) == ("y", "e")  # The XYE format.
    remainder = _UNIT_PATTERN.sub(" ", UNCERTAINTY_PATTERN.sub(" ", normalize_name(title)))
    words = set(_WORD_PATTERN.findall(remainder))
    # "Std 2" after "Sample 2" is a standard, whereas "SD.1" is a repeated title that pandas has numbered.
    if words and all(map(str.isdigit, words)):
        return "std" not in title.casefold()
    return words - _FILLER_WORDS <= set(_WORD_PATTERN.findall(normalize_name(value_title)))
