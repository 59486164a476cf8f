import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from core.numerics.pca import fit_pca, fit_pca_projection

RNG = np.random.default_rng(0)
RANK_4_VALUES = (RNG.normal(size=(30, 4)) * [8, 4, 2, 1]) @ RNG.normal(size=(4, 50)) + 100


@pytest.mark.parametrize("solver", ["randomized", "full", "gram"])
def test_solvers_match_sklearn(solver):
    expected = PCA(3, svd_solver="full").fit(RANK_4_VALUES)
    actual = fit_pca(RANK_4_VALUES - expected.mean_, 3, solver=solver)
    signs = np.sign(np.vecdot(actual.loadings, expected.components_))
    assert_allclose(actual.singular_values, expected.singular_values_)
    assert_allclose(actual.loadings * signs[:, None], expected.components_, atol=1e-10)
    assert_allclose(actual.scores * signs, expected.transform(RANK_4_VALUES), atol=1e-9)


def test_projection_drops_zero_variance_components_and_reproduces_scores():
    scores, projection = fit_pca_projection(RANK_4_VALUES, 10, seed=0)
    assert scores.shape == (30, 4)
    assert scores.var(axis=0).sum() == pytest.approx(1)
    assert_allclose(projection.transform(RANK_4_VALUES[:5]), scores[:5], atol=1e-12)
