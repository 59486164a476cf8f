from dataclasses import replace

import pytest

import core
from benchmarks.synthetic import generate_grouped_spectra
from core.comparison import engine
from core.pipelines.standard import StandardPipeline
from pages.components.compare import results_panel
from pages.state import comparison_jobs
from pages.state.data_set import DataSet


@pytest.fixture
def spectra():
    return generate_grouped_spectra(24, 30)


def open_compare_page(dashboard, *data_sets, selectors=None):
    for spectra in data_sets:
        dashboard.workspace.add_data_set(DataSet(spectra))
    if selectors:
        dashboard.workspace.views["compare:selectors:planted"] = selectors
    return dashboard.open_page("compare")


def get_table(dashboard):
    return dashboard.app.main.dataframe[-1].value


def test_default_grid_has_ten_rows_and_every_view_renders(dashboard, spectra):
    open_compare_page(dashboard, spectra).click("Compare")
    assert len(get_table(dashboard)) == 10
    assert get_table(dashboard).query("current != ''")["technique"].tolist() == ["Dip"]
    for view in results_panel._VIEWS:
        dashboard.workspace.views["compare:view"] = view
        assert dashboard.wait_until_idle().app.main.get("plotly_chart")
    assert get_table(dashboard.click("Measure the stability of 4 more"))["stability"].notna().all()


def test_slow_selector_is_not_selected_by_default(dashboard, spectra, monkeypatch):
    monkeypatch.setattr(
        StandardPipeline, "estimate_seconds", lambda self, use_cache: 31 * (self.recipe.select == "sbs")
    )
    selected = open_compare_page(dashboard, spectra).app.session_state["compare:selectors:planted"]
    assert "sfs" in selected and "sbs" not in selected


def test_extended_grid_computes_only_new_cells(dashboard, spectra, monkeypatch):
    open_compare_page(dashboard, spectra, selectors=["dip"]).click("Compare")
    computed, compute = [], engine.compute_outcome
    monkeypatch.setattr(
        engine, "compute_outcome", lambda cell, *arguments: computed.append(cell) or compute(cell, *arguments)
    )
    dashboard.set_value("multiselect", "Features to keep", ["60%", "peak"]).click("Compare")
    assert [cell.recipe.count for cell in computed] == ["peak"] and len(get_table(dashboard)) == 2


def test_unlabelled_table_is_ordered_by_stability(dashboard, spectra):
    open_compare_page(dashboard, replace(spectra, label=None), selectors=["dip", "mad"]).click("Compare")
    assert "Ordered by stability, not by silhouette" in dashboard.get_text()


def test_adopt_outcome_switches_data_set(dashboard, spectra, monkeypatch):
    open_compare_page(
        dashboard,
        replace(generate_grouped_spectra(21, 30, seed=1), name="other"),
        spectra,
        selectors=["hopkins"],
    )
    workspace = (
        dashboard.set_value("multiselect", "Data sets", ["other", "planted"]).click("Compare").workspace
    )
    outcome = next(
        outcome for outcome in workspace.shared.views["compare:finished"].values() if outcome.data == "other"
    )
    # AppTest cannot click in a table.
    monkeypatch.setattr(comparison_jobs, "get_workspace", lambda: workspace)
    monkeypatch.setattr(comparison_jobs, "queue_message", lambda *_: None)
    comparison_jobs.adopt_outcome(outcome, "Hopkins")
    assert workspace.current.spectra.name == "other" and workspace.current.recipe.k == "labels"
    assert tuple(core.run(workspace.current.spectra, workspace.current.recipe).clusters) == outcome.clusters


def test_comparison_tracks_recipe_labels_and_closing(dashboard, spectra):
    data = open_compare_page(dashboard, spectra, selectors=["dip"]).click("Compare").workspace.current
    assert "other data, settings" not in dashboard.get_text()
    data.update_recipe(k=5)
    assert "other data, settings" in dashboard.wait_until_idle().get_text()
    data.spectra = replace(spectra, label=None)
    assert "V-measure" not in dashboard.wait_until_idle().get_text()
    dashboard.workspace.close_data_set(data.spectra.name)
    assert not dashboard.wait_until_idle().app.main.dataframe
