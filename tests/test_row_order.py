"""Permuting the input rows permutes the output, and changes nothing else."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import core
from core.imputation.base import Imputer
from core.imputation.comparison import compare_imputers
from core.pipelines.standard import StandardPipeline
from core.preprocessing.base import Step
from core.selection.base import Selector


def make_pair(missing_fraction=0.0, decimals=9):
    """Return unclustered data, which is sensitive to draws and ties, in two row orders."""
    rng = np.random.default_rng(0)
    values = rng.normal(5 + 3 * np.sin(np.arange(20)), 0.5, (48, 20)).round(decimals)
    values[rng.random(values.shape) < missing_fraction] = np.nan
    samples = pd.DataFrame({"label": np.arange(48) // 2 % 3, "specimen": np.arange(48) // 2})
    spectra = core.Spectra(values, np.arange(20), samples, label="label", group="specimen")
    return spectra, spectra.take(rng.permutation(48))


def sort_by_name(spectra, values):
    return values[np.argsort(spectra.names)]


@pytest.mark.parametrize("case", ["plain", "subsampled", "tied"])
@pytest.mark.parametrize("name", Selector.get_registry())
def test_selection_is_invariant_to_row_order(name, case, monkeypatch):
    if case == "subsampled":
        monkeypatch.setattr("core.selection.scorer.MAX_SEARCH_SAMPLE_COUNT", 30)
        monkeypatch.setattr("core.selection.scorer.SEARCH_SUBSAMPLE_SIZE", 20)
        monkeypatch.setattr("core.selection.tree_wrapper.MAX_SAMPLE_COUNT", 30)
    select = {"name": name, "n_candidates": 4} if name == "tree_wrapper" else name
    recipe = core.Recipe(preprocess=[], select=select, k=3)
    first, second = (
        StandardPipeline(spectra, recipe) for spectra in make_pair(decimals=0 if case == "tied" else 9)
    )
    assert_array_equal(first.search.ranking, second.search.ranking)
    assert_array_equal(first.selected, second.selected)
    assert_allclose(first.curve.silhouette, second.curve.silhouette, atol=1e-12)
    assert bool(first.curve.notices) == (case == "subsampled")


@pytest.mark.parametrize("step", [*Step.get_registry(), {"name": "emsc", "reference": "sample"}], ids=str)
def test_preprocessing_is_invariant_to_row_order(step):
    first, second = (
        StandardPipeline(s, core.Recipe(preprocess=[step])).preprocessed.spectra for s in make_pair()
    )
    assert_allclose(sort_by_name(first, first.values), sort_by_name(second, second.values), atol=1e-10)


def test_reference_tie_break_is_invariant_to_row_order():
    spectra = make_pair()[0].take([0, 1])
    recipe = core.Recipe(preprocess=[{"name": "msc", "reference": "sample"}])
    first, second = (
        StandardPipeline(s, recipe).preprocessed.steps[0] for s in (spectra, spectra.take([1, 0]))
    )
    assert_array_equal(first.reference_, second.reference_)


@pytest.mark.parametrize("max_donor_count", [20, 2000])
@pytest.mark.parametrize("name", Imputer.get_registry())
def test_imputation_is_invariant_to_row_order(name, max_donor_count, monkeypatch):
    monkeypatch.setattr("core.imputation.donors.MAX_DONOR_COUNT", max_donor_count)
    recipe = core.Recipe(preprocess=[], impute=name)
    pair = make_pair(missing_fraction=0.1, decimals=0)
    assert_allclose(*(sort_by_name(s, StandardPipeline(s, recipe).filled) for s in pair), atol=1e-10)


def test_imputer_comparison_is_invariant_to_row_order():
    first, second = (compare_imputers(replace(s, group=None)) for s in make_pair(missing_fraction=0.1))
    assert_allclose(first["rmse"], second["rmse"])
