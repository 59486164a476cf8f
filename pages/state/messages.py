"""Messages from callbacks, which run before the page and therefore cannot render."""

from typing import Literal

import streamlit as st

type MessageKind = Literal["error", "warning", "success", "toast"]
_QUEUE_KEY = "messages"


def queue_message(text: str, kind: MessageKind = "error") -> None:
    """Queue a message for the top of the next run.

    Parameters
    ----------
    text : str
        Plain text.
    kind : MessageKind
        The Streamlit element that displays it.
    """
    st.session_state.setdefault(_QUEUE_KEY, []).append((kind, text))


def pop_messages() -> list[tuple[MessageKind, str]]:
    """Empty the queue.

    Returns
    -------
    list[tuple[MessageKind, str]]
        The kind and the text of each message, oldest first.
    """
    return st.session_state.pop(_QUEUE_KEY, [])
