"""The fraction of the clean V-measure that `Recipe.ignore` restores after three artificial batches.

python -m benchmarks.batch_correction [--methods default auto] [--effects additive ...] [--seed 0]

Each reference set is reduced to at most --samples spectra and binned to at most --points points. k is the
number of classes, and samples that were set aside count as one more cluster.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import v_measure_score

from benchmarks.common import DATA_DIRECTORY, print_table
from core.analysis import run
from core.numerics.typing import FloatArray
from core.preprocessing.averaging import Binning
from core.reading import read
from core.recipe import Recipe
from core.spectra import Spectra

BATCH_COUNT = 3
EFFECTS = ("none", "additive", "multiplicative", "both", "unbalanced")
RECIPES = {"default": Recipe(k="labels"), "auto": Recipe(k="labels", auto=True)}
# Additive effects are in units of the standard deviation of the mean spectrum.
OFFSET_AMPLITUDE, BAND_AMPLITUDE, BAND_WIDTH = 0.3, 0.7, 0.015
LOG_GAIN_AMPLITUDE = 0.15
# In the unbalanced design, this fraction of the samples takes its batch from its class.
CLASS_BATCH_FRACTION = 0.4


def add_batches(spectra: Spectra, effect: str, rng: np.random.Generator) -> Spectra:
    """Divide labelled spectra into three batches, in the column "day", and distort each.

    Parameters
    ----------
    spectra : Spectra
    effect : str
        One of `EFFECTS`. "unbalanced" is "both", with batches that depend on the class.
    rng : Generator

    Returns
    -------
    Spectra
    """
    assert spectra.labels is not None
    position, values = np.linspace(0, 1, len(spectra.axis)), spectra.values.copy()
    amplitude, batches = np.nanmean(values, axis=0).std(), rng.permutation(len(spectra)) % BATCH_COUNT
    if effect == "unbalanced":
        follows_class = rng.random(len(spectra)) < CLASS_BATCH_FRACTION
        batches = np.where(follows_class, spectra.labels.codes % BATCH_COUNT, batches)

    def draw_curve() -> FloatArray:
        phases = np.pi * np.outer(np.arange(1, 5), position) + rng.uniform(0, 2 * np.pi, (4, 1))
        curve = rng.normal(size=4) @ np.cos(phases)
        return curve / curve.std()

    for batch in range(BATCH_COUNT):
        gain = np.exp(LOG_GAIN_AMPLITUDE * draw_curve())
        bands = rng.normal(size=3) @ np.exp(-0.5 * ((position - rng.random((3, 1))) / BAND_WIDTH) ** 2)
        offset = amplitude * (OFFSET_AMPLITUDE * draw_curve() + BAND_AMPLITUDE * bands)
        if effect not in ("none", "additive"):
            values[batches == batch] *= gain
        if effect not in ("none", "multiplicative"):
            values[batches == batch] += offset
    return replace(spectra, values=values, samples=spectra.samples.assign(day=batches + 1))


def _load_sets(sample_count: int, point_count: int) -> list[Spectra]:
    sets = []
    for directory in ("spectra", "more"):
        for path in sorted((DATA_DIRECTORY / directory).glob("*.csv")):
            spectra = read(path, label="label")
            spectra = spectra.take(np.random.default_rng(0).permutation(len(spectra))[:sample_count])
            sets.append(Binning(points=-(-len(spectra.axis) // point_count)).apply(spectra).spectra)
    return sets


def _compute_mean_v_measure(sets: list[Spectra], recipe: Recipe) -> float:
    scores = [v_measure_score(pd.Series(item.labels).cat.codes, run(item, recipe).clusters) for item in sets]
    return float(np.mean(scores))


def main() -> None:
    """Print a table per method."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--methods", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--effects", nargs="+", choices=EFFECTS, default=EFFECTS)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--points", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sets = _load_sets(options.samples, options.points)
    for method in options.methods:
        recipe, rows = RECIPES[method], []
        clean = _compute_mean_v_measure(sets, recipe)
        for effect in options.effects:
            distorted = [
                add_batches(item, effect, np.random.default_rng([options.seed, index]))
                for index, item in enumerate(sets)
            ]
            rows.append(
                {
                    "effect": effect,
                    "uncorrected": _compute_mean_v_measure(distorted, recipe) / clean,
                    "corrected": _compute_mean_v_measure(distorted, recipe.but(ignore=["day"])) / clean,
                }
            )
        print_table(f"{method}: fraction of the clean mean V-measure, {clean:.3f} on {len(sets)} sets", rows)


if __name__ == "__main__":
    main()
