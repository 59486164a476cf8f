"""Synthetic spectra with known groups, at any size."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from core.export.tables import csv_bytes, spectra_table
from core.numerics.typing import FloatArray
from core.spectra import Spectra

PLANTED_CENTRES = (1050.0, 1380.0, 1655.0)


def generate_grouped_spectra(n_samples: int = 90, n_features: int = 500, seed: int = 0) -> Spectra:
    """Generate three groups with one marker band each, among larger group-independent bands.

    Parameters
    ----------
    n_samples, n_features : int
        The shape of the values.
    seed : int
        Seeds the intensities, scatter and noise.

    Returns
    -------
    Spectra
        Absorbance from 800 to 1800 cm-1, labelled A, B and C in turn.
    """
    rng = np.random.default_rng(seed)
    axis = np.linspace(800, 1800, n_features)

    def compute_bands(centres: tuple[float, ...], width: float) -> FloatArray:
        return np.exp(-0.5 * ((axis - np.array(centres)[:, None]) / width) ** 2)

    group_indices = np.arange(n_samples) % 3
    values = rng.normal([1.0, 0.7, 0.9, 0.5], 0.06, (n_samples, 4)) @ compute_bands(
        (900, 1200, 1520, 1745), 22
    )
    values += (0.1 + 0.09 * np.eye(3)[group_indices] + rng.normal(0, 0.008, (n_samples, 3))) @ compute_bands(
        PLANTED_CENTRES, 11
    )
    values *= rng.uniform(0.7, 1.3, (n_samples, 1))
    values += rng.normal(0, [0.05, 0.03], (n_samples, 2)) @ np.vander(np.linspace(-1, 1, n_features), 2).T
    values += rng.normal(0.2, 0.004, values.shape)
    names = [f"synthetic {index + 1}" for index in range(n_samples)]
    samples = pd.DataFrame({"sample": names, "label": np.array(["A", "B", "C"])[group_indices]})
    return Spectra(values, axis, samples, unit="cm-1", quantity="absorbance", label="label", name="planted")


def write_csv(spectra: Spectra, path: Path) -> Path:
    """Write spectra as CSV, rounded to 7 decimals like an instrument export.

    Parameters
    ----------
    spectra : Spectra
        The data to write.
    path : Path
        The output file.

    Returns
    -------
    Path
        `path`.
    """
    path.write_bytes(csv_bytes(spectra_table(replace(spectra, values=spectra.values.round(7)))))
    return path
