"""The saved work of the visitor who is being served."""

import threading
from collections.abc import Sequence

from core.exceptions import InputError
from core.utils.text import format_list
from pages.state.autosave.saver import Saver
from pages.state.autosave.store import Entry, Store
from pages.state.messages import queue_message
from pages.state.workspace import get_workspace

_creation_lock = threading.Lock()


def get_saver() -> Saver:
    """Return the saver of the workspace. The server polls it from the first call on."""
    shared = get_workspace().shared
    with _creation_lock:
        if shared.saver is None:
            shared.saver = Saver(shared, Store(shared.owner))
        saver: Saver = shared.saver
    return saver


def synchronize_autosave() -> None:
    """Before a page is drawn, load a pending result, and report that saving has stopped or resumed."""
    saver = get_saver()
    saver.restore_result(get_workspace())
    while saver.closing_errors:
        queue_message(saver.closing_errors.popleft(), "warning")
    error = saver.error
    if error and not saver.is_failure_reported:
        queue_message(
            f"Your latest changes are not saved. {error} Earlier saves are intact, and saving resumes by "
            "itself. Meanwhile, the Export page can download your analysis.",
            "warning",
        )
    elif saver.is_failure_reported and not error:
        queue_message("Your open work is saved again.", "toast")
    saver.is_failure_reported = bool(error)


def list_recent_work() -> list[Entry]:
    """Return the visitor's entries that are not open, from newest to oldest."""
    saver = get_saver()
    open_ids = saver.list_open_entry_ids()
    return [entry for entry in saver.store.list_entries() if entry.id not in open_ids]


def find_last_session(entries: Sequence[Entry]) -> list[Entry]:
    """Select the data sets that were last left open together, or else the newest one.

    Parameters
    ----------
    entries : Sequence[Entry]
        The value of `list_recent_work`.

    Returns
    -------
    list[Entry]
        Readable entries. The one that was current is first.
    """
    manifests = [(entry, entry.manifest) for entry in entries if entry.manifest is not None]
    if not manifests:
        return []
    workspace_id = manifests[0][1].workspace_id
    session = [item for item in manifests if item[1].is_open and item[1].workspace_id == workspace_id]
    return [entry for entry, _ in sorted(session or manifests[:1], key=lambda item: not item[1].is_current)]


def continue_work(entries: Sequence[Entry]) -> None:
    """Open saved data sets. A failure is queued as a message, and does not stop the others.

    Parameters
    ----------
    entries : Sequence[Entry]
        Items of `list_recent_work`. The first becomes current.
    """
    saver = get_saver()
    for entry in reversed(entries):
        try:
            lost_parts = saver.open_entry(get_workspace(), entry.id)
        except InputError as error:
            queue_message(str(error))
        else:
            if lost_parts and entry.manifest is not None:
                queue_message(
                    f"The saved {entry.manifest.name} is damaged, and was opened without its "
                    f"{format_list(lost_parts)}.",
                    "warning",
                )


def delete_work(entries: Sequence[Entry]) -> None:
    """Delete entries for good.

    Parameters
    ----------
    entries : Sequence[Entry]
        Items of `list_recent_work`.

    Raises
    ------
    InputError
        If the files cannot be removed.
    """
    saver = get_saver()
    saver.save_changes()  # A pending save of a closed data set would recreate its entry.
    try:
        for entry in entries:
            saver.store.delete_entry(entry.id)
    except OSError as error:
        raise InputError(f"The saved work cannot be deleted: {error.strerror or error}.") from error
