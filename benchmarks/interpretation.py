"""Error rates and speed of `explain`: `python -m benchmarks.interpretation`."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d

from benchmarks.common import DATA_DIRECTORY, load_reference_set, measure_min_seconds, print_table
from core.analysis import run
from core.interpretation import explain
from core.interpretation.factors import SIGNIFICANCE_LEVEL, rank_factors
from core.numerics.typing import FloatArray, IntArray
from core.recipe import Recipe
from core.spectra import Spectra

TRIAL_COUNT = 40
NOISE_LEVEL = 0.01
MAX_BATCH_SAMPLE_COUNT = 500


def build_bands(point_count: int, centres: FloatArray, widths: FloatArray | float) -> FloatArray:
    """Return a Gaussian band per centre, as rows."""
    return np.exp(-0.5 * ((np.arange(point_count)[:, None] - centres) / widths) ** 2).T


def simulate_spectra(rng: np.random.Generator, signal: FloatArray, smoothing: float = 0.1) -> Spectra:
    """Add eight common bands, noise smoothed over `smoothing` points, and 20% scatter to `signal`."""
    count, point_count = signal.shape
    common = rng.uniform(0.3, 1, 8) @ build_bands(
        point_count, rng.uniform(0, point_count, 8), rng.uniform(4, 25, 8)
    )
    noise = gaussian_filter1d(rng.normal(size=signal.shape), smoothing, axis=1)
    values = (common + signal + NOISE_LEVEL * noise / noise.std()) * rng.uniform(0.8, 1.2, (count, 1))
    return Spectra(values, np.arange(float(point_count)))


def report_peaks() -> None:
    """Print how often planted bands are located, and how often noise gets a peak."""
    rows = []
    for smoothing in (0.1, 3, 15):
        located, extra_count, false_count = [], 0, 0
        for seed in range(TRIAL_COUNT):
            rng, k = np.random.default_rng(seed), 2 + seed % 2
            count, point_count = int(rng.choice([30, 60, 120])), int(rng.choice([300, 600, 1200]))
            noise = simulate_spectra(rng, np.zeros((count, point_count)), smoothing)
            false_count += not explain(run(noise, Recipe(k=k))).peaks.empty
            centres = (point_count * (np.arange(k) + rng.uniform(0.2, 0.8, k)) / k).round()
            bands = rng.uniform(0.08, 0.3, (k, 1)) * build_bands(point_count, centres, rng.uniform(2, 10))
            result = run(simulate_spectra(rng, bands[np.arange(count) % k], smoothing), Recipe(k=k))
            peaks = explain(result).peaks
            is_near = np.abs(peaks["position"].to_numpy()[:, None] - centres) <= 2
            is_positive = (peaks["cluster"].to_numpy()[:, None] == result.clusters[:k]) & (
                peaks["effect"].to_numpy()[:, None] > 0
            )
            located += (is_near & is_positive).any(axis=0).tolist()
            extra_count += not is_near.any(axis=1).all()
        rows.append(
            {
                "noise smoothing (points)": round(smoothing),
                "bands located": f"{sum(located)} of {len(located)}",
                "planted sets with another peak": extra_count,
                "noise sets with a peak": false_count,
            }
        )
    print_table(f"Peaks, {TRIAL_COUNT} sets per row", rows)


def plant_batches(spectra: Spectra, rng: np.random.Generator) -> Spectra:
    """Add three batches, with smooth offsets of twice the standard deviation, and five random columns."""
    count, point_count = spectra.values.shape
    batches: IntArray = rng.permutation(np.arange(count) % 3)
    offsets = gaussian_filter1d(rng.normal(size=(3, point_count)), point_count / 50, axis=1)
    offsets *= 2 * np.sqrt(spectra.values.var(axis=0).mean()) / offsets.std()
    columns = {f"random {size}": rng.integers(0, size, count) for size in range(2, 7)}
    return replace(
        spectra,
        values=spectra.values + offsets[batches],
        samples=spectra.samples.assign(**columns, batch=batches),
    )


def report_factors() -> None:
    """Print how often a planted batch ranks first, and how often a random column is significant."""
    first_count = false_count = 0
    paths = sorted((DATA_DIRECTORY / "spectra").glob("*.csv"))
    for seed, path in enumerate(paths):
        rng, spectra = np.random.default_rng(seed), load_reference_set(path.stem)
        spectra = spectra.take(np.sort(rng.permutation(len(spectra))[:MAX_BATCH_SAMPLE_COUNT]))
        factors = rank_factors(run(plant_batches(spectra, rng), Recipe(k=3)))
        first_count += factors["factor"][0] == "batch"
        false_count += (
            factors["factor"].str.startswith("random") & (factors["p_value"] <= SIGNIFICANCE_LEVEL)
        ).sum()
    print_table(
        "Factors",
        [
            {
                "batch first": f"{first_count} of {len(paths)}",
                "random columns significant": f"{false_count} of {5 * len(paths)}",
            }
        ],
    )


def report_speed() -> None:
    """Print the time of `explain`."""
    rows = []
    for count, point_count in ((200, 3_500), (5_000, 1_000)):
        rng, classes = np.random.default_rng(0), np.arange(count) % 4
        bands = 0.2 * build_bands(point_count, rng.uniform(0, point_count, 4), 8)
        spectra = simulate_spectra(rng, bands[classes])
        spectra = replace(spectra, samples=spectra.samples.assign(label=classes), label="label")
        seconds = measure_min_seconds(partial(explain, run(spectra, Recipe(k=4))))
        rows.append({"size": f"{count:,} x {point_count:,}", "seconds": seconds})
    print_table("Speed", rows)


if __name__ == "__main__":
    report_peaks()
    report_factors()
    report_speed()
