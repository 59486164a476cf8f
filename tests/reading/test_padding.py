"""Zeros outside the measured range of a spectrum."""

import numpy as np
import pandas as pd
import pytest

from core.reading import Upload, read

AXIS = np.arange(1000.0, 1200, 2)
NOISE = np.random.default_rng(0).normal(0, 0.005, (4, len(AXIS)))
BANDS = np.exp(-(((AXIS - 1100) / np.array([[10], [15], [20], [60]])) ** 2))


def read_values(values):
    return read(
        Upload("a.csv", pd.DataFrame(values, list("abcd"), AXIS).to_csv(index_label="sample").encode())
    )


def test_padding_becomes_missing():
    values = 0.3 + BANDS + NOISE
    values[1, :10] = values[3, -5:] = 0
    spectra = read_values(values)
    np.testing.assert_array_equal(spectra.missing, values == 0)
    assert "b and d" in next(notice for notice in spectra.notices if notice.code == "zero_padding")


@pytest.mark.parametrize(
    "values",
    [
        BANDS.round(4),
        (BANDS + NOISE - 0.01).clip(0),
        np.random.default_rng(0).poisson(50 * BANDS),
        np.where(AXIS < 1020, 0, 0.3 + BANDS),
    ],
    ids=["rounded", "clipped", "counts", "shared"],
)
def test_measured_zeros_are_kept(values):
    assert not read_values(values).missing.any()
