"""Seeded generators of spectra with a known structure: continua, replicates without groups, and groups."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from core.numerics.typing import FloatArray
from core.spectra import Spectra

AXIS = np.linspace(900, 1800, 200)

type Rng = np.random.Generator
# Returns the noise-free values for a sample count.
type SignalGenerator = Callable[[Rng, int], FloatArray]


def generate_spectra(generate_signal: SignalGenerator, seed: int, sample_count: int) -> Spectra:
    """Add a shared background and noise to a signal.

    Parameters
    ----------
    generate_signal : callable
        A value of `CONTINUA`, `REPLICATES` or `GROUPS`.
    seed : int
        Also selects the noise: white or smooth, with a standard deviation from 0.1% to 10% of a unit peak.
    sample_count : int
        The number of spectra.

    Returns
    -------
    Spectra
        Without labels or declared replicates.
    """
    rng = np.random.default_rng([seed, sample_count])
    signal = generate_signal(rng, sample_count)
    noise = draw_smooth_noise(rng, sample_count, 3) if seed % 2 else rng.standard_normal(signal.shape)
    return Spectra(signal + draw_endmembers(rng, 1) + 10 ** rng.uniform(-3, -1) * noise, AXIS)


def draw_smooth_noise(rng: Rng, sample_count: int, width: float = 5) -> FloatArray:
    """Draw `sample_count` rows of unit-variance Gaussian noise, correlated over `width` points."""
    noise = gaussian_filter1d(rng.standard_normal((sample_count, len(AXIS))), width, mode="wrap")
    return noise / noise.std()


def compute_peaks(centres: FloatArray, width: float) -> FloatArray:
    """Compute one row per entry of `centres`: a unit-height Gaussian of standard deviation `width`."""
    return np.exp(-0.5 * ((AXIS - centres[:, None]) / width) ** 2)


def draw_endmembers(rng: Rng, endmember_count: int) -> FloatArray:
    """Draw `endmember_count` spectra of five random peaks each."""
    peaks = [compute_peaks(rng.uniform(950, 1750, endmember_count), rng.uniform(10, 35)) for _ in range(5)]
    return np.sum(rng.uniform(0.3, 1, (5, endmember_count, 1)) * peaks, axis=0)


def mix_endmembers(rng: Rng, *concentrations: FloatArray) -> FloatArray:
    """Mix random endmembers linearly, one per column of `concentrations`."""
    weights = np.column_stack(concentrations)
    return weights @ draw_endmembers(rng, weights.shape[1])


def _generate_kinetics(rng: Rng, sample_count: int) -> FloatArray:
    time, rate = rng.uniform(0, 8, sample_count), rng.uniform(0.3, 0.8)
    reactant, intermediate = np.exp(-time), (np.exp(-time) - np.exp(-rate * time)) / (rate - 1)
    return mix_endmembers(rng, reactant, intermediate, 1 - reactant - intermediate)


def _generate_ring(rng: Rng, sample_count: int) -> FloatArray:
    angle = rng.uniform(0, 2 * np.pi, sample_count)
    return mix_endmembers(rng, 1 + np.cos(angle), 1 + np.sin(angle))


def _generate_titration(rng: Rng, sample_count: int) -> FloatArray:
    fraction = expit(rng.uniform(-4, 4, sample_count))
    return mix_endmembers(rng, fraction, 1 - fraction)


def _generate_triplicates(rng: Rng, specimens: FloatArray, error: float) -> FloatArray:
    sample_count = len(specimens)
    return specimens[np.arange(sample_count) // 3] + error * draw_smooth_noise(rng, sample_count)


def _generate_groups(rng: Rng, sample_count: int, fractions: list[float], gradient: float = 0) -> FloatArray:
    classes = np.searchsorted(np.cumsum(fractions), (np.arange(sample_count) + 0.5) / sample_count)
    concentrations = np.eye(len(fractions))[classes] + rng.normal(0, 0.05, (sample_count, len(fractions)))
    return mix_endmembers(rng, 0.5 * concentrations, gradient * rng.random(sample_count))


CONTINUA: dict[str, SignalGenerator] = {
    "uniform gradient": lambda rng, sample_count: mix_endmembers(rng, rng.random(sample_count)),
    "skewed gradient": lambda rng, sample_count: mix_endmembers(rng, rng.lognormal(-1, 0.8, sample_count)),
    "dilution series": lambda rng, sample_count: mix_endmembers(
        rng, 10 ** rng.uniform(-2, 0.5, sample_count)
    ),
    "three-part blends": lambda rng, sample_count: mix_endmembers(rng, rng.dirichlet([1] * 3, sample_count)),
    "three-part blends, Dirichlet 0.5": lambda rng, sample_count: mix_endmembers(
        rng, rng.dirichlet([0.5] * 3, sample_count)
    ),
    "four-part blends": lambda rng, sample_count: mix_endmembers(rng, rng.dirichlet([1] * 4, sample_count)),
    "shifting peak": lambda rng, sample_count: compute_peaks(
        rng.uniform(1200, 1400, sample_count), rng.uniform(10, 60)
    ),
    "saturation": lambda rng, sample_count: np.tanh(mix_endmembers(rng, rng.uniform(0, 6, sample_count))),
    "kinetics A to B to C": _generate_kinetics,
    "ring": _generate_ring,
    "titration": _generate_titration,
    "noise": lambda rng, sample_count: np.zeros((sample_count, len(AXIS))),
}
REPLICATES: dict[str, SignalGenerator] = {
    "noisy triplicates": lambda rng, sample_count: _generate_triplicates(
        rng, 0.1 * draw_smooth_noise(rng, sample_count), 0.08
    ),
    "triplicates, three components": lambda rng, sample_count: _generate_triplicates(
        rng, mix_endmembers(rng, rng.normal(1, 0.2, (sample_count, 3))), rng.uniform(0.005, 0.05)
    ),
}
GROUPS: dict[str, SignalGenerator] = {
    "two groups": lambda rng, sample_count: _generate_groups(rng, sample_count, [0.5, 0.5]),
    "four groups": lambda rng, sample_count: _generate_groups(rng, sample_count, [0.25] * 4),
    "groups of 85% and 15%": lambda rng, sample_count: _generate_groups(rng, sample_count, [0.85, 0.15]),
    "three groups, each with a gradient": lambda rng, sample_count: _generate_groups(
        rng, sample_count, [1 / 3] * 3, 1
    ),
}
