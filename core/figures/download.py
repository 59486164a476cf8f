"""The browser script that downloads a figure, in the dashboard and in the report."""

from functools import cache
from pathlib import Path


@cache
def load_download_script() -> str:
    """Return the JavaScript that defines `window.openFigureMenu(plotElement, button, fileStem)`."""
    return Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
