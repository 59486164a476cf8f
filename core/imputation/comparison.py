"""Comparison of imputers by their error on held-out values."""

from typing import Any

import numpy as np
import pandas as pd

from core.exceptions import InputError, StoppedError
from core.imputation.base import Imputer
from core.imputation.interpolate import Interpolation
from core.imputation.joint import JointImputation
from core.imputation.knn import NearestNeighbours
from core.numerics.ordering import compute_canonical_order
from core.numerics.typing import BoolArray
from core.preprocessing.scaling import compute_mean_and_std
from core.spectra import Spectra
from core.utils.progress import Progress, ProgressCallback, ignore_progress

MAX_SAMPLE_COUNT = 400
TEST_SAMPLE_FRACTION = 0.25
RANDOM_HOLDOUT_FRACTION = 0.1  # Of a test sample's values, if the data has no missingness pattern to copy.


def compare_imputers(
    spectra: Spectra, seed: int = 0, progress: ProgressCallback = ignore_progress
) -> pd.DataFrame:
    """Hold out observed values, and rank the imputers by their error on them.

    Parameters
    ----------
    spectra : Spectra
        The data. At most `MAX_SAMPLE_COUNT` samples are used.
    seed : int, default=0
        Seed of the subsample, the holdout mask and the imputers.
    progress : callable, optional
        Called before each imputer. Returning True stops the comparison.

    Returns
    -------
    DataFrame
        A row per method, best first. `impute` and `settings` specify the method in a recipe. `rmse` is in the
        data's units. `relative_error` weights the features equally, and is 1 for mean imputation.

    Raises
    ------
    InputError
        If no value can be held out.
    StoppedError
        If `progress` stops the comparison before the first result.
    """
    rng = np.random.default_rng(seed)
    order = compute_canonical_order(spectra.values)
    rows = rng.permutation(order)[:MAX_SAMPLE_COUNT]
    true_values = spectra.values[rows]
    holdout = draw_holdout_mask(spectra.missing[rows], spectra.missing[order], rng)
    if not holdout.any():
        raise InputError(f"{spectra.name} has too few known values to hide any. Use the default imputation.")
    values = np.where(holdout, np.nan, true_values)
    columns = np.nonzero(holdout)[1]
    mean, std = (statistic[columns] for statistic in compute_mean_and_std(values))
    baseline_error = np.linalg.norm((mean - true_values[holdout]) / std) or 1.0

    candidates = {
        title: imputer
        for title, imputer in _build_candidates().items()
        if not (imputer.needs_spectra and spectra.is_table)
    }
    results: list[dict[str, Any]] = []
    for title, imputer in candidates.items():
        if progress(Progress(f"Trying {title}", len(results) / len(candidates), pd.DataFrame(results))):
            break
        imputer.set_context(axis=spectra.axis, random_state=seed).fit(values)
        errors = imputer.fill(values, columns)[holdout] - true_values[holdout]
        results.append(
            {
                "method": title,
                "rmse": np.sqrt(np.mean(errors**2)),
                "relative_error": np.linalg.norm(errors / std) / baseline_error,
                "n_hidden": len(errors),
                "impute": imputer.name,
                "settings": imputer.get_settings(),
            }
        )
    if not results:
        raise StoppedError
    return pd.DataFrame(results).sort_values("relative_error", kind="stable", ignore_index=True)


def draw_holdout_mask(missing: BoolArray, patterns: BoolArray, rng: np.random.Generator) -> BoolArray:
    """Choose the values to hold out, by copying the missingness patterns of other samples.

    A missing band is harder to impute than isolated values. Those are drawn only if no pattern applies.

    Parameters
    ----------
    missing : ndarray of bool, shape (n_samples, n_features)
        The values that are already missing.
    patterns : ndarray of bool, shape (n_patterns, n_features)
        Missingness patterns to draw from.
    rng : numpy.random.Generator
        Source of randomness.

    Returns
    -------
    ndarray of bool, shape (n_samples, n_features)
        The holdout mask. It never empties a row or a column.
    """
    test_rows = rng.permutation(len(missing))[: max(round(TEST_SAMPLE_FRACTION * len(missing)), 1)]
    holdout = np.zeros_like(missing)
    if (incomplete_rows := np.flatnonzero(patterns.any(axis=1) & ~patterns.all(axis=1))).size:
        holdout[test_rows] = patterns[rng.choice(incomplete_rows, len(test_rows))] & ~missing[test_rows]
    if not holdout.any():
        holdout[test_rows] = (rng.random(missing[test_rows].shape) < RANDOM_HOLDOUT_FRACTION) & ~missing[
            test_rows
        ]
    holdout[(holdout | missing).all(axis=1)] = False
    holdout[:, (holdout | missing).all(axis=0)] = False
    return holdout


def _build_candidates() -> dict[str, Imputer]:
    return {
        "Interpolation": Interpolation(),
        "Interpolation, straight lines": Interpolation(shape="straight"),
        "Nearest neighbours": NearestNeighbours(),
        "Joint, nearest neighbours": JointImputation(),
        "Joint, neural networks": JointImputation(model="networks"),
    }
