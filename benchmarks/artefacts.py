"""Artefacts of a chosen strength, to plant in spectra.

Each function takes the values, the axis, the mask of the rows to alter, a strength and a random generator,
and returns new values. A height is a fraction of the row's range.
"""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from core.evaluation.artefacts.atmosphere import VAPOUR_LINES
from core.numerics.typing import BoolArray, FloatArray

type Planter = Callable[[FloatArray, FloatArray, BoolArray, float, np.random.Generator], FloatArray]
type _Alteration = Callable[[FloatArray, FloatArray, float, np.random.Generator], FloatArray]


def _alter_rows(alteration: _Alteration) -> Planter:
    def plant_artefact(
        values: FloatArray, axis: FloatArray, rows: BoolArray, strength: float, rng: np.random.Generator
    ) -> FloatArray:
        values = values.copy()
        values[rows] = alteration(values[rows], axis, strength, rng)
        return values

    return plant_artefact


def _add_pattern(build_pattern: Callable[[FloatArray, int, np.random.Generator], FloatArray]) -> Planter:
    return _alter_rows(
        lambda values, axis, height, rng: (
            values + height * np.ptp(values, axis=1, keepdims=True) * build_pattern(axis, len(values), rng)
        )
    )


def _compute_gaussian(axis: FloatArray, centre: float | FloatArray, width: float) -> FloatArray:
    return np.exp(-0.5 * ((axis - centre) / width) ** 2)


def _build_vapour_lines(axis: FloatArray, row_count: int, rng: np.random.Generator) -> FloatArray:
    centres = np.concatenate(VAPOUR_LINES)[:, None] + rng.normal(0, 0.5, (sum(map(len, VAPOUR_LINES)), 1))
    return rng.uniform(0.3, 1, len(centres)) @ _compute_gaussian(axis, centres, 2.2)


def _build_spikes(axis: FloatArray, row_count: int, rng: np.random.Generator) -> FloatArray:
    offsets = np.arange(len(axis)) - rng.integers(10, len(axis) - 10, (row_count, 1))
    return ((offsets >= 0) & (offsets < rng.integers(1, 4, (row_count, 1)))).astype(float)


def _build_fringes(axis: FloatArray, row_count: int, rng: np.random.Generator) -> FloatArray:
    cycle_counts, phases = rng.uniform(12, 30, (2, row_count, 1))
    return np.sin(2 * np.pi * cycle_counts * np.linspace(0, 1, len(axis)) + phases)


def _convert_to_percent(values: FloatArray, max_absorbance: float) -> FloatArray:
    heights = values - values.min(axis=1, keepdims=True)
    return 100 * 10 ** (-max_absorbance * heights / heights.max(axis=1, keepdims=True))


def _add_stray_light(values: FloatArray, max_absorbance: float, rng: np.random.Generator) -> FloatArray:
    transmittance = _convert_to_percent(values, max_absorbance) / 100
    return -np.log10(np.abs(transmittance + rng.normal(0, 1e-4, values.shape)))


PLANTERS: dict[str, Planter] = {
    # The strength is the largest absorbance.
    "percent_rows": _alter_rows(lambda values, axis, strength, rng: _convert_to_percent(values, strength)),
    "transmittance": _alter_rows(lambda values, axis, strength, rng: _convert_to_percent(values, strength)),
    "total_absorption": _alter_rows(
        lambda values, axis, strength, rng: _add_stray_light(values, strength, rng)
    ),
    # The strength is a factor.
    "scale": _alter_rows(lambda values, axis, factor, rng: factor * values),
    "inverted": _alter_rows(lambda values, axis, factor, rng: -factor * values),
    # The strength is the fraction of the points.
    "dead_region": _alter_rows(
        lambda values, axis, fraction, rng: np.where(axis > np.quantile(axis, 1 - fraction), 0, values)
    ),
    "saturated": _alter_rows(
        lambda values, axis, fraction, rng: values.clip(
            max=np.quantile(values, 1 - fraction, axis=1)[:, None]
        )
    ),
    # The strength is in points: a displacement, and the standard deviation of a Gaussian kernel.
    "shift": _alter_rows(
        lambda values, axis, shift, rng: CubicSpline(np.arange(len(axis)), values, axis=1)(
            (np.arange(len(axis)) - shift).clip(0)
        )
    ),
    "resolution": _alter_rows(
        lambda values, axis, width, rng: gaussian_filter1d(values, width, mode="nearest")
    ),
    # The strength is a height.
    "cosmic_rays": _add_pattern(_build_spikes),
    "splice": _add_pattern(
        lambda axis, count, rng: rng.normal(size=(count, 1)) * (axis > np.quantile(axis, 0.7))
    ),
    "co2": _add_pattern(
        lambda axis, count, rng: 0.8 * _compute_gaussian(axis, 2338, 10) + _compute_gaussian(axis, 2361, 8)
    ),
    "water_vapour": _add_pattern(_build_vapour_lines),
    "noisy_ends": _add_pattern(
        lambda axis, count, rng: rng.normal(size=(count, len(axis))) * (axis < np.quantile(axis, 0.06))
    ),
    "low_signal": _add_pattern(lambda axis, count, rng: rng.normal(size=(count, len(axis)))),
    "fringes": _add_pattern(_build_fringes),
    "fluorescence": _add_pattern(
        lambda axis, count, rng: _compute_gaussian(np.linspace(0, 1, len(axis)), 0.1, 0.5)
    ),
}
