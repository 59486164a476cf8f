"""Axes on which the ranges of several detectors or acquisition windows overlap."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from core.notices import Notice
from core.numerics.typing import FloatArray
from core.reading.tabular.axes import AxisLine, is_interleaved
from core.utils.text import format_count, format_list

_MIN_RANGE_POINT_COUNT = 4


def resolve_overlaps(axis: AxisLine) -> tuple[AxisLine, list[Notice]]:
    """Select the points of one detector wherever the axis restarts inside the preceding range.

    Parameters
    ----------
    axis : AxisLine
        The axis, in file order.

    Returns
    -------
    tuple[AxisLine, list[Notice]]
        The axis with each overlap split at its midpoint, and a notice of the change.
    """
    direction = np.sign(np.sign(np.diff(axis.values)).sum())
    values = axis.values * direction
    steps = np.diff(values)
    if (steps > 0).all():
        return axis, []
    if (steps >= 0).all():
        return _separate_ties(axis, direction)
    starts = np.flatnonzero(steps < 0) + 1
    ranges = np.split(values, starts)
    if min(map(len, ranges)) < _MIN_RANGE_POINT_COUNT:
        return axis, []
    is_kept = np.ones(len(values), dtype=bool)
    boundaries, restarts = [], []
    for start, (previous, current) in zip(starts, pairwise(ranges), strict=True):
        if not _is_overlap(previous, current):
            continue
        if current[0] <= previous[0] or current[-1] <= previous[-1]:
            restarts.append(f"{axis.values[start]:g}")
            continue
        midpoint = (previous[-1] + current[0]) / 2
        is_kept[start - len(previous) : start] &= previous < midpoint
        is_kept[start : start + len(current)] &= current >= midpoint
        boundaries.append(f"{midpoint * direction:g}")
    notices = []
    if boundaries:
        message = (
            f"The axis restarts where detector ranges overlap. The ranges were joined at "
            f"{format_list(boundaries)}, leaving out {format_count(int((~is_kept).sum()), 'point')}. "
            "Check the spectra for a step there."
        )
        notices.append(Notice("detector_overlap", message, "warning"))
    if restarts:
        message = (
            f"The axis restarts at {format_list(restarts)}, and the points were merged in axis order. "
            "If these are separate spectra, put a header above each."
        )
        notices.append(Notice("axis_restarts", message, "warning"))
    return replace(axis, columns=axis.columns[is_kept], values=axis.values[is_kept]), notices


def _is_overlap(previous: FloatArray, current: FloatArray) -> bool:
    """Return whether two ascending ranges overlap, other than by a mistyped value or by repeated points."""
    has_regular_ends = all(
        steps[0] <= 1.6 * steps[1:].max() for steps in (np.diff(previous[-4:])[::-1], np.diff(current[:4]))
    )
    shared = current[(current >= previous[0]) & (current <= previous[-1])]
    return has_regular_ends and not np.isin(shared, previous).all()


def _separate_ties(axis: AxisLine, direction: float) -> tuple[AxisLine, list[Notice]]:
    """Separate the points of interleaved windows that coincide only because the file rounds the axis."""
    spacing = np.abs(np.diff(axis.values))
    ties = np.flatnonzero(spacing == 0) + 1
    if len(ties) > 0.02 * len(spacing) or not is_interleaved(spacing):
        return axis, []
    # The smallest step approximates the rounding unit, so the offset is within the rounding error.
    offset = spacing[spacing > 0].min() / 4
    values = axis.values.copy()
    values[ties] += direction * offset
    message = (
        f"Overlapping windows coincide at {format_count(len(ties), 'axis value')}. Both points of each "
        f"were kept, {offset:.2g} apart."
    )
    return replace(axis, values=values), [Notice("axis_ties_separated", message)]
