"""Detectors of regions without information: clipped bands, total absorption and padding."""

import numpy as np
from scipy.ndimage import binary_closing, maximum_filter1d, minimum_filter1d

from core.evaluation.artefacts.probe import Detection, Probe, choose_regional_repair
from core.evaluation.findings import FindingKind
from core.numerics.quantities import is_percent_scale
from core.numerics.typing import BoolArray, FloatArray, IntArray

MIN_PLATEAU_LENGTH = 4
# An edge above this multiple of the smallest difference between values is not caused by rounding.
MIN_EDGE_QUANTA = 3.5
MIN_DEAD_LENGTH, MIN_DEAD_FRACTION = 8, 0.01
MAX_DEAD_RUN_COUNT = 3
# Less than 0.1% of the light reaches the detector.
MAX_ABSORBANCE = 3.0


def detect_saturation(probe: Probe) -> Detection | None:
    """Detect rows whose strongest band ends in `MIN_PLATEAU_LENGTH` equal points.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    values = probe.spectra.values
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    extreme_counts = np.count_nonzero((values == low[:, None]) | (values == high[:, None]), axis=1)
    cells = np.zeros(values.shape, dtype=bool)
    for row in np.flatnonzero(extreme_counts > MIN_PLATEAU_LENGTH):
        observed = ~np.isnan(values[row])
        cells[row, observed] = _find_clipped_points(values[row, observed])
    return _build_detection(probe, "saturated", "Saturation", "a band is cut off flat", cells)


def detect_total_absorption(probe: Probe) -> Detection | None:
    """Detect runs of `MIN_PLATEAU_LENGTH` points whose absorbance exceeds `MAX_ABSORBANCE`.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    values, quantity = probe.values, probe.spectra.quantity
    if quantity == "transmittance" or (not quantity and probe.has_downward_bands):
        cells = values < (100 if is_percent_scale(values) else 1) * 10**-MAX_ABSORBANCE
    elif quantity in ("absorbance", "") and values.max() < 10:
        cells = values > MAX_ABSORBANCE
        # The scale of the values may be arbitrary, so the noise must rise as the light level falls.
        for row in np.flatnonzero(cells.any(axis=1)):
            roughness, is_opaque = probe.roughness[row], cells[row]
            if is_opaque.mean() > 0.8 or not _has_excess_noise(probe.normalized[row], roughness, is_opaque):
                cells[row] = False
    else:
        return None
    if not cells.any():
        return None
    detail = "almost no light reaches the detector"
    return _build_detection(
        probe, "total_absorption", "Total absorption", detail, _keep_long_runs(cells, MIN_PLATEAU_LENGTH)
    )


def detect_dead_regions(probe: Probe) -> Detection | None:
    """Detect long constant runs that are zero or touch an end of the axis, and end abruptly.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    values = probe.spectra.values
    min_length = max(MIN_DEAD_LENGTH, round(MIN_DEAD_FRACTION * values.shape[1]))
    is_repeat = values[:, 1:] == values[:, :-1]
    cells = np.zeros(values.shape, dtype=bool)
    for row in np.flatnonzero(np.count_nonzero(is_repeat, axis=1) >= min_length - 1):
        spectrum, runs = probe.values[row], _find_runs(is_repeat[row]) + np.array([0, 1])
        is_long = runs[:, 1] - runs[:, 0] >= min_length
        # Many short runs indicate coarse rounding, or a baseline that was clipped at zero.
        if not 0 < is_long.sum() <= MAX_DEAD_RUN_COUNT or len(runs) > 0.05 * len(spectrum) + 3:
            continue
        min_edge = max(MIN_EDGE_QUANTA * np.diff(np.unique(spectrum)).min(), 1e-4 * np.ptp(spectrum))
        for start, stop in runs[is_long]:
            is_padding = spectrum[start] == 0 or start == 0 or stop == len(spectrum)
            if is_padding and np.ptp(spectrum[max(start - 1, 0) : stop + 1]) > min_edge:
                cells[row, start:stop] = True
    return _build_detection(probe, "dead_region", "Padding or dead pixels", "one constant value", cells)


def _has_excess_noise(spectrum: FloatArray, roughness: FloatArray, is_opaque: BoolArray) -> bool:
    """Test whether the opaque points are 5 times rougher than the rest, and zigzag as a band top does not."""
    turn_fraction = np.mean(np.diff(np.sign(np.diff(spectrum[is_opaque]))) != 0) if is_opaque.sum() > 5 else 0
    return bool(
        turn_fraction > 0.3 and np.median(roughness[is_opaque]) > 5 * np.median(roughness[~is_opaque])
    )


def _build_detection(
    probe: Probe, kind: FindingKind, title: str, detail: str, cells: BoolArray
) -> Detection | None:
    rows, columns = np.asarray(cells.any(axis=1)), np.asarray(cells.any(axis=0))
    if not rows.any():
        return None
    columns |= binary_closing(columns, np.ones(5, dtype=bool))
    regions = probe.find_regions(columns)
    repair = choose_regional_repair(rows, columns, regions)
    detail = f"{detail} at {probe.format_regions(regions)}"
    return Detection(kind, title, detail, rows, repair, regions, cells.mean(axis=1))


def _find_runs(mask: BoolArray) -> IntArray:
    """Return the start and stop index of each run of True, with shape (n_runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _keep_long_runs(cells: BoolArray, min_length: int) -> BoolArray:
    eroded = minimum_filter1d(cells, min_length, axis=1, mode="constant")
    return cells & maximum_filter1d(eroded, min_length + 1, axis=1)


def _find_clipped_points(spectrum: FloatArray) -> BoolArray:
    """Find the plateaus of the strongest band, if one has an edge steeper than quantisation can cause."""
    heights = spectrum - np.median(spectrum)
    heights *= 1 if heights.max() >= -heights.min() else -1  # Transmittance bands are minima.
    differences = np.abs(np.diff(heights, prepend=heights[0], append=heights[-1]))
    resolution = np.diff(np.unique(spectrum)).min()
    is_extreme = heights == heights.max()
    plateaus = _find_runs(is_extreme)
    is_long = np.diff(plateaus)[:, 0] >= MIN_PLATEAU_LENGTH
    return is_extreme & (is_long & (differences[plateaus].max(axis=1) > MIN_EDGE_QUANTA * resolution)).any()
