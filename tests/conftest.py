import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


def skip_or_fail(reason):
    """Skip on a machine that lacks something, but never in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session", autouse=True)
def data_directory(tmp_path_factory):
    """Keep autosave out of the user's data directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPECTRASIFT_DATA_DIR", str(tmp_path_factory.mktemp("user_data")))
        yield


@pytest.fixture(scope="module")
def browser():
    from benchmarks.browser import find_chromium, launch_browser

    if find_chromium() is None:
        skip_or_fail("Chromium is not on the PATH, and CHROMIUM does not name it")
    with launch_browser() as chromium:
        yield chromium


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        skip_or_fail("the reference data is not in ../shared")
    return SHARED
