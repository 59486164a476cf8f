"""The saved work that can be continued or deleted."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from core.utils.text import format_count, format_list
from pages.components.common.layout import escape_markdown, guard_callback
from pages.state.autosave import recent_work
from pages.state.autosave.store import RETENTION_DAYS, VISITOR_QUOTA_BYTES, Entry

_PAGE_SIZE = 10
_DELETION_KEY = "recent work:deletion"
_ROW_COUNT_KEY = "recent work:row count"


def render_recent_work() -> None:
    """Render a button that continues the last session, and a folded list of all saved work, if any."""
    if not (entries := recent_work.list_recent_work()):
        return
    with st.container(border=True, gap="xsmall"):
        if session := recent_work.find_last_session(entries):
            names = format_list([_get_name(entry) for entry in session], 3)
            age = _format_age(max(entry.saved_time for entry in session))
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.markdown(f"**Recent work:** {escape_markdown(names)} :gray[· {age}]", width="stretch")
                st.button(
                    "Continue",
                    key=f"continue:{session[0].id}",
                    type="primary",
                    icon=":material/history:",
                    on_click=recent_work.continue_work,
                    args=(session,),
                )
        section = st.expander("All recent work", type="compact", key="recent work", on_change="rerun")
        if section.open:
            with section:
                _render_entries(entries)


def render_close_caption() -> None:
    """Say what becomes of a data set that is closed."""
    if recent_work.get_saver().error:
        st.caption("Saving has failed, so its latest changes go with it, unless you use the Export page.")
    else:
        st.caption("It stays under Recent work, where you can continue it or delete it.")


def _render_entries(entries: Sequence[Entry]) -> None:
    row_count = st.session_state.get(_ROW_COUNT_KEY, _PAGE_SIZE)
    with st.container(gap=None):
        for entry in entries[:row_count]:
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                _render_entry(entry)
    if len(entries) > row_count:
        st.button("Show more", on_click=st.session_state.update, args=({_ROW_COUNT_KEY: 2 * row_count},))
    if recent_work.get_saver().store.is_local:
        st.caption("Saved on this computer as you work, and kept until you delete it.")
    else:
        st.caption(
            f"Saved on the server for this browser only: up to {VISITOR_QUOTA_BYTES / 1e9:g} GB, "
            f"for {RETENTION_DAYS} days after you last open it."
        )


def _render_entry(entry: Entry) -> None:
    name = escape_markdown(_get_name(entry))

    def render_button(label: str, action: Callable[[], Any], *, disabled: bool = False) -> None:
        st.button(label, key=f"{label}:{entry.id}", type="tertiary", on_click=action, disabled=disabled)

    if st.session_state.get(_DELETION_KEY) == entry.id:
        st.markdown(f"Delete **{name}**, with its labels and results?", width="stretch")
        render_button(":red[Delete for good]", guard_callback(recent_work.delete_work, [entry]))
        # In the position of "Delete", so that a double click deletes nothing.
        render_button("Cancel", lambda: st.session_state.pop(_DELETION_KEY, None))
        return
    detail = (
        entry.problem
        if entry.manifest is None
        else f"· {format_count(entry.manifest.sample_count, 'sample')}"
    )
    st.markdown(f"{name} :gray[{detail} · {_format_age(entry.saved_time)}]", width="stretch")
    render_button("Open", lambda: recent_work.continue_work([entry]), disabled=entry.manifest is None)
    render_button("Delete", lambda: st.session_state.update({_DELETION_KEY: entry.id}))


def _get_name(entry: Entry) -> str:
    return "A data set" if entry.manifest is None else entry.manifest.name


def _format_age(saved_time: float) -> str:
    seconds = time.time() - saved_time
    for unit, unit_seconds in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= unit_seconds:
            return f"{format_count(int(seconds // unit_seconds), unit)} ago"
    return "just now"
