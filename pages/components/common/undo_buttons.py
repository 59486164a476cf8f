"""The Undo and Redo buttons of the sidebar."""

import streamlit as st

from pages.state import history
from pages.state.data_set import DataSet
from pages.state.messages import queue_message


def render_undo_buttons(data: DataSet) -> None:
    """Record the changes that this run's callbacks made, and render the buttons.

    Parameters
    ----------
    data : DataSet
        The data set.
    """
    history.record_changes(data)
    with st.container(horizontal=True, wrap=False):
        # Never disabled: an edit in a fragment adds a step without rendering the sidebar.
        st.button("Undo", icon=":material/undo:", width="stretch", on_click=_undo_change, args=(data,))
        st.button(
            "Redo",
            icon=":material/redo:",
            width="stretch",
            disabled=not history.can_redo(data),
            on_click=_redo_change,
            args=(data,),
        )


def _undo_change(data: DataSet) -> None:
    subject = history.undo_change(data)
    queue_message(f"Undone: {subject}." if subject else "There is nothing to undo.", "toast")


def _redo_change(data: DataSet) -> None:
    subject = history.redo_change(data)
    queue_message(f"Redone: {subject}." if subject else "There is nothing to redo.", "toast")
