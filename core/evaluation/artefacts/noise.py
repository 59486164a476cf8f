"""Detectors of noisy ends and of spectra with little signal."""

import numpy as np
from scipy.ndimage import median_filter

from core.evaluation.artefacts.probe import (
    MAX_EXCLUDED_FRACTION,
    STD_PER_MEDIAN_SECOND_DIFFERENCE,
    Detection,
    Probe,
)
from core.evaluation.findings import Repair

MIN_END_NOISE, MIN_END_NOISE_RATIO = 0.015, 5
MIN_END_LENGTH = 5
# The range of pure noise is about 6 standard deviations, so `Probe.noise` is at most about 0.17.
MAX_NOISE = 0.06


def detect_noisy_ends(probe: Probe) -> Detection | None:
    """Detect ends whose noise exceeds `MIN_END_NOISE`, and `MIN_END_NOISE_RATIO` times the median.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    # Subtracting the next row cancels the sharp bands that rows share.
    second_differences = np.diff(probe.normalized[:: max(len(probe.values) // 40, 1)], 2, axis=1)
    if len(second_differences) < 3:
        return None
    noise = np.median(np.abs(np.diff(second_differences, axis=0)), axis=0) / np.sqrt(2)
    noise = median_filter(STD_PER_MEDIAN_SECOND_DIFFERENCE * np.pad(noise, 1, mode="edge"), 9, mode="mirror")
    threshold = max(MIN_END_NOISE, MIN_END_NOISE_RATIO * float(np.median(noise)))
    columns = np.zeros(len(noise), dtype=bool)
    for direction in (1, -1):
        profile = noise[::direction][: len(noise) // 3]
        # The end extends to where the noise has fallen to half of the threshold, on balance.
        length = int(np.argmax(np.cumsum(np.where(profile > threshold / 2, 1, -1)))) + 1
        if np.count_nonzero(profile[:length] > threshold) >= MIN_END_LENGTH:
            columns[::direction][:length] = True
    if not columns.any():
        return None
    regions = probe.find_regions(columns)
    ratio = np.median(noise[columns]) / max(float(np.median(noise)), 1e-6)
    detail = f"the noise at {probe.format_regions(regions)} is {ratio:,.0f} times that elsewhere"
    rows = np.ones(len(probe.values), dtype=bool)
    return Detection("noisy_ends", "Noisy ends", detail, rows, Repair.from_regions(regions), regions)


def detect_low_signal(probe: Probe) -> Detection | None:
    """Detect rows whose noise exceeds `MAX_NOISE` of their range.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    rows = probe.noise > MAX_NOISE
    if not rows.any():
        return None
    detail = f"the noise is {np.median(probe.noise[rows]):.0%} of the range"
    if rows.mean() > MAX_EXCLUDED_FRACTION:
        repair = Repair.from_step("Smooth", "savgol", "bin", is_automatic=True)
        return Detection("low_signal", "Low signal-to-noise", detail, rows, repair, scores=probe.noise)
    rows &= probe.noise > 2 * np.median(probe.noise)
    return Detection("low_signal", "Low signal-to-noise", detail, rows) if rows.any() else None
