from core.export.tables import csv_bytes, spectra_table
from core.pipelines.auto import pipeline
from core.pipelines.base import TrialCounts
from tests.test_steering import build_spectra


def test_alternative_is_computed_on_request_and_adopted(dashboard, monkeypatch):
    monkeypatch.setattr(pipeline, "TRIAL_COUNTS", TrialCounts(1, 1))
    dashboard.upload("crossed.csv", csv_bytes(spectra_table(build_spectra()))).open_page("cluster")
    assert "alternatives" not in dashboard.workspace.jobs

    dashboard.open_cluster_tab("Other groupings")
    expected, _ = dashboard.workspace.jobs["alternatives"].get_result()[0]
    assessment = dashboard.workspace.jobs["alternatives support"].get_result()[0]
    assert f"**{assessment.style.title}.**" in dashboard.get_text()

    dashboard.click("Use grouping 1")
    assert dashboard.recipe == expected.recipe
    assert (dashboard.workspace.current.auto_result.clusters == expected.clusters).all()
    dashboard.open_cluster_tab("Other groupings").click("Back to Auto's own grouping")
    assert not dashboard.recipe.voters
