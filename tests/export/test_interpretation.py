import json
from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from sklearn.decomposition import PCA

import core
from core import figures
from core.export import ExportContents, build_assignment_table, insert_cluster_names, render_report
from core.export.explanation import format_factor_summary
from core.export.matches import format_cluster_match
from tests.export.planted import PEAKS, SPECIAL_NAMES, make_planted_spectra, make_special_name_spectra

MARKUP = "<img src=x> %{x} $a$"


@pytest.fixture(scope="module")
def result():
    return core.run(make_planted_spectra(axis=np.linspace(900, 1800, 181)), core.Recipe(select="none", k=3))


def test_rename_clusters_returns_a_copy(result):
    renamed = result.rename_clusters({1: " PP \n film"})
    assert renamed.cluster_names == ["Cluster 1", "PP film", "Cluster 3"]
    assert result.custom_names == renamed.rename_clusters({1: ""}).custom_names == ()


@pytest.mark.parametrize("names", [{3: "a"}, {-1: "a"}, {"1": "a"}, {0: None}, {0: "a" * 41}, {0: "a\0"}])
def test_rename_clusters_rejects_invalid_input(result, names):
    with pytest.raises(core.InputError):
        result.rename_clusters(names)


def test_verdict_numbers_get_their_names(result):
    text = "Gaps separate at least 2 groups, but none between clusters 1 and 2, or between 3 and 2 more."
    assert insert_cluster_names(text, result.rename_clusters({1: "PP 3", 2: "\\1"})) == (
        "Gaps separate at least 2 groups, but none between clusters 1 and 2 (PP 3), "
        "or between 3 (\\1) and 2 more."
    )


def test_tables_and_report_use_the_names(result):
    named = result.rename_clusters({0: MARKUP})
    contents = ExportContents(named, library=make_special_name_spectra())
    builders = contents.get_table_builders()
    for name in ("samples", "clusters", "peaks", "matches", "cluster_hits"):
        table = builders[name]()
        assert set(table["cluster name"][table["cluster"] == 1]) == {MARKUP}
    assert MARKUP in set(build_assignment_table(named, core.assign(named, named.spectra))["verdict"])
    html = render_report(contents).partition("<footer")[0]
    assert "<h3>&lt;img src=x&gt;" in html and "<img" not in html and "Cluster 1" not in html
    assert set(builders["matches"]()["label"]) == set(SPECIAL_NAMES[:3])


def test_names_and_library_survive_saving(result, tmp_path):
    library = make_planted_spectra(class_size=6, seed=1)
    core.save(result.rename_clusters({2: "=PE"}), path := tmp_path / "a.spectrasift", library=library)
    saved = core.load(path)
    assert saved.result.cluster_names == ["Cluster 1", "Cluster 2", "=PE"]
    pd.testing.assert_frame_equal(
        core.match(saved.result.spectra, saved.library), core.match(result.spectra, library)
    )


def test_unrelated_library_gives_no_good_match(result):
    library = make_planted_spectra()
    library = replace(library, values=np.random.default_rng(0).normal(size=library.values.shape))
    matches = ExportContents(result, library=library).matches
    assert format_cluster_match(result, matches, 0).startswith("No good match")


def test_factor_summary_distinguishes_related_from_random_columns(result):
    assert "closely follow “kind”" in format_factor_summary(core.explain(result))
    spectra = result.spectra.take(np.arange(30).reshape(3, 10).T.ravel())
    samples = pd.DataFrame({"sample": [f"s{i}" for i in range(30)], "shelf": ["a", "b"] * 15})
    shuffled = core.run(replace(spectra, samples=samples, label=None), result.recipe)
    assert "No link is shown" in format_factor_summary(core.explain(shuffled))


def test_peak_figure_labels_the_planted_band(result):
    explanation = core.explain(result)
    for group, position in enumerate(PEAKS[:3]):
        figure = figures.build_peaks_figure(result, explanation, result.clusters[10 * group])
        assert min(abs(float(label.text) - position) for label in figure.layout.annotations) <= 10


def test_components_match_scikit_learn(result):
    components, expected = (
        figures.fit_result_components(result, 2),
        PCA(2, svd_solver="full").fit(result.filled),
    )
    signs = np.sign(np.vecdot(components.loadings, expected.components_))
    np.testing.assert_allclose(components.variance_ratios, expected.explained_variance_ratio_, atol=1e-6)
    np.testing.assert_allclose(components.loadings * signs[:, None], expected.components_, atol=1e-6)
    np.testing.assert_allclose(components.scores * signs, expected.transform(result.filled), atol=1e-6)


def test_figures_are_valid_and_escape_text():
    spectra = make_special_name_spectra()
    spectra = replace(spectra, samples=spectra.samples.assign(partial=[MARKUP, None] * 15))
    result = core.run(spectra, core.Recipe(k=3)).rename_clusters({0: MARKUP})
    contents, components = ExportContents(result, library=spectra), figures.fit_result_components(result)
    for figure in (
        *(
            figures.build_score_figure(result, components=components, pair=(2, 0), colour_column=column)
            for column in (None, *spectra.samples)
        ),
        figures.build_loadings_figure(result, components),
        figures.build_variance_figure(components),
        figures.build_peaks_figure(result, contents.explanation, 0),
        figures.build_hit_figure(contents.matches.samples, 1, MARKUP, 2),
    ):
        text = str(json.loads(go.Figure(figure.to_dict()).to_json()))  # The constructor validates.
        assert "<img" not in text and "$a$" not in text
