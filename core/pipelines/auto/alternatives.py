"""The search for groupings that differ from a given one."""

from collections.abc import Iterator, Mapping

import numpy as np

from core.evaluation.choose_k import MAX_K
from core.metrics.external import compute_pairwise_v_measures
from core.numerics.typing import IntArray
from core.pipelines.auto.consensus import cut_voters
from core.pipelines.auto.ensemble import Voter
from core.pipelines.auto.named_voters import RESIDUAL_SOURCES, build_residual_voters
from core.pipelines.auto.pipeline import MIN_MEAN_CLUSTER_SIZE

# Two groupings differ if the V-measure between them is below this.
MAX_SIMILARITY = 0.85
# A partition's weight is its separation to this power.
WEIGHT_POWER = 4


def iter_alternative_voters(voters: Mapping[str, Voter], labels: IntArray) -> Iterator[tuple[str, int]]:
    """Yield the voters' partitions that represent the most of what `labels` misses, best first.

    Each partition of each voter is a hypothesis about the grouping of interest, weighted by its separation.
    The next one yielded most raises the expected V-measure between that grouping and the nearest of those
    chosen so far (greedy facility location).

    Parameters
    ----------
    voters : mapping of str to Voter
        The output of `build_view_voters` for every view.
    labels : ndarray of shape (n_samples,)
        The first grouping, as codes from 0.

    Yields
    ------
    name : str
        For `Recipe.voters`.
    k : int
    """
    first_k = max(len(np.unique(labels)), 2)
    sources = {name: voter for name, voter in voters.items() if name.endswith(RESIDUAL_SOURCES)}
    residual_voters = build_residual_voters(sources, first_k)
    max_k = min(2 * first_k + 1, MAX_K, len(labels) // MIN_MEAN_CLUSTER_SIZE)
    candidates, cuts = [], []
    for k in range(2, max_k + 1):
        # A cut of an ordinary voter below `first_k` mostly merges the first grouping's clusters.
        if eligible := {**voters, **residual_voters} if k >= min(first_k, max_k) else residual_voters:
            candidates += [(name, k) for name in eligible]
            cuts.append(cut_voters(list(eligible.values()), k))
    if not cuts:
        return
    partitions = np.vstack([labels, *(cut.partitions for cut in cuts)])
    weights = np.concatenate([cut.separations for cut in cuts]) ** WEIGHT_POWER
    coverage, *rows = compute_pairwise_v_measures(partitions)[:, 1:]
    similarities = np.array(rows)
    while (gains := np.maximum(similarities - coverage, 0) @ weights * (coverage < MAX_SIMILARITY)).any():
        yield candidates[best := int(gains.argmax())]
        coverage = np.maximum(coverage, similarities[best])
        coverage[best] = 1
