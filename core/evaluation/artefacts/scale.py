"""Detectors of rows in another quantity, on another scale or with the opposite sign."""

import numpy as np

from core.evaluation.artefacts.probe import Detection, Probe
from core.evaluation.findings import Repair
from core.numerics.quantities import find_percent_rows

MIN_SCALE_RATIO = 20
MAX_INVERTED_CORRELATION = -0.7
# A row has a sign if its extreme on that side is this many times its extreme on the other.
MIN_SIGN_RATIO = 5
NORMALISING_STEP_NAMES = ("emsc", "msc", "snv", "vector", "area", "minmax", "peak")


def detect_percent_rows(probe: Probe) -> Detection | None:
    """Detect rows in percent transmittance among rows whose magnitude is below 10.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    rows = find_percent_rows(probe.values)
    if not rows.any() or rows.all() or np.median(np.abs(probe.values[~rows]).max(axis=1)) >= 10:
        return None
    # Rows whose bands point the same way as the rest differ in scale only.
    is_opposite = probe.slopes[rows].mean(axis=0) @ probe.slopes[~rows].mean(axis=0) < 0
    if not is_opposite and (
        probe.transmittance_rows[~rows].any() or not probe.transmittance_rows[rows].all()
    ):
        return None
    return Detection(
        "percent_rows",
        "Transmittance among absorbance",
        "values near 100 with downward bands, as in %T",
        rows,
        Repair.from_step("Convert", "percent_rows"),
    )


def detect_scale_mismatch(probe: Probe) -> Detection | None:
    """Detect a factor of `MIN_SCALE_RATIO` between consecutive row ranges, in sorted order.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    ranges = np.ptp(probe.values, axis=1)
    if len(ranges) < 3:
        return None
    ordered = np.sort(ranges)
    ratios = ordered[1:] / ordered[:-1]
    if ratios.max() < MIN_SCALE_RATIO:
        return None
    rows = ranges > ordered[ratios.argmax()]
    rows = ~rows if rows.mean() > 0.5 else rows
    factor = np.median(ranges[rows]) / np.median(ranges[~rows])
    detail = f"{max(factor, 1 / factor):,.0f} times {'larger' if factor > 1 else 'smaller'} than the rest"
    if np.median(probe.correlations[rows]) < 0.5:  # Normalisation would amplify a blank.
        return Detection("scale", "Another scale", detail, rows)
    repair = Repair.from_step("Normalise", "snv", *NORMALISING_STEP_NAMES, is_automatic=True)
    return Detection("scale", "Another scale", detail, rows, repair)


def detect_inverted_rows(probe: Probe) -> Detection | None:
    """Detect rows that mirror the typical row, or that are negative while most rows are positive.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    rows = probe.correlations < MAX_INVERTED_CORRELATION
    rows &= np.median(np.abs(probe.correlations)) >= -MAX_INVERTED_CORRELATION
    low, high = probe.values.min(axis=1), probe.values.max(axis=1)
    if np.mean(high > -MIN_SIGN_RATIO * low) > 0.5:
        rows |= -low > MIN_SIGN_RATIO * np.maximum(high, 0)
    if not rows.any():
        return None
    detail = "the bands point the other way, as when sample and background are swapped"
    return Detection("inverted", "Inverted spectra", detail, rows)


def detect_unstated_transmittance(probe: Probe) -> Detection | None:
    """Detect a data set without a stated quantity in which most rows look like transmittance.

    Parameters
    ----------
    probe : Probe

    Returns
    -------
    Detection or None
    """
    if probe.spectra.quantity or not probe.has_downward_bands:
        return None
    return Detection(
        "transmittance",
        "Transmittance or reflectance",
        "the bands point down from a level baseline, and only absorbance is proportional to thickness",
        np.ones(len(probe.values), dtype=bool),
        Repair.from_step("Convert", "absorbance", "percent_rows", is_automatic=True),
    )
