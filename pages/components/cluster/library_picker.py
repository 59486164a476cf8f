"""The controls that upload, pick, correct and remove a library."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from core.reading import examine
from core.spectra import Spectra
from core.utils.limits import MAX_UPLOAD_MB
from core.utils.text import format_count
from pages.components.common.correction_select import CORRECTION_OPTIONS
from pages.components.common.layout import escape_markdown, guard_callback
from pages.components.common.widgets import bind_widget
from pages.state.data_set import DataSet
from pages.state.library import get_library_state, set_library
from pages.state.uploads import consume_uploads
from pages.state.workspace import get_workspace


def render_library_picker(data: DataSet) -> None:
    """Render the sources of a library or, once one is chosen, its summary and options.

    Parameters
    ----------
    data : DataSet
        The data set.
    """
    state = get_library_state(data)
    if (library := state.candidate) is None:
        st.markdown(
            "**What material is it?** Match the samples and clusters with a library: any labelled spectra, "
            "on any axis, as absorbance or transmittance."
        )
        _render_sources(data)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        description = f"{library.name}: {format_count(len(library), 'spectrum', 'spectra')}"
        if library.labels is not None:
            description += f" of {format_count(len(library.labels.categories), 'material')}"
        st.caption(escape_markdown(description), width="stretch")
        if not state.error:
            with st.popover("Library options", icon=":material/tune:", type="tertiary"):
                _render_options(data, library)
        replacement = state.active if state.error else None
        st.button(
            "Remove library",
            icon=":material/close:",
            type="tertiary",
            on_click=set_library,
            args=(data, replacement),
        )
    if state.error:
        fallback = "" if state.active is None else f" {state.active.name} is still in use."
        st.error(escape_markdown(state.error + fallback), icon=":material/error:")
        _render_options(data, library)


def _render_sources(data: DataSet) -> None:
    # A new key empties the uploader.
    key = f"library:{st.session_state.setdefault('library_upload_count', 0)}"

    def read_upload() -> None:
        st.session_state["library_upload_count"] += 1
        set_library(data, examine(consume_uploads(st.session_state[key])).spectra)

    upload_area, choice_area = st.columns(2, gap="medium")
    upload_area.file_uploader(
        "Upload a library",
        accept_multiple_files=True,
        key=key,
        max_upload_size=MAX_UPLOAD_MB,
        on_change=guard_callback(read_upload),
    )
    others = {name: other.spectra for name, other in get_workspace().data_sets.items() if other is not data}
    with choice_area:
        bind_widget(
            st.selectbox,
            "Or use an open data set",
            "library data set",
            None,
            lambda name: set_library(data, others.get(name)),
            options=sorted(others),
            placeholder="Choose one" if others else "No other data set is open",
            disabled=not others,
        )


def _render_options(data: DataSet, library: Spectra) -> None:
    columns = {str(name): str(name) for name in library.samples.columns}
    options = {"label": ("Material column", columns)} | {
        name: CORRECTION_OPTIONS[name] for name in ("unit", "quantity")
    }
    with st.container(horizontal=True, width=620):
        for field, (label, titles) in options.items():
            value = getattr(library, field)
            bind_widget(
                st.selectbox,
                label,
                f"library {field}",
                value if value in titles else None,
                partial(_correct_library, data, library, field),
                options=list(titles),
                format_func=titles.get,
            )


def _correct_library(data: DataSet, library: Spectra, field: str, value: Any) -> None:
    set_library(data, replace(library, **{field: value}))
