"""Detectors of additive backgrounds: interference fringes and fluorescence."""

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from core.evaluation.artefacts.probe import Detection, Probe
from core.evaluation.findings import Repair
from core.numerics.units import UNITS
from core.preprocessing.fringes import find_fringes

# Bands are narrower than this fraction of the axis, and the background is broader.
BACKGROUND_WINDOW_FRACTION = 1 / 12
MIN_BACKGROUND_RATIO = 2.0
# The ratio of the band heights at a quarter of the window and at the full window. Broad bands give less.
MIN_SHARPNESS = 0.45


def detect_fringes(probe: Probe) -> Detection | None:
    """Detect a sinusoid that spans the longest segment of the axis.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    segment = max(probe.spectra.segments, key=lambda segment: segment.stop - segment.start)
    rows, frequencies, amplitudes = find_fringes(probe.values[:, segment])
    if not rows.any():
        return None
    period = 2 * np.pi / np.median(frequencies[rows]) * np.median(np.diff(probe.axis))
    return Detection(
        "fringes",
        "Interference fringes",
        f"a ripple with a period of {period:.3g}{UNITS[probe.spectra.unit].suffix}, as a thin film causes",
        rows,
        Repair.from_step("Remove", "defringe"),
        scores=np.where(rows, amplitudes, 0.0),
    )


def detect_fluorescence(probe: Probe) -> Detection | None:
    """Detect sharp bands on a background whose range is `MIN_BACKGROUND_RATIO` times their height.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    if not probe.may_be_raman or probe.spectra.unit in ("nm", "um"):
        return None
    # Without a stated quantity, a Raman spectrum is recognised by counts >= 200 or an axis from <= 350.
    if not probe.spectra.quantity and probe.values.max() < 200 and probe.axis[0] > 350:
        return None
    window = max(round(BACKGROUND_WINDOW_FRACTION * len(probe.axis)), 12)
    smoothed = uniform_filter1d(probe.smoothed, max(window // 30, 1), axis=1)
    background, envelope = (
        maximum_filter1d(minimum_filter1d(smoothed, size, axis=1), size, axis=1)
        for size in (window, window // 4)
    )
    interior = slice(window // 2, -(window // 2))
    heights, sharp_heights = ((smoothed - floor)[:, interior].max(axis=1) for floor in (background, envelope))
    ratios = np.ptp(background, axis=1) / np.maximum(heights, 1e-6)
    has_sharp_bands = sharp_heights > np.maximum(MIN_SHARPNESS * heights, 5 * probe.noise)
    rows = (ratios > MIN_BACKGROUND_RATIO) & has_sharp_bands
    if has_sharp_bands.mean() < 0.5 or not rows.any():
        return None
    return Detection(
        "fluorescence",
        "Fluorescence",
        f"a broad background is up to {ratios[rows].max():,.0f} times as high as the bands",
        rows,
        Repair.from_step("Subtract", "baseline", is_automatic=True),
        scores=np.log1p(ratios),
    )
