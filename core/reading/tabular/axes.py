"""Classification of a row or column as an axis or as data."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from core.numerics.typing import FloatArray, IntArray
from core.reading.tabular.grid import Grid
from core.reading.tabular.header_keywords import parse_numbered_header, rank_axis_header

# Wavenumbers and nanometres usually exceed this; absorbances, times and concentrations seldom do.
_MIN_SPECTRAL_AXIS_VALUE = 100
# Matches a preamble setting such as "Laser wavelength: 532 nm", which is not an axis title.
_SETTING_PATTERN = re.compile(r"=|:\s*\d")


@dataclass(frozen=True)
class AxisLine:
    """A grid row that is a candidate for the axis.

    Attributes
    ----------
    row : int
        The row index.
    columns : IntArray
        The indices of the cells that contain axis values.
    values : FloatArray
        The axis values.
    title : str
        The text before the values, such as "Wavenumber".
    affix : str
        The text around each value, such as "x" or "nm".
    """

    row: int
    columns: IntArray
    values: FloatArray
    title: str
    affix: str

    @property
    def is_counter(self) -> bool:
        """Whether the values are consecutive integers from 0 or 1."""
        return is_counter(self.values)

    @property
    def is_consecutive(self) -> bool:
        """Whether every step equals 1."""
        return bool((np.diff(self.values) == 1).all())

    @property
    def out_of_order_columns(self) -> IntArray:
        """The end columns of an ordered axis that are over 5 median steps out of order."""
        steps = np.diff(self.values)
        if len(steps) < 20 or not is_ordered(steps):
            return self.columns[:0]
        return self.columns[[0, -1]][steps[[0, -1]] / np.median(steps) < -5]

    @property
    def is_spectral(self) -> bool:
        """Whether the middle value has the magnitude of a wavenumber or a wavelength."""
        return bool(abs(self.values[len(self.values) // 2]) >= _MIN_SPECTRAL_AXIS_VALUE)

    @property
    def score(self) -> float:
        """The rank among axis candidates. Higher is more plausible."""
        header_rank = rank_axis_header(self.title) or rank_axis_header(self.affix)
        return (
            8 * (not self.is_counter)
            + 3 * (self.is_spectral or header_rank == rank_axis_header("Raman shift"))
            + (not self.is_consecutive)
            + (2 + header_rank / 10 if header_rank else -1 if self.affix else 0)
        )


def is_counter(values: FloatArray) -> bool:
    """Test for the sequence 0, 1, 2, ... or 1, 2, 3, ...

    Parameters
    ----------
    values : FloatArray
        The sequence to test.

    Returns
    -------
    bool
        False for fewer than 2 values.
    """
    return len(values) > 1 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def parse_axis_line(grid: Grid, row: int, span: slice) -> AxisLine | None:
    """Parse the numbers in part of a row: plain, or embedded in headers with a common affix.

    Parameters
    ----------
    grid : Grid
        The cells.
    row : int
        The row index.
    span : slice
        The columns to parse. Its start must not be None.

    Returns
    -------
    AxisLine | None
        None if there is no number, or one is not finite.
    """
    columns = span.start + np.flatnonzero(np.isfinite(grid.numbers[row, span]))
    values, affix = grid.numbers[row, columns], ""
    text_columns = span.start + np.flatnonzero(grid.is_text[row, span])
    if len(text_columns):
        headers = zip(
            text_columns.tolist(),
            map(parse_numbered_header, grid.get_texts(row, text_columns)),
            strict=True,
        )
        numbered_headers = [(column, *parts) for column, parts in headers if parts]
        common_affix, affix_count = (
            Counter(affix for *_, affix in numbered_headers).most_common(1) or [("", 0)]
        )[0]
        if affix_count and (rank_axis_header(common_affix) or len(columns) < min(affix_count, 3)):
            affix = common_affix
            cells = [(column, value) for column, value, cell_affix in numbered_headers if cell_affix == affix]
            if rank_axis_header(affix):
                cells = sorted([*cells, *zip(columns.tolist(), values.tolist(), strict=True)])
            columns, values = (np.array(line) for line in zip(*cells, strict=True))
    if len(values) > 3 and values[0] == 0 and abs(values[1]) > 20 * abs(values[2] - values[1]) > 0:
        # A numeric matrix stores 0 as the placeholder of its corner cell.
        columns, values = columns[1:], values[1:]
    if not len(values) or not np.isfinite(values).all():
        return None
    title_columns = np.flatnonzero(grid.is_text[row, : columns[0]])[-2 if grid.is_transposed else -1 :]
    titles = grid.get_texts(row, title_columns[title_columns >= title_columns.max(initial=0) - 1])
    title = " ".join(title for title in titles if not _SETTING_PATTERN.search(title))
    return AxisLine(row, columns, values, title, affix)


def is_plausible_axis(values: FloatArray, adjacent_values: FloatArray, *, named: bool = False) -> bool:
    """Test whether `values` have the order and spacing of an axis, and differ from the adjacent data.

    Parameters
    ----------
    values : FloatArray
        The candidate axis.
    adjacent_values : FloatArray
        The adjacent line of data, of the same length.
    named : bool
        Whether a header indicates an axis, which relaxes the test.

    Returns
    -------
    bool
        True for a plausible axis.
    """
    steps = np.diff(values)
    spacing = np.diff(np.sort(values))
    if len(values) < (2 if named else 3) or np.count_nonzero(spacing) < 0.7 * len(spacing):
        return False
    is_monotonic = is_ordered(steps)
    spacing_changes, max_spacings = np.abs(np.diff(spacing)), np.maximum(spacing[1:], spacing[:-1])
    is_evenly_spaced = np.count_nonzero(spacing_changes <= 0.4 * max_spacings) >= 0.7 * len(spacing_changes)
    if not (is_monotonic or (is_evenly_spaced and len(values) >= 8)):
        return False
    # A monotonic spectrum differs from an axis in that the adjacent line is monotonic too.
    is_adjacent_unordered = not is_ordered(np.diff(adjacent_values))
    spacing_tolerance = 0.05 if is_adjacent_unordered and len(values) >= 5 else 1e-3
    if named or np.count_nonzero(spacing_changes <= spacing_tolerance * max_spacings) >= 0.7 * len(
        spacing_changes
    ):
        return True
    is_regular = is_evenly_spaced or is_interleaved(spacing)
    if is_monotonic and is_regular and is_adjacent_unordered and len(values) >= 12:
        return True
    differs_from_adjacent = np.count_nonzero(
        ~(np.abs(values - adjacent_values) < 0.5 * np.abs(values))
    ) >= 0.8 * len(values)
    return bool(differs_from_adjacent and (is_evenly_spaced or np.median(values) >= _MIN_SPECTRAL_AXIS_VALUE))


def is_interleaved(spacing: FloatArray) -> bool:
    """Test whether short and long steps alternate, as where two or three acquisition windows overlap.

    Parameters
    ----------
    spacing : FloatArray
        The steps of the sorted axis.

    Returns
    -------
    bool
        True if 70% of the steps recur 1 to 3 points later, and 10% do so only after 2 or 3.
    """
    if len(spacing) < 20:
        return False
    windows = np.lib.stride_tricks.sliding_window_view(spacing, 4)
    recurs = np.abs(windows[:, 1:] - windows[:, :1]) <= 0.1 * windows[:, 1:].cumsum(axis=1)
    is_alternating = recurs.any(axis=1) & (
        np.abs(windows[:, 1] - windows[:, 0]) > 0.6 * windows[:, :2].mean(1)
    )
    return bool(recurs.any(axis=1).mean() >= 0.7 and is_alternating.mean() >= 0.1)


def is_ordered(steps: FloatArray) -> bool:
    """Test whether a sequence is nearly monotonic.

    Parameters
    ----------
    steps : FloatArray
        The differences of the sequence.

    Returns
    -------
    bool
        True if at least 95% of `steps` have the same sign.
    """
    return bool(max(np.count_nonzero(steps >= 0), np.count_nonzero(steps <= 0)) >= 0.95 * len(steps))


def compute_roughness(lines: FloatArray) -> float:
    """Compute the ratio of the squared differences of adjacent points to those of distant points.

    Parameters
    ----------
    lines : FloatArray
        One sequence per row.

    Returns
    -------
    float
        The median over rows. About 1 for white noise; exactly 1 for constant rows or fewer than 10 points.
    """
    lines = np.where(np.isfinite(lines), lines, np.nan)
    if lines.shape[1] < 10:
        return 1.0
    adjacent_differences = np.nansum(np.diff(lines) ** 2, axis=1)
    distant_differences = np.nansum((lines - np.roll(lines, lines.shape[1] // 3, axis=1)) ** 2, axis=1)
    return (
        float(
            np.median(
                adjacent_differences[distant_differences > 0] / distant_differences[distant_differences > 0]
            )
        )
        if (distant_differences > 0).any()
        else 1.0
    )


def is_smooth(lines: FloatArray) -> bool:
    """Test whether adjacent points are correlated, as in spectra and unlike in a feature table.

    Parameters
    ----------
    lines : FloatArray
        One sequence per row.

    Returns
    -------
    bool
        True if `compute_roughness` is below 0.5.
    """
    return compute_roughness(lines) < 0.5
