"""Fitted models that assign new rows to existing clusters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from core.clustering.intervals import compute_neighbour_intervals
from core.numerics.distances import find_nearest_rows
from core.numerics.pca import Projection
from core.numerics.typing import FloatArray, IntArray

if TYPE_CHECKING:
    from sklearn.mixture import GaussianMixture


@dataclass(frozen=True, eq=False)
class Predictor:
    """Assigns a row to a component (a sample, a centroid or a Gaussian), and returns that component's label.

    Attributes
    ----------
    labels : ndarray of shape (n_components,)
    """

    labels: IntArray

    def find_components(self, values: FloatArray) -> IntArray:
        """Return the index of the best component for each row of `values`."""
        raise NotImplementedError

    def predict(self, values: FloatArray) -> IntArray:
        """Return the label of the best component for each row of `values`."""
        return self.labels[self.find_components(values)]

    def renumber_clusters(self, old_labels: IntArray) -> Self:
        """Return a copy in which cluster `old_labels[i]` has label i."""
        return replace(self, labels=np.argsort(old_labels)[self.labels])


@dataclass(frozen=True, eq=False)
class NearestPointPredictor(Predictor):
    """Selects the nearest point by Euclidean distance.

    Attributes
    ----------
    points : ndarray of shape (n_components, n_coordinates)
        Fitted samples or centroids.
    transform : callable or None
        Maps values to the coordinates of `points`. None is the identity.
    """

    points: FloatArray
    transform: Callable[[FloatArray], FloatArray] | None = None

    def find_components(self, values: FloatArray) -> IntArray:
        return find_nearest_rows(values if self.transform is None else self.transform(values), self.points)


@dataclass(frozen=True, eq=False)
class IntervalPredictor(Predictor):
    """Selects the nearest interval prototype, after bounding missing cells by the fitted samples.

    Attributes
    ----------
    prototypes : ndarray of shape (2, n_clusters, n_features)
        The lower and upper bounds.
    donors : ndarray of shape (n_samples, n_features)
        The fitted values.
    neighbour_count : int
    """

    prototypes: FloatArray
    donors: FloatArray
    neighbour_count: int

    def find_components(self, values: FloatArray) -> IntArray:
        bounds = compute_neighbour_intervals(values, self.neighbour_count, self.donors)
        return find_nearest_rows(np.hstack(bounds), np.hstack(list(self.prototypes)))


@dataclass(frozen=True, eq=False)
class MixturePredictor(Predictor):
    """Selects the Gaussian with the highest posterior probability.

    Attributes
    ----------
    projection : Projection
        Maps values to principal component scores.
    mixture : sklearn.mixture.GaussianMixture
    components : ndarray of shape (n_clusters,)
        The indices of the Gaussians that have a fitted sample. The others are never selected.
    """

    projection: Projection
    mixture: GaussianMixture
    components: IntArray

    def find_components(self, values: FloatArray) -> IntArray:
        probabilities = self.mixture.predict_proba(self.projection.transform(values))
        return probabilities[:, self.components].argmax(axis=1)
