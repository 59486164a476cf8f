from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import pytest
from sklearn.metrics import adjusted_rand_score

import core
from core.comparison.cells import Cell, recipe_grid
from core.comparison.engine import run_cells
from core.comparison.pairs import align_clusters, find_moved_samples
from core.figures import validation
from core.figures.comparison import build_agreement_figure, build_band_strips_figure, build_change_figure
from core.figures.comparison_curves import (
    build_overlay_figure,
    build_small_multiples_figure,
    group_techniques,
)
from core.numerics.axis import compute_band_mask

BASE = core.Recipe(preprocess=[], k=3)
RECIPES = recipe_grid(BASE, selectors=["variance", "random", "ga"], counts=[3, "60%"])


@pytest.fixture(scope="module")
def comparison(spectra):
    return core.compare(spectra, RECIPES)


def test_titles_contain_only_varying_choices(comparison):
    assert list(comparison.titles.values())[::2] == ["Variance, 3", "Random, 3", "Genetic algorithm"]


def test_changes_has_one_row_for_data_sets_with_different_k(spectra):
    other = replace(spectra, name="other")
    changes = run_cells([Cell(spectra, BASE), Cell(other, BASE.but(k=2))]).changes("silhouette")
    dip, all_features = (core.run(other, BASE.but(k=2, select=name)).scores for name in ("dip", "none"))
    assert changes.shape == (1, 2)
    assert changes.loc["Dip", "other"] == dip.silhouette - all_features.silhouette


def test_labelled_table_is_sorted_by_v_measure(comparison):
    table = comparison.table()
    assert table["v_measure"].is_monotonic_decreasing
    assert comparison.summary().startswith(f"“{table['technique'].iloc[0]}” matches your labels best")


def test_unlabelled_table_is_sorted_by_stability(spectra):
    comparison = core.compare(replace(spectra, label=None), RECIPES)
    table = comparison.table()
    assert table["stability"].dropna().is_monotonic_decreasing and np.isnan(table["stability"].iloc[-1])
    assert not table["silhouette"].is_monotonic_decreasing
    assert "not by silhouette" in comparison.ordering and "v_measure" not in table


def test_result_with_singleton_cluster_is_sorted_last(spectra):
    values = spectra.values.copy()
    values[0, 20:] += 50
    recipes = [BASE.but(select="none", k=2), BASE.but(select="manual", keep=[(1040, 1070)], k=2)]
    table = core.compare(replace(spectra, values=values, label=None), recipes).table()
    assert table["smallest_cluster"].iloc[-1] == 1 and table["stability"].is_monotonic_increasing


def test_supervised_selector_is_marked_and_excluded_from_summary(spectra):
    supervised = BASE.but(select={"name": "tree_wrapper", "n_candidates": 3})
    comparison = core.compare(spectra, [supervised, BASE.but(select="random", count=2)])
    assert comparison.table()["technique"].iloc[0].endswith("(uses the labels)")
    assert "uses the labels" in comparison.changes().index[0]
    assert comparison.summary().startswith("“Random")


def test_agreement_matches_sklearn_adjusted_rand(comparison):
    partitions = [outcome.clusters for outcome in comparison.outcomes]
    expected = [[adjusted_rand_score(a, b) for b in partitions] for a in partitions]
    np.testing.assert_allclose(comparison.agreement(), expected)


def test_moved_samples_ignore_label_permutation(spectra):
    first = core.run(spectra, BASE)
    labels = (first.clusters + 1) % 3
    labels[7] = (labels[7] + 1) % 3
    second = replace(first, clustering=replace(first.clustering, labels=labels))
    assert find_moved_samples(first, second)["sample"].tolist() == ["8"]


def test_split_moves_only_smaller_subcluster(spectra):
    coarse, fine = (core.run(spectra, BASE.but(k=k)) for k in (2, 3))
    left, right = align_clusters(fine, coarse)
    assert (left.k, right.k) == (3, 2)
    assert set(find_moved_samples(fine, coarse)["first"]) == {2}


def test_counts_of_one_curve_are_grouped_in_one_panel(comparison):
    panels = {technique.title: len(technique.outcomes) for technique in group_techniques(comparison)}
    assert panels == {"Variance": 2, "Random": 2, "Genetic algorithm": 1}


def test_band_strip_covers_selected_features(spectra, comparison):
    edges = build_band_strips_figure(spectra, comparison).data[2].x[::2].reshape(-1, 2)
    assert (
        np.flatnonzero(compute_band_mask(spectra.axis, edges)).tolist()
        == core.run(spectra, RECIPES[0]).selected.tolist()
    )


@pytest.mark.parametrize(
    "change", [{}, {"label": None, "feature_names": tuple(f"<b>{i}" for i in range(24))}]
)
def test_figures_are_valid_and_escape_names(spectra, change):
    spectra = replace(spectra, **change)
    comparison = core.compare(spectra, RECIPES[:3])
    result, assessment = core.run(spectra, BASE), core.assess(spectra, BASE, n_resamples=3, n_draws=5)
    figures = [
        *(
            build_figure(comparison)
            for build_figure in (
                build_small_multiples_figure,
                build_overlay_figure,
                build_change_figure,
                build_agreement_figure,
            )
        ),
        build_band_strips_figure(spectra, comparison),
        validation.build_null_test_figure(assessment),
        *(
            build_figure(result, assessment)
            for build_figure in (
                validation.build_stability_figure,
                validation.build_consensus_figure,
                validation.build_frequency_figure,
            )
        ),
    ]
    for figure in figures:
        assert "<b>" not in str(go.Figure(figure.to_dict()).to_dict())
