"""The contract of every registered clusterer."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet, is_valid_linkage
from scipy.spatial.distance import squareform
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from core.clustering import density_peaks
from core.clustering.base import Clusterer
from core.exceptions import InputError
from core.numerics.distances import compute_squared_distances
from core.numerics.trees import cut_tree

pytestmark = pytest.mark.filterwarnings("error")

CLASSES = np.arange(45) % 3
PLANTED = 12 * np.eye(3, 6)[CLASSES] + np.random.default_rng(0).normal(size=(45, 6))
NOISE = np.random.default_rng(1).normal(size=(24, 5))
EDGE_CASES = {
    "one feature": NOISE[:, :1],
    "constant features": np.column_stack([NOISE[:, :2], np.full((24, 3), 0.1)]),
    "duplicates": np.repeat(NOISE[:4], 12, axis=0),
    "two distinct rows": np.tile(NOISE[:2], (6, 1)),
    "identical rows": np.tile(NOISE[0], (7, 1)),
    "identical within rounding error": np.repeat(NOISE[:2], 12, axis=0) + 1e-15 * NOISE,
    "equidistant rows": np.eye(20),
    "zeros": np.zeros((5, 3)),
    "three rows": NOISE[:3],
    "four rows": NOISE[:4],
    "far outlier": np.vstack([NOISE, np.full(5, 1e9)]),
    "50,000 features": np.random.default_rng(2).normal(size=(6, 50_000)),
}
# Without groups, the partition depends on every seeded draw and every tie-break.
ORDER_SENSITIVE = {
    "no groups": np.random.default_rng(3).normal(size=(60, 80)),
    "tied distances": np.indices((4, 4, 3), dtype=float).reshape(3, -1).T,
}


@pytest.fixture(params=Clusterer.get_registry().values(), ids=Clusterer.get_registry())
def method(request):
    return request.param


def assert_well_formed(clustering, n_samples, k):
    assert clustering.labels.shape == (n_samples,)
    assert_array_equal(clustering.labels, pd.factorize(clustering.labels)[0])
    assert clustering.n_clusters <= k
    if clustering.n_clusters < k:
        assert "fewer_clusters_than_k" in [notice.code for notice in clustering.notices]
    assert all(np.isfinite(part).all() for part in vars(clustering).values() if isinstance(part, np.ndarray))
    if clustering.tree is not None:
        assert_array_equal(cut_tree(clustering.tree, k), clustering.labels)
    if clustering.memberships is not None:
        assert clustering.memberships.shape == (n_samples, clustering.n_clusters)
        assert_allclose(clustering.memberships.sum(axis=1), 1)
        assert_allclose(
            clustering.memberships[np.arange(n_samples), clustering.labels],
            clustering.memberships.max(axis=1),
        )
    if clustering.centres is not None:
        assert_array_equal(clustering.labels[clustering.centres], np.arange(clustering.n_clusters))


def test_registry_order():
    names = "ward average complete single kmeans gmm spectral fcm fcm_nni dpc tdpc"
    assert list(Clusterer.get_registry()) == names.split()


def test_metadata_is_declared_and_defaults_are_valid(method):
    assert method.title and method.description and method.citation
    assert all(setting.title and setting.help for setting in method.get_declared_settings().values())
    assert method().get_settings() == {name: s.default for name, s in method.get_declared_settings().items()}


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e6, 0), (1, 1e8)])
def test_planted_groups_are_recovered_at_any_scale_and_offset(method, scale, offset):
    values = scale * PLANTED + offset
    values.flags.writeable = False
    clustering = method(n_clusters=3).fit(values).clustering_
    assert_array_equal(clustering.labels, CLASSES)
    assert_well_formed(clustering, 45, 3)
    assert not any(notice.severity == "warning" for notice in clustering.notices)


@pytest.mark.parametrize("values", EDGE_CASES.values(), ids=EDGE_CASES)
def test_edge_cases_give_valid_clustering_and_predictions(method, values):
    estimator = method(n_clusters=3).fit(values)
    assert_well_formed(estimator.clustering_, len(values), 3)
    assert_array_equal(estimator.predict(values), estimator.labels_)


@pytest.mark.parametrize("method", Clusterer.get_registry().values())
@settings(max_examples=10)
@given(
    values=arrays(float, st.tuples(st.integers(5, 9), st.integers(1, 2)), elements=st.integers(-2, 2)),
    k=st.integers(1, 5),
)
def test_tied_distances_give_valid_clustering(method, values, k):
    assert_well_formed(method(n_clusters=k).fit(values).clustering_, len(values), k)


def test_duplicate_rows_have_equal_labels(method):
    labels = method(n_clusters=4).fit_predict(np.tile(NOISE, (2, 1)))
    assert_array_equal(labels[:24], labels[24:])


@pytest.mark.parametrize("relative_error", [0, 1e-15])
def test_identical_rows_are_not_split_when_k_exceeds_the_distinct_count(method, relative_error):
    values = np.tile(NOISE[:3], (8, 1)) * (1 + relative_error * NOISE)
    clustering = method(n_clusters=5).fit(values).clustering_
    assert_array_equal(clustering.labels, np.arange(24) % 3)
    (warning,) = (notice for notice in clustering.notices if notice.code == "fewer_clusters_than_k")
    assert warning.severity == "warning" and "3 clusters of the 5" in warning
    assert_array_equal(
        method().cluster_for_each_k(values, compute_squared_distances(values), [5])[0], clustering.labels
    )


@pytest.mark.parametrize("values", ORDER_SENSITIVE.values(), ids=ORDER_SENSITIVE)
def test_row_permutation_does_not_change_the_result(method, values, monkeypatch):
    monkeypatch.setattr(density_peaks, "TSNE_ITERATIONS", 300)
    estimator = method(n_clusters=5, **({"starts": 1} if "starts" in method.get_declared_settings() else {}))
    order = np.random.default_rng(4).permutation(len(values))
    expected, shuffled = estimator.fit(values).clustering_, estimator.fit(values[order]).clustering_
    assert_well_formed(shuffled, len(values), 5)
    assert_array_equal(estimator.labels_, pd.factorize(expected.labels[order])[0])
    if expected.memberships is not None:
        assert_allclose(shuffled.memberships.max(axis=1), expected.memberships.max(axis=1)[order])
    if expected.embedding is not None:
        assert_allclose(shuffled.embedding, expected.embedding[order])
    if expected.tree is not None:
        assert is_valid_linkage(shuffled.tree)
        heights = squareform(cophenet(expected.tree))
        assert_array_equal(squareform(cophenet(shuffled.tree)), heights[np.ix_(order, order)])


def test_labels_are_deterministic_across_threads(method):
    def compute_labels(_):
        return method(n_clusters=5, random_state=3).fit_predict(NOISE)

    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(list(pool.map(compute_labels, range(2))), [compute_labels(None)] * 2)


@pytest.mark.parametrize("method", [m for m in Clusterer.get_registry().values() if m().needs_only_distances])
def test_cluster_distances_matches_fit_and_does_not_modify_input(method):
    squared = compute_squared_distances(NOISE)
    labels = method(n_clusters=4).cluster_distances(squared).labels
    assert_array_equal(labels, method(n_clusters=4).fit_predict(NOISE))
    assert_array_equal(squared, compute_squared_distances(NOISE))


def test_cluster_for_each_k_matches_separate_fits(method):
    partitions = method().cluster_for_each_k(NOISE, compute_squared_distances(NOISE), [2, 4])
    assert_array_equal(partitions, [method(n_clusters=k).fit_predict(NOISE) for k in (2, 4)])


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1, 1e8)])
def test_predict_assigns_new_rows_to_planted_groups(method, scale, offset):
    classes = np.random.default_rng(5).integers(3, size=30)
    new_values = 12 * np.eye(3, 6)[classes] + np.random.default_rng(6).normal(size=(30, 6))
    estimator = method(n_clusters=3).fit(scale * PLANTED + offset)
    assert_array_equal(estimator.predict(scale * new_values + offset), classes)


def test_predict_reproduces_labels_after_input_mutation_and_pickling(method):
    values = NOISE.copy()
    estimator = method(n_clusters=5).fit(values)
    values[:] = 0
    assert_array_equal(pickle.loads(pickle.dumps(estimator)).predict(NOISE), estimator.labels_)


def test_predict_rejects_unfitted_estimator_and_wrong_feature_count(method):
    with pytest.raises(NotFittedError):
        method().predict(NOISE)
    with pytest.raises(ValueError, match="4 features"):
        method().fit(NOISE[:6]).predict(NOISE[:, :4])


def test_n_clusters_above_sample_count_raises(method):
    with pytest.raises(InputError, match="3 samples cannot form 4"):
        method(n_clusters=4).fit(NOISE[:3])


def test_fit_predict_in_sklearn_pipeline(method):
    pipeline = make_pipeline(StandardScaler(), method(n_clusters=3))
    assert_array_equal(pipeline.fit_predict(PLANTED[:, :2]), CLASSES)


def test_sklearn_estimator_checks(method, monkeypatch):
    monkeypatch.setattr(density_peaks, "TSNE_ITERATIONS", 300)
    overrides = {"starts": 1} if "starts" in method.get_declared_settings() else {}
    check_estimator(method(**overrides), on_skip=None)
