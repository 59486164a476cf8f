"""Comparison of several recipes on one or more data sets."""

from core.comparison.cells import PAPER_COUNTS, PAPER_SELECTORS, Cell, build_cells, recipe_grid
from core.comparison.engine import StabilityMode, compare, plan_batches, run_cells
from core.comparison.outcome import Outcome
from core.comparison.pairs import align_clusters, find_moved_samples
from core.comparison.tables import Comparison

__all__ = [
    "PAPER_COUNTS",
    "PAPER_SELECTORS",
    "Cell",
    "Comparison",
    "Outcome",
    "StabilityMode",
    "align_clusters",
    "build_cells",
    "compare",
    "find_moved_samples",
    "plan_batches",
    "recipe_grid",
    "run_cells",
]
