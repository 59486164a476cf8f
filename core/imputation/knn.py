"""Imputation from the nearest samples."""

from typing import ClassVar

import numpy as np
from numba import njit

from core.base import declare_setting
from core.imputation.base import Imputer
from core.imputation.donors import draw_donors, find_nearest_donors
from core.numerics.typing import FloatArray, IntArray
from core.preprocessing.scaling import compute_mean_and_std


class NearestNeighbours(Imputer):
    """scikit-learn's `KNNImputer` on standardised features, with one sort per sample and not per cell.

    Parameters
    ----------
    n_neighbours : int, default=5
        Donors per estimate. More reduces variance, and increases bias towards the mean.
    """

    name: ClassVar[str] = "knn"
    title: ClassVar[str] = "Nearest neighbours"
    description: ClassVar[str] = "Average the value over the most similar samples that have it."
    citation: ClassVar[str] = "Troyanskaya et al. (2001), Bioinformatics 17, 520"
    position: ClassVar[int] = 20

    n_neighbours: int = declare_setting(
        5, "Neighbours", "More gives steadier values, drawn towards the average.", minimum=1, maximum=100
    )

    def learn(self, values: FloatArray) -> None:
        self.donors_ = draw_donors(values, self.random_state)

    def estimate(self, values: FloatArray, columns: IntArray) -> FloatArray:
        mean, std = compute_mean_and_std(self.donors_)
        estimates, donor_values = values.take(columns, axis=1), self.donors_.take(columns, axis=1)
        incomplete_rows = np.flatnonzero(np.isnan(estimates).any(axis=1))
        scaled, scaled_donors = (values - mean) / std, (self.donors_ - mean) / std
        for rows, order in find_nearest_donors(scaled, incomplete_rows, scaled_donors):
            _average_nearest(estimates, rows, order, donor_values, self.n_neighbours)
        return estimates


@njit(cache=True, nogil=True)
def _average_nearest(
    values: FloatArray, rows: IntArray, order: IntArray, donors: FloatArray, n_neighbours: int
) -> None:
    for index, row in enumerate(rows):
        for column in np.flatnonzero(np.isnan(values[row])):
            total, neighbour_count = 0.0, 0
            for donor in order[index]:
                if donor < 0 or neighbour_count == n_neighbours:
                    break
                if not np.isnan(donors[donor, column]):
                    total += donors[donor, column]
                    neighbour_count += 1
            if neighbour_count:
                values[row, column] = total / neighbour_count
