"""The consensus selector against all features, the dip filter and Auto, on the reference sets.

python -m benchmarks.consensus [--suggested-k]

Scores are V-measures of Ward's clusters, after EMSC with bad fits kept. The sensor has no EMSC.
"""

import sys
import time

import numpy as np
import pandas as pd
from sklearn.metrics import v_measure_score

from benchmarks.common import DATA_DIRECTORY, print_table
from benchmarks.simulations import BASELINE_RECIPE, get_classes
from core.analysis import run
from core.reading import read
from core.recipe import Recipe
from core.spectra import Spectra
from core.stages import Stages

BASELINE_FILE_NAMES = {"spectra": "baseline.csv", "more": "baseline_more.csv"}
# The sensor's band width and minimum spacing, as a fraction of the axis range.
SENSOR_WIDTH_FRACTION = 0.01


def score_selectors(spectra: Spectra, k: int | None) -> dict[str, float]:
    """Score each recipe on one labelled data set.

    Parameters
    ----------
    spectra : Spectra
    k : int or None
        The number of clusters. None is the standard pipeline's suggestion.

    Returns
    -------
    dict of str to float
        The V-measures, the selected counts, and the CPU seconds of the consensus selector, Auto included.
    """
    base, stages, width = BASELINE_RECIPE.but(k=k), Stages(), SENSOR_WIDTH_FRACTION * np.ptp(spectra.axis)
    consensus_recipe, start_seconds = base.but(select="consensus"), time.process_time()
    consensus = run(spectra, consensus_recipe, stages=stages)
    seconds = time.process_time() - start_seconds
    recipes = {
        "all features": base,
        "dip 60%": base.but(select="dip"),
        "Auto": Recipe(auto=True, k=consensus.k),
        "sensor": consensus_recipe.but(band_width=width, min_spacing=width),
    }
    results = {name: run(spectra, recipe, stages=stages) for name, recipe in recipes.items()}
    scores = {
        name: float(v_measure_score(get_classes(spectra), result.clusters))
        for name, result in (results | {"consensus": consensus}).items()
    }
    return scores | {
        "gain": scores["consensus"] - scores["all features"],
        "points": len(consensus.selected),
        "sensor bands": len(results["sensor"].selected),
        "CPU seconds": seconds,
    }


def main(*, use_suggested_k: bool) -> None:
    """Print a table per directory of reference sets, at the true or the suggested k."""
    for directory_name, file_name in BASELINE_FILE_NAMES.items():
        rows = {}
        for name, k in pd.read_csv(DATA_DIRECTORY / file_name)[["name", "k"]].itertuples(index=False):
            print(name, file=sys.stderr)
            spectra = read(DATA_DIRECTORY / directory_name / f"{name}.csv")
            rows[name] = score_selectors(spectra, None if use_suggested_k else k)
        table = pd.DataFrame(rows).T
        table.loc["mean"] = table.mean()
        print_table(directory_name, table.round(3).reset_index(names="set").to_dict("records"))


if __name__ == "__main__":
    main(use_suggested_k="--suggested-k" in sys.argv[1:])
