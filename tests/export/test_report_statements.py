"""The report and the tables state only what was done."""

from dataclasses import replace

import numpy as np
import pytest

import core
from core.export.contents import ExportContents
from core.export.methods import MethodsSection
from core.export.report import render_report
from core.export.tables import build_bands_table, build_samples_table
from tests.export.planted import make_planted_spectra
from tests.export.test_report import ReportParser


def render_text(result, assessment=None, comparison=None):
    return " ".join(ReportParser(render_report(ExportContents(result, assessment, comparison))).text.split())


@pytest.fixture(scope="module")
def result():
    return core.run(make_planted_spectra(), core.Recipe(k=3))


@pytest.fixture(scope="module")
def comparison(result):
    return core.compare(result.spectra, [result.recipe, result.recipe.but(select="mad")], stability="none")


@pytest.mark.parametrize("is_auto", [False, True])
@pytest.mark.parametrize(
    ("k", "origin"),
    [("labels", "taken from the number of classes"), (3, "specified"), (None, "suggested from the data")],
)
def test_k_origin_appears_in_recipe_and_methods(is_auto, k, origin):
    result = core.run(make_planted_spectra(), core.Recipe(k=k, auto=is_auto))
    text = render_text(result)
    assert f"k{result.k}, {origin}" in text
    assert f"the number was {origin}" in text


@pytest.mark.parametrize(
    ("step", "title"),
    [("emsc", "EMSC"), ("absorbance", "Convert to absorbance"), ("average", "Average replicates")],
)
def test_skipped_step_is_not_listed_as_applied(step, title):
    steps = [step, "autoscale"] if step == "absorbance" else ["autoscale", step]
    result = core.run(make_planted_spectra(), core.Recipe(preprocess=steps, k=3))
    methods = MethodsSection(ExportContents(result))
    assert f"Preprocessing was by Autoscaling. The step {title} was not applied." in methods.paragraph
    assert not any("Martens" in reference for reference in methods.references)
    assert f"PreprocessingAutoscalingNot applied{title}: " in render_text(result)


def test_inactive_settings_are_omitted():
    step = {"name": "emsc", "reference": "mean", "reference_sample": "s3"}
    recipe = core.Recipe(preprocess=[step], select="none", keep=[(1000, 1200)], exclude=["absent"], k=3)
    text = render_text(core.run(make_planted_spectra(), recipe))
    for phrase in ("reference sample: s3", "Only within", "Excludedabsent"):
        assert phrase not in text


def test_unclustered_samples_are_counted_and_named():
    values = make_planted_spectra().values.copy()
    values[[4, 5]] *= -1
    text = render_text(
        core.run(replace(make_planted_spectra(), values=values), core.Recipe(k=3, exclude=["s9"]))
    )
    assert "27 of 30 samples were divided into 3 clusters" in text
    assert "3 samples are in no cluster: bad EMSC fit (2), excluded by you (1)." in text
    assert "No cluster: bad EMSC fits4 and s5" in text


def test_halo_noise_is_reported_and_excluded_from_band_statistics():
    values = np.random.default_rng(0).normal(size=(80, 2)) + np.repeat([[0, 0], [3, 0]], 40, axis=0)
    table = core.Spectra(values, [0, 1], feature_names=("x", "y"))
    cluster = {"name": "dpc", "halo": "noise", "percentile": 8}
    result = core.run(table, core.Recipe(select="none", cluster=cluster, k=2))
    is_noise = result.clusters < 0
    assert is_noise.any()
    assert build_samples_table(result)["set aside"].eq("noise (halo)").tolist() == is_noise.tolist()
    assert f"Halo samples ({is_noise.sum()}) were treated as noise" in render_text(result)
    x, labels = values[~is_noise, 0], result.clusters[~is_noise]
    assert build_bands_table(result)["separation"][0] == pytest.approx(np.corrcoef(x, labels)[0, 1] ** 2)


@pytest.mark.parametrize(
    ("structure", "title", "severity"),
    [
        ("groups", "Groups", "success"),
        ("continuum", "A continuum", "info"),
        ("not_shown", "Nothing shown", "warning"),
    ],
)
def test_verdict_appears_once_with_its_severity(result, structure, title, severity):
    assessment = core.assess(result.spectra, result.recipe, n_resamples=2, n_draws=2)
    html = render_report(
        ExportContents(result, replace(assessment, structure=structure, verdict="The verdict."))
    )
    assert html.count("The verdict.") == 1
    assert f'<p class="verdict {severity}"><b>{title}.</b> The verdict.' in html


def test_current_comparison_has_no_warning(result, comparison):
    contents = ExportContents(result, None, comparison)
    assert not contents.list_comparison_warnings()
    assert "note" not in contents.get_table_builders()["comparison"]()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("stopped", "was stopped"),
        ("labels", "out of date"),
        ("name", "no result for this data set"),
        ({"exclude": ["s1"]}, "out of date"),
        ({"k": 4, "preprocess": ["snv"]}, "differs from this result in its k and preprocessing"),
    ],
    ids=str,
)
def test_stopped_or_stale_comparison_warns_in_report_and_tables(result, comparison, change, expected):
    spectra, recipe = result.spectra, result.recipe
    if change == "stopped":
        comparison = replace(comparison, finished=False)
    elif change == "labels":
        spectra = replace(spectra, samples=spectra.samples.assign(kind=["x", "y"] * 15))
    elif change == "name":
        spectra = replace(spectra, name="other")
    else:
        recipe = recipe.but(**change)
    changed = core.run(spectra, recipe)
    assert expected in render_text(changed, None, comparison)
    tables = ExportContents(changed, None, comparison).get_table_builders()
    for name in ("comparison", "comparison_curves"):
        assert tables[name]()["note"].str.contains(expected).all()


def test_curve_subsample_is_reported(monkeypatch):
    monkeypatch.setattr("core.selection.scorer.MAX_SEARCH_SAMPLE_COUNT", 20)
    monkeypatch.setattr("core.selection.scorer.SEARCH_SUBSAMPLE_SIZE", 20)
    result = core.run(make_planted_spectra(), core.Recipe(k=3))
    assert len(result.curve) > 1
    expected = "The curve uses 20 of the 30 samples"
    assert expected in render_text(result)
    assert ExportContents(result).get_table_builders()["curve"]()["note"].str.contains(expected).all()
