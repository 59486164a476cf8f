"""The speed of `compare` and `assess` on olive_oil, in units of one curve computed by a scikit-learn loop.

Run `python -m benchmarks.comparison`.
"""

import numpy as np

from benchmarks import reference_implementations as references
from benchmarks.common import load_reference_set, measure_min_seconds, print_table
from core.analysis import run
from core.comparison.cells import recipe_grid
from core.comparison.engine import compare
from core.recipe import Recipe
from core.validation.assessment import assess


def main() -> None:
    """Print the timings."""
    spectra, recipe = load_reference_set("olive_oil"), Recipe(k=4)
    result = run(spectra, recipe)
    assert result.ranking is not None and spectra.labels is not None
    subsets = [result.ranking[:count] for count in np.arange(len(result.ranking)) + 1]
    curve_seconds = len(subsets) * references.measure_sklearn_seconds(
        result.filled, 4, spectra.labels.codes, subsets
    )
    timings = [
        ("the default comparison", measure_min_seconds(lambda: compare(spectra, recipe_grid(recipe)))),
        ("assess, dip", measure_min_seconds(lambda: assess(spectra, recipe))),
        ("assess, Hopkins", measure_min_seconds(lambda: assess(spectra, recipe.but(select="hopkins")))),
    ]
    print_table(
        f"The scikit-learn loop takes {curve_seconds:.2f} s for one curve",
        [{"task": task, "seconds": seconds, "curves": seconds / curve_seconds} for task, seconds in timings],
    )


if __name__ == "__main__":
    main()
