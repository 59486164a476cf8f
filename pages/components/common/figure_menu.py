"""The download menu behind the camera button of every chart's mode bar."""

import streamlit as st

from core.figures import load_download_script

# A chart's configuration is JSON and cannot hold a click handler, so the built-in button is intercepted.
_HANDLER_SCRIPT = """
window.hasFigureMenuHandler ??= (() => {
  const BUTTON = '.modebar-btn[data-title^="Download"]';
  window.addEventListener("mouseover", (event) => {
    const button = event.target.closest?.(BUTTON);
    if (button) button.dataset.title = button.ariaLabel = "Download as SVG, PNG or CSV";
  }, true);
  window.addEventListener("click", (event) => {
    const button = event.target.closest?.(BUTTON);
    if (!button) return;
    event.stopImmediatePropagation();
    const plot = button.closest(".js-plotly-plot");
    window.openFigureMenu(plot, button, plot._context.toImageButtonOptions.filename);
  }, true);
  return true;
})();
"""


def install_figure_menu() -> None:
    """Add the menu's script to the page. Its listeners are registered once per page load."""
    with st.container(key="figure-menu"):
        st.html(f"<script>{load_download_script()}{_HANDLER_SCRIPT}</script>", unsafe_allow_javascript=True)
