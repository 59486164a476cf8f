"""The result of a feature search, and its curve of scores."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from core.notices import Notice
from core.numerics.typing import BoolArray, FloatArray, IntArray
from core.selection.scorer import SubsetScores


@dataclass(frozen=True, eq=False)
class Search:
    """The result of a selector: a ranking, one subset, or both.

    Attributes
    ----------
    ranking : ndarray of int or None
        Column indices, best first.
    subset : ndarray of int or None
        The selected column indices. With a ranking, the prefix of it that the selector suggests.
    scores : ndarray of float or None
        A filter's score per column. NaN for a constant column.
    history : ndarray of bool or None
        The best subset of each generation, one mask per row.
    reached : tuple[int, int] or None
        The minimum and maximum count that a stopped search has ranked.
    finished : bool
        False if the search was stopped.
    notices : tuple[Notice, ...]
        Messages about the search.
    checkpoint : ndarray of float or None
        The 1-D evaluation log of a stopped search, which the selector replays in order to resume.
    """

    ranking: IntArray | None = None
    subset: IntArray | None = None
    scores: FloatArray | None = None
    history: BoolArray | None = None
    reached: tuple[int, int] | None = None
    finished: bool = True
    notices: tuple[Notice, ...] = ()
    checkpoint: FloatArray | None = None

    def expand_to_all_features(self, columns: IntArray, feature_count: int) -> Self:
        """Map a search of some columns to the indices of the full matrix.

        Parameters
        ----------
        columns : ndarray of int
            The index in the full matrix of each searched column.
        feature_count : int
            The number of columns of the full matrix.

        Returns
        -------
        Self
            A copy, in which the other columns have a NaN score and belong to no subset.
        """

        def expand_columns(array: np.ndarray | None, fill_value: float) -> np.ndarray | None:
            if array is None:
                return None
            expanded = np.full((*array.shape[:-1], feature_count), fill_value, dtype=array.dtype)
            expanded[..., columns] = array
            return expanded

        return replace(
            self,
            ranking=None if self.ranking is None else columns[self.ranking],
            subset=None if self.subset is None else columns[self.subset],
            scores=expand_columns(self.scores, np.nan),
            history=expand_columns(self.history, False),
        )


@dataclass(frozen=True, eq=False)
class Curve:
    """The partition and silhouette at each point of a curve. It is independent of the labels.

    Attributes
    ----------
    counts : ndarray of int
        The number of features at each point.
    silhouette : ndarray of float
        The mean silhouette at each point.
    partitions : ndarray of int
        Cluster labels: one row per point, one column per entry of `rows`.
    rows : ndarray of int
        The indices of the clustered samples.
    generations : ndarray of int or None
        The generation of each point, for a genetic algorithm.
    finished : bool
        False if the computation was stopped.
    notices : tuple[Notice, ...]
        Messages about the curve.
    """

    counts: IntArray
    silhouette: FloatArray
    partitions: IntArray
    rows: IntArray
    generations: IntArray | None = None
    finished: bool = True
    notices: tuple[Notice, ...] = ()

    def find_peak_count(self, min_cluster_size: int, cluster_count: int) -> int:
        """Find the feature count with the highest fitness.

        Parameters
        ----------
        min_cluster_size, cluster_count : int
            As in `SubsetScores.compute_fitness`.

        Returns
        -------
        int
            The first such entry of `counts`.
        """
        fitness = SubsetScores(self.silhouette, self.partitions).compute_fitness(
            min_cluster_size, cluster_count
        )
        return int(self.counts[fitness.argmax()])
