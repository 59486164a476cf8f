import diptest
import numpy as np
import pytest
from scipy import stats
from sklearn.neighbors import kneighbors_graph

from core.selection.base import Selector


def compute_scores(name, values, **settings):
    return Selector.get_by_name(name)(**settings).search(values).scores


@pytest.fixture
def positive_values():
    return np.random.default_rng(0).gamma(3, size=(60, 12))


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("variance", np.var),
        ("mad", lambda x: np.abs(x - x.mean()).mean()),
        ("dispersion", lambda x: x.mean() / stats.gmean(x)),
        ("dip", diptest.dipstat),
        ("ks", lambda x: stats.kstest(stats.zscore(x, ddof=1), "norm").statistic),
    ],
)
@pytest.mark.parametrize("missing_fraction", [0, 0.2])
def test_univariate_score_matches_reference_on_observed_values(
    positive_values, name, reference, missing_fraction
):
    positive_values[np.random.default_rng(1).random(positive_values.shape) < missing_fraction] = np.nan
    expected = [reference(column[~np.isnan(column)]) for column in positive_values.T]
    np.testing.assert_allclose(compute_scores(name, positive_values), expected, rtol=1e-10)


def test_dispersion_offsets_non_positive_values(positive_values):
    values = positive_values - 4
    shifted = values - values.min() + 0.01 * np.ptp(values)
    np.testing.assert_allclose(
        compute_scores("dispersion", values), shifted.mean(axis=0) / stats.gmean(shifted)
    )


def test_hopkins_matches_monte_carlo_estimate(positive_values):
    rng = np.random.default_rng(2)
    positive_values[:30, ::3] += 25
    simulated = []
    for column in positive_values.T:
        probes = rng.uniform(column.min(), column.max(), 50_000)
        probe_distance = np.abs(probes[:, None] - column).min(axis=1).mean()
        sample_distance = np.sort(np.abs(column[:, None] - column))[:, 1].mean()
        simulated.append(probe_distance / (probe_distance + sample_distance))
    np.testing.assert_allclose(compute_scores("hopkins", positive_values), simulated, atol=0.005)


def test_laplacian_score_matches_dense_formula(positive_values):
    distances = kneighbors_graph(positive_values, 5, mode="distance").toarray()
    distances = np.maximum(distances, distances.T)
    weights = (distances > 0) * np.exp(-(distances**2) / np.mean(distances[distances > 0] ** 2))
    degree = np.diag(weights.sum(axis=1))
    centred = positive_values - np.diag(degree) @ positive_values / degree.sum()
    expected = np.diag(centred.T @ (degree - weights) @ centred) / np.diag(centred.T @ degree @ centred)
    np.testing.assert_allclose(compute_scores("laplacian", positive_values), -expected)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", ["hopkins", "dip", "ks", "mcfs", "laplacian", "sparse_kmeans"])
def test_planted_features_of_either_sign_rank_first(name, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(120, 20))
    values[:, [5, 11]] = (
        0.3 * values[:, [5, 11]] + np.array([[4, 0], [0, -4], [0, 0]])[np.arange(120) % 3] * 2
    )
    assert set(Selector.get_by_name(name)(n_clusters=3).search(values).ranking[:2]) == {5, 11}


def test_ties_keep_column_order(positive_values):
    ranking = Selector.get_by_name("variance")().search(np.tile(positive_values[:, :1], 5)).ranking
    assert list(ranking) == [0, 1, 2, 3, 4]
