"""Detectors of cosmic rays and detector splices. They report the large ones that the repair steps find."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import binary_dilation, median_filter, minimum_filter1d

from core.evaluation.artefacts.probe import Detection, Probe
from core.evaluation.findings import Repair
from core.preprocessing.despike import find_spikes
from core.preprocessing.splice import find_splices

MIN_SPIKE_HEIGHT, MIN_SPIKE_TO_NOISE_RATIO = 0.1, 15
MIN_SPIKE_TO_ROUGHNESS_RATIO, ROUGHNESS_WINDOW = 5, 21
MIN_JUMP_HEIGHT, MIN_SPLICED_FRACTION = 0.01, 0.1


def detect_cosmic_rays(probe: Probe) -> Detection | None:
    """Detect spikes of `MIN_SPIKE_HEIGHT` and `MIN_SPIKE_TO_NOISE_RATIO` in spectra that may be Raman.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    min_heights = np.maximum(MIN_SPIKE_HEIGHT, MIN_SPIKE_TO_NOISE_RATIO * probe.noise)[:, None]
    if not probe.may_be_raman or not (probe.roughness > min_heights / 2).any():
        return None
    cells = find_spikes(replace(probe.spectra, values=probe.values))
    for row in np.flatnonzero(cells.any(axis=1)):
        heights = probe.normalized[row] - minimum_filter1d(probe.normalized[row], 7)
        local_limits = MIN_SPIKE_TO_ROUGHNESS_RATIO * median_filter(probe.roughness[row], ROUGHNESS_WINDOW)
        cells[row] &= heights > np.maximum(min_heights[row], local_limits)
    if not (rows := np.asarray(cells.any(axis=1))).any():
        return None
    regions = probe.find_regions(binary_dilation(cells.any(axis=0)))
    detail = f"narrow spikes at {probe.format_regions(regions)}"
    return Detection(
        "cosmic_rays", "Cosmic rays", detail, rows, Repair.from_step("Despike", "despike"), regions
    )


def detect_splices(probe: Probe) -> Detection | None:
    """Detect jumps of `MIN_JUMP_HEIGHT` that many rows have between the same two points.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    indices = find_splices(probe.spectra)
    before, across, after = (
        probe.normalized[:, indices + lag] - probe.normalized[:, indices + lag - 1] for lag in (-1, 0, 1)
    )
    jumps = across - (before + after) / 2
    is_large = np.abs(jumps) > np.maximum(MIN_JUMP_HEIGHT, 6 * probe.noise[:, None])
    is_splice = is_large.mean(axis=0) >= MIN_SPLICED_FRACTION
    if not is_splice.any():
        return None
    regions = tuple((float(probe.axis[index - 1]), float(probe.axis[index])) for index in indices[is_splice])
    height = np.abs(jumps[:, is_splice]).max()
    return Detection(
        "splice",
        "Detector splices",
        f"jumps of up to {height:.0%} of the signal at {probe.format_regions(regions)}",
        np.asarray(is_large[:, is_splice].any(axis=1)),
        Repair.from_step("Join", "splice"),
        regions,
        jumps[:, is_splice],
    )
