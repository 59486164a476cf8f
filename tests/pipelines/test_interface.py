"""The contract that every pipeline fulfils."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import core
from benchmarks.synthetic import generate_grouped_spectra
from core.pipelines import create_pipeline, describe_recipe
from core.stages import Stages

RECIPES = {
    "standard": core.Recipe(k=3, exclude=["synthetic 1"]),
    "auto": core.Recipe(auto=True, k=3, exclude=["synthetic 1"]),
}


@pytest.fixture(scope="module", params=RECIPES.values(), ids=RECIPES)
def pipeline(request):
    return create_pipeline(generate_grouped_spectra(30, 40), request.param)


@pytest.fixture(scope="module")
def result(pipeline):
    return pipeline.run()


def test_creation_computes_nothing(pipeline, monkeypatch):
    monkeypatch.delattr(Stages, "get")
    created = create_pipeline(pipeline.spectra, pipeline.recipe)
    assert min(created.default_trial_counts) >= 10 and created.is_assessed_by_default


def test_trial_on_all_rows_reproduces_clusters(pipeline, result):
    spectra, filled = pipeline.get_trial_input(result)
    assert spectra.names == result.preprocessed.names
    assert_array_equal(filled, spectra.values)
    assert_array_equal(core.run(spectra, pipeline.build_trial_recipe(3)).clusters, result.clustering.labels)


def test_baseline_uses_all_features_and_same_samples(pipeline, result):
    baseline = pipeline.run_baseline(result)
    assert (len(baseline.selected), baseline.k) == (40, 3)
    assert_array_equal(baseline.clusters < 0, result.clusters < 0)


def test_new_samples_are_preprocessed_like_analysed_ones(pipeline, result):
    prepared = pipeline.preprocess_new_samples(result, pipeline.spectra.take(np.arange(1, 5)))
    np.testing.assert_allclose(prepared.spectra.values, result.preprocessed.values[:4], atol=1e-9)


def test_curve_exists_only_with_search(pipeline):
    pipeline.finish_search()
    assert (pipeline.curve is not None) == pipeline.has_search


def test_description_states_shared_choices_and_citations(pipeline, result):
    description = describe_recipe(pipeline.recipe)
    assert list(description.labels) == list(describe_recipe(core.Recipe()).labels)
    choices = description.list_choices(result)
    assert (choices["k"], choices["Excluded"]) == ("3, specified", "synthetic 1")
    text = " ".join(description.format_methods(result, lambda citation: " [x]" * bool(citation)))
    assert "3 clusters" in text and "[x]" in text


def test_auto_recipe_ignores_manual_methods():
    manual = core.Recipe(select="tree_wrapper", cluster={"name": "dpc", "centres": ["a", "b"]}, impute="none")
    assert manual.uses_labels and manual.centres and manual.keeps_missing
    auto = manual.but(auto=True)
    assert not (auto.uses_labels or auto.centres or auto.keeps_missing or auto.uses_count)
    assert auto.normalize(generate_grouped_spectra(30, 40)) == core.Recipe(auto=True)
