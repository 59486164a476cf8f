"""The width of a gap in a k-nearest-neighbour graph, and its p-value on a continuum."""

import numpy as np
from scipy.special import betainc

from core.numerics.pca import RELATIVE_TOLERANCE
from core.numerics.typing import BoolArray, FloatArray, IntArray

MIN_NEIGHBOUR_COUNT = 3
# Each side of a cut must contain the MIN_NEIGHBOUR_COUNT nearest neighbours of its samples.
MIN_GROUP_SIZE = MIN_NEIGHBOUR_COUNT + 1
# The minimum effect size: in a large sample, a shallow density minimum is significant but is not a gap.
MIN_GAP_WIDTH = 0.6
VOTE_ROUND_COUNT = 2


class NeighbourGraph:
    """The directed k-nearest-neighbour graphs of a set of points, for k in steps of a factor of sqrt(2).

    Parameters
    ----------
    squared_distances : ndarray of shape (n_samples, n_samples)
        Of at least 2 * MIN_GROUP_SIZE points.
    """

    def __init__(self, squared_distances: FloatArray) -> None:
        sample_count = len(squared_distances)
        counts = np.unique(np.round(2 ** (np.arange(2 * sample_count.bit_length()) / 2)).astype(int))
        self.neighbour_counts = counts[(counts >= MIN_NEIGHBOUR_COUNT) & (counts < sample_count // 2)]
        self.distances = np.sqrt(
            squared_distances.clip(RELATIVE_TOLERANCE**2 * (squared_distances.max() or 1))
        )
        np.fill_diagonal(self.distances, np.inf)
        self.neighbours = np.argsort(self.distances, axis=1)[:, : self.neighbour_counts[-1]]

    def smooth_cut(self, side: BoolArray) -> BoolArray:
        """Move each sample to the side of most of its nearest neighbours, which corrects stray labels."""
        for _ in range(VOTE_ROUND_COUNT):
            side = side[self.neighbours[:, :MIN_NEIGHBOUR_COUNT]].mean(axis=1) > 0.5
        return side

    def compute_gap_widths(self, side: BoolArray) -> FloatArray:
        """Compute each k's gap width around the mask `side`, in units of the k-th neighbour distance.

        If no edge crosses the cut, the width is measured between the closest pair across it, against the
        sparser of the two. Otherwise it is the width w of the gap in an evenly spaced line that has as many
        crossing edges, (k * (1 - w))**2 / 4. It is 0 if a side has k samples or fewer.
        """
        counts = self.neighbour_counts
        cut_sizes = (side[self.neighbours] != side[:, None]).sum(axis=0).cumsum()[counts - 1]
        widths = (1 - 2 * np.sqrt(cut_sizes) / counts).clip(0)
        is_valid = counts < min(side.sum(), (~side).sum())
        if (is_valid & (cut_sizes == 0)).any():
            across = self.distances[np.ix_(side, ~side)]
            row, column = np.unravel_index(across.argmin(), across.shape)
            pair = np.array([[np.flatnonzero(side)[row]], [np.flatnonzero(~side)[column]]])
            radii = self.distances[pair, self.neighbours[pair, counts - 1]].max(axis=0)
            widths = np.where(cut_sizes == 0, across.min() / radii, widths)
        return widths * is_valid

    def compute_p_value(self, side: BoolArray) -> float:
        """Compute the p-value of the gap around `side`, Bonferroni-corrected for the choice of cut and of k.

        It is infinite if no gap reaches MIN_GAP_WIDTH, and is not clipped to 1.
        """
        counts, widths = self.neighbour_counts, self.compute_gap_widths(side)
        p_values = compute_spacing_tail(widths, counts) * (len(side) - 2 * counts - 1) * len(counts)
        return float(p_values.min(where=widths >= MIN_GAP_WIDTH, initial=np.inf))


def compute_spacing_tail(widths: FloatArray, neighbour_counts: IntArray) -> FloatArray:
    """Compute the probability that a spacing of a Poisson process on a line has at least the given width.

    Parameters
    ----------
    widths : ndarray
        In units of the larger of two sums: of the k spacings before it, and of the k spacings after it.
    neighbour_counts : ndarray
        The k of each width.

    Returns
    -------
    ndarray
        P(E > w * max(G1, G2)), for an exponential E and Gamma(k) variables G1 and G2.
    """
    return (
        2 * (1 + widths) ** -neighbour_counts * betainc(neighbour_counts, neighbour_counts, 1 / (2 + widths))
    )
