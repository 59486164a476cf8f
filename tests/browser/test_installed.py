import os
import shutil
import subprocess
import zipfile

import pytest

from benchmarks.browser import PROJECT_ROOT, BrowserSession, serve_dashboard

pytestmark = pytest.mark.packaging


def build_wheel(output_directory):
    subprocess.run(["uv", "build", "-q", "--wheel", "--out-dir", output_directory, PROJECT_ROOT], check=True)
    (wheel,) = output_directory.glob("*.whl")
    return wheel


def test_wheel_adds_only_the_core_package(tmp_path):
    top_level_names = {name.split("/")[0] for name in zipfile.ZipFile(build_wheel(tmp_path)).namelist()}
    assert {name for name in top_level_names if not name.endswith(".dist-info")} == {"core"}


@pytest.mark.parametrize("source_type", ["wheel", "git"])
def test_installed_command_serves_the_dashboard_from_any_directory(source_type, browser, tmp_path):
    source = build_wheel(tmp_path) if source_type == "wheel" else f"git+{PROJECT_ROOT.as_uri()}"
    # A tool environment holds only the declared dependencies, so an undeclared import fails here.
    directories = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    command = ["uv", "tool", "install", "-q", "--python", "3.14", source]
    subprocess.run(command, env=os.environ | directories, cwd=tmp_path, check=True)

    with serve_dashboard([shutil.which("spectrasift", path=tmp_path / "bin")], tmp_path) as (address, _):
        session = BrowserSession(browser, address)
        session.click_element("Coffee")
        session.click_element("Find groups")
        assert session.get_chart("dendrogram").is_visible()
        session.open_page("Export")
        with session.page.expect_download() as download:
            session.page.get_by_role("button", name="report").first.click()
        assert "<html" in download.value.path().read_text("utf-8")
