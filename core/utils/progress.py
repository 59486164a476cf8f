"""Progress reports and cancellation of long-running tasks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Progress:
    """One progress report.

    Attributes
    ----------
    task : str
        The description of the running task.
    fraction : float
        The completed fraction, from 0 to 1.
    partial : object or None
        The partial result, if the task has one.
    """

    task: str
    fraction: float
    partial: Any = None


# A callback that returns True cancels the task, which then returns its partial result.
ProgressCallback = Callable[[Progress], bool | None]


def ignore_progress(progress: Progress) -> bool:
    """Discard `progress` and return False, so that the task continues. This is the default callback."""
    return False
