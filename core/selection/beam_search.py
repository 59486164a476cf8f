"""A beam search for nested feature subsets whose partition agrees with a target partition."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from core.metrics.band_statistics import compute_between_variance
from core.metrics.external import compute_external_score
from core.numerics.typing import BoolArray, FloatArray, IntArray
from core.selection.scorer import SubsetScorer, SubsetScores
from core.selection.spacing import find_conflicts

# Each path is extended by one candidate from each of at most this many equal windows of the axis.
MAX_WINDOW_COUNT = 64
MAX_BEAM_WIDTH = 4
MIN_WINDOW_COUNT = 24
# A subset costs about n x n distance cells. Large data sets get a narrower beam, then fewer windows.
CELLS_PER_STEP = 6e7
# Scores are rounded, so that the summation order does not break ties.
_DECIMAL_COUNT = 10


def get_subsets_per_step(sample_count: int) -> int:
    """Return the maximum number of subsets that one step clusters, for `sample_count` rows.

    Parameters
    ----------
    sample_count : int

    Returns
    -------
    int
    """
    return int(np.clip(CELLS_PER_STEP / sample_count**2, MIN_WINDOW_COUNT, MAX_BEAM_WIDTH * MAX_WINDOW_COUNT))


@dataclass(frozen=True, eq=False)
class Path:
    """Features in order of addition. Every other tuple has an entry per prefix of `features`.

    Attributes
    ----------
    is_available : ndarray of bool
        The features that can be added next.
    features : tuple of int
    agreements : tuple of float
        The V-measure against the target.
    fitnesses : tuple of float
        The agreement, with the penalty of `SubsetScores.compute_fitness`.
    silhouettes : tuple of float
    partitions : tuple of ndarray
    """

    is_available: BoolArray
    features: tuple[int, ...] = ()
    agreements: tuple[float, ...] = ()
    fitnesses: tuple[float, ...] = ()
    silhouettes: tuple[float, ...] = ()
    partitions: tuple[IntArray, ...] = ()

    @property
    def best_count(self) -> int:
        """The length of the shortest prefix with the highest fitness."""
        return int(np.argmax(self.fitnesses)) + 1


class _Extension(NamedTuple):
    """The scores of the path at `parent_index` of the beam, with `feature` added."""

    parent_index: int
    feature: int
    fitness: float
    separation: float
    agreement: float
    silhouette: float
    partition: IntArray


class BeamSearch:
    """Extends several paths by one feature at each step, and keeps those that agree best with the target.

    A single path often ends in a local optimum, because a feature of high variance dominates later ones.

    Parameters
    ----------
    scorer : SubsetScorer
        With an empty base subset.
    target : ndarray of int
        The cluster of each row of `scorer`, or -1 for a row that is ignored.
    axis : ndarray of float
        The axis value of each feature.
    min_spacing : float
        The minimum distance between the features of a path, in units of `axis`.
    min_cluster_size : int
        As in `SubsetScores.compute_fitness`.

    Attributes
    ----------
    separations : ndarray of float
        The fraction of each feature's variance that lies between the target's clusters.
    """

    def __init__(
        self,
        scorer: SubsetScorer,
        target: IntArray,
        axis: FloatArray,
        min_spacing: float,
        min_cluster_size: int,
    ) -> None:
        self._scorer, self._axis = scorer, axis
        self._min_spacing, self._min_cluster_size = min_spacing, min_cluster_size
        self._has_target = target >= 0
        self._target = np.unique(target[self._has_target], return_inverse=True)[1]
        values = scorer.values[self._has_target]
        self._between_variances = compute_between_variance(values, self._target)
        self._variances = np.maximum(values.var(axis=0), np.finfo(float).tiny)
        self.separations = self._compute_separations([])
        subset_count = get_subsets_per_step(scorer.n_samples)
        window_count = min(subset_count, MAX_WINDOW_COUNT, scorer.n_features)
        self._width = max(subset_count // MAX_WINDOW_COUNT, 1)
        self._windows = np.array_split(np.arange(scorer.n_features), window_count)
        self._beam = [Path(np.ones(scorer.n_features, dtype=bool))]
        self._base_features: list[int] = []

    @property
    def leader(self) -> Path:
        """The path that starts with the best subset so far."""
        return self._beam[0]

    @property
    def can_advance(self) -> bool:
        """Whether `leader` has an available feature."""
        return bool(self.leader.is_available.any())

    def advance(self, moves: IntArray | None = None) -> IntArray:
        """Extend the paths by one feature.

        Parameters
        ----------
        moves : ndarray of shape (n_paths, 2), optional
            The return value of this step in an identical search. Only those extensions are scored.

        Returns
        -------
        ndarray of shape (n_paths, 2)
            For each new path, the index of its parent in the previous beam and the added feature.
        """
        extensions = [
            extension
            for index in range(len(self._beam))
            for extension in self._score_extensions(
                index, None if moves is None else moves[moves[:, 0] == index, 1]
            )
        ]
        extensions.sort(key=lambda item: (-item.fitness, -item.separation, item.parent_index, item.feature))
        # Unless an extension is a new best, the leader's own stays first, so that the ranking is nested.
        if extensions[0].fitness <= max(self.leader.fitnesses, default=-np.inf):
            index = next(index for index, extension in enumerate(extensions) if extension.parent_index == 0)
            extensions.insert(0, extensions.pop(index))
        distinct: dict[frozenset[int], _Extension] = {}
        for extension in extensions:
            subset = frozenset((*self._beam[extension.parent_index].features, extension.feature))
            distinct.setdefault(subset, extension)
        kept = list(distinct.values())[: self._width]
        self._beam = [self._build_path(extension) for extension in kept]
        return np.array([(extension.parent_index, extension.feature) for extension in kept])

    def _compute_separations(self, features: list[int]) -> FloatArray:
        """Return the between-cluster fraction of the variance of `features` plus each further feature."""
        between, total = self._between_variances, self._variances
        return ((between[features].sum() + between) / (total[features].sum() + total)).round(_DECIMAL_COUNT)

    def _score_extensions(self, parent_index: int, candidates: IntArray | None) -> list[_Extension]:
        """Score `candidates`, or if None the available feature of each window with the best separation."""
        path = self._beam[parent_index]
        features = list(path.features)
        separations = np.where(path.is_available, self._compute_separations(features), -1)
        if candidates is None:
            best_features = np.array([window[separations[window].argmax()] for window in self._windows])
            candidates = best_features[path.is_available[best_features]]
        if not len(candidates):
            return []
        self._scorer.flip_base_features(np.array(sorted({*self._base_features} ^ {*features}), dtype=int))
        self._base_features = features
        silhouettes, partitions = self._scorer.score_each_flip(candidates)
        agreements = compute_external_score("v_measure", self._target, partitions[:, self._has_target])
        fitnesses = SubsetScores(agreements, partitions).compute_fitness(
            self._min_cluster_size, self._scorer.clusterer.n_clusters
        )
        columns = (
            candidates,
            fitnesses.round(_DECIMAL_COUNT),
            separations[candidates],
            agreements,
            silhouettes,
        )
        return [
            _Extension._make((parent_index, *row))
            for row in zip(*(column.tolist() for column in columns), partitions, strict=True)
        ]

    def _build_path(self, extension: _Extension) -> Path:
        parent = self._beam[extension.parent_index]
        return Path(
            parent.is_available & ~find_conflicts(self._axis, extension.feature, self._min_spacing),
            (*parent.features, extension.feature),
            (*parent.agreements, extension.agreement),
            (*parent.fitnesses, extension.fitness),
            (*parent.silhouettes, extension.silhouette),
            (*parent.partitions, extension.partition),
        )
