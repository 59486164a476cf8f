"""Undo and redo. Changes are detected by comparing states, so a control needs no code to be undoable."""

import threading
from dataclasses import dataclass, field, fields, replace
from typing import Any

from core.reading import Corrections, Reading
from core.recipe import Recipe
from core.spectra import Spectra
from core.utils.text import format_list
from pages.state import keys
from pages.state.cluster_names import NamedCluster, get_named_clusters, set_named_clusters
from pages.state.data_set import AutoExit, DataSet, Subset

MAX_STEP_COUNT = 100
# The limit for the values and sample tables that only the history references. One step is always kept.
MAX_HISTORY_BYTES = 100e6
_VIEW_KEY = "history"
_FIELD_TITLES = {
    "preprocess": "preprocessing",
    "select": "selector",
    "count": "feature count",
    "cluster": "clustering method",
    "auto": "clustering method",
    "impute": "imputation",
    "keep": "bands",
    "drop": "bands",
    "exclude": "exclusions",
    "ignore": "ignored factors",
    "known": "known samples",
    "voters": "grouping",
}


@dataclass(frozen=True, eq=False)
class _State:
    """References to the editable attributes of a `DataSet`, and its cluster names."""

    spectra: Spectra
    user_recipe: Recipe
    adopted_recipe: Recipe | None
    auto_exit: AutoExit | None
    subsets: tuple[Subset, ...]
    reading: Reading | None
    corrections: Corrections
    reading_history: dict[Any, Any]
    named_clusters: list[NamedCluster]

    def list_differences(self, other: _State) -> list[str]:
        titles = [
            _FIELD_TITLES.get(name, name.replace("_", " "))
            for name, value in vars(self.user_recipe).items()
            if value != getattr(other.user_recipe, name)
        ]
        if self.corrections != other.corrections:
            titles.append("reading of the file")
        elif keys.compute_spectra_key(self.spectra) != keys.compute_spectra_key(other.spectra):
            titles.append("sample table")
        if self.named_clusters != other.named_clusters:
            titles.append("cluster names")
        if not titles and (self.adopted_recipe, self.auto_exit) != (other.adopted_recipe, other.auto_exit):
            titles.append("recipe")
        return list(dict.fromkeys(titles))


@dataclass(eq=False)
class _History:
    """`states[index]` is the current state. Tabs share a data set, so access requires `lock`."""

    states: list[_State]
    index: int = 0
    lock: threading.RLock = field(default_factory=threading.RLock)


_ATTRIBUTE_NAMES = [item.name for item in fields(_State) if item.name != "named_clusters"]


def record_changes(data: DataSet) -> None:
    """Record all changes since the previous call as one step. The first call records the initial state.

    Parameters
    ----------
    data : DataSet
        The data set.
    """
    history = _get_history(data)
    with history.lock:
        state = _capture_state(data)
        if not state.list_differences(history.states[history.index]):
            history.states[history.index] = state
            return
        states = [*history.states[: history.index + 1], state][-MAX_STEP_COUNT - 1 :]
        history.states = states[-max(_count_states_within_limit(states), 2) :]
        history.index = len(history.states) - 1


def undo_change(data: DataSet) -> str | None:
    """Restore the state before the latest step.

    Parameters
    ----------
    data : DataSet
        The data set.

    Returns
    -------
    str | None
        What changed, such as "k and exclusions". None if there is no step to undo.
    """
    return _move_index(data, -1)


def redo_change(data: DataSet) -> str | None:
    """Apply the most recently undone step.

    Parameters
    ----------
    data : DataSet
        The data set.

    Returns
    -------
    str | None
        What changed. None if no step was undone, or if there has been another change since.
    """
    return _move_index(data, 1)


def can_redo(data: DataSet) -> bool:
    """Return whether the history of `data` has a step after the current one."""
    history = _get_history(data)
    return history.index + 1 < len(history.states)


def _get_history(data: DataSet) -> _History:
    if _VIEW_KEY not in data.views:
        data.views[_VIEW_KEY] = _History([_capture_state(data)])
    history: _History = data.views[_VIEW_KEY]
    return history


def _move_index(data: DataSet, offset: int) -> str | None:
    history = _get_history(data)
    with history.lock:
        record_changes(data)
        if history.index + offset not in range(len(history.states)):
            return None
        current, target = history.states[history.index], history.states[history.index + offset]
        history.index += offset
        for name in _ATTRIBUTE_NAMES:
            setattr(data, name, getattr(target, name))
        data.reading_history = _copy_reading_history(target.reading_history)
        set_named_clusters(data, target.named_clusters)
        return format_list(target.list_differences(current))


def _capture_state(data: DataSet) -> _State:
    attributes = {name: getattr(data, name) for name in _ATTRIBUTE_NAMES}
    attributes["reading_history"] = _copy_reading_history(data.reading_history)
    return _State(**attributes, named_clusters=get_named_clusters(data))


def _copy_reading_history(reading_history: dict[Any, Any]) -> dict[Any, Any]:
    """Copy each `SampleEdits` and its dictionaries, which `reread_files` mutates."""
    return {
        key: replace(
            edits, **{name: dict(value) for name, value in vars(edits).items() if isinstance(value, dict)}
        )
        for key, edits in reading_history.items()
    }


def _count_states_within_limit(states: list[_State]) -> int:
    """Count the trailing `states` that add at most `MAX_HISTORY_BYTES` to the last one."""
    seen_ids: set[int] = set()
    byte_count = 0
    for count, state in enumerate(reversed(states)):
        if id(spectra := state.spectra) in seen_ids:
            continue
        if count:
            # `Spectra.missing` is cached per instance, at one byte per value.
            byte_count += spectra.values.size + int(spectra.samples.memory_usage(deep=True).sum())
            byte_count += 0 if id(spectra.values) in seen_ids else spectra.values.nbytes
        if byte_count > MAX_HISTORY_BYTES:
            return count
        seen_ids |= {id(spectra), id(spectra.values)}
    return len(states)
