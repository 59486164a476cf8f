"""The frequently selected bands, and the clusters that each one separates."""

import numpy as np
import pandas as pd

from core.metrics.band_statistics import compute_pair_contrasts
from core.numerics.axis import find_runs
from core.numerics.typing import FloatArray, IntArray
from core.result import Result

MIN_SELECTION_FREQUENCY = 0.5
# At this Cohen's d, a threshold between two means misclassifies about 1 sample in 6.
MIN_CONTRAST = 2.0
MAX_CLAUSE_COUNT = 4


def build_stable_band_table(result: Result, frequency: FloatArray) -> pd.DataFrame:
    """Tabulate the runs of features whose `frequency` reaches MIN_SELECTION_FREQUENCY.

    Parameters
    ----------
    result : Result
    frequency : ndarray of shape (n_features,)

    Returns
    -------
    DataFrame
        `low`, `high`, `n_features`, `frequency`, `contrast` (the largest Cohen's d between two clusters) and
        `separates`, by descending frequency. Each feature of a plain table is a separate row.
    """
    spectra, frequent = result.preprocessed, np.flatnonzero(frequency >= MIN_SELECTION_FREQUENCY)
    bands = (
        [slice(index, index + 1) for index in frequent]
        if spectra.is_table
        else find_runs(spectra.axis, frequent)
    )
    pairs, contrasts = compute_pair_contrasts(result.filled, result.clustering.labels)
    rows = []
    for band in bands:
        contrast = contrasts[:, band].max(axis=1)
        rows.append(
            (
                spectra.axis[band.start],
                spectra.axis[band.stop - 1],
                band.stop - band.start,
                frequency[band].mean(),
                contrast.max(initial=0),
                _format_cluster_pairs(pairs[contrast >= MIN_CONTRAST] + 1),
            )
        )
    table = pd.DataFrame(rows, columns=["low", "high", "n_features", "frequency", "contrast", "separates"])
    return table.sort_values(["frequency", "contrast"], ascending=False, ignore_index=True)


def _format_cluster_pairs(pairs: IntArray) -> str:
    """Format as "1 from 2, 3; 2 from 3", starting with the cluster that is in most pairs."""
    clauses: list[str] = []
    while len(pairs) and len(clauses) < MAX_CLAUSE_COUNT:
        cluster = np.bincount(pairs.ravel()).argmax()
        has_cluster = (pairs == cluster).any(axis=1)
        others = np.setdiff1d(pairs[has_cluster], cluster)
        clauses.append(f"{cluster} from {', '.join(map(str, others))}")
        pairs = pairs[~has_cluster]
    return "; ".join([*clauses, "and more"] if len(pairs) else clauses)
