"""Density peaks with `halo="noise"`, from the estimator to the figures, tables and saved file."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import metrics

import core
from core.clustering.density_peaks import DensityPeaks
from core.export.tables import build_samples_table
from core.figures.clusters import build_silhouette_figure
from core.figures.methods import build_decision_graph_figure

CLASSES = np.arange(200) % 2
POINTS = np.random.default_rng(0).normal(size=(200, 2)) + np.outer(CLASSES, [3.5, 0])
SPECTRA = core.Spectra(
    POINTS, np.arange(2), pd.DataFrame({"label": CLASSES}), label="label", feature_names=("x", "y")
)


def run_density_peaks(name, halo):
    return core.run(SPECTRA, core.Recipe(select="none", k=2, cluster={"name": name, "halo": halo}))


@pytest.fixture(scope="module", params=["dpc", "tdpc"])
def result(request):
    return run_density_peaks(request.param, "noise")


def test_halo_samples_have_no_cluster_and_are_named(result):
    marked = run_density_peaks(result.recipe.cluster.name, "mark")
    halo = marked.clustering.halo
    assert marked.clusters.min() == 0 and 0 < halo.sum() < 150
    assert_array_equal(result.clusters, np.where(halo, -1, marked.clusters))
    assert_array_equal(np.isnan(result.confidence), halo)
    first_name = min(np.array(SPECTRA.names)[halo].tolist())
    (warning,) = (notice for notice in result.notices if notice.code == "halo_as_noise")
    assert f"{halo.sum()} halo samples" in warning and first_name in warning


def test_scores_exclude_noise(result):
    is_assigned = result.clusters >= 0
    points, clusters, scores = POINTS[is_assigned], result.clusters[is_assigned], result.scores
    assert scores.silhouette == pytest.approx(metrics.silhouette_score(points, clusters))
    assert scores.davies_bouldin == pytest.approx(metrics.davies_bouldin_score(points, clusters))
    assert scores.v_measure == pytest.approx(metrics.v_measure_score(CLASSES[is_assigned], clusters))


def test_figures_and_table_show_noise_separately(result):
    noise_rows = np.flatnonzero(result.clusters < 0)
    (trace,) = (
        trace for trace in build_decision_graph_figure(result).data if "Noise" in (trace.hovertemplate or "")
    )
    assert_array_equal(trace.customdata, noise_rows)
    assert build_silhouette_figure(result).data[-1].name == f"Mean {result.scores.silhouette:.2f}"
    assert_array_equal(np.flatnonzero(build_samples_table(result)["cluster"].isna()), noise_rows)


def test_noise_round_trips_through_save_and_load(result, tmp_path):
    core.save(result, tmp_path / "analysis.sift")
    assert_array_equal(core.load(tmp_path / "analysis.sift").result.clusters, result.clusters)


def test_estimator_labels_noise_but_never_a_centre():
    # The centre at (1.75, 0) lies between the two modes, so it is less dense than its cluster's border.
    points = np.vstack([POINTS, [1.75, 0]])
    model = DensityPeaks(halo="noise", percentile=20, centres=("1", "2", "201")).fit(points)
    assert model.clustering_.halo[200]
    assert set(model.labels_) == {-1, 0, 1, 2}
    assert model.labels_[[0, 1, 200]].min() >= 0
    assert_array_equal(model.predict(points), model.labels_)


def test_identical_picked_centres_count_once():
    model = DensityPeaks(centres=("1", "2", "201")).fit(np.vstack([POINTS, POINTS[0]]))
    assert model.labels_.max() == 1 and model.labels_[0] == model.labels_[200]
    assert model.clustering_.notices[0].code == "identical_centres"
