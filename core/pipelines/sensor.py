"""A selection as an instrument with a few bands measures it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from core.base import MethodSpec
from core.exceptions import InputError
from core.metrics.band_statistics import compute_between_variance
from core.numerics.typing import IntArray
from core.preprocessing.band_average import BandAverage
from core.preprocessing.base import Step
from core.recipe import Recipe
from core.result import Result
from core.selection.curve import compute_curve
from core.selection.curve_scores import build_curve_table
from core.selection.search import Search
from core.spectra import Spectra
from core.utils.progress import ProgressCallback, ignore_progress

# These steps define the axis and the scale of the measured values, and precede the band average.
MEASUREMENT_STEP_NAMES = frozenset({"crop", "convert_axis", "percent_rows"})
# These steps compute each band from that band alone, and follow the band average.
PER_BAND_STEP_NAMES = frozenset({"absorbance", "kubelka_munk", "atr", "average", "autoscale", "pareto"})
# `compute_band_scores` covers at least this many bands of a ranking.
MIN_SCORED_BAND_COUNT = 30


def build_sensor_steps(recipe: Recipe, spectra: Spectra) -> tuple[MethodSpec[Step], ...]:
    """Build the preprocessing of a sensor: band averages, then the steps that need no other band.

    Parameters
    ----------
    recipe : Recipe
        One whose `has_sensor` is True.
    spectra : Spectra
        The input.

    Returns
    -------
    tuple of MethodSpec

    Raises
    ------
    InputError
        If `spectra` is a plain table.
    """
    if spectra.is_table:
        raise InputError(
            f"A band width and a minimum spacing need spectra, and {spectra.name} is a plain table. "
            "Set both to 0."
        )
    steps = recipe.get_steps(spectra)
    return (
        *(step for step in steps if step.name in MEASUREMENT_STEP_NAMES),
        *([MethodSpec.parse(Step, BandAverage(width=recipe.band_width))] if recipe.band_width else []),
        *(step for step in steps if step.name in PER_BAND_STEP_NAMES),
    )


def list_omitted_steps(steps: Sequence[MethodSpec[Step]]) -> list[str]:
    """List the titles of those `steps` that a sensor cannot apply, because they need other points.

    Parameters
    ----------
    steps : sequence of MethodSpec
        The steps of a recipe.

    Returns
    -------
    list of str
        Distinct titles, in the order of `steps`.
    """
    applied_names = MEASUREMENT_STEP_NAMES | PER_BAND_STEP_NAMES
    return list(dict.fromkeys(step.method.title for step in steps if step.name not in applied_names))


def build_band_list(result: Result) -> pd.DataFrame:
    """List the selected bands, the most useful first.

    Parameters
    ----------
    result : Result

    Returns
    -------
    DataFrame
        `rank` from 1, then `centre`, `low` and `high` in axis units, and `unit`. A selector without a ranking
        has its bands ordered by the fraction of their variance that lies between the clusters.
    """
    ranking, spectra = _rank_bands(result), result.preprocessed
    centres = spectra.axis[ranking[np.isin(ranking, result.selected)]]
    half_width = result.recipe.to_standard().band_width / 2
    return pd.DataFrame(
        {
            "rank": np.arange(1, len(centres) + 1),
            "centre": centres,
            "low": centres - half_width,
            "high": centres + half_width,
            "unit": spectra.unit,
        }
    )


def compute_band_scores(result: Result, progress: ProgressCallback = ignore_progress) -> pd.DataFrame:
    """Score the clusters on the first 1, 2, ... bands, in the order of `build_band_list`.

    Parameters
    ----------
    result : Result
    progress : callable
        Returns True to stop and keep the rows so far.

    Returns
    -------
    DataFrame
        As `Result.curve`. A ranking continues beyond the selection, to `MIN_SCORED_BAND_COUNT` bands.
    """
    recipe = result.recipe.to_standard()
    search = Search(ranking=_rank_bands(result)[: max(len(result.selected), MIN_SCORED_BAND_COUNT)])
    missing = result.preprocessed.missing if recipe.keeps_missing else None
    curve = compute_curve(result.filled, search, recipe.build_subset_clusterer(result.k), missing, progress)
    return build_curve_table(curve, result.spectra, result.prepared.row_of)


def _rank_bands(result: Result) -> IntArray:
    if result.ranking is not None:
        return result.ranking
    values = result.filled[:, result.selected]
    variances = np.maximum(values.var(axis=0), np.finfo(float).tiny)
    separations = compute_between_variance(values, result.clustering.labels) / variances
    return result.selected[np.argsort(-separations, kind="stable")]
