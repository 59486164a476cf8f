from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from core import Recipe
from pages.state import loading

ROOT = Path(__file__).resolve().parents[2]


class Dashboard:
    """The app under AppTest. Each action reruns it until its background jobs are done."""

    def __init__(self, token=None, query_params=None):
        self.app = AppTest.from_string("import app; app.main()", default_timeout=120)
        if token is not None:
            self.app.session_state["token"] = token
        self.app.query_params.update(query_params or {})
        self.app.run()

    def open_tab(self):
        """Return a second session of the same browser, at this one's URL. A reload does the same."""
        return Dashboard(self.app.session_state["token"], self.app.query_params)

    @property
    def workspace(self):
        return self.app.session_state["workspace"]

    @property
    def recipe(self):
        return self.workspace.current.recipe

    def wait_until_idle(self):
        while True:
            pending = {job for job in self.workspace.jobs.values() if not job.done}
            self.app.run()
            assert not self.app.exception, self.app.exception[0].stack_trace
            running = [job for job in self.workspace.jobs.values() if not job.done]
            if not pending and not running and not self.app.get("progress"):
                return self
            for job in running:
                job.wait(120)

    def open_page(self, page):
        self.app.switch_page(str(ROOT / "pages" / f"{page}.py"))
        return self.wait_until_idle()

    def open_cluster_tab(self, title):
        self.open_page("cluster").app.session_state["cluster tab"] = title
        return self.wait_until_idle()

    def find_widget(self, kind, label):
        return next(widget for widget in getattr(self.app, kind) if widget.label == label)

    def click(self, label):
        self.find_widget("button", label).click()
        return self.wait_until_idle()

    def set_value(self, kind, label, value):
        self.find_widget(kind, label).set_value(value)
        return self.wait_until_idle()

    def upload(self, name, data):
        self.app.file_uploader[0].set_value([(name, data, "application/octet-stream")])
        return self.wait_until_idle()

    def get_text(self):
        kinds = ("markdown", "caption", "error", "warning", "info", "success", "subheader")
        return "\n".join(element.value for kind in kinds for element in getattr(self.app, kind))


@pytest.fixture
def dashboard(monkeypatch):
    """Opens data with the dip filter, because assessing the default selector runs Auto 30 times."""
    monkeypatch.setattr(loading, "DEFAULT_SPECTRA_RECIPE", Recipe())
    return Dashboard()
