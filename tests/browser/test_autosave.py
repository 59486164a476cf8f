"""Saved work after the server is killed, on another port and in a browser without the cookie."""

import json
import time
from contextlib import suppress

from playwright.sync_api import expect

from benchmarks.browser import BrowserSession, serve_dashboard
from benchmarks.synthetic import generate_grouped_spectra, write_csv
from pages.state.autosave.store import DIRECTORY_VARIABLE, LOCAL_OWNER, Store

expect.set_options(timeout=60_000)


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_nine_data_sets_survive_a_killed_server(browser, tmp_path, monkeypatch):
    monkeypatch.setenv(DIRECTORY_VARIABLE, str(tmp_path))
    store, sample_counts = Store(LOCAL_OWNER), range(21, 30)

    def is_last_edit_saved():
        entries = store.list_entries()
        with suppress(ValueError, FileNotFoundError):  # A concurrent save removes the previous blob.
            blobs = [store.read_blob(entry.id, entry.manifest.parts["recipe"][0]) for entry in entries]
            return len(entries) == 9 and any(json.loads(blob)["user_recipe"]["k"] == 5 for blob in blobs)
        return False

    with serve_dashboard(data_directory=tmp_path) as (address, server):
        session = BrowserSession(browser, address)
        for count in sample_counts:
            session.upload_files(write_csv(generate_grouped_spectra(count, 60), tmp_path / f"set{count}.csv"))
            expect(session.page.get_by_test_id("stSidebar")).to_contain_text(f"{count} samples")
        k_input = session.page.get_by_label("Number of clusters (k)")
        k_input.fill("5")
        k_input.press("Enter")
        wait_until(is_last_edit_saved)
        assert session.page.context.cookies()[0]["expires"] > time.time() + 30 * 86400
        server.kill()
        session.page.context.close()

    with serve_dashboard(data_directory=tmp_path) as (address, _):
        session = BrowserSession(browser, address)
        session.click_element("Continue")
        expect(session.page.get_by_label("Number of clusters (k)")).to_have_value("5")
        for count in sample_counts:
            session.select_option("Data set", f"set{count}")
            expect(session.page.get_by_test_id("stSidebar")).to_contain_text(f"{count} samples")
        assert len(store.list_entries()) == 9
        session.page.context.close()
