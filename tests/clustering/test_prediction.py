"""The rule that each clusterer's `predict` applies, on values without groups, where the rules differ."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from core.clustering.base import Clusterer
from core.clustering.intervals import compute_neighbour_intervals
from core.exceptions import InputError

VALUES, NEW_VALUES = np.random.default_rng(0).normal(size=(2, 80, 4))


@pytest.mark.parametrize(
    ("name", "metric"),
    [("ward", None), ("spectral", None), ("dpc", None), ("complete", "cosine"), ("average", "correlation")],
)
def test_predict_returns_label_of_nearest_sample(name, metric):
    model = Clusterer.get_by_name(name)(n_clusters=4, **({"metric": metric} if metric else {})).fit(VALUES)
    nearest = cdist(NEW_VALUES, VALUES, metric or "euclidean").argmin(axis=1)
    assert_array_equal(model.predict(NEW_VALUES), model.labels_[nearest])


@pytest.mark.parametrize("name", ["kmeans", "fcm", "fcm_nni"])
def test_predict_returns_nearest_centroid(name):
    model = Clusterer.get_by_name(name)(n_clusters=4).fit(VALUES)
    weights = np.eye(4)[model.labels_] if name == "kmeans" else model.clustering_.memberships**2
    centroids = weights.T @ VALUES / weights.sum(axis=0)[:, None]
    assert_array_equal(model.predict(NEW_VALUES), cdist(NEW_VALUES, centroids).argmin(axis=1))


def test_mixture_predict_uses_covariances_of_concentric_gaussians():
    classes = np.arange(80) % 2
    deviations = np.where(classes, 100, 1)[:, None]
    model = Clusterer.get_by_name("gmm")().fit(VALUES * deviations)
    assert_array_equal(model.predict(NEW_VALUES * deviations), classes)


def test_fcm_nni_predicts_incomplete_rows_from_fitted_donors():
    model = Clusterer.get_by_name("fcm_nni")(n_clusters=3).fit(VALUES)
    incomplete = NEW_VALUES.copy()
    incomplete[:, 0] = np.nan
    donors = VALUES[cdist(NEW_VALUES[:, 1:], VALUES[:, 1:]).argsort(axis=1)[:, :6], 0]
    bounds = np.stack([incomplete, incomplete])
    bounds[:, :, 0] = donors.min(axis=1), donors.max(axis=1)
    assert_array_equal(compute_neighbour_intervals(incomplete, 6, VALUES), bounds)
    expected = cdist(np.hstack(bounds), np.hstack(model.clustering_.prototypes)).argmin(axis=1)
    assert_array_equal(model.predict(incomplete), expected)


def test_predict_rejects_row_with_undefined_distance():
    model = Clusterer.get_by_name("average")(metric="cosine").fit(VALUES)
    with pytest.raises(InputError, match="row 2, because cosine"):
        model.predict([np.ones(4), np.zeros(4)])
