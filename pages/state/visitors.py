"""The connected browsers and their server-side state."""

import threading
import time
from dataclasses import dataclass, field
from typing import Any

IDLE_TIMEOUT_SECONDS = 120
WORKSPACE_TIMEOUT_SECONDS = 4 * 3600


@dataclass
class Visitor:
    """One browser. Its jobs stop after `IDLE_TIMEOUT_SECONDS` without an open tab.

    Parameters
    ----------
    workspace : Any
        Its `SharedState`, deleted after `WORKSPACE_TIMEOUT_SECONDS` without an open tab.
    tab_count : int
        The number of open WebSockets.
    last_seen : float
        The monotonic time of its last activity.
    """

    workspace: Any = None
    tab_count: int = 0
    last_seen: float = field(default_factory=time.monotonic)

    def get_idle_seconds(self) -> float:
        """Return the time since the last activity, or 0 if a tab is open.

        Returns
        -------
        float
        """
        return 0.0 if self.tab_count else time.monotonic() - self.last_seen

    def is_idle(self) -> bool:
        """Return whether the idle time exceeds `IDLE_TIMEOUT_SECONDS`.

        Returns
        -------
        bool
        """
        return self.get_idle_seconds() > IDLE_TIMEOUT_SECONDS


_visitors: dict[str, Visitor] = {}
_lock = threading.Lock()


def touch_visitor(key: str, tab_count_change: int = 0) -> Visitor:
    """Record activity of a visitor, who is created if unknown.

    Parameters
    ----------
    key : str
        The value of `compute_visitor_key`.
    tab_count_change : int
        1 if a tab opened, -1 if one closed.

    Returns
    -------
    Visitor
        The visitor.
    """
    with _lock:
        visitor = _visitors.setdefault(key, Visitor())
        visitor.tab_count += tab_count_change
        visitor.last_seen = time.monotonic()
        return visitor


def list_workspaces() -> list[Any]:
    """Return the `SharedState` of every visitor who has one."""
    with _lock:
        return [visitor.workspace for visitor in _visitors.values() if visitor.workspace is not None]


def expire_visitors() -> None:
    """Delete the visitors whose idle time exceeds their timeout."""
    with _lock:
        for key, visitor in list(_visitors.items()):
            if visitor.get_idle_seconds() > (
                WORKSPACE_TIMEOUT_SECONDS if visitor.workspace else IDLE_TIMEOUT_SECONDS
            ):
                del _visitors[key]
