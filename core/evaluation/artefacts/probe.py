"""The input and output of an artefact detector."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from core.evaluation.findings import EXCLUSION, FindingKind, Repair
from core.numerics.axis import Bands, find_bands, is_wavenumber_axis
from core.numerics.missing import interpolate_missing
from core.numerics.quantities import find_transmittance_rows
from core.numerics.typing import BoolArray, FloatArray
from core.numerics.units import RATIO_QUANTITIES, UNITS
from core.spectra import Spectra
from core.utils.text import format_list

# Exclusion is the repair only if at most this fraction of the rows is affected.
MAX_EXCLUDED_FRACTION = 0.25
# For Gaussian noise: 1 / (0.6745 * sqrt(6)).
STD_PER_MEDIAN_SECOND_DIFFERENCE = 0.605


@dataclass(frozen=True, eq=False)
class Detection:
    """An artefact in the rows of a `Probe`.

    Attributes
    ----------
    kind, title, regions, repair
        As in `Finding`.
    detail : str
        A sentence fragment with the position and size of the artefact.
    rows : ndarray of bool, shape (n_samples,)
        The affected rows.
    scores : ndarray of shape (n_samples,) or (n_samples, n_scores), optional
        The signed size in each row. None is `rows` as 0 and 1.
    """

    kind: FindingKind
    title: str
    detail: str
    rows: BoolArray
    repair: Repair | None = EXCLUSION
    regions: Bands = ()
    scores: FloatArray | None = None


class Probe:
    """Spectra with the statistics that several detectors share, each computed on first use.

    Parameters
    ----------
    spectra : Spectra
        Without empty or constant rows.
    """

    def __init__(self, spectra: Spectra) -> None:
        self.spectra, self.axis = spectra, spectra.axis

    @cached_property
    def values(self) -> FloatArray:
        """The values, with missing cells interpolated."""
        return interpolate_missing(self.spectra.values, self.axis)

    @cached_property
    def normalized(self) -> FloatArray:
        """Each row, centred and divided by its range. Detectors state their thresholds on this scale."""
        values = self.values
        return (values - values.mean(axis=1, keepdims=True)) / np.ptp(values, axis=1, keepdims=True)

    @cached_property
    def smoothed(self) -> FloatArray:
        """`normalized` after a Gaussian filter with a standard deviation of 1 point."""
        return gaussian_filter1d(self.normalized, 1.0, axis=1, mode="nearest", truncate=3)

    @cached_property
    def slopes(self) -> FloatArray:
        """The first differences of `smoothed`, and 0 near a gap in the axis."""
        slopes = np.diff(self.smoothed, axis=1)
        for segment in self.spectra.segments[1:]:
            slopes[:, max(segment.start - 4, 0) : segment.start + 3] = 0
        return slopes

    @cached_property
    def roughness(self) -> FloatArray:
        """The absolute second differences of `normalized`, with the first and last column repeated."""
        return np.pad(np.abs(np.diff(self.normalized, 2, axis=1)), ((0, 0), (1, 1)), mode="edge")

    @cached_property
    def noise(self) -> FloatArray:
        """The standard deviation of the white noise in each row of `normalized`."""
        stride = max(len(self.axis) // 250, 1)
        return STD_PER_MEDIAN_SECOND_DIFFERENCE * np.median(self.roughness[:, ::stride], axis=1)

    @cached_property
    def correlations(self) -> FloatArray:
        """The correlation of each row's `slopes` with those of the most typical row."""
        norms = np.linalg.norm(self.slopes, axis=1, keepdims=True)
        directions = self.slopes / np.maximum(norms, np.finfo(float).tiny)
        candidates = directions[np.unique(np.linspace(0, len(directions) - 1, 24).astype(int))]
        correlations = directions @ candidates.T
        return correlations[:, np.argmax(np.sum(correlations**3, axis=0))]

    @cached_property
    def transmittance_rows(self) -> BoolArray:
        """The rows whose range and shape are those of transmittance."""
        return find_transmittance_rows(self.values)

    @cached_property
    def has_downward_bands(self) -> bool:
        """Whether the quantity is transmittance or reflectance, as stated or as recognised."""
        if self.spectra.quantity:
            return self.spectra.quantity in RATIO_QUANTITIES
        return bool(self.transmittance_rows.mean() > 0.5)

    @cached_property
    def may_be_raman(self) -> bool:
        """Whether neither the quantity nor the axis unit rules out a Raman or emission spectrum."""
        spectra = self.spectra
        return spectra.quantity in ("intensity", "") and spectra.unit != "ppm" and not self.has_downward_bands

    @cached_property
    def infrared_wavenumbers(self) -> FloatArray | None:
        """The axis in cm-1, or None if its unit is unknown or the quantity is an intensity."""
        unit = self.spectra.unit
        if self.spectra.quantity == "intensity":
            return None
        if unit == "cm-1" or (not unit and is_wavenumber_axis(self.axis)):
            return self.axis
        if unit in ("nm", "um") and self.axis[0] > 0:
            return (1e7 if unit == "nm" else 1e4) / self.axis
        return None

    def find_regions(self, columns: BoolArray) -> Bands:
        """Convert the column mask `columns` to axis ranges."""
        return find_bands(self.axis, np.flatnonzero(columns))

    def format_regions(self, regions: Bands) -> str:
        """Format `regions` as "2280 to 2420 cm⁻¹"."""
        ranges = (f"{low:.5g}" if low == high else f"{low:.5g} to {high:.5g}" for low, high in regions)
        suffix = UNITS[self.spectra.unit].suffix
        if len(regions) > 3:
            return f"{len(regions):,} positions from {regions[0][0]:.5g} to {regions[-1][1]:.5g}{suffix}"
        return format_list(ranges) + suffix


type Detector = Callable[[Probe], Detection | None]


def choose_regional_repair(rows: BoolArray, columns: BoolArray, regions: Bands) -> Repair | None:
    """Choose between excluding rows and cropping columns, by the fraction of the data that each removes.

    Parameters
    ----------
    rows, columns : ndarray of bool
        The affected rows and columns.
    regions : tuple of (float, float)
        `columns` as axis ranges.

    Returns
    -------
    Repair or None
        None if either would remove more than half.
    """
    if min(rows.mean(), columns.mean()) > 0.5:
        return None
    is_rare = rows.mean() <= max(columns.mean(), 0.05)
    return EXCLUSION if is_rare else Repair.from_regions(regions)
