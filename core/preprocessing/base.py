"""The base class and the output type of a preprocessing step."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from core.base import Method
from core.notices import Notice
from core.numerics.typing import FloatArray, IntArray
from core.numerics.units import Quantity
from core.spectra import Spectra

# The groups of the step menu, in its order.
Category = Literal["Convert", "Repair", "Background", "Normalise", "Filter"]

# A spectrum stored in a recipe setting, as (axis, values).
SpectrumData = tuple[tuple[float, ...], tuple[float, ...]]


def build_spectrum(spectrum: SpectrumData) -> Spectra:
    """Convert a spectrum from a recipe setting to a data set.

    Parameters
    ----------
    spectrum : SpectrumData
        The axis and the values.

    Returns
    -------
    Spectra
        A data set of one sample.
    """
    axis, values = spectrum
    return Spectra(np.array([values]), np.array(axis), name="the uploaded spectrum")


@dataclass(frozen=True, eq=False)
class StepOutput:
    """The output of `Step.apply`.

    Attributes
    ----------
    spectra : Spectra
        The processed spectra.
    notices : tuple of Notice
        Messages from the step.
    unusable : mapping of int to str
        The reason to exclude a sample, by its row index in `spectra`.
    row_of : ndarray of int or None
        The output row index of each input row. None if no rows were merged.
    """

    spectra: Spectra
    notices: tuple[Notice, ...] = ()
    unusable: Mapping[int, str] = field(default_factory=dict)
    row_of: IntArray | None = None


class Step(TransformerMixin, Method):
    """One preprocessing transformation. Missing values stay missing.

    A subclass implements `apply`, and `learn` if it has fitted attributes.

    Parameters
    ----------
    axis : array-like of shape (n_features,), optional
        Axis value of each column passed to `fit` and `transform`. None means evenly spaced.
    """

    kind: ClassVar[str] = "preprocessing step"
    needs_spectra: ClassVar[bool] = True
    category: ClassVar[Category]

    axis: ArrayLike | None = None

    def learn(self, spectra: Spectra) -> None:
        """Store the fitted attributes that `apply` needs, as arrays and scalars.

        Parameters
        ----------
        spectra : Spectra
            The training set.

        Raises
        ------
        InputError
            If the settings cannot be applied to `spectra`.
        """

    def apply(self, spectra: Spectra) -> StepOutput:
        """Process spectra with the fitted attributes.

        Parameters
        ----------
        spectra : Spectra
            Samples on the training axis.

        Returns
        -------
        StepOutput
            The processed spectra, notices and rows to exclude.
        """
        raise NotImplementedError

    def get_output_quantity(self, quantity: Quantity) -> Quantity:
        """Return the measured quantity after the step.

        Parameters
        ----------
        quantity : Quantity
            The quantity of the input.

        Returns
        -------
        Quantity
            "" if the output is not a known quantity.
        """
        return quantity

    def get_skip_reason(self, quantity: Quantity, group: str | None) -> str:
        """Return why the fitted step leaves its input unchanged.

        Parameters
        ----------
        quantity : Quantity
            The quantity of the input.
        group : str or None
            The replicate column of the input.

        Returns
        -------
        str
            The reason, or "" if the step is applied.
        """
        return ""

    def preprocess_setting_spectra(self, apply_earlier_steps: Callable[[SpectrumData], SpectrumData]) -> None:
        """Replace each spectrum in the settings by its preprocessed form.

        Parameters
        ----------
        apply_earlier_steps : callable
            Applies the preceding fitted steps to a `SpectrumData`.
        """

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Fit the step to an array.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training values, with columns in the order of `axis`.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted step.

        Raises
        ------
        InputError
            If a setting is invalid, or cannot be applied to `X`.
        """
        self.get_settings()
        self.learn(self._convert_to_spectra(X, reset=True))
        return self

    def transform(self, X: ArrayLike) -> FloatArray:
        """Apply the fitted step to an array.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Values, with columns in the order of `axis`.

        Returns
        -------
        ndarray of shape (n_samples, n_output_features)
            A scikit-learn pipeline cannot drop rows, so this includes those that the chain would exclude.
        """
        check_is_fitted(self, "n_features_in_")
        spectra = self._convert_to_spectra(X, reset=False)
        values = self.apply(spectra).spectra.values
        # Spectra sorts its columns. The next step of a pipeline expects them in the caller's order.
        order = np.argsort(spectra.axis if self.axis is None else self.axis)
        if values.shape[1] == len(order):
            return values.take(np.argsort(order), axis=1)
        return np.array(values[:, ::-1] if order[0] > order[-1] else values)

    def _convert_to_spectra(self, X: ArrayLike, reset: bool) -> Spectra:
        values = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=reset)
        axis = np.arange(values.shape[1]) if self.axis is None else self.axis
        return Spectra(values, np.asarray(axis, dtype=np.float64))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
