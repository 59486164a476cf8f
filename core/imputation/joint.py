"""Imputation of each feature from its most correlated features."""

from functools import partial
from typing import ClassVar, Literal

import numpy as np
from numba import njit

from core.base import declare_setting
from core.imputation.base import Imputer
from core.imputation.donors import draw_donors
from core.imputation.networks import predict_by_networks
from core.numerics.typing import FloatArray, IntArray
from core.preprocessing.scaling import compute_mean_and_std
from core.utils.threads import map_in_threads

FEATURE_CHUNK_SIZE = 128
PREDICTOR_SEARCH_RADIUS = 2000  # Columns on either side. It keeps the cost linear in the feature count.


class JointImputation(Imputer):
    """Rank predictors by absolute correlation, and impute from the best ones observed in each sample.

    Parameters
    ----------
    order : {"imputation_first", "selection_first"}, default="imputation_first"
        "selection_first" imputes only the selected features.
    model : {"knn", "networks"}, default="knn"
        The regression model.
    n_predictors : int, default=5
        Predictors per feature. More reduces noise, but admits weaker predictors.
    n_neighbours : int, default=3
        Donors per estimate. More reduces variance, and increases bias towards the mean.
    """

    name: ClassVar[str] = "joint"
    title: ClassVar[str] = "Joint selection and imputation"
    description: ClassVar[str] = "Estimate each feature from the few features that predict it best."
    citation: ClassVar[str] = "Vidrighin Bratu and Potolea (2009), Proc. ICEIS, 230"
    position: ClassVar[int] = 30

    order: Literal["imputation_first", "selection_first"] = declare_setting(
        "imputation_first", "Order", "Fill every feature and then select, or select and fill only those."
    )
    model: Literal["knn", "networks"] = declare_setting(
        "knn", "Model", "Nearest neighbours stay within the values seen. Neural networks can go beyond them."
    )
    n_predictors: int = declare_setting(
        5, "Predictors per feature", "More evens out noise, but admits weaker ones.", minimum=1, maximum=50
    )
    n_neighbours: int = declare_setting(
        3, "Neighbours", "More gives steadier values, drawn towards the average.", minimum=1, maximum=100
    )

    @property
    def selection_first(self) -> bool:
        return self.order == "selection_first"

    def learn(self, values: FloatArray) -> None:
        self.donors_ = draw_donors(values, self.random_state)

    def estimate(self, values: FloatArray, columns: IntArray) -> FloatArray:
        mean, std = compute_mean_and_std(self.donors_)
        # Transposed to one feature per row, so that the per-feature loops read contiguous memory.
        features, donors = (np.ascontiguousarray(((x - mean) / std).T) for x in (values, self.donors_))
        if self.model == "knn":
            estimates, _ = self._estimate_by_neighbours(features, donors, columns)
        else:
            estimates = self._estimate_by_networks(features, donors, columns)
        return estimates.T * std[columns] + mean[columns]

    def _estimate_by_neighbours(
        self, features: FloatArray, donors: FloatArray, columns: IntArray
    ) -> tuple[FloatArray, IntArray]:
        """Return the imputed features `columns`, and the indices of the best predictors of each."""
        chunks = np.split(columns, np.flatnonzero(np.diff(columns // FEATURE_CHUNK_SIZE)) + 1)
        estimates, predictors = zip(
            *map_in_threads(partial(self._estimate_chunk, features, donors), chunks), strict=True
        )
        return np.vstack(estimates), np.vstack(predictors)

    def _estimate_chunk(
        self, features: FloatArray, donors: FloatArray, columns: IntArray
    ) -> tuple[FloatArray, IntArray]:
        rankings, estimates = rank_predictors(donors, columns), features[columns]
        for estimate, column, ranking in zip(estimates, columns, rankings, strict=True):
            donor_values = donors[column]
            _fill_feature(
                estimate, donor_values, features, donors, ranking, self.n_predictors, self.n_neighbours
            )
        return estimates, rankings[:, : self.n_predictors].copy()

    def _estimate_by_networks(
        self, features: FloatArray, donors: FloatArray, columns: IntArray
    ) -> FloatArray:
        # A network needs complete inputs, so missing inputs are imputed by nearest neighbours first.
        all_columns = np.arange(len(features))
        inputs, predictors = self._estimate_by_neighbours(np.hstack([donors, features]), donors, all_columns)
        training, queries = np.hsplit(np.nan_to_num(inputs, copy=False), [donors.shape[1]])

        def fill_column(column: int) -> FloatArray:
            estimate, predictor_indices = features[column].copy(), predictors[column]
            observed, missing = ~np.isnan(donors[column]), np.isnan(estimate)
            if len(predictor_indices) and observed.sum() > 2 * len(predictor_indices):
                rng = np.random.default_rng([self.random_state, column])
                examples, targets = training[predictor_indices].T[observed], donors[column, observed]
                estimate[missing] = predict_by_networks(
                    examples, targets, queries[predictor_indices].T[missing], rng
                )
                return estimate
            return queries[column]  # At most 2 training samples per predictor: use the neighbour estimate.

        return np.array(map_in_threads(fill_column, columns.tolist()))


def rank_predictors(features: FloatArray, columns: IntArray) -> IntArray:
    """Rank the predictors of each target feature by descending pairwise-complete |correlation|.

    Parameters
    ----------
    features : ndarray of shape (n_features, n_samples)
        Standardised values. NaN marks a missing value.
    columns : ndarray of int
        Indices of the target features, all within one chunk of `FEATURE_CHUNK_SIZE`.

    Returns
    -------
    ndarray of shape (len(columns), n_candidates)
        Indices of the other features within `PREDICTOR_SEARCH_RADIUS` of the chunk.
    """
    start = max(columns[0] // FEATURE_CHUNK_SIZE * FEATURE_CHUNK_SIZE - PREDICTOR_SEARCH_RADIUS, 0)
    candidates = features[start : start + 2 * PREDICTOR_SEARCH_RADIUS + FEATURE_CHUNK_SIZE]
    x, has_x = np.nan_to_num(candidates).T, np.isfinite(candidates).T.astype(float)
    y, has_y = x.T[columns - start], has_x.T[columns - start]
    pair_counts, sum_x, sum_y = has_y @ has_x, has_y @ x, y @ has_x
    covariance = pair_counts * (y @ x) - sum_x * sum_y
    variances = (pair_counts * (has_y @ x**2) - sum_x**2) * (pair_counts * (y**2 @ has_x) - sum_y**2)
    # Two points always have |r| = 1, so a correlation requires more than 3 pairs.
    is_defined = (pair_counts > 3) & (variances > 1e-9)
    r_squared = np.divide(covariance**2, variances, out=np.zeros_like(pair_counts), where=is_defined).round(
        12
    )
    r_squared[np.arange(len(columns)), columns - start] = -1
    return start + np.argsort(-r_squared, axis=1, kind="stable")[:, :-1]


@njit(cache=True, nogil=True)
def _fill_feature(
    feature: FloatArray,
    donor_values: FloatArray,
    features: FloatArray,
    donors: FloatArray,
    ranking: IntArray,
    n_predictors: int,
    n_neighbours: int,
) -> None:
    """Fill `feature` in place with the mean `donor_values` of the donors nearest on its predictors."""
    distances, overlap_counts = np.empty(len(donor_values)), np.empty(len(donor_values))
    for sample in np.flatnonzero(np.isnan(feature)):
        distances[:], overlap_counts[:], predictor_count = 0, 0, 0
        for predictor in ranking:
            sample_value = features[predictor, sample]
            if np.isnan(sample_value):
                continue
            for donor in range(len(donor_values)):
                square = (donors[predictor, donor] - sample_value) ** 2
                distances[donor] += 0 if np.isnan(square) else square
                overlap_counts[donor] += 0 if np.isnan(square) else 1
            predictor_count += 1
            if predictor_count == n_predictors:
                break
        for donor in range(len(donor_values)):
            usable = overlap_counts[donor] > 0 and not np.isnan(donor_values[donor])
            distances[donor] = distances[donor] / overlap_counts[donor] if usable else np.inf
        feature[sample] = _average_nearest(donor_values, distances, n_neighbours)


@njit(cache=True, nogil=True)
def _average_nearest(donor_values: FloatArray, distances: FloatArray, n_neighbours: int) -> float:
    total, neighbour_count = 0.0, 0
    while neighbour_count < n_neighbours:
        nearest, min_distance = -1, np.inf
        for donor, distance in enumerate(distances):
            if distance < min_distance:
                nearest, min_distance = donor, distance
        if nearest < 0:
            break
        total += donor_values[nearest]
        neighbour_count += 1
        distances[nearest] = np.inf
    return total / neighbour_count if neighbour_count else np.nan
