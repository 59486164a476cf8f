"""Aligning new samples to the columns of a training set."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from core.exceptions import InputError
from core.notices import Notice
from core.numerics.axis import find_bands
from core.numerics.interpolation import compute_interpolation_indices, interpolate_cubic
from core.numerics.typing import BoolArray, FloatArray
from core.numerics.units import Quantity, Unit
from core.preprocessing.base import SpectrumData, build_spectrum
from core.spectra import Spectra, transfer_ownership
from core.utils.text import format_list

# New samples whose median step exceeds this multiple of the analysed one get a warning.
MAX_STEP_RATIO = 1.25


@dataclass(frozen=True, eq=False)
class FeatureLayout:
    """The column definitions of a data set. The attributes are those of `Spectra`."""

    axis: FloatArray
    unit: Unit
    quantity: Quantity
    feature_names: tuple[str, ...] | None

    @classmethod
    def from_spectra(cls, spectra: Spectra) -> Self:
        """Extract the layout of a data set.

        Parameters
        ----------
        spectra : Spectra
            The data set.

        Returns
        -------
        FeatureLayout
            Its axis, unit, quantity and feature names.
        """
        return cls(spectra.axis, spectra.unit, spectra.quantity, spectra.feature_names)

    def align_spectra(self, spectra: Spectra, required: BoolArray) -> Spectra:
        """Align samples to this layout: spectra by interpolation, tables by column name.

        Parameters
        ----------
        spectra : Spectra
            The samples to align.
        required : ndarray of bool, shape (n_features,)
            The axis points that `spectra` must cover. Other uncovered points become NaN.

        Returns
        -------
        Spectra
            The samples, with this layout.

        Raises
        ------
        InputError
            If the data type, unit or quantity differs, or a required point or column is absent.
        """
        if spectra.is_table != (self.feature_names is not None):
            actual, expected = (
                ("a plain table", "spectra") if spectra.is_table else ("spectra", "a plain table")
            )
            raise InputError(
                f"The analysis is of {expected}, but {spectra.name} holds {actual}. Give {expected}.",
            )
        if self.feature_names is None:
            self._check_unit_and_quantity(spectra)
            values = self._interpolate(spectra, required)
        else:
            values = _select_columns_by_name(spectra, self.feature_names)
        return replace(spectra, values=transfer_ownership(values), **vars(self))

    def build_axis_notices(self, spectra: Spectra) -> tuple[Notice, ...]:
        """Report the interpolation that `align_spectra` applies.

        Parameters
        ----------
        spectra : Spectra
            Samples that can be aligned to this layout.

        Returns
        -------
        tuple of Notice
            Empty if no value is interpolated. A warning if the axis of `spectra` is coarser.
        """
        if spectra.is_table:
            return ()
        indices = compute_interpolation_indices(spectra.axis, self.axis)
        if not (indices % 1 > 0).any():
            return ()
        # The index advances by less than 1 per analysed point where the new axis is coarser.
        advances = np.diff(indices)
        advances = advances[advances > 0]
        text = "The new samples were interpolated onto the analysed axis."
        if not advances.size or (ratio := 1 / np.median(advances)) <= MAX_STEP_RATIO:
            return (Notice("new_samples_interpolated", text),)
        text += f" Their axis is coarser, with {ratio:.1f} times the step, so narrow bands can be lost."
        return (Notice("coarser_axis", text, "warning"),)

    def _check_unit_and_quantity(self, spectra: Spectra) -> None:
        for actual, expected in ((spectra.unit, self.unit), (spectra.quantity, self.quantity)):
            if actual and expected and actual != expected:
                raise InputError(
                    f"The analysed spectra are in {expected}, but {spectra.name} is in {actual}. "
                    f"Export it in {expected}."
                )

    def _interpolate(self, spectra: Spectra, required: BoolArray) -> FloatArray:
        if np.array_equal(spectra.axis, self.axis):
            return spectra.values
        indices = compute_interpolation_indices(spectra.axis, self.axis)
        if (missing_columns := np.flatnonzero(required & np.isnan(indices))).size:
            regions = [f"{low:g} to {high:g}" for low, high in find_bands(self.axis, missing_columns)]
            raise InputError(
                f"The axis of {spectra.name} does not cover {format_list(regions)}. "
                "Measure over the same range, or make cropping that region the first step."
            )
        return interpolate_cubic(spectra.values, spectra.axis, indices)


def align_spectrum(spectrum: SpectrumData, spectra: Spectra) -> FloatArray:
    """Interpolate a spectrum from a recipe setting onto the axis of a data set.

    Parameters
    ----------
    spectrum : SpectrumData
    spectra : Spectra

    Returns
    -------
    ndarray of shape (n_features,)

    Raises
    ------
    InputError
        If `spectrum` does not cover the axis.
    """
    required = np.ones(len(spectra.axis), dtype=bool)
    return FeatureLayout.from_spectra(spectra).align_spectra(build_spectrum(spectrum), required).values[0]


def _select_columns_by_name(table: Spectra, names: tuple[str, ...]) -> FloatArray:
    index_by_name = {name: column for column, name in enumerate(table.feature_names or ())}
    if missing_columns := [name for name in names if name not in index_by_name]:
        raise InputError(
            f"{table.name} has no column {format_list(missing_columns)}. Use the analysed table's names."
        )
    return table.values[:, [index_by_name[name] for name in names]]
