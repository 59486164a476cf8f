"""Filters that score the variability of each feature."""

from typing import ClassVar

import numpy as np

from core.numerics.typing import FloatArray
from core.selection.filter import UnivariateFilter

_FERREIRA_CITATION = "Ferreira AJ, Figueiredo MAT (2012). Pattern Recognit. Lett. 33, 1794-1804."


class Variance(UnivariateFilter):
    """The population variance."""

    name: ClassVar[str] = "variance"
    title: ClassVar[str] = "Variance"
    description: ClassVar[str] = "Keeps the features that vary most between samples."
    position: ClassVar[int] = 10

    def score_sorted(self, features: FloatArray) -> FloatArray:
        return features.var(axis=1)


class MeanAbsoluteDeviation(UnivariateFilter):
    """The mean absolute deviation from the mean."""

    name: ClassVar[str] = "mad"
    title: ClassVar[str] = "Mean absolute deviation"
    description: ClassVar[str] = "Like variance, but swayed less by a few extreme samples."
    citation: ClassVar[str] = _FERREIRA_CITATION
    position: ClassVar[int] = 11

    def score_sorted(self, features: FloatArray) -> FloatArray:
        return np.abs(features - features.mean(axis=1, keepdims=True)).mean(axis=1)


class Dispersion(UnivariateFilter):
    """The ratio of the arithmetic mean to the geometric mean.

    The ratio requires positive values. If any value is <= 0, one offset is added to the whole matrix so that
    its minimum is 1% of its range. A common offset keeps the features comparable.
    """

    name: ClassVar[str] = "dispersion"
    title: ClassVar[str] = "Dispersion"
    description: ClassVar[str] = "Keeps the features that vary most relative to their own size."
    citation: ClassVar[str] = _FERREIRA_CITATION
    position: ClassVar[int] = 12

    def score_features(self, values: FloatArray) -> FloatArray:
        minimum, maximum = np.nanmin(values), np.nanmax(values)
        return super().score_features(
            values if minimum > 0 else values - minimum + 0.01 * (maximum - minimum)
        )

    def score_sorted(self, features: FloatArray) -> FloatArray:
        return features.mean(axis=1) / np.exp(np.log(features).mean(axis=1))
