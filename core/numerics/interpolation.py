"""Interpolation onto another axis: never beyond the measured range, and never across a gap."""

import numpy as np
from scipy.interpolate import make_interp_spline

from core.numerics.axis import find_segments
from core.numerics.missing import interpolate_missing
from core.numerics.typing import FloatArray

# Exported axes are rounded, so two points within this fraction of the median step are equal.
POINT_TOLERANCE_STEPS = 0.05


def compute_interpolation_indices(measured: FloatArray, target: FloatArray) -> FloatArray:
    """Locate each target point on the measured axis.

    Parameters
    ----------
    measured : ndarray of shape (n_points,)
        Ascending.
    target : ndarray of shape (n_targets,)

    Returns
    -------
    ndarray of shape (n_targets,)
        Fractional indices into `measured`. NaN outside its range or inside a gap.
    """
    indices = np.interp(target, measured, np.arange(len(measured)))
    nearest = indices.round().astype(np.intp)
    tolerance = POINT_TOLERANCE_STEPS * np.median(np.diff(measured)) if len(measured) > 1 else 0.0
    is_covered = np.abs(measured[nearest] - target) <= tolerance
    indices[is_covered] = nearest[is_covered]
    for segment in find_segments(measured):
        is_covered |= (target >= measured[segment][0]) & (target <= measured[segment][-1])
    return np.where(is_covered, indices, np.nan)


def interpolate_values(values: FloatArray, indices: FloatArray) -> FloatArray:
    """Interpolate each row at fractional column indices.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_points)
    indices : ndarray of shape (n_targets,)
        An integer index returns its column, even if an adjacent cell is NaN. A NaN index gives NaN.

    Returns
    -------
    ndarray of shape (n_samples, n_targets)
    """
    finite_indices = np.nan_to_num(indices)
    below, above = np.floor(finite_indices).astype(np.intp), np.ceil(finite_indices).astype(np.intp)
    fractions = indices - below
    return values[:, below] * (1 - fractions) + values[:, above] * fractions


def interpolate_cubic(values: FloatArray, axis: FloatArray, indices: FloatArray) -> FloatArray:
    """Interpolate each row by a cubic spline per segment, which preserves band heights better than lines.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_points)
    axis : ndarray of shape (n_points,)
        Ascending.
    indices : ndarray of shape (n_targets,)
        The output of `compute_interpolation_indices`.

    Returns
    -------
    ndarray of shape (n_samples, n_targets)
        NaN where `interpolate_values` gives NaN. A segment of fewer than 4 points is interpolated linearly.
    """
    result = interpolate_values(values, indices)
    filled = np.nan_to_num(interpolate_missing(values, axis))
    for segment in find_segments(axis):
        is_inside = (indices % 1 > 0) & (indices > segment.start) & (indices < segment.stop - 1)
        if segment.stop - segment.start > 3 and is_inside.any():
            spline = make_interp_spline(axis[segment], filled[:, segment], axis=1, check_finite=False)
            cubic = spline(np.interp(indices[is_inside], np.arange(len(axis)), axis))
            result[:, is_inside] = np.where(np.isnan(result[:, is_inside]), np.nan, cubic)
    return result


def locate_row_maxima(values: FloatArray) -> FloatArray:
    """Locate the maximum of each row, by a parabola through the largest value and its neighbours.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_columns)
        Finite, with at least 3 columns.

    Returns
    -------
    ndarray of shape (n_rows,)
        Fractional column indices. A maximum in the first or last column is not interpolated.
    """
    indices = values.argmax(axis=1)
    inner = np.clip(indices, 1, values.shape[1] - 2)
    before, peak, after = np.take_along_axis(values, inner[:, None] + np.arange(-1, 2), axis=1).T
    curvature = before - 2 * peak + after
    is_interpolated = (inner == indices) & (curvature < 0)
    return indices + np.divide(
        before - after, 2 * curvature, out=np.zeros(len(values)), where=is_interpolated
    )
