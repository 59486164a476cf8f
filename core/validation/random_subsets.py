"""The range of scores of random feature subsets, which is drawn behind every curve."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from core.exceptions import StoppedError
from core.pipelines import Pipeline
from core.pipelines.standard import StandardPipeline
from core.selection.curve import build_count_grid
from core.selection.curve_scores import score_curve
from core.selection.scorer import SubsetScorer, select_search_rows
from core.selection.search import Curve, Search
from core.stages import compute_cache_key
from core.utils.progress import Progress

# Above this sample count, fewer random orders are scored.
MAX_FULL_GRID_SAMPLE_COUNT = 500


def compute_random_subset_range(pipeline: Pipeline, scores: Sequence[str] = ("silhouette",)) -> pd.DataFrame:
    """Compute the minimum and maximum score of random feature subsets of each size.

    The range covers 19 random orders of the features, so it contains a further one with probability 0.9.
    Large data sets and clusterers other than Ward use fewer orders.

    Parameters
    ----------
    pipeline : Pipeline
        One whose `has_search` is True. Its search is not run.
    scores : sequence of str
        Names in `Scores`. Those that need labels are omitted if there are none.

    Returns
    -------
    DataFrame
        The columns `n_features`, `<score>_low` and `<score>_high`.

    Raises
    ------
    StoppedError
        If the pipeline's progress callback requests a stop.
    """
    recipe = pipeline.recipe.but(select="random")
    control = StandardPipeline(pipeline.spectra, recipe, pipeline.stages, pipeline.progress)
    orders = pipeline.stages.get(
        compute_cache_key("chance", control.curve_key), lambda: _score_random_orders(control)
    )
    table = pd.DataFrame({"n_features": orders[0][1].counts})
    data = control.filled, control.spectra, control.prepared.row_of
    for score in scores:
        curves = (score_curve(score, curve, search, *data) for search, curve in orders)
        available = [values for values in curves if values is not None]
        if available:
            table[f"{score}_low"], table[f"{score}_high"] = (
                np.min(available, axis=0),
                np.max(available, axis=0),
            )
    return table


def _score_random_orders(pipeline: StandardPipeline) -> list[tuple[Search, Curve]]:
    recipe, values = pipeline.recipe, pipeline.filled
    rows = select_search_rows(values, recipe.seed)
    missing = pipeline.prepared.spectra.missing[rows] if recipe.keeps_missing else None
    orders: list[tuple[Search, Curve]] = []

    def report_progress() -> None:
        if pipeline.progress(Progress("Trying random subsets", len(orders) / order_count)):
            raise StoppedError

    scorer = SubsetScorer(values[rows], recipe.build_subset_clusterer(pipeline.k), missing, report_progress)
    order_count, point_count = _choose_grid_size(scorer)
    counts, rng = (
        build_count_grid(1, len(pipeline.allowed_features), point_count),
        np.random.default_rng(recipe.seed),
    )
    while len(orders) < order_count:
        report_progress()
        order = rng.permutation(pipeline.allowed_features)
        orders.append((Search(ranking=order), Curve(counts, *scorer.score_additions(order, counts), rows)))
    return orders


def _choose_grid_size(scorer: SubsetScorer) -> tuple[int, int]:
    """Return the numbers of orders and of feature counts that together cost about one curve."""
    if scorer.clusterer.expensive:
        return 5, 6
    return (19, 40) if scorer.is_compiled and scorer.n_samples <= MAX_FULL_GRID_SAMPLE_COUNT else (9, 12)
