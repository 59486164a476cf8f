"""Distinguishing cosmic-ray spikes from bands.

No band decays faster than a Gaussian. The last points of a peak therefore give a lower bound for the next
point on each side, and a peak whose neighbours are significantly below that bound is a spike.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d
from scipy.special import pdtrik

from core.numerics.missing import interpolate_missing
from core.numerics.typing import BoolArray, FloatArray, IntArray
from core.spectra import Spectra

STD_PER_MEDIAN_DIFFERENCE = 1.048  # for Gaussian noise: 1 / (0.6745 * sqrt(2))
ROW_CHUNK_SIZE = 256
# The background under a peak is a parabola through this many points on each side, beyond its neighbours.
BACKGROUND_POINT_COUNT = 3
# y[i - 1] * y[i + 1] / y[i]^2 of a Gaussian with a full width at half maximum of 2 points.
MIN_BAND_DECAY = 0.25
# The two neighbours of a spike sum to less than this fraction of the bound, and less by MIN_DEFICIT
# standard deviations of the noise.
MAX_NEIGHBOUR_FRACTION = 0.4
MIN_DEFICIT = 4.0
END_POINT_MARGIN = 3.0  # in standard deviations of the noise
# A peak at the position of a recurring band is a spike only above this multiple of the band's height.
MIN_HEIGHT_OVER_BAND = 3.0
# The probability that a spike is kept because other spikes coincide with it by chance.
COINCIDENCE_PROBABILITY = 0.02


class _Peaks(NamedTuple):
    """Narrow local maxima. `windows` has the values around each, with the maximum in the middle column."""

    rows: IntArray
    columns: IntArray
    heights: FloatArray
    noise: FloatArray
    windows: FloatArray

    def take(self, mask: BoolArray) -> _Peaks:
        return _Peaks(
            self.rows[mask], self.columns[mask], self.heights[mask], self.noise[mask], self.windows[mask]
        )


def compute_band_heights(spectra: Spectra, threshold: float, width: int) -> FloatArray:
    """Compute the height of the narrow peaks that recur more often than spikes coincide.

    Parameters
    ----------
    spectra : Spectra
    threshold : float
        Minimum peak height, in standard deviations of the noise.
    width : int
        Maximum spike width, in points.

    Returns
    -------
    ndarray of shape (n_features,)
        0 where no peak recurs within one point.
    """
    values = interpolate_missing(spectra.values, spectra.axis)
    columns, heights, spike_count = [np.empty(0, np.intp)], [np.empty(0)], 0
    for segment in spectra.segments:
        for peaks in _iter_peaks(values[:, segment], threshold, width):
            spike_count += sum(len(indices) for indices, _, _ in _iter_spikes(peaks, threshold, width))
            columns += [peaks.columns + segment.start + offset for offset in (-1, 0, 1)]
            heights += [peaks.heights] * 3
    rate = 3 * max(spike_count - 1, 0) / len(spectra.axis)
    min_count = 2 + (int(np.ceil(pdtrik(1 - COINCIDENCE_PROBABILITY, rate))) if rate else 0)
    all_columns, all_heights = np.concatenate(columns), np.concatenate(heights)
    order = np.lexsort((-all_heights, all_columns))
    edges = np.searchsorted(all_columns[order], np.arange(len(spectra.axis) + 1))
    recurs = np.diff(edges) >= min_count
    band_heights = np.zeros(len(spectra.axis))
    band_heights[recurs] = all_heights[order[edges[:-1][recurs] + min_count - 1]]
    return band_heights


def replace_abrupt_peaks(values: FloatArray, band_heights: FloatArray, threshold: float, width: int) -> None:
    """Replace each spike in place by the background under it.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_points)
        One axis segment. A row is complete or all NaN.
    band_heights : ndarray of shape (n_points,)
        The output of `compute_band_heights`.
    threshold : float
        Minimum spike height, in standard deviations of the noise.
    width : int
        Maximum spike width, in points.
    """
    for all_peaks in _iter_peaks(values, threshold, width):
        peaks = all_peaks.take(all_peaks.heights > MIN_HEIGHT_OVER_BAND * band_heights[all_peaks.columns])
        for indices, offsets, background in _iter_spikes(peaks, threshold, width):
            columns = np.clip(peaks.columns[indices, None] + offsets, 0, values.shape[1] - 1)
            values[peaks.rows[indices, None], columns] = background


def replace_median_outliers(values: FloatArray, threshold: float, width: int) -> None:
    """Replace in place each point that exceeds the running median by 1.5 times the height of its flanks.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_points)
        One axis segment. A row is complete or all NaN.
    threshold : float
        Minimum spike height, in standard deviations of the noise.
    width : int
        Maximum spike width, in points.
    """
    window = 2 * width + 1
    if values.shape[1] < window:
        return
    for spectrum in values:
        median = median_filter(np.nan_to_num(spectrum), window, mode="mirror")
        flank_height = median - minimum_filter1d(spectrum, window + 2, mode="mirror")
        noise = STD_PER_MEDIAN_DIFFERENCE * np.median(np.abs(np.diff(spectrum)))
        spikes = spectrum - median > np.maximum(threshold * noise, 1.5 * flank_height)
        spectrum[spikes] = median[spikes]


def _iter_peaks(values: FloatArray, threshold: float, width: int) -> Iterator[_Peaks]:
    """Yield, by chunk of rows, the local maxima that are `threshold` above the morphological opening."""
    margin, opening_size = width + BACKGROUND_POINT_COUNT, width + 1 + width % 2
    if values.shape[1] <= 2 * width:
        return
    for start in range(0, len(values), ROW_CHUNK_SIZE):
        chunk = np.nan_to_num(values[start : start + ROW_CHUNK_SIZE])
        steps = np.abs(np.diff(chunk))
        middle = steps.shape[1] // 2
        steps.partition(middle, axis=1)
        # The median step of sparse counts is 0.
        noise = STD_PER_MEDIAN_DIFFERENCE * np.where(steps[:, middle], steps[:, middle], steps.mean(axis=1))
        padded = np.pad(chunk, ((0, 0), (margin, margin)), "median", stat_length=2 * width + 1)
        is_maximum = (chunk > padded[:, margin - 1 : -margin - 1]) & (
            chunk >= padded[:, margin + 1 : 1 - margin]
        )
        # A necessary condition that is cheaper than the opening: the height above two distant points.
        lower = np.minimum(
            padded[:, margin - width : -margin - width], padded[:, margin + width : width - margin]
        )
        rows, columns = np.nonzero(is_maximum & (chunk - lower > threshold / 2 * noise[:, None]))
        windows = padded[rows[:, None], columns[:, None] + np.arange(2 * margin + 1)]
        opening = maximum_filter1d(minimum_filter1d(windows, opening_size), opening_size)
        peaks = _Peaks(rows + start, columns, (windows - opening)[:, margin], noise[rows], windows)
        yield peaks.take(peaks.heights > threshold * peaks.noise)


def _iter_spikes(
    peaks: _Peaks, threshold: float, width: int
) -> Iterator[tuple[IntArray, IntArray, FloatArray]]:
    """Yield, by extent, the indices of the spikes in `peaks`, their column offsets and their background."""
    is_pending = np.ones(len(peaks.rows), dtype=bool)
    outer_count = BACKGROUND_POINT_COUNT + 1
    # Widest first, so that the low edge of a spike is replaced with it.
    for length in range(width, 0, -1):
        for first in range(1 - length, 1):
            start = peaks.windows.shape[1] // 2 + first - outer_count
            window = peaks.windows[:, start : start + length + 2 * outer_count]
            background = window @ _build_background_matrix(length, 2)
            # Among crowded bands, a parabola can fit the background points by chance. A line does not.
            roughness = _compute_background_error(window - window @ _build_background_matrix(length, 1), 1)
            min_heights = threshold * np.maximum(peaks.noise, roughness)
            is_spike = is_pending & _is_abrupt(window - background, peaks.noise, min_heights)
            is_pending &= ~is_spike
            offsets = np.arange(first, first + length)
            yield np.flatnonzero(is_spike), offsets, background[is_spike, outer_count:-outer_count]


@cache
def _build_background_matrix(length: int, degree: int) -> FloatArray:
    """Build the matrix that maps a window around `length` points to the polynomial through its ends."""
    terms = np.vander(np.linspace(-1, 1, length + 2 * BACKGROUND_POINT_COUNT + 2), degree + 1)
    outer_terms = terms.copy()
    outer_terms[BACKGROUND_POINT_COUNT:-BACKGROUND_POINT_COUNT] = 0
    return (terms @ np.linalg.pinv(outer_terms)).T


def _compute_background_error(residuals: FloatArray, degree: int) -> FloatArray:
    """Compute each row's standard error at the background points, for a polynomial of `degree`."""
    count = BACKGROUND_POINT_COUNT
    squares = (residuals[:, :count] ** 2 + residuals[:, -count:] ** 2).sum(axis=1)
    return np.sqrt(squares / (2 * count - degree - 1))


def _is_abrupt(excess: FloatArray, noise: FloatArray, min_heights: FloatArray) -> BoolArray:
    """Test each row of `excess`: background points, a neighbour, the peak, a neighbour, background points."""
    count = BACKGROUND_POINT_COUNT
    peak = excess[:, count + 1 : -count - 1]
    neighbours = np.abs(excess[:, count]) + np.abs(excess[:, -count - 1])
    error = np.maximum(noise, _compute_background_error(excess, 2))
    is_raised = (peak.min(axis=1) > MIN_DEFICIT * error) & (peak.max(axis=1) > min_heights)
    # The bound of a wide peak rises steeply with the noise in its end points, so they are underestimated.
    peak = np.where(is_raised[:, None], peak - END_POINT_MARGIN * error[:, None] * (peak.shape[1] > 2), 1)
    bound = _compute_neighbour_bound(peak) + _compute_neighbour_bound(peak[:, ::-1])
    return (
        is_raised & (neighbours < MAX_NEIGHBOUR_FRACTION * bound) & (bound - neighbours > MIN_DEFICIT * error)
    )


def _compute_neighbour_bound(peak: FloatArray) -> FloatArray:
    """Extrapolate a Gaussian to the point before the first column of `peak`."""
    if peak.shape[1] == 1:
        return np.sqrt(MIN_BAND_DECAY) * peak[:, 0]
    decay = peak[:, 0] * peak[:, 2] / peak[:, 1] ** 2 if peak.shape[1] > 2 else 0
    return np.minimum(np.clip(decay, MIN_BAND_DECAY, 1) * peak[:, 0] / peak[:, 1], 1) * peak[:, 0]
