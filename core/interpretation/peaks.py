"""The peaks at which each cluster differs from the other samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks
from scipy.stats import t as student_t

from core.interpretation.display import DisplaySpectra
from core.metrics.centroids import compute_centroids
from core.numerics.ordering import compute_canonical_order
from core.numerics.typing import FloatArray, IntArray
from core.preprocessing.scatter_model import build_polynomial_terms

PEAK_COLUMNS = {"cluster": int, "position": float, "effect": float, "difference": float, "width": float}
MAX_PEAK_COUNT = 5  # Per cluster.
MAX_CANDIDATE_COUNT = 10  # Per cluster and sign.
MIN_EFFECT = 0.8  # Cohen's convention for a large effect.
# A peak is omitted if its height is below this fraction of the cluster's highest reported peak.
MIN_RELATIVE_HEIGHT = 0.08
# An extremum is a valley between peaks of the other sign if it is this many times deeper than it is high.
MAX_VALLEY_RATIO = 1.5
# The expected number of false peaks per cluster, for clusters that are independent of the noise.
FALSE_PEAK_RATE = 0.002
# Halving a standard normal sample separates the means by 1.6, and cutting off its top 10% by 2.0.
SLICING_CONTRAST = 2.0
MAX_SLICING_CONTRAST = 3.0
# A cluster with one real peak is no slice of noise, so its further peaks need this fraction of that margin.
CONFIRMED_SLICING_WEIGHT = 0.5
# The noise floor of a peak is measured at these offsets from it, in peak widths.
NOISE_OFFSETS = np.arange(-8, 8.5, 0.5)
MAX_NOISE_SAMPLE_COUNT = 400
# A larger multiple of the mean spectrum in a difference is chemistry, and not a difference of scale.
MAX_SCALE_DIFFERENCE = 0.5
# With fewer bands, a change of scale cannot be told from a change of one band.
MIN_SCALE_BAND_COUNT = 3
CURVATURE_SIGMA_FRACTION = 0.005  # Of the number of points.
ROBUST_ITERATION_COUNT = 15


class _Peak(NamedTuple):
    position: float
    effect: float
    difference: float
    width: float


@dataclass(frozen=True)
class _Candidate:
    """An extremum of a difference spectrum. `index` and `width` (FWHM) are in points."""

    index: int
    width: int
    height: float
    segment: slice


class _BandStatistics:
    """The cluster means, and within-cluster residuals from which band variances are computed."""

    def __init__(self, display: DisplaySpectra) -> None:
        values, specimens = display.spectra.values, display.spectra.replicates
        labels, self.clusters = pd.factorize(display.clusters, sort=True)
        self.means, self.sizes = compute_centroids(values, labels), np.bincount(labels)
        self.specimen_counts = pd.Series(specimens).groupby(labels).nunique().to_numpy()
        self.degrees_of_freedom = max(len(values) - len(self.sizes), 1)
        rows = compute_canonical_order(values)[:: -(-len(values) // MAX_NOISE_SAMPLE_COUNT)]
        correction = np.sqrt(len(values) / max(len(values) - len(self.sizes), 1))
        self.residuals = correction * (values[rows] - self.means[labels[rows]])
        self.cumulative_residuals = _accumulate(self.residuals)
        self.min_deviation = 1e-9 * float(np.abs(self.means).max()) + np.finfo(float).tiny

    def compute_other_mean(self, label: int) -> FloatArray:
        return np.average(self.means, axis=0, weights=self.sizes * (np.arange(len(self.sizes)) != label))

    def compute_standard_error(self, label: int) -> float:
        """The standard error of the effect size."""
        count = self.specimen_counts[label]
        return float(np.sqrt(1 / count + 1 / (self.specimen_counts.sum() - count)))

    def compute_deviations(self, residuals: FloatArray) -> FloatArray:
        return np.sqrt(np.mean(residuals**2, axis=0)).clip(self.min_deviation)

    def compute_critical_value(self, test_count: float) -> float:
        return float(student_t.isf(FALSE_PEAK_RATE / test_count / 2, self.degrees_of_freedom))


def find_cluster_peaks(display: DisplaySpectra) -> pd.DataFrame:
    """Find the peaks of each cluster's difference from the mean of the other samples.

    Parameters
    ----------
    display : DisplaySpectra

    Returns
    -------
    DataFrame
        A row per peak, in descending order of absolute effect. `effect` is the difference in band height,
        in pooled within-cluster standard deviations. `difference` is in the unit of the values, and
        `position` and `width` (FWHM) in the unit of the axis. A plain table has a row per feature instead.
    """
    rows = []
    statistics = _BandStatistics(display)
    iterate_peaks = _iterate_features if display.spectra.is_table else _iterate_peaks
    for label, cluster in enumerate(statistics.clusters if len(statistics.clusters) > 1 else []):
        peaks = sorted(iterate_peaks(display, statistics, label), key=_compute_priority, reverse=True)
        rows += [(cluster, *peak) for peak in peaks[:MAX_PEAK_COUNT]]
    table = pd.DataFrame(rows, columns=list(PEAK_COLUMNS)).astype(PEAK_COLUMNS)
    return table.sort_values("effect", key=np.abs, ascending=False, kind="stable", ignore_index=True)


def _compute_priority(peak: _Peak) -> float:
    """The effect alone would prefer a faint, quiet band to the one that dominates the spectrum."""
    return abs(peak.effect) * (1.0 if np.isnan(peak.width) else abs(peak.difference) ** 0.5)


def _iterate_features(display: DisplaySpectra, statistics: _BandStatistics, label: int) -> Iterator[_Peak]:
    difference = statistics.means[label] - statistics.compute_other_mean(label)
    effects = difference / statistics.compute_deviations(statistics.residuals)
    limit = statistics.compute_critical_value(len(effects)) * statistics.compute_standard_error(label)
    limit += _compute_slicing_contrast(statistics.compute_critical_value(len(effects)), len(effects))
    for index in np.flatnonzero(np.abs(effects) >= max(limit, MIN_EFFECT)):
        yield _Peak(display.spectra.axis[index], effects[index], difference[index], np.nan)


def _iterate_peaks(display: DisplaySpectra, statistics: _BandStatistics, label: int) -> Iterator[_Peak]:
    axis, other_mean = display.spectra.axis, statistics.compute_other_mean(label)
    difference = statistics.means[label] - other_mean
    corrected = _remove_scale_difference(difference, other_mean, axis)
    if not (display.is_normalized or _differs_in_scale(difference, corrected, other_mean)):
        corrected = difference
    cumulative_differences = _accumulate(np.stack([difference, corrected]))
    accepted: list[_Candidate] = []
    for candidate in _find_candidates(corrected, display.spectra.segments):
        if accepted and abs(candidate.height) < MIN_RELATIVE_HEIGHT * abs(accepted[0].height):
            return
        if any(_is_duplicate(candidate, other) for other in accepted):
            continue
        # The correction may remove a peak but not create one, so the height nearest to 0 counts.
        heights = _measure_bands(cumulative_differences, np.array([candidate.index]), candidate)
        height = float(np.clip(0, heights.min(), heights.max()))
        if abs(height) > MAX_VALLEY_RATIO * abs(candidate.height):
            continue
        slicing_weight = CONFIRMED_SLICING_WEIGHT if accepted else 1.0
        effect = _test_band(statistics, label, candidate, height, slicing_weight)
        if effect * candidate.height > 0:
            accepted.append(candidate)
            step = np.gradient(axis[candidate.segment])[candidate.index - candidate.segment.start]
            yield _Peak(axis[candidate.index], effect, candidate.height, candidate.width * step)


def _is_duplicate(first: _Candidate, second: _Candidate) -> bool:
    return first.height * second.height > 0 and 2 * abs(first.index - second.index) <= second.width


def _test_band(
    statistics: _BandStatistics, label: int, candidate: _Candidate, height: float, slicing_weight: float
) -> float:
    """Return the effect size of a band, or 0 if sampling error or clustered noise can produce it."""
    segment, point_count = candidate.segment, statistics.means.shape[1]
    offsets = (NOISE_OFFSETS * candidate.width).round().astype(int)
    indices = np.unique((candidate.index + offsets).clip(segment.start + 1, segment.stop - 2))
    band_residuals = _measure_bands(statistics.cumulative_residuals, indices, candidate)
    deviations = statistics.compute_deviations(band_residuals)
    deviation = deviations[np.abs(indices - candidate.index).argmin()]

    # Clustering makes the means differ even on noise, and more so the fewer independent bands it has.
    critical_value = statistics.compute_critical_value(max(point_count / candidate.width, 1))
    band_count = _count_independent_columns(band_residuals / deviations) * point_count / (np.ptp(indices) + 1)
    sampling_limit = critical_value * statistics.compute_standard_error(label)
    noise_floor = max(np.median(deviations), _estimate_white_noise(statistics, candidate))
    slicing_limit = slicing_weight * _compute_slicing_contrast(critical_value, band_count)
    noise_limit = noise_floor * (sampling_limit + slicing_limit)
    is_real = abs(height) >= max(noise_limit, deviation * max(sampling_limit, MIN_EFFECT))
    return height / deviation if is_real else 0.0


def _count_independent_columns(standardized: FloatArray) -> float:
    """The participation ratio of the correlation matrix, corrected for sampling error."""
    row_count, column_count = standardized.shape
    mean_square = np.mean((standardized.T @ standardized / row_count) ** 2)
    return 1 / max(mean_square - 1 / row_count, 1 / column_count)


def _compute_slicing_contrast(critical_value: float, dimension_count: float) -> float:
    """The largest difference, in standard deviations, that splitting isotropic noise gives one dimension."""
    return min(critical_value * SLICING_CONTRAST / np.sqrt(dimension_count), MAX_SLICING_CONTRAST)


def _estimate_white_noise(statistics: _BandStatistics, candidate: _Candidate) -> float:
    """The standard deviation that local point-to-point noise gives a band height."""
    radius = max(candidate.width, 2)
    window = statistics.residuals[:, max(candidate.index - radius, 0) : candidate.index + radius + 1]
    point_variance = np.mean(np.diff(window, n=2) ** 2) / 6
    return float(np.sqrt(1.5 * point_variance / (2 * _get_box_radius(candidate) + 1)))


def _find_candidates(difference: FloatArray, segments: list[slice]) -> list[_Candidate]:
    """Return the most prominent maxima above 0 and minima below 0, highest first."""
    candidates = []
    for segment in segments:
        for sign in (1, -1):
            signal = sign * difference[segment]
            smoothed = gaussian_filter1d(signal, 1)
            indices, properties = find_peaks(smoothed, height=0, width=0)
            heights = np.minimum(properties["peak_heights"], properties["prominences"])
            for rank in np.argsort(-heights, kind="stable")[:MAX_CANDIDATE_COUNT]:
                width = _measure_width(smoothed, indices[rank], heights[rank])
                index = segment.start + _refine_position(signal, indices[rank], width)
                candidates.append(_Candidate(index, width, sign * heights[rank], segment))
    return sorted(candidates, key=lambda candidate: -abs(candidate.height))


def _measure_width(signal: FloatArray, index: int, height: float) -> int:
    below = np.flatnonzero(signal < signal[index] - height / 2)
    left, right = below[below < index].max(initial=0), below[below > index].min(initial=len(signal) - 1)
    return max(int(right - left - 1), 2)


def _refine_position(signal: FloatArray, index: int, width: int) -> int:
    """Return the maximum near `index` after smoothing in proportion to `width`, which averages out noise."""
    start, stop = max(index - 2 * width, 0), min(index + 2 * width + 1, len(signal))
    smoothed = gaussian_filter1d(signal[start:stop], width / 6, mode="nearest")
    is_near = np.abs(np.arange(start, stop) - index) <= width / 3
    return start + int(np.where(is_near, smoothed, -np.inf).argmax())


def _accumulate(values: FloatArray) -> FloatArray:
    return np.pad(values.cumsum(axis=1), ((0, 0), (1, 0)))


def _get_box_radius(candidate: _Candidate) -> int:
    return candidate.width // 3


def _measure_bands(cumulative: FloatArray, indices: IntArray, candidate: _Candidate) -> FloatArray:
    """Return, per row and index, the mean around the index less the means one width to each side."""
    segment, radius = candidate.segment, _get_box_radius(candidate)

    def average_boxes(offset: int) -> FloatArray:
        centres = (indices + offset).clip(segment.start, segment.stop - 1)
        starts, stops = (centres - radius).clip(segment.start), (centres + radius + 1).clip(max=segment.stop)
        return (cumulative[:, stops] - cumulative[:, starts]) / (stops - starts)

    return average_boxes(0) - (average_boxes(-candidate.width) + average_boxes(candidate.width)) / 2


def _remove_scale_difference(difference: FloatArray, reference: FloatArray, axis: FloatArray) -> FloatArray:
    """Subtract the multiple of `reference` and the baseline that scatter or normalisation introduces.

    The multiple is fitted to second derivatives, which a smooth background does not affect.
    """
    sigma = max(CURVATURE_SIGMA_FRACTION * len(axis), 2)
    smoothed = gaussian_filter1d(np.stack([reference, difference]), sigma)
    margin = min(round(2 * sigma), len(axis) // 4)
    curvatures = np.diff(smoothed[:, margin : len(axis) - margin], n=2)
    if (scale := _fit_robustly(curvatures[:1].T, curvatures[1]).item()) ** 2 > MAX_SCALE_DIFFERENCE**2:
        return difference
    corrected, polynomials = difference - scale * reference, build_polynomial_terms(axis, 2).T
    return corrected - polynomials @ _fit_robustly(polynomials, corrected)


def _fit_robustly(design: FloatArray, target: FloatArray) -> FloatArray:
    """Iteratively reweighted least squares with Cauchy weights, which ignores the changed bands."""
    weights, min_residual = np.ones(len(target)), 1e-6 * np.abs(target).max(initial=0) or 1.0
    for _ in range(ROBUST_ITERATION_COUNT):
        weighted = design.T * weights
        coefficients = np.linalg.lstsq(weighted @ design, weighted @ target)[0]
        residuals = np.abs(target - design @ coefficients)
        weights = 1 / (1 + (residuals / max(np.median(residuals), min_residual)) ** 2)
    return coefficients


def _differs_in_scale(difference: FloatArray, corrected: FloatArray, reference: FloatArray) -> bool:
    """Whether a scale factor explains most of `difference`, over enough bands of `reference`."""
    band_count = len(find_peaks(reference, prominence=MIN_RELATIVE_HEIGHT * np.ptp(reference))[0])
    return bool(band_count >= MIN_SCALE_BAND_COUNT and 1.5 * np.std(corrected) < np.std(difference))
