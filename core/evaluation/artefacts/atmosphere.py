"""Detectors of carbon dioxide and water vapour in mid-infrared spectra."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from core.evaluation.artefacts.probe import Detection, Probe
from core.evaluation.findings import Repair
from core.numerics.axis import compute_band_mask

# In cm-1. The flanks are free of CO2, and measure the curvature and noise of the baseline.
CO2_REGION, CO2_CORE = (2280.0, 2420.0), (2325.0, 2372.0)
CO2_FLANKS = ((2260.0, 2295.0), (2390.0, 2450.0))
MIN_CO2_HEIGHT, MIN_CO2_TO_FLANK_RATIO = 0.03, 6

# The strongest lines of the bending and stretching bands at a resolution of 4 cm-1.
VAPOUR_LINES = (
    (1395, 1419, 1436, 1457, 1473, 1490, 1497, 1507, 1521, 1540, 1559, 1576, 1617, 1636, 1647, 1653, 1670,
     1685, 1700, 1717, 1734, 1750, 1772, 1793, 1830, 1844, 1869),
    (3567, 3588, 3619, 3629, 3649, 3670, 3676, 3690, 3711, 3735, 3744, 3750, 3801, 3807, 3821, 3838, 3854,
     3870, 3902),
)  # fmt: skip
MAX_VAPOUR_STEP = 4.5
MIN_VAPOUR_POINT_COUNT = 60
MIN_VAPOUR_CORRELATION, MIN_VAPOUR_HEIGHT = 0.5, 0.015


def detect_co2(probe: Probe) -> Detection | None:
    """Detect a band of `MIN_CO2_HEIGHT` in `CO2_CORE`, above or below the line through `CO2_FLANKS`.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    if (wavenumbers := probe.infrared_wavenumbers) is None:
        return None
    core, flanks = compute_band_mask(wavenumbers, (CO2_CORE,)), compute_band_mask(wavenumbers, CO2_FLANKS)
    if core.sum() < 3 or min(compute_band_mask(wavenumbers, (flank,)).sum() for flank in CO2_FLANKS) < 2:
        return None
    design = np.vander(wavenumbers - np.mean(CO2_CORE), 2)
    coefficients = probe.normalized[:, flanks] @ np.linalg.pinv(design[flanks]).T
    flank_residuals = probe.normalized[:, flanks] - coefficients @ design[flanks].T
    # The median ignores the narrow Raman line of nitrogen at 2331 cm-1.
    heights = np.median(probe.normalized[:, core] - coefficients @ design[core].T, axis=1)
    rows = np.abs(heights) > np.maximum(MIN_CO2_HEIGHT, MIN_CO2_TO_FLANK_RATIO * flank_residuals.std(axis=1))
    if not rows.any():
        return None
    regions = probe.find_regions(compute_band_mask(wavenumbers, (CO2_REGION,)))
    return Detection(
        "co2",
        "CO₂ from the air",
        f"its band near 2350 cm⁻¹ is up to {np.abs(heights[rows]).max():.0%} of the signal",
        rows,
        Repair.from_step("Remove", ("atmosphere", {"water": False})),
        regions,
        heights,
    )


def detect_water_vapour(probe: Probe) -> Detection | None:
    """Detect fine structure that correlates with `VAPOUR_LINES`, in either band.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    if (wavenumbers := probe.infrared_wavenumbers) is None:
        return None
    columns, heights = np.zeros(len(wavenumbers), dtype=bool), np.zeros(len(probe.values))
    rows = np.zeros(len(heights), dtype=bool)
    for lines in VAPOUR_LINES:
        band = compute_band_mask(wavenumbers, ((lines[0] - 10, lines[-1] + 10),))
        if band.sum() < MIN_VAPOUR_POINT_COUNT:
            continue
        if (step := np.median(np.abs(np.diff(wavenumbers[band])))) > MAX_VAPOUR_STEP:
            continue
        template = np.exp(-0.5 * ((wavenumbers[band, None] - np.array(lines)) / 2) ** 2).sum(axis=1)
        stacked = np.vstack([template, probe.normalized[:, band]])
        # A second derivative at the width of a line suppresses both the sample's bands and the noise.
        filtered = gaussian_filter1d(stacked, max(2 / step, 0.8), axis=1, order=2, mode="nearest", truncate=6)
        filtered = filtered[:, 4:-4]
        products, norms = filtered[1:] @ filtered[0], np.linalg.norm(filtered, axis=1)
        band_heights = products / norms[0] ** 2
        is_affected = np.abs(products) > MIN_VAPOUR_CORRELATION * norms[0] * norms[1:]
        is_affected &= np.abs(band_heights) > MIN_VAPOUR_HEIGHT
        if is_affected.any():
            rows, columns = rows | is_affected, columns | band
            heights = np.where(np.abs(band_heights) > np.abs(heights), band_heights, heights)
    if not rows.any():
        return None
    regions = probe.find_regions(columns)
    height = np.abs(heights[rows]).max()
    return Detection(
        "water_vapour",
        "Water vapour",
        f"its lines at {probe.format_regions(regions)} are up to {height:.0%} of the signal",
        rows,
        Repair.from_step("Remove", ("atmosphere", {"co2": False})),
        regions,
        heights,
    )
