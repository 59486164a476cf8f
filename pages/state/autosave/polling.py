"""The thread that saves all workspaces and applies the retention limit."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pages.state import visitors
from pages.state.autosave.store import delete_expired_entries

_POLL_INTERVAL_SECONDS = 0.5
_EXPIRY_INTERVAL_SECONDS = 3600
_logger = logging.getLogger(__name__)


@contextmanager
def poll_workspaces() -> Iterator[None]:
    """Save changes on a background thread. On exit, save those that are pending."""
    stop_event = threading.Event()
    thread = threading.Thread(target=_poll_until, args=(stop_event,), name="autosave", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()


def _poll_until(stop_event: threading.Event) -> None:
    expiry_time = 0.0
    while not stop_event.wait(_POLL_INTERVAL_SECONDS):
        _save_workspaces(debounce=True)
        if time.monotonic() >= expiry_time:
            delete_expired_entries({shared.owner for shared in visitors.list_workspaces()})
            expiry_time = time.monotonic() + _EXPIRY_INTERVAL_SECONDS
    _save_workspaces(debounce=False)


def _save_workspaces(*, debounce: bool) -> None:
    for shared in visitors.list_workspaces():
        try:
            if shared.saver is not None:
                shared.saver.save_changes(debounce=debounce)
        except Exception:  # One workspace must not end the thread.
            _logger.exception("Autosave failed")
