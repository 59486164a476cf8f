import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_blobs
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.clustering import load_reference_table
from core.clustering.decision_graph import compute_squared_cutoff
from core.clustering.density_peaks import DensityPeaks, TsneDensityPeaks
from core.exceptions import InputError
from core.numerics.distances import compute_squared_distances
from core.numerics.ordering import compute_canonical_order

POINTS, _ = make_blobs(150, centers=[[0, 0], [3, 0], [0, 3]], random_state=0)
DISTANCES = squareform(pdist(POINTS))
NAMES = [f"s{row}" for row in range(150)]


def compute_expected_cutoff(points, percentile=2):
    return np.percentile(pdist(points), percentile, method="inverted_cdf")


@pytest.mark.parametrize("percentile", [0.1, 2, 50])
@pytest.mark.parametrize("n_samples", [3, 64, 65, 150])
def test_cutoff_is_the_percentile_of_all_pairs(n_samples, percentile):
    squared = compute_squared_distances(POINTS[:n_samples])
    assert compute_squared_cutoff(squared, percentile) == pytest.approx(
        compute_expected_cutoff(POINTS[:n_samples], percentile) ** 2
    )


def test_duplicates_do_not_shrink_the_cutoff_to_zero():
    assert compute_squared_cutoff(compute_squared_distances(np.repeat([[0.0], [3.0]], 10, axis=0)), 2) == 9


@pytest.mark.parametrize("kernel", ["gaussian", "cutoff"])
def test_decision_graph_matches_brute_force(kernel):
    clustering = DensityPeaks(n_clusters=3, kernel=kernel, percentile=5).cluster(POINTS)
    cutoff = compute_expected_cutoff(POINTS, 5)
    is_neighbour = cutoff > DISTANCES
    density = (np.exp(-((DISTANCES / cutoff) ** 2)) if kernel == "gaussian" else is_neighbour).sum(axis=1) - 1
    assert_allclose(clustering.density, density, atol=1e-12)

    rank = np.argsort(np.lexsort((np.argsort(compute_canonical_order(POINTS)), -clustering.density)))
    to_denser = np.where(rank < rank[:, None], DISTANCES, np.inf)
    separation = np.where(rank == 0, DISTANCES.max(axis=1), to_denser.min(axis=1))
    assert_allclose(clustering.separation, separation)
    assert set(clustering.centres) == set(np.argsort(density * separation)[-3:])
    non_centres = np.setdiff1d(np.arange(150), clustering.centres)
    assert_array_equal(
        clustering.labels[non_centres], clustering.labels[to_denser.argmin(axis=1)[non_centres]]
    )

    crossing = is_neighbour & (clustering.labels != clustering.labels[:, None])
    pair_density = np.where(crossing, (density + density[:, None]) / 2, 0)
    border = np.array([pair_density[clustering.labels == cluster].max() for cluster in range(3)])
    assert_array_equal(clustering.halo, clustering.density < border[clustering.labels] - 1e-12)
    assert clustering.halo.any()


@pytest.mark.parametrize(("name", "min_nmi"), [("aggregation", 0.99), ("r15", 0.99), ("d31", 0.95)])
def test_nmi_on_reference_tables(shared, name, min_nmi):
    values, classes = load_reference_table(name)
    labels = DensityPeaks(n_clusters=classes.max() + 1).fit_predict(values)
    assert normalized_mutual_info_score(classes, labels) >= min_nmi


@pytest.mark.parametrize("method", [DensityPeaks, TsneDensityPeaks])
def test_centres_setting_overrides_k_without_densest_sample(method):
    density = method().cluster(POINTS).density
    rows = np.argsort(density)[[10, 50, 90, 120]]
    picked = tuple(NAMES[row] for row in rows)
    clustering = method(n_clusters=2, centres=picked, sample_names=NAMES).cluster(POINTS)
    assert set(clustering.centres) == set(rows)
    assert_array_equal(clustering.labels[clustering.centres], range(4))
    assert (
        clustering.labels[density.argmax()]
        == clustering.labels[rows[DISTANCES[density.argmax(), rows].argmin()]]
    )
    assert clustering.notices[0].code == "k_from_centres" and "4 picked centres" in clustering.notices[0]


@pytest.mark.parametrize("method", [DensityPeaks, TsneDensityPeaks])
def test_cluster_for_each_k_ignores_centres_setting(method):
    partitions = method(centres=("1",)).cluster_for_each_k(POINTS, DISTANCES**2, [2, 3])
    assert [labels.max() + 1 for labels in partitions] == [2, 3]


def test_unknown_centre_name_raises():
    with pytest.raises(InputError, match="no longer among the samples: oil 7"):
        DensityPeaks(centres=("s1", "oil 7"), sample_names=NAMES).fit(POINTS)


def test_cluster_distances_allocates_no_second_matrix():
    squared = compute_squared_distances(np.random.default_rng(0).normal(size=(2000, 3)))
    DensityPeaks().cluster(POINTS)
    tracemalloc.start()
    DensityPeaks().cluster_distances(squared)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < squared.nbytes / 4


def test_tsne_is_skipped_in_two_dimensions():
    mapped = pdist(TsneDensityPeaks().embed(POINTS))
    assert_allclose(mapped / mapped.max(), pdist(POINTS) / DISTANCES.max(), atol=1e-7)


def test_tsne_density_uses_truncated_kernel_on_embedding():
    clustering = TsneDensityPeaks(percentile=10).cluster(np.random.default_rng(0).normal(size=(30, 6)))
    relative = squareform(pdist(clustering.embedding)) / compute_expected_cutoff(clustering.embedding, 10)
    assert clustering.embedding.shape == (30, 2)
    assert_allclose(clustering.density, (np.exp(-(relative**2)) * (relative < 3)).sum(axis=1) - 1)
