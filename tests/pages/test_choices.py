"""The user's choices are neither lost nor changed without a request."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import core
from benchmarks.synthetic import generate_grouped_spectra
from core.comparison.cells import build_cells
from core.comparison.engine import run_cells
from core.evaluation.findings import Finding
from core.evaluation.health import check_health
from core.persistence import serialize_analysis
from pages.components.compare import results_panel
from pages.state import analysis_jobs, comparison_jobs
from pages.state.data_set import DataSet


def open_data(dashboard, spectra=None, **choices):
    dashboard.workspace.add_data_set(
        data := DataSet(spectra or generate_grouped_spectra(30, 60), core.Recipe(**choices))
    )
    return data


def create_duplicates():
    spectra = generate_grouped_spectra(36, 60)
    specimens = [f"specimen {row % 18}" for row in range(36)]
    return replace(spectra, samples=spectra.samples.assign(specimen=specimens), group="specimen")


def list_step_names(result):
    return [step.name for step in result.prepared.steps]


@pytest.mark.parametrize("cluster", [None, "kmeans"])
def test_leave_auto_keeps_k_bands_and_preprocessing(dashboard, cluster):
    data = open_data(dashboard, auto=True, preprocess=["snv"], select="mad", count=7)
    dashboard.open_page("select")
    auto = data.auto_result
    if cluster is None:
        dashboard.click("Choose by hand")
    else:
        dashboard.set_value("selectbox", "Clustering method", cluster)
    manual = core.run(data.spectra, data.recipe)
    assert (manual.recipe.auto, manual.recipe.cluster, manual.k) == (False, cluster or "ward", auto.k)
    np.testing.assert_array_equal(manual.selected, auto.selected)
    np.testing.assert_allclose(manual.preprocessed.values, auto.preprocessed.values)
    assert "Kept from Auto" in dashboard.get_text()
    dashboard.click("Restore my earlier choices")
    assert data.user_recipe == core.Recipe(preprocess=["snv"], select="mad", count=7)


def test_reenabling_auto_keeps_only_user_edits(dashboard):
    data = open_data(dashboard, auto=True, select="mad")
    dashboard.open_page("select").click("Choose by hand").set_value("number_input", "Random seed", 5)
    dashboard.set_value("selectbox", "Clustering method", "auto")
    assert data.user_recipe == core.Recipe(auto=True, select="mad", seed=5)


def test_auto_applies_despiking_and_averaging_on_request(dashboard):
    data = open_data(dashboard, create_duplicates(), auto=True)
    dashboard.open_page("preprocess").set_value("checkbox", "Average replicates first", True)
    dashboard.set_value("checkbox", "Remove spikes first", True)
    assert list_step_names(data.auto_result)[:2] == ["despike", "average"]
    assert len(data.auto_result.preprocessed) == 18
    dashboard.set_value("checkbox", "Average replicates first", False)
    assert len(data.auto_result.preprocessed) == 36


@pytest.mark.parametrize(
    "choices",
    [{"auto": True}, {"auto": True, "preprocess": ["despike"]}, {"preprocess": ["snv"], "select": "mad"}],
)
def test_adopt_outcome_restores_full_recipe(dashboard, monkeypatch, choices):
    data = open_data(
        dashboard, preprocess=["average", "msc"], k=5, exclude=["synthetic 9"], keep=[(900, 1500)]
    )
    recipe = core.Recipe(exclude=["synthetic 1"], drop=[(800, 1000)], seed=3, **choices)
    # AppTest cannot click in a table.
    monkeypatch.setattr(comparison_jobs, "get_workspace", lambda: dashboard.workspace)
    monkeypatch.setattr(comparison_jobs, "queue_message", lambda *_: None)
    row = SimpleNamespace(error="", data="planted", recipe=recipe)
    assert not comparison_jobs.is_current_outcome(row)
    comparison_jobs.adopt_outcome(row, "Row")
    assert data.recipe == recipe and comparison_jobs.is_current_outcome(row)
    data.update_exclusions(["synthetic 2"])
    assert not comparison_jobs.is_current_outcome(row)


@pytest.mark.parametrize("label", ["Remove", "Later"])
def test_stale_step_click_is_ignored(dashboard, label):
    data = open_data(dashboard, preprocess=["despike", "snv", "emsc"])
    dashboard.open_page("preprocess").set_value("radio", "Steps, in order", 0)
    data.update_recipe(preprocess=["snv", "emsc", "area"])
    assert dashboard.click(label).recipe.preprocess == ("snv", "emsc", "area")


def test_concurrent_setting_changes_are_both_applied(dashboard):
    data = open_data(dashboard)
    dashboard.open_page("preprocess").app.number_input(key="step:0:emsc:order").set_value(4)
    dashboard.app.selectbox(key="step:0:emsc:reference").set_value("median")
    dashboard.wait_until_idle()
    assert data.user_recipe.preprocess == ({"name": "emsc", "reference": "median", "order": 4},)


def test_exclusion_edit_preserves_concurrent_exclusion(dashboard):
    data = open_data(dashboard)
    dashboard.wait_until_idle()
    data.update_recipe(exclude=["synthetic 1"])
    dashboard.set_value("multiselect", "Excluded samples", ["synthetic 2"])
    assert data.user_recipe.exclude == ("synthetic 1", "synthetic 2")


def test_restoring_overlapping_findings_clears_all_exclusions(dashboard, monkeypatch):
    names = generate_grouped_spectra(30, 60).names
    findings = (
        Finding("flat", tuple(names[:2]), "Flat."),
        Finding("saturated", tuple(names[1:3]), "Saturated."),
    )
    monkeypatch.setattr(
        analysis_jobs, "check_health", lambda spectra: replace(check_health(spectra), findings=findings)
    )
    data = open_data(dashboard)
    assert dashboard.wait_until_idle().click("Exclude").click("Exclude").recipe.exclude == tuple(names[:3])
    dashboard.click("Restore").click("Restore")
    assert data.user_recipe.exclude == ()


def test_emsc_reference_options_are_averaged_specimens(dashboard):
    data = open_data(
        dashboard, create_duplicates(), preprocess=["average", {"name": "emsc", "reference": "sample"}]
    )
    dashboard.open_page("preprocess").set_value("radio", "Steps, in order", 1)
    dashboard.app.selectbox(key="step:1:emsc:reference_sample").select("specimen 4")
    assert not dashboard.wait_until_idle().app.error
    reference = dashboard.workspace.create_standard_pipeline(data).preprocessed.steps[1].reference_
    np.testing.assert_allclose(reference, data.spectra.values[[4, 22]].mean(axis=0))


def test_k_from_labels_ignores_fully_excluded_class(dashboard):
    open_data(dashboard, exclude=generate_grouped_spectra(30, 60).names[::3])
    assert "**2 clusters**" in dashboard.open_page("cluster").get_text()
    assert dashboard.find_widget("number_input", "Number of clusters (k)").value == 2


def test_k_from_labels_persists_and_is_not_passed_to_auto(dashboard):
    data = DataSet(generate_grouped_spectra(30, 60))
    dashboard.upload("saved.spectrasift", serialize_analysis(core.run(data.spectra, data.recipe)))
    assert "Taken from the labels" in dashboard.get_text()
    assert "Taken from the labels" in dashboard.set_value("number_input", "Random seed", 1).get_text()
    assert dashboard.workspace.current.auto_recipe.k is None
    assert dashboard.click("Find groups").recipe == core.Recipe(auto=True, seed=1)


@pytest.mark.parametrize("page", ["preprocess", "select", "cluster"])
def test_emsc_exclusion_renders_warning(dashboard, page):
    spectra = generate_grouped_spectra(30, 60)
    open_data(
        dashboard, replace(spectra, values=spectra.values * np.where(np.arange(30) == 3, -1, 1)[:, None])
    )
    assert any(
        "(bad EMSC fit): synthetic 4" in warning.value for warning in dashboard.open_page(page).app.warning
    )


def test_saved_comparison_renders_without_job(dashboard):
    spectra = open_data(dashboard).spectra  # The reopened data set is renamed.
    recipes = [core.Recipe(select=name, k=3) for name in ("dip", "hopkins")]
    comparison = run_cells(
        build_cells([spectra, replace(generate_grouped_spectra(21, 30), name="other")], recipes)
    )
    saved = serialize_analysis(core.run(spectra, recipes[0]), comparison=comparison)
    dashboard.wait_until_idle().upload("saved.spectrasift", saved).open_page("compare")
    assert sorted(dashboard.app.main.dataframe[-1].value["technique"]) == ["Dip", "Hopkins"]
    assert "compare" not in dashboard.workspace.jobs and not dashboard.app.warning
    for name in ("planted (2)", "other (not in this file)"):
        for view in results_panel._VIEWS:
            dashboard.workspace.views.update({"compare:view": view, "compare:on": name})
            assert dashboard.wait_until_idle().app.main.dataframe


def test_stale_widget_state_does_not_revert_change(dashboard):
    data = open_data(dashboard, keep=[(900, 1100)])
    stale_states = dashboard.open_page("select").app._tree.get_widget_states()
    data.update_recipe(keep=[(900, 1100), (1400, 1600)])
    dashboard.wait_until_idle().app._run(stale_states)
    assert data.user_recipe.keep == ((900, 1100), (1400, 1600))
