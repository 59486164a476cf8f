"""The files that the figure menu writes, from the report and from the dashboard."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import core
from benchmarks.browser import BrowserSession, serve_dashboard
from core.figures import fit_result_components
from core.persistence import SUFFIX
from tests.export.planted import make_special_name_spectra


@pytest.fixture(scope="module")
def result():
    return core.run(make_special_name_spectra(), core.Recipe(k=3)).rename_clusters({0: "=<b>a</b> & $b$"})


@pytest.fixture(scope="module", params=["report", "dashboard"])
def download_scores(request, browser, result, tmp_path_factory):
    """Yield a function that clicks a menu item of the score plot, and returns the downloaded path."""
    directory = tmp_path_factory.mktemp("downloads")

    def download_item(label):
        figure.hover()
        figure.get_by_role("button", name="Download").click()
        with page.expect_download() as download:
            page.get_by_role("menuitem", name=label).click()
        return download.value.path()

    if request.param == "report":
        core.report(result, path := directory / "report.html")
        with browser.new_page(offline=True) as page:
            page.set_default_timeout(120_000)
            page.goto(path.as_uri())
            figure = page.locator("figure[data-name=score_plot]")
            yield download_item
        return
    core.save(result, path := directory / f"analysis{SUFFIX}")
    with serve_dashboard() as (address, _):
        session = BrowserSession(browser, address, "dark")
        session.upload_files(path)
        session.open_page("Cluster")
        page, figure = session.page, session.get_chart("score_plot")
        yield download_item
        page.context.close()


@pytest.mark.parametrize(("column", "expected_width"), [("single", 1051), ("double", 2161)])
def test_png_has_300_dpi_and_a_white_background(download_scores, column, expected_width):
    with Image.open(download_scores(f"PNG, 300 dpi, {column}")) as image:
        assert image.width == expected_width
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        assert image.convert("RGBA").getpixel((0, 0)) == (255, 255, 255, 255)
        assert image.convert("L").getextrema()[0] < 50


def test_svg_has_the_column_width_and_literal_text(download_scores, result):
    root = ElementTree.parse(download_scores("SVG, single")).getroot()
    assert root.get("width") == "89mm" and root.get("viewBox").startswith("0 0 336 ")
    assert result.cluster_names[0] in set(root.itertext())


def test_csv_holds_the_plotted_points(download_scores, result):
    table, components = pd.read_csv(download_scores("Data (CSV)")), fit_result_components(result, 2)
    order = np.argsort(result.clusters, kind="stable")
    np.testing.assert_allclose(table[components.titles], components.scores[order], atol=1e-9)
    assert table["series"][0] == f"'{result.cluster_names[0]}"
