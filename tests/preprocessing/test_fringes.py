import numpy as np
import pytest

from core.preprocessing.fringes import FringeRemoval
from core.spectra import Spectra

AXIS = np.arange(600.0, 3600, 4)


@pytest.mark.parametrize("period", [60, 137, 250])
def test_planted_fringes_are_removed_and_other_rows_are_unchanged(period):
    rng = np.random.default_rng(0)
    bands = np.exp(-0.5 * ((AXIS - np.array([[720], [1010], [1460], [1730], [2900]])) / 15) ** 2)
    clean = rng.uniform(0.4, 1, (4, 5)) @ bands + rng.normal(0, 0.001, (4, len(AXIS)))
    clean[0, 100] = np.nan
    values = clean.copy()
    values[:2] += np.linspace(0.06, 0.04, len(AXIS)) * np.sin(
        2 * np.pi * AXIS / period + np.array([[0], [2]])
    )
    output = FringeRemoval().apply(Spectra(values, AXIS))
    np.testing.assert_allclose(output.spectra.values[:2], clean[:2], atol=0.01)
    np.testing.assert_array_equal(output.spectra.values[2:], clean[2:])
    assert [notice.code for notice in output.notices] == ["fringes_removed"]
