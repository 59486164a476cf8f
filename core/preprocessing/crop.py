"""Cropping the axis to regions."""

from typing import ClassVar

from core.base import declare_setting
from core.exceptions import InputError
from core.numerics.axis import Bands, compute_band_mask
from core.numerics.typing import BoolArray, FloatArray
from core.preprocessing.base import Category, Step, StepOutput
from core.spectra import Spectra


class Crop(Step):
    """Keep the points that are inside `keep` and outside `exclude`.

    Parameters
    ----------
    keep : tuple of (float, float), default=()
        Regions to keep. Empty means the whole axis.
    exclude : tuple of (float, float), default=()
        Regions to remove, even inside `keep`.
    """

    name: ClassVar[str] = "crop"
    title: ClassVar[str] = "Crop"
    description: ClassVar[str] = "Keep some regions of the axis, and cut out others such as CO2 or water."
    category: ClassVar[Category] = "Filter"
    position: ClassVar[int] = 10

    keep: Bands = declare_setting((), "Keep", "Only these regions stay. With none, the whole axis does.")
    exclude: Bands = declare_setting(
        (), "Cut out", "These regions are removed, even inside one that is kept."
    )

    def compute_mask(self, axis: FloatArray) -> BoolArray:
        """Compute which points the step keeps.

        Parameters
        ----------
        axis : ndarray of shape (n_features,)
            Axis values.

        Returns
        -------
        ndarray of bool, shape (n_features,)
            True for a kept point.
        """
        mask = ~compute_band_mask(axis, self.exclude)
        return mask & compute_band_mask(axis, self.keep) if len(self.keep) else mask

    def apply(self, spectra: Spectra) -> StepOutput:
        mask = self.compute_mask(spectra.axis)
        if not mask.any():
            raise InputError(
                f"Cropping leaves no points. The axis runs from {spectra.axis[0]:g} to "
                f"{spectra.axis[-1]:g}: keep a region within that, or cut out less."
            )
        return StepOutput(spectra if mask.all() else spectra.take_features(mask))
