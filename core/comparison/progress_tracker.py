"""Progress reporting and cancellation for a running comparison."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from core.comparison.cells import Cell
from core.comparison.outcome import Outcome
from core.comparison.tables import Comparison
from core.exceptions import StoppedError
from core.utils.progress import Progress, ProgressCallback

_BATCH_OVERHEAD_SECONDS = 0.05


@dataclass(eq=False)
class Batch:
    """Cells with a common feature search, which run sequentially on one worker.

    Attributes
    ----------
    cells : list[Cell]
        The cells.
    seconds : float
        The estimated run time.
    """

    cells: list[Cell] = field(default_factory=list)
    seconds: float = 0.0


class ProgressTracker:
    """A thread-safe collector of outcomes, which reports progress and propagates cancellation.

    Parameters
    ----------
    cells : list[Cell]
        All cells of the comparison.
    cached_outcomes : Mapping[str, Outcome]
        The outcomes of an earlier run, by key.
    is_incomplete : callable
        Tests whether a cell's outcome requires further computation.
    progress : ProgressCallback
        Receives the partial `comparison`, and returns True to cancel.
    """

    def __init__(
        self,
        cells: list[Cell],
        cached_outcomes: Mapping[str, Outcome],
        is_incomplete: Callable[[Cell, Outcome], bool],
        progress: ProgressCallback,
    ) -> None:
        self._cells, self._outcomes = cells, dict(cached_outcomes)
        self._is_incomplete, self._progress = is_incomplete, progress
        self._completed_fractions: dict[Batch, float] = {}
        self._lock, self._closed = threading.RLock(), False
        self._update_comparison()

    def is_complete(self, cell: Cell) -> bool:
        """Test whether a cell requires no further computation.

        Parameters
        ----------
        cell : Cell
            The cell.

        Returns
        -------
        bool
            True if it has a complete outcome.
        """
        return cell.key in self._outcomes and not self._is_incomplete(cell, self._outcomes[cell.key])

    def register_batches(self, batches: list[Batch]) -> None:
        """Set the work that the progress fraction refers to.

        Parameters
        ----------
        batches : list[Batch]
            The batches that will run.
        """
        self._completed_fractions = dict.fromkeys(batches, 0.0)

    def update_batch_progress(self, batch: Batch, batch_progress: Progress) -> bool:
        """Record the progress of a batch, and report the total.

        Parameters
        ----------
        batch : Batch
            A registered batch.
        batch_progress : Progress
            Its current task's progress. The maximum is used: each task restarts from 0, and the first, the
            search, is the longest.

        Returns
        -------
        bool
            Always False.

        Raises
        ------
        StoppedError
            If the comparison is cancelled or closed.
        """
        with self._lock:
            self._completed_fractions[batch] = max(
                self._completed_fractions[batch], 0.9 * batch_progress.fraction
            )
            return self.report_progress()

    def record_outcome(self, outcome: Outcome) -> None:
        """Store an outcome unless the tracker is closed, and report the progress.

        Parameters
        ----------
        outcome : Outcome
            The outcome, which replaces any with the same key.

        Raises
        ------
        StoppedError
            If the comparison is cancelled or closed.
        """
        with self._lock:
            if not self._closed:
                self._outcomes[outcome.key] = outcome
                self._update_comparison()
            self.report_progress()

    def report_progress(self, _: Progress | None = None) -> bool:
        """Call the progress callback. This method is a `ProgressCallback` that ignores its argument.

        Returns
        -------
        bool
            Always False.

        Raises
        ------
        StoppedError
            If the comparison is cancelled or closed.
        """
        with self._lock:
            if self._closed or self._progress(
                Progress("Comparing", self._compute_fraction(), self.comparison)
            ):
                self._closed = True
                raise StoppedError
        return False

    def close(self) -> None:
        """Make running workers raise `StoppedError` at their next progress report."""
        with self._lock:
            self._closed = True

    def _compute_fraction(self) -> float:
        """Return the completed fraction of the estimated time, since cell run times differ widely."""
        seconds = {batch: batch.seconds + _BATCH_OVERHEAD_SECONDS for batch in self._completed_fractions}
        completed_seconds = sum(
            seconds[batch] * fraction for batch, fraction in self._completed_fractions.items()
        )
        return completed_seconds / (sum(seconds.values()) or 1)

    def _update_comparison(self) -> None:
        outcomes = tuple(self._outcomes[cell.key] for cell in self._cells if cell.key in self._outcomes)
        missing_cells = tuple(
            (cell.spectra.name, cell.recipe) for cell in self._cells if cell.key not in self._outcomes
        )
        self.comparison = Comparison(outcomes, all(map(self.is_complete, self._cells)), missing_cells)
        for batch in self._completed_fractions:
            if all(map(self.is_complete, batch.cells)):
                self._completed_fractions[batch] = 1.0
