from dataclasses import replace

import pytest

import core
from core.persistence import serialize_analysis
from tests.pipelines.test_ignore import build_spectra


@pytest.fixture
def cluster_page(dashboard):
    result = core.run(build_spectra(), core.Recipe(k=2))
    return dashboard.upload("a.spectrasift", serialize_analysis(result)).open_page("cluster")


def has_batch_warning(dashboard):
    return any("clusters follow “day”" in warning.value for warning in dashboard.app.warning)


def test_one_click_ignores_the_column_and_another_restores_it(cluster_page):
    assert has_batch_warning(cluster_page)
    assert cluster_page.click("Ignore “day”").recipe.ignore == ("day",)
    assert not has_batch_warning(cluster_page)
    for page in ("preprocess", "select", "export", "cluster"):
        assert not cluster_page.open_page(page).app.error
    assert cluster_page.click("Stop ignoring “day”").recipe.ignore == ()
    assert has_batch_warning(cluster_page)


def test_a_column_that_is_absent_can_be_removed_from_the_recipe(cluster_page):
    data = cluster_page.click("Ignore “day”").workspace.current
    data.spectra = replace(data.spectra, samples=data.spectra.samples.drop(columns="day"))
    assert "Cannot ignore" in cluster_page.wait_until_idle().get_text()
    assert "Cannot ignore" not in cluster_page.click("Stop ignoring “day”").get_text()
