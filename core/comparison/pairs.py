"""Alignment of the cluster numbers of two results on one data set."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from core.clustering.base import Clustering
from core.result import Result


def align_clusters(first: Result, second: Result) -> tuple[Result, Result]:
    """Renumber the clusters of one result to maximize the overlap of equally numbered clusters.

    Parameters
    ----------
    first, second : Result
        Results on the same samples. The one with more clusters is renumbered; `second` if k is equal.

    Returns
    -------
    tuple[Result, Result]
        `first` and `second`, aligned.
    """
    if first.k > second.k:
        return align_clusters(second, first)[::-1]
    is_clustered = (first.clusters >= 0) & (second.clusters >= 0)
    contingency = np.zeros((second.k, second.k))
    np.add.at(contingency, (second.clusters[is_clustered], first.clusters[is_clustered]), 1)
    new_labels = linear_sum_assignment(contingency, maximize=True)[1]
    clustering = second.clustering
    return first, replace(
        second,
        clustering=Clustering(
            new_labels[clustering.labels], clustering.tree, halo=clustering.halo, noise=clustering.noise
        ),
    )


def find_moved_samples(first: Result, second: Result) -> pd.DataFrame:
    """Find the samples whose cluster differs after `align_clusters`.

    Parameters
    ----------
    first, second : Result
        Results on the same samples.

    Returns
    -------
    pd.DataFrame
        The columns `sample`, `label` (if the data has labels), `first` and `second`.
    """
    first, second = align_clusters(first, second)
    spectra = first.spectra
    labels = {} if spectra.labels is None else {"label": spectra.labels}
    table = pd.DataFrame(
        {"sample": spectra.names, **labels, "first": first.clusters, "second": second.clusters}
    )
    return table[first.clusters != second.clusters]
