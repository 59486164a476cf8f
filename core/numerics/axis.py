"""Segments, runs and bands of a spectral axis."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from core.numerics.typing import BoolArray, FloatArray, IntArray

# Closed ranges of axis values, each (low, high).
Bands = tuple[tuple[float, float], ...]

# A step above this multiple of the local median step is a gap.
GAP_THRESHOLD_STEPS = 3.5
# Rounding is recognised on at least this many points, if they are within this fraction of their last digit
# of a smooth curve. It exceeds 0.5 because the curve is a least-squares estimate.
MIN_ROUNDED_POINT_COUNT = 20
MAX_ROUNDING_ERROR = 0.7


def find_segments(axis: FloatArray) -> list[slice]:
    """Split an axis at its gaps. Nothing is smoothed or interpolated across a gap.

    Parameters
    ----------
    axis : ndarray of shape (n_points,)

    Returns
    -------
    list of slice
    """
    steps = np.abs(np.diff(axis))
    # A local median, because a grid that is uniform in wavelength is not uniform in wavenumber.
    typical_steps = median_filter(steps, size=9, mode="mirror")
    if len(steps) < 5:
        typical_steps = np.full_like(steps, steps.min(initial=np.inf))
    edges = [0, *(np.flatnonzero(steps > GAP_THRESHOLD_STEPS * typical_steps) + 1).tolist(), len(axis)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def restore_rounded_axis(axis: FloatArray) -> FloatArray:
    """Estimate the values that an axis had before it was rounded for export.

    Parameters
    ----------
    axis : ndarray of shape (n_points,)
        One ascending segment.

    Returns
    -------
    ndarray of shape (n_points,)
        The lowest polynomial of the index, up to a cubic, that rounds to `axis`. `axis` if there is none.
    """
    steps = np.diff(axis)
    if len(axis) < MIN_ROUNDED_POINT_COUNT or np.ptp(steps) <= 1e-9 * steps.max():
        return axis
    # With a fixed number of significant digits, the last digit differs between powers of ten.
    exponents, last_digits = np.floor(np.log10(np.maximum(np.abs(axis), 1))), np.zeros(len(axis))
    for exponent in np.unique(exponents):
        values = axis[exponents == exponent]
        decimals = (count for count in range(7) if np.abs(values - values.round(count)).max() < 1e-9)
        last_digits[exponents == exponent] = 10.0 ** -next(decimals, 7)
    # If the step equals the last digit, one or two longer steps are omitted points.
    if steps.min() < 1.5 * last_digits.min() and np.count_nonzero(steps > 1.5 * steps.min()) < 3:
        return axis
    indices = np.arange(len(axis))
    for degree in (1, 2, 3):
        fitted = np.polynomial.Polynomial.fit(indices, axis, degree)(indices)
        if (np.abs(fitted - axis) <= MAX_ROUNDING_ERROR * last_digits).all():
            return fitted
    return axis


def is_wavenumber_axis(axis: FloatArray) -> bool:
    """Test whether an axis without a unit can only be in cm-1.

    Parameters
    ----------
    axis : ndarray of shape (n_points,)
        Ascending.

    Returns
    -------
    bool
        False if it is ambiguous: 1100, 1102, ..., 2498 may be nm.
    """
    if len(axis) < 50 or axis[0] < 30 or not 1_750 < axis[-1] < 16_000:
        return False
    if axis[-1] > 2_800:  # Above any near-infrared wavelength range.
        return True
    # A Fourier-transform instrument has a non-integer step, set by its laser's wavelength.
    twenty_steps = np.median(axis[20:] - axis[:-20])
    return bool(twenty_steps > 9 and abs(twenty_steps - round(twenty_steps)) > 0.02 and axis[-1] < 2_100)


def compute_band_mask(axis: FloatArray, bands: Bands) -> BoolArray:
    """Test which points lie in at least one band.

    Parameters
    ----------
    axis : ndarray of shape (n_points,)
    bands : tuple of (float, float)
        Closed intervals, with their ends in either order.

    Returns
    -------
    ndarray of shape (n_points,)
    """
    mask = np.zeros(len(axis), dtype=bool)
    for band in bands:
        mask |= (axis >= min(band)) & (axis <= max(band))
    return mask


def find_runs(axis: FloatArray, points: IntArray) -> list[slice]:
    """Group point indices into runs of consecutive points within one segment.

    Parameters
    ----------
    axis : ndarray of shape (n_points,)
    points : ndarray of int

    Returns
    -------
    list of slice
    """
    is_selected = np.zeros(len(axis), dtype=bool)
    is_selected[points] = True
    runs = []
    for segment in find_segments(axis):
        edges = np.flatnonzero(np.diff(is_selected[segment], prepend=False, append=False)) + segment.start
        runs += [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
    return runs


def find_bands(axis: FloatArray, points: IntArray) -> Bands:
    """Return the first and last axis value of each run that `find_runs(axis, points)` gives."""
    return tuple((float(axis[run.start]), float(axis[run.stop - 1])) for run in find_runs(axis, points))
