"""Imputation along the axis."""

from typing import ClassVar, Literal

import numpy as np
from numba import njit

from core.base import declare_setting
from core.imputation.base import Imputer
from core.imputation.donors import draw_donors, find_nearest_donors
from core.numerics.axis import find_segments
from core.numerics.missing import interpolate_missing
from core.numerics.typing import FloatArray, IntArray

SHAPE_DONOR_COUNT = 5
DISTANCE_POINT_COUNT = 250  # Adjacent points are correlated, so distances use a subsample of this size.


class Interpolation(Imputer):
    """Interpolate between the observed points on either side of each run of missing values.

    Linear interpolation truncates a band, often by more than the samples differ. By default a run takes the
    shape of the nearest spectra, with the offset and slope that match the observed points.

    Parameters
    ----------
    shape : {"similar", "straight"}, default="similar"
        "straight" is linear interpolation.
    """

    name: ClassVar[str] = "interpolate"
    title: ClassVar[str] = "Interpolation"
    description: ClassVar[str] = "Join the points on either side of a gap, in the shape of similar spectra."
    position: ClassVar[int] = 10
    needs_spectra: ClassVar[bool] = True

    shape: Literal["similar", "straight"] = declare_setting(
        "similar", "Shape", "Follow similar spectra, or draw straight lines, which cut off the tips of bands."
    )

    def learn(self, values: FloatArray) -> None:
        self.axis_ = np.asarray(np.arange(values.shape[1]) if self.axis is None else self.axis, dtype=float)
        if self.shape == "similar":
            self.donors_ = draw_donors(values, self.random_state)

    def estimate(self, values: FloatArray, columns: IntArray) -> FloatArray:
        if self.shape == "similar":
            values = self._fill_from_donors(values)
        return interpolate_missing(values, self.axis_).take(columns, axis=1)

    def _fill_from_donors(self, values: FloatArray) -> FloatArray:
        subsample = np.s_[:, :: max(len(self.axis_) // DISTANCE_POINT_COUNT, 1)]
        centre = self.means_[None][subsample]
        incomplete_rows = np.flatnonzero(np.isnan(values).any(axis=1))
        filled = values.copy()
        for rows, order in find_nearest_donors(
            values[subsample] - centre, incomplete_rows, self.donors_[subsample] - centre
        ):
            for segment in find_segments(self.axis_):
                _fill_segment(filled, rows, order, self.donors_, self.axis_, segment.start, segment.stop)
        return filled


@njit(cache=True, nogil=True)
def _fill_segment(
    values: FloatArray,
    rows: IntArray,
    order: IntArray,
    donors: FloatArray,
    axis: FloatArray,
    segment_start: int,
    segment_stop: int,
) -> None:
    """Fill each run of NaN in `values[rows, segment_start:segment_stop]` in place."""
    for index, row in enumerate(rows):
        spectrum, start = values[row], segment_start
        while start < segment_stop:
            stop = start
            while stop < segment_stop and np.isnan(spectrum[stop]):
                stop += 1
            # At a segment end, one observed point is both anchors. An all-NaN segment has none (-1).
            left = start - 1 if start > segment_start else stop if stop < segment_stop else -1
            right = stop if stop < segment_stop else left
            for column in range(start, stop):
                fraction = (axis[column] - axis[left]) / (axis[right] - axis[left]) if left != right else 0.0
                spectrum[column] = _estimate_point(
                    spectrum, donors, order[index], column, left, right, fraction
                )
            start = stop + 1


@njit(cache=True, nogil=True, inline="always")
def _estimate_point(
    spectrum: FloatArray,
    donors: FloatArray,
    order: IntArray,
    column: int,
    left: int,
    right: int,
    fraction: float,
) -> float:
    """Average the estimates of the nearest donors observed at `column`, `left` and `right`."""
    total, donor_count = 0.0, 0
    for donor in order:
        if donor < 0 or donor_count == SHAPE_DONOR_COUNT:
            break
        value = donors[donor, column]
        if left >= 0:
            value += (1 - fraction) * (spectrum[left] - donors[donor, left])
            value += fraction * (spectrum[right] - donors[donor, right])
        if not np.isnan(value):
            total += value
            donor_count += 1
    return total / donor_count if donor_count else np.nan
