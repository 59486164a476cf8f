"""The study of Crase, Hall and Thennadil (2022), on the seven of its data sets that are available.

Run `python -m benchmarks.study [OUTPUT_DIRECTORY [SELECTOR ...]]`.
It prints the tables, and writes them as CSV.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks.common import load_reference_set, print_table
from core.comparison.cells import PAPER_COUNTS, PAPER_SELECTORS, Cell, recipe_grid
from core.comparison.engine import run_cells
from core.recipe import Recipe

DATA_SET_NAMES = ("coffee", "fruit_puree", "liver", "mango", "meat", "olive_oil", "wine_ftir")
PEAK = "peak silhouette"
SELECTORS = (*PAPER_SELECTORS, "random", "consensus")


def run_study(selectors: Sequence[str] = SELECTORS) -> pd.DataFrame:
    """Run every selector with EMSC and Ward at the true k, and `min_cluster_size=1` as in the paper.

    Parameters
    ----------
    selectors : sequence of str
        Selector names. "consensus" runs with its own count only.

    Returns
    -------
    DataFrame
        One row per data set, selector and count.

    Raises
    ------
    SystemExit
        If a cell fails.
    """
    cells = []
    for spectra in map(load_reference_set, DATA_SET_NAMES):
        base_recipe = Recipe(k=spectra.samples["label"].nunique(), min_cluster_size=1)
        recipes = recipe_grid(base_recipe, selectors=selectors, counts=PAPER_COUNTS)
        recipes = [recipe for recipe in recipes if not (recipe.select == "consensus" and recipe.uses_count)]
        cells += [Cell(spectra, recipe) for recipe in recipes]
    comparison = run_cells(cells, stability="none")
    if comparison.failed:
        raise SystemExit(comparison.failed[0].error)
    return comparison.table().loc[[cell.key for cell in cells]]


def build_tables(cells: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Build the paper's Tables 2 to 4 and a summary. A selector with its own count appears in each.

    Parameters
    ----------
    cells : DataFrame
        The result of `run_study`.

    Returns
    -------
    dict[str, DataFrame]
        The tables by title.
    """

    def pivot_changes(score: str, count: str) -> pd.DataFrame:
        rows = cells[cells["count"].isin([count, ""])]
        table = rows.pivot_table(f"{score}_change", "selector", "data", sort=False)
        return table.assign(mean=table.mean(axis=1))

    counts = [count for count in cells["count"].unique() if count]
    return {
        "Change in silhouette at peak silhouette": pivot_changes("silhouette", PEAK),
        "Change in V-measure at peak silhouette": pivot_changes("v_measure", PEAK),
        "Change in V-measure at 60 percent": pivot_changes("v_measure", "60%"),
        "Mean change in V-measure": pd.DataFrame({c: pivot_changes("v_measure", c)["mean"] for c in counts}),
    }


def main(output_directory: Path, selectors: Sequence[str]) -> None:
    """Run the study on `selectors`, print its tables, and write them to `output_directory` as CSV."""
    output_directory.mkdir(parents=True, exist_ok=True)
    cells = run_study(selectors)
    cells.to_csv(output_directory / "cells.csv")
    for title, table in build_tables(cells).items():
        table.to_csv(output_directory / f"{title.lower().replace(' ', '_')}.csv")
        print_table(title, table.map("{:+z.2f}".format).reset_index().to_dict("records"))
    print(
        f"\nMean V-measure with all features: {(cells['v_measure'] - cells['v_measure_change']).mean():.2f}"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "build/study"), sys.argv[2:] or SELECTORS)
