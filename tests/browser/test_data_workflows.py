"""The Data page in Chromium, against one server: instrument files, label editing and several tabs."""

import copy
import http.client
import re
import zipfile
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import core
from benchmarks.browser import BrowserSession, serve_dashboard
from benchmarks.synthetic import generate_grouped_spectra
from core.export.tables import csv_bytes, spectra_table

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def address():
    with serve_dashboard() as (address, _):
        yield address


@pytest.fixture
def session(browser, address):
    session = BrowserSession(browser, address)
    yield session
    assert not session.page.get_by_test_id("stException").count()
    session.page.context.close()


def write_planted_csv(path, sample_count):
    path.write_bytes(csv_bytes(spectra_table(generate_grouped_spectra(sample_count, 40))))
    return path


def read_plotted_spectra(session):
    """Return the (x, y) arrays of each plotted spectrum, without the filled range."""
    traces = session.get_chart("spectra").evaluate(
        """plot => plot._fullData.filter(trace => trace.fill === 'none')
            .map(trace => [Array.from(trace.x), Array.from(trace.y)])"""
    )
    return [np.array(trace, dtype=float) for trace in traces]


def assert_upload_matches_reference(session, paths, expected, spectrum_count):
    """Compare the plot with `core.read`, and that with `expected`: a plot may omit the first spectrum."""
    session.upload_files(*paths)
    expect(
        session.page.get_by_text(re.compile(f"^{spectrum_count} .*of {expected.n_points:,} points"))
    ).to_be_visible()
    spectra = core.read(paths)
    (low_x, low_y), (high_x, high_y) = sorted(
        [(expected.first_x, expected.first_y), (expected.last_x, expected.last_y)]
    )
    assert np.allclose(spectra.values[0, [0, -1]], [low_y, high_y], rtol=1e-5, atol=0)
    plotted = read_plotted_spectra(session)
    assert plotted
    for x, y in plotted:
        assert np.allclose(x[[0, -1]], [low_x, high_x], rtol=1e-5, atol=0)
        columns = np.abs(spectra.axis[:, None] - x).argmin(axis=0)
        assert np.isclose(spectra.values[:, columns], y, rtol=1e-5, atol=0).all(axis=1).any()


def test_binary_instrument_files_show_the_reference_values(shared, session, tmp_path):
    formats = shared / "formats"
    reference = pd.read_csv(formats / "expected.csv", index_col="file")
    for names in [
        ["opus/issue82_Opus_test.0"],
        ["spc/nir.spc"],
        ["omnic/polyethylene_reflectance.spa"],
        ["wdf/nCal_Qontor785.wdf"],
        ["mat/dso.mat"],
        ["envi/4_noimage_agg256.hdr", "envi/4_noimage_agg256.dat"],
    ]:
        expected = reference.loc[names[0]]
        assert_upload_matches_reference(
            session, [formats / name for name in names], expected, expected.n_spectra
        )
    with zipfile.ZipFile(tmp_path / "batch.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("a/first.spc", "b/second.spc"):
            archive.write(formats / "spc" / "shimadzu_UV-2600.spc", name)
    assert_upload_matches_reference(
        session, [tmp_path / "batch.zip"], reference.loc["spc/shimadzu_UV-2600.spc"], 2
    )


def test_original_olive_oil_file_gives_the_clusters_of_the_python_api(shared, session):
    path = shared / "data" / "originals" / "olive_oil.csv"
    session.upload_files(path)
    session.page.get_by_role("button", name="Find groups").click()
    actual = download_clusters(session)["cluster"]
    assert len(actual) == 120 and actual.nunique() > 1
    assert np.array_equal(actual, core.auto(core.read(path)).clusters + 1)


def download_clusters(session):
    session.click_element("Scores and tables", "tab")
    with session.page.expect_download() as download:
        session.page.get_by_role("button", name="Clusters (CSV)").click()
    return pd.read_csv(download.value.path())


@pytest.mark.parametrize("exit_target", ["tab", "page"])
def test_typed_labels_persist_without_confirmation(session, tmp_path, exit_target):
    session.upload_files(write_planted_csv(tmp_path / "planted.csv", 24))
    session.click_element("Samples and labels", "tab")
    editor = session.page.get_by_test_id("stDataFrame")
    editor.scroll_into_view_if_needed()
    editor.click(position={"x": 20, "y": 50})
    session.page.keyboard.press("ArrowRight")
    expected = ["alpha", "beta", "gamma", "delta"]
    for label in expected:
        # No wait for the rerun: the cursor must survive it.
        session.page.keyboard.press(label[0])
        cell_input = session.page.locator("#portal textarea")
        expect(cell_input).to_be_focused()
        session.page.keyboard.type(label[1:], delay=60)
        if label != expected[-1]:
            session.page.keyboard.press("Enter")
            expect(cell_input).to_have_count(0)
            session.page.wait_for_timeout(100)
    if exit_target == "tab":
        session.click_element("Health", "tab")
    session.open_page("Cluster")
    actual = download_clusters(session)["label"][:4].tolist()
    assert actual == expected, actual


def test_find_groups_acts_on_the_data_set_of_its_own_tab(session, address, tmp_path):
    session.upload_files(write_planted_csv(tmp_path / "first.csv", 24))
    second_tab = copy.copy(session)
    second_tab.page = session.page.context.new_page()
    second_tab.page.goto(address)
    second_tab.page.get_by_role("button", name="Find groups").wait_for()
    second_tab.upload_files(write_planted_csv(tmp_path / "second.csv", 30))
    expect(second_tab.page.get_by_text("of 40 points")).to_contain_text("30 ")
    session.page.get_by_role("button", name="Find groups").click()
    assert len(download_clusters(session)) == 24


@pytest.mark.parametrize(("host", "expected_status"), [("localhost", 200), ("other.example", 403)])
def test_running_server_validates_the_host_header(address, host, expected_status):
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    connection.request("GET", "/", headers={"Host": host})
    assert connection.getresponse().status == expected_status
    connection.close()
