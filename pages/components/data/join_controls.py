"""Joining a metadata table to a data set, with a prompt for an ambiguous key column."""

import streamlit as st

from core.utils.limits import MAX_UPLOAD_MB
from pages.components.common.layout import escape_markdown, guard_callback
from pages.state.data_set import DataSet
from pages.state.sample_table import PENDING_JOIN_KEY, join_file
from pages.state.uploads import consume_uploads

_UPLOAD_COUNT_KEY = "join upload count"


def render_join_controls(data: DataSet) -> None:
    """Render the uploader for a metadata table or, while its key column is ambiguous, the candidates.

    Parameters
    ----------
    data : DataSet
        The data set that receives the columns.
    """
    if PENDING_JOIN_KEY not in data.views:
        widget_key = f"join:{st.session_state.setdefault(_UPLOAD_COUNT_KEY, 0)}"
        st.file_uploader(
            "Or join a table of metadata by sample name",
            key=widget_key,
            max_upload_size=MAX_UPLOAD_MB,
            on_change=guard_callback(_join_upload, data, widget_key),
            help="Any table with a column of sample or file names. Its other columns are added.",
        )
        return
    file, candidates = data.views[PENDING_JOIN_KEY]
    st.info(
        escape_markdown(f"Several columns of {file.name} match the samples. Which one holds their names?")
    )
    with st.container(horizontal=True):
        for column in candidates:
            st.button(
                escape_markdown(column),
                key=f"join key:{column}",
                on_click=guard_callback(join_file, data, file, column),
            )
        st.button("Cancel", type="tertiary", on_click=data.views.pop, args=(PENDING_JOIN_KEY, None))


def _join_upload(data: DataSet, widget_key: str) -> None:
    if uploaded := st.session_state[widget_key]:
        st.session_state[_UPLOAD_COUNT_KEY] += 1  # A new key empties the uploader.
        join_file(data, consume_uploads([uploaded])[0])
