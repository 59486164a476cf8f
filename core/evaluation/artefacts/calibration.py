"""Detectors of differences in axis calibration and in resolution.

Chemistry moves or broadens single bands, whereas an instrument moves or broadens all of them. Each row is
therefore compared with a reference in separate windows, and is reported only if the windows agree.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from core.evaluation.artefacts.probe import Detection, Probe
from core.evaluation.findings import Repair
from core.numerics.typing import BoolArray, FloatArray
from core.numerics.units import UNITS

WINDOW_COUNT, MIN_WINDOW_LENGTH = 12, 16
MIN_VALID_WINDOW_COUNT = 4
MIN_AGREEING_FRACTION = 0.8
MIN_WINDOW_CORRELATION = 0.9
# Windows whose slopes have less than this fraction of the largest norm contain no band.
MIN_WINDOW_NORM = 0.03
MAX_LAG = 12
# Relative to the band width, which is the norm of the slopes divided by the norm of their derivative.
MIN_RELATIVE_SHIFT, MIN_RELATIVE_BROADENING = 0.1, 0.2
# Chemistry can imitate either artefact in a few rows, so a smaller fraction needs stronger evidence.
MIN_ROW_FRACTION = 0.05


def detect_shifts(probe: Probe) -> Detection | None:
    """Detect rows whose bands are all displaced by `MIN_RELATIVE_SHIFT`, by windowed cross-correlation.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    reference, windows = _build_reference(probe)
    if len(windows) < MIN_VALID_WINDOW_COUNT:
        return None
    lagged = sliding_window_view(np.pad(reference, MAX_LAG), len(reference))[::-1]
    shifts = np.full((len(probe.slopes), len(windows)), np.nan)
    for index, window in enumerate(windows):
        correlations = _standardize_rows(probe.slopes[:, window]) @ _standardize_rows(lagged[:, window]).T
        best = correlations.argmax(axis=1).clip(1, 2 * MAX_LAG - 1)
        left, peak, right = np.take_along_axis(correlations, best[:, None] + np.array([-1, 0, 1]), axis=1).T
        valid = (
            (peak > MIN_WINDOW_CORRELATION) & (peak >= np.maximum(left, right)) & (2 * peak > left + right)
        )
        offsets = (right - left)[valid] / (2 * (2 * peak - left - right)[valid])
        shifts[valid, index] = best[valid] - MAX_LAG + offsets
    min_shift = MIN_RELATIVE_SHIFT * _compute_band_width(reference, windows)
    rows, scores = _find_consistent_rows(shifts, min_shift, tolerance=0.5)
    if not rows.any():
        return None
    largest = np.abs(scores[rows]).max()
    distance = f"{largest * np.median(np.diff(probe.axis)):.2g}{UNITS[probe.spectra.unit].suffix}"
    settings = {"max_shift": int(np.ceil(largest)) + 2} if largest > 4 else {}
    return Detection(
        "shift",
        "Spectra shifted against each other",
        f"all bands are displaced by up to {distance}, as when the calibration drifts",
        rows,
        Repair.from_step("Align", ("align", settings)),
        scores=scores,
    )


def detect_resolution_mismatch(probe: Probe) -> Detection | None:
    """Detect rows whose bands are all broader, or all sharper, by `MIN_RELATIVE_BROADENING` in variance.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    reference, windows = _build_reference(probe)
    if len(windows) < MIN_VALID_WINDOW_COUNT:
        return None
    # Convolution with a kernel of variance v adds v / 2 times the second derivative.
    curvature = np.pad(np.diff(reference, 2), 1)
    basis = np.array([reference, curvature / 2, np.gradient(reference), np.ones(len(reference))])
    variances = np.full((len(probe.slopes), len(windows)), np.nan)
    for index, window in enumerate(windows):
        slopes = probe.slopes[:, window]
        coefficients = slopes @ np.linalg.pinv(basis[:, window])
        explained = (coefficients @ basis[:, window]).var(axis=1)
        valid = (coefficients[:, 0] > 0) & (explained > MIN_WINDOW_CORRELATION * slopes.var(axis=1))
        variances[valid, index] = coefficients[valid, 1] / coefficients[valid, 0]
    min_variance = MIN_RELATIVE_BROADENING * _compute_band_width(reference, windows) ** 2
    rows, scores = _find_consistent_rows(variances, min_variance, tolerance=0.6)
    if not rows.any():
        return None
    return Detection(
        "resolution",
        "Differing resolution",
        f"all bands are {'broader' if np.median(scores[rows]) > 0 else 'sharper'} than in the rest",
        rows,
        Repair.from_step("Match", "resolution"),
        scores=scores,
    )


def _build_reference(probe: Probe) -> tuple[FloatArray, list[slice]]:
    """Return the mean slopes of the most typical third of the rows, and the windows that contain bands."""
    reference = probe.slopes[probe.correlations >= np.quantile(probe.correlations, 2 / 3)].mean(axis=0)
    length = max(len(reference) // WINDOW_COUNT, MIN_WINDOW_LENGTH)
    windows = [slice(start, start + length) for start in range(2, len(reference) - length // 2, length)]
    norms = np.array([reference[window].std() for window in windows])
    return reference, [windows[index] for index in np.flatnonzero(norms > MIN_WINDOW_NORM * norms.max())]


def _compute_band_width(reference: FloatArray, windows: list[slice]) -> float:
    slopes = [reference[window] for window in windows]
    return float(np.sqrt(sum(part.var() for part in slopes) / sum(np.diff(part).var() for part in slopes)))


def _standardize_rows(values: FloatArray) -> FloatArray:
    centred = values - values.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), np.finfo(float).tiny)


def _find_consistent_rows(
    estimates: FloatArray, min_size: float, tolerance: float
) -> tuple[BoolArray, FloatArray]:
    """Return the rows whose window estimates agree on at least `min_size`, and each row's median.

    An estimate agrees if it differs from the median by at most `tolerance` times the median. NaN marks an
    invalid window, and the median of a row with too few valid windows.
    """
    valid_counts = np.count_nonzero(~np.isnan(estimates), axis=1)
    ordered, row_indices = np.sort(estimates, axis=1), np.arange(len(estimates))
    medians = (ordered[row_indices, (valid_counts - 1) // 2] + ordered[row_indices, valid_counts // 2]) / 2
    medians[valid_counts < MIN_VALID_WINDOW_COUNT] = np.nan
    agreeing = np.abs(estimates - medians[:, None]) <= tolerance * np.abs(medians[:, None])
    is_consistent = agreeing.sum(axis=1) >= np.maximum(
        MIN_AGREEING_FRACTION * valid_counts, MIN_VALID_WINDOW_COUNT
    )
    rows = is_consistent & (np.abs(medians) >= min_size)
    if rows.mean() < MIN_ROW_FRACTION:
        rows &= (np.abs(medians) >= 3 * min_size) & (agreeing.mean(axis=1) >= MIN_AGREEING_FRACTION)
    return rows, medians
