"""Simulated labelled spectra, and perturbations of real ones, for the benchmarks of Auto."""

from dataclasses import replace

import numpy as np
import pandas as pd

from core.analysis import run
from core.numerics.typing import FloatArray, IntArray
from core.recipe import Recipe
from core.spectra import Spectra

type Rng = np.random.Generator

BASELINE_RECIPE = Recipe(preprocess=[{"name": "emsc", "keep_bad_fits": True}], select="none")


def get_classes(spectra: Spectra) -> IntArray:
    """Return the class codes of labelled `spectra`."""
    assert spectra.labels is not None
    return spectra.labels.codes


def compute_gaussian(axis: FloatArray, centre: float, width: float) -> FloatArray:
    """Compute a unit-height Gaussian peak with standard deviation `width`."""
    return np.exp(-0.5 * ((axis - centre) / width) ** 2)


def compute_lorentzian(axis: FloatArray, centre: FloatArray | float, width: float) -> FloatArray:
    """Compute a unit-height Lorentzian peak with half width `width`."""
    return 1 / (1 + ((axis - centre) / width) ** 2)


def build_labelled_spectra(values: FloatArray, classes: IntArray) -> Spectra:
    """Wrap `values` and `classes` as spectra on an index axis."""
    return Spectra(values, np.arange(float(values.shape[1])), pd.DataFrame({"class": classes}), label="class")


def draw_classes(rng: Rng) -> IntArray:
    """Draw the codes of 2 to 5 classes of 12 to 35 samples."""
    k = rng.integers(2, 6)
    return np.repeat(np.arange(k), rng.integers(12, 36, k))


def draw_concentrations(rng: Rng, classes: IntArray, count: int, log_std: float, effect: float) -> FloatArray:
    """Draw `count` log-normal concentrations per sample. About half shift by `effect * log_std` per class."""
    shifts = effect * rng.normal(size=(classes.max() + 1, count)) * (rng.random(count) < 0.5)
    return np.exp(log_std * (rng.normal(size=(len(classes), count)) + shifts[classes]))


def draw_pure_spectra(rng: Rng, count: int, width: float, point_count: int = 600) -> FloatArray:
    """Draw `count` spectra of five Gaussian bands each."""
    axis = np.linspace(0, 1, point_count)
    bands = [compute_gaussian(axis, rng.random(), width * rng.uniform(0.5, 1.5)) for _ in range(5 * count)]
    return (rng.exponential(size=(5 * count, 1)) * bands).reshape(count, 5, -1).sum(axis=1)


def add_scatter(rng: Rng, values: FloatArray, noise: float) -> FloatArray:
    """Apply a random gain and offset per row, and add white noise of standard deviation `noise`."""
    gain, offset = 0.1 * rng.normal(size=(2, len(values), 1))
    return values * np.exp(gain) + offset + noise * rng.normal(size=values.shape)


def simulate_raman(rng: Rng) -> Spectra:
    """Simulate narrow bands on fluorescence, with shot noise and cosmic spikes."""
    classes = draw_classes(rng)
    signal = draw_concentrations(rng, classes, 10, 0.12, 3) @ draw_pure_spectra(rng, 10, 0.006)
    fluorescence = rng.lognormal(0, 0.6, (len(classes), 4)) @ draw_pure_spectra(rng, 4, 0.3)
    counts = rng.poisson(200 * (signal + fluorescence) * rng.lognormal(0, 0.25, (len(classes), 1))).astype(
        float
    )
    for row in np.flatnonzero(rng.random(len(classes)) < 0.1):
        counts[row, rng.integers(counts.shape[1])] += 10 * counts[row].std()
    return build_labelled_spectra(counts, classes)


def simulate_nmr(rng: Rng) -> Spectra:
    """Simulate sharp doublets with per-sample shifts, over three orders of magnitude."""
    classes, axis = draw_classes(rng), np.arange(1800.0)
    concentrations = draw_concentrations(rng, classes, 35, 0.25, 2) * rng.lognormal(0, 1.8, 35)
    values = rng.normal(0, 0.01, (len(classes), len(axis)))
    for level in np.repeat(concentrations.T, 2, axis=0):
        centre = rng.uniform(20, 1780) + rng.normal(0, rng.uniform(0.2, 1.7), (len(classes), 1))
        values += level[:, None] * (
            compute_lorentzian(axis, centre, 1.3) + compute_lorentzian(axis, centre + 4, 1.3)
        )
    return build_labelled_spectra(values * rng.lognormal(0, 0.3, (len(classes), 1)), classes)


def simulate_near_infrared(rng: Rng) -> Spectra:
    """Simulate broad bands, where moisture and scatter vary more than the classes differ."""
    classes = draw_classes(rng)
    concentrations = np.column_stack(
        [draw_concentrations(rng, classes, 6, 0.02, 4), draw_concentrations(rng, classes, 2, 0.1, 0)]
    )
    return build_labelled_spectra(
        add_scatter(rng, 0.1 * concentrations @ draw_pure_spectra(rng, 8, 0.03), 2e-4), classes
    )


def simulate_intensity_classes(rng: Rng) -> Spectra:
    """Simulate classes that differ only in scale or offset, which EMSC removes."""
    classes = draw_classes(rng)
    values = draw_concentrations(rng, classes, 6, 0.03, 0) @ draw_pure_spectra(rng, 6, 0.02)
    level = rng.normal(classes, 0.16)[:, None]
    values = values * (1 + 0.3 * level) if rng.random() < 0.5 else values + 0.6 * level
    return build_labelled_spectra(rng.normal(values, 0.02), classes)


def simulate_overlapping_classes(rng: Rng) -> Spectra:
    """Simulate classes that overlap along the first component, without a density gap."""
    classes = draw_classes(rng)
    concentrations = rng.normal(size=(len(classes), 25)) * 0.85 ** np.arange(25)
    concentrations[:, 0] += 2.6 * classes
    pure = draw_pure_spectra(rng, 25, 0.015)
    pure /= np.linalg.norm(pure, axis=1, keepdims=True)
    return build_labelled_spectra(add_scatter(rng, (1 + 0.05 * concentrations) @ pure, 0.002), classes)


SIMULATIONS = {
    "Raman": simulate_raman,
    "NMR": simulate_nmr,
    "NIR": simulate_near_infrared,
    "scale or offset": simulate_intensity_classes,
    "overlapping classes": simulate_overlapping_classes,
}


def draw_random_rows(rng: Rng, spectra: Spectra, size: int = 120) -> Spectra:
    """Draw up to `size` spectra without replacement."""
    return spectra.take(rng.permutation(len(spectra))[:size])


def drop_half_of_classes(rng: Rng, spectra: Spectra) -> Spectra:
    """Keep a random half of the classes, and at least two."""
    present = np.unique(get_classes(spectra))
    kept = rng.choice(present, max(2, len(present) // 2), replace=False)
    return spectra.take(np.isin(get_classes(spectra), kept))


def add_noise(rng: Rng, spectra: Spectra) -> Spectra:
    """Add white noise with twice the median standard deviation of the features after EMSC."""
    median_std = np.median(run(spectra, BASELINE_RECIPE.but(k=2)).filled.std(axis=0))
    return replace(spectra, values=rng.normal(spectra.values, 2 * median_std))


def add_baselines(rng: Rng, spectra: Spectra) -> Spectra:
    """Add three broad Gaussians of random height to each spectrum."""
    baseline_shapes = [
        compute_gaussian(np.linspace(0, 1, len(spectra.axis)), centre, 0.25) for centre in (0.1, 0.5, 0.9)
    ]
    heights = rng.normal(0, 0.3 * spectra.values.mean(axis=0).std(), (len(spectra), 3))
    return replace(spectra, values=spectra.values + heights @ baseline_shapes)


def add_outliers(rng: Rng, spectra: Spectra) -> Spectra:
    """Add a band of three standard deviations to every 30th spectrum."""
    values, axis = spectra.values.copy(), np.linspace(0, 1, len(spectra.axis))
    for row in range(0, len(values), 30):
        values[row] += 3 * values[row].std() * compute_gaussian(axis, rng.random(), 0.05)
    return replace(spectra, values=values)
