"""Selections in charts and tables, which AppTest cannot make."""

from playwright.sync_api import expect

import core
from benchmarks.browser import BrowserSession, serve_dashboard
from core.persistence import serialize_analysis
from tests.export.planted import make_planted_spectra

expect.set_options(timeout=60_000)

_LOCATE_POINT_JS = """(plot, target) => {
  const trace = plot._fullData.find((trace) => trace.name === "click targets");
  const index = trace.customdata.lastIndexOf(target), {xaxis, yaxis} = plot._fullLayout;
  const {x, y} = plot.getBoundingClientRect();
  return [x + xaxis._offset + xaxis.l2p(trace.x[index]), y + yaxis._offset + yaxis.l2p(trace.y[index])];
}"""
_COUNT_HIGHLIGHTED_JS = "(plot) => plot.data.flatMap((trace) => trace.selectedpoints ?? []).length"


def click_target(session, chart_key, target):
    chart = session.get_chart(chart_key)
    chart.evaluate("(plot) => plot.scrollIntoView({block: 'center'})")
    session.page.mouse.move(*chart.evaluate(_LOCATE_POINT_JS, target), steps=2)
    chart.locator(".hovertext").wait_for()
    session.page.mouse.down()
    session.page.mouse.up()


def assert_selected(session, count):
    expect(session.page.get_by_text(f"{count} sample{'s' * (count > 1)} selected")).to_be_visible()
    session.wait_until_idle()
    assert session.get_chart("score_plot").evaluate(_COUNT_HIGHLIGHTED_JS) == count


def test_lasso_branch_cell_and_row_select_samples(browser, tmp_path):
    result = core.run(make_planted_spectra(), core.Recipe(select="none", k=3))
    (path := tmp_path / "planted.spectrasift").write_bytes(serialize_analysis(result))
    sample_count, tree = len(result.spectra), result.clustering.tree
    with serve_dashboard() as (address, _):
        session = BrowserSession(browser, address)
        page = session.page
        session.upload_files(path)
        session.open_page("Cluster")

        box = session.get_chart("score_plot").locator(".nsewdrag").bounding_box()
        left, top = box["x"] + 2, box["y"] + 2
        right, bottom = left + box["width"] - 4, top + box["height"] - 4
        page.mouse.move(left + 20, top + 2)
        page.mouse.down()
        for corner in ((right, top), (right, bottom), (left, bottom), (left, top)):
            page.mouse.move(*corner, steps=3)
        page.mouse.up()
        assert_selected(session, sample_count)

        for _ in range(2):  # The same branch can be selected again after Clear.
            session.click_element("Clear")
            expect(session.get_chart("selected_spectra")).to_have_count(0)
            click_target(session, "dendrogram", 2 * sample_count - 3)
            assert_selected(session, int(tree[-2, 3]))

        session.click_element("Scores and tables", "tab")
        click_target(session, "contingency", int(result.clusters[result.spectra.labels.codes == 0][0]))
        assert_selected(session, int((result.spectra.labels.codes == 0).sum()))

        table = page.get_by_test_id("stDataFrame").first
        table.evaluate("(table) => table.scrollIntoView({block: 'center'})")
        table.click(position={"x": 70, "y": 90})
        assert_selected(session, 1)
        expect(page.locator(".st-key-selection-bar").get_by_text("s1", exact=True)).to_be_visible()
        assert not page.get_by_test_id("stException").count()
        page.context.close()
