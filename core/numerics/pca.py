"""Principal component analysis, and the normalisation that removes the offset and scale of the values."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.linalg import eigh
from sklearn.utils.extmath import randomized_svd

from core.numerics.ordering import compute_canonical_order
from core.numerics.typing import FloatArray

# A length below this fraction of the root mean square row norm is lost to rounding in a squared distance.
RELATIVE_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class PrincipalComponents:
    """A truncated singular value decomposition of centred values, in descending order of variance.

    Attributes
    ----------
    left_vectors : ndarray of shape (n_samples, n_components)
        The scores, scaled to unit norm.
    singular_values : ndarray of shape (n_components,)
    loadings : ndarray of shape (n_components, n_features)
    """

    left_vectors: FloatArray
    singular_values: FloatArray
    loadings: FloatArray

    @property
    def scores(self) -> FloatArray:
        """The coordinates of the fitted rows on the components."""
        return self.left_vectors * self.singular_values

    @property
    def rank(self) -> int:
        """The number of singular values above `RELATIVE_TOLERANCE` times the largest."""
        return int(np.count_nonzero(self.singular_values > RELATIVE_TOLERANCE * self.singular_values[0]))


@dataclass(frozen=True, eq=False)
class Projection:
    """An affine map from values to normalised coordinates, which also applies to new rows.

    Attributes
    ----------
    origin, mean : ndarray of shape (n_features,)
        Subtracted in this order. `origin` is a fitted row, so constant features become exactly 0.
    scale : float
        The factor that gives the fitted rows a mean squared norm of 1.
    loadings : ndarray of shape (n_components, n_features) or None
        None keeps the features.
    """

    origin: FloatArray
    mean: FloatArray
    scale: float
    loadings: FloatArray | None = None

    def transform(self, values: FloatArray) -> FloatArray:
        """Return the coordinates of the rows of `values`, an array of shape (n_samples, n_features)."""
        points = np.subtract(values, self.origin, order="C", dtype=np.float64)
        points -= self.mean
        points *= self.scale
        return points if self.loadings is None else points @ self.loadings.T


def fit_pca(
    centred: FloatArray,
    component_count: int | None = None,
    *,
    solver: Literal["randomized", "full", "gram"] = "randomized",
    iteration_count: int = 3,
    seed: int = 0,
) -> PrincipalComponents:
    """Compute the leading principal components.

    Parameters
    ----------
    centred : ndarray of shape (n_samples, n_features)
        Used as given: it is not centred, scaled or reordered.
    component_count : int, optional
        Limited to `min(centred.shape)`, which is the default.
    solver : {"randomized", "full", "gram"}, default="randomized"
        "randomized" is approximate, and depends on `seed` and the row order. "full" is the exact SVD.
        "gram" decomposes the n x n Gram matrix: exact, and faster for a few components of wide data.
    iteration_count : int, default=3
        The power iterations of the randomized solver. More are slower and more accurate.
    seed : int, default=0

    Returns
    -------
    PrincipalComponents
    """
    count = min(centred.shape) if component_count is None else min(component_count, *centred.shape)
    if solver == "randomized":
        return PrincipalComponents(*randomized_svd(centred, count, n_iter=iteration_count, random_state=seed))
    if solver == "full":
        left_vectors, singular_values, loadings = np.linalg.svd(centred, full_matrices=False)
        return PrincipalComponents(left_vectors[:, :count], singular_values[:count], loadings[:count])
    eigenvalues, vectors = eigh(centred @ centred.T, subset_by_index=(len(centred) - count, len(centred) - 1))
    left_vectors, singular_values = vectors[:, ::-1], np.sqrt(eigenvalues[::-1].clip(0))
    loadings = left_vectors.T @ centred / np.where(singular_values > 0, singular_values, np.inf)[:, None]
    return PrincipalComponents(left_vectors, singular_values, loadings)


def fit_normalization(values: FloatArray) -> tuple[FloatArray, Projection]:
    """Centre the rows and scale them to a mean squared norm of 1. Distance ratios are preserved.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_features)

    Returns
    -------
    points : ndarray of shape (n_samples, n_features)
        A C-contiguous float64 copy.
    projection : Projection
        The map from `values` to `points`.
    """
    points = np.subtract(values, values[0], order="C", dtype=np.float64)
    mean = points.mean(axis=0)
    points -= mean
    scale = float(np.sqrt(len(points)) / (np.linalg.norm(points) or 1.0))
    points *= scale
    return points, Projection(values[0].copy(), mean, scale)


def normalize_points(values: FloatArray) -> FloatArray:
    """Return the normalised copy of `values` that `fit_normalization` computes."""
    return fit_normalization(values)[0]


def fit_pca_projection(
    values: FloatArray, component_count: int, seed: int, *, sort_rows: bool = True
) -> tuple[FloatArray, Projection]:
    """Project the normalised values on their leading principal components.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_features)
    component_count : int
        The maximum. Components without variance are dropped, but one is always kept.
    seed : int
    sort_rows : bool, default=True
        Fit in canonical row order. Pass False if the order is already independent of the input order.

    Returns
    -------
    scores : ndarray of shape (n_samples, n_components)
    projection : Projection
        The map from `values` to `scores`.
    """
    order = compute_canonical_order(values) if sort_rows else None
    points, normalization = fit_normalization(values if order is None else values[order])
    components = fit_pca(points, component_count, seed=seed)
    loadings = components.loadings[: max(components.rank, 1)]
    scores = points @ loadings.T
    return scores if order is None else scores[np.argsort(order)], replace(normalization, loadings=loadings)


def compute_pca_scores(
    values: FloatArray, component_count: int, seed: int, *, sort_rows: bool = True
) -> FloatArray:
    """Return the scores that `fit_pca_projection` computes from the same parameters."""
    return fit_pca_projection(values, component_count, seed, sort_rows=sort_rows)[0]


def count_distinct_points(points: FloatArray, limit: int) -> int:
    """Count the rows that differ by more than rounding error, by farthest-point traversal.

    Parameters
    ----------
    points : ndarray of shape (n_samples, n_features)
        Centred values.
    limit : int
        The count at which the traversal stops.

    Returns
    -------
    int
        From 1 to `limit`.
    """
    squared_norms = np.vecdot(points, points)
    min_squared = np.full(len(points), np.inf)
    for count in range(1, limit):
        farthest = min_squared.argmax()
        squared = squared_norms + squared_norms[farthest] - 2 * (points @ points[farthest])
        min_squared = np.minimum(min_squared, squared)
        if min_squared.max() <= RELATIVE_TOLERANCE**2 * squared_norms.max():
            return count
    return limit
