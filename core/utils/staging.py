"""Staging directories: atomic replacement of several files, and recovery after a killed process.

A commit moves every existing file to `backup/`, renames `pending/` to `committed/`, and then moves every new
file to the output directory, which therefore never holds files of two runs. Recovery rolls a staging
directory forward if `committed/` exists, and back otherwise. It overwrites no file in the output directory.
"""

import os
import secrets
import shutil
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

STAGING_PREFIX = ".writing-"
# A staging directory without a usable lock counts as abandoned after this time without modification.
UNLOCKED_TIMEOUT_SECONDS = 3600
_LOCK, _PENDING, _COMMITTED, _BACKUP = "lock", "pending", "committed", "backup"


@contextmanager
def create_staging_directory(output_directory: Path) -> Iterator[Path]:
    """Yield an empty directory for new files, which is locked until exit and then removed."""
    # Not tempfile.mkdtemp: on Windows its mode 0o700 sets an owner-only ACL, which moved files keep.
    root = output_directory / f"{STAGING_PREFIX}{secrets.token_hex(8)}"
    root.mkdir()
    try:
        with (root / _LOCK).open("wb") as lock_file:
            with suppress(OSError):  # Without lock support in the file system, recovery cannot lock either.
                _acquire_lock(lock_file)
            (root / _PENDING).mkdir()
            try:
                yield root / _PENDING
            finally:
                _finish_transaction(root)
    finally:
        with suppress(OSError):
            if not (root / _BACKUP).exists():
                shutil.rmtree(root)


def commit_files(pending_directory: Path, obsolete_names: Collection[str]) -> None:
    """Move the staged files to the output directory, and remove the files in `obsolete_names` from it.

    Raises
    ------
    OSError
        If a file cannot be moved. On exit from `create_staging_directory`, the previous files are restored.
    """
    root, output_directory = pending_directory.parent, pending_directory.parents[1]
    names = sorted(path.name for path in pending_directory.iterdir())
    if len(names) == 1 and not obsolete_names:
        (pending_directory / names[0]).replace(output_directory / names[0])
        return
    (root / _BACKUP).mkdir()
    for name in sorted({*names, *obsolete_names}):
        if os.path.lexists(output_directory / name):
            (output_directory / name).replace(root / _BACKUP / name)
    pending_directory.rename(root / _COMMITTED)
    try:
        for name in names:
            (root / _COMMITTED / name).replace(output_directory / name)
    except OSError:
        for name in names:
            if not (root / _COMMITTED / name).exists():
                (output_directory / name).replace(root / _COMMITTED / name)
        (root / _COMMITTED).rename(pending_directory)
        raise


def recover_staging_directory(root: Path, output_names: Collection[str]) -> None:
    """Finish and remove a staging directory whose process has ended. Any other directory is left unchanged.

    Parameters
    ----------
    root : Path
        A directory whose name starts with `STAGING_PREFIX`.
    output_names : collection of str
        A directory without a lock is removed only if it holds nothing but files of these names.
    """
    with suppress(OSError):
        if root.is_symlink() or root.is_junction():
            return
        names = {path.name for path in root.iterdir()}
        if _LOCK in names and names & {_PENDING, _COMMITTED}:
            with (root / _LOCK).open("r+b") as lock_file:
                _acquire_lock(lock_file)
                _finish_transaction(root)
            shutil.rmtree(root)
        elif names <= {_LOCK, *output_names} and all((root / name).is_file() for name in names):
            modification_time = max(path.stat().st_mtime for path in (root, *root.iterdir()))
            if time.time() - modification_time > UNLOCKED_TIMEOUT_SECONDS:
                shutil.rmtree(root)


def _finish_transaction(root: Path) -> None:
    """Complete the output directory from `committed/` if that exists, or else from `backup/`."""
    source_directory = root / (_COMMITTED if (root / _COMMITTED).exists() else _BACKUP)
    if source_directory.exists():
        for path in list(source_directory.iterdir()):
            if not os.path.lexists(root.parent / path.name):
                path.replace(root.parent / path.name)
    shutil.rmtree(root / _BACKUP, ignore_errors=True)


def _acquire_lock(file: BinaryIO) -> None:
    """Lock `file` until it is closed or the process ends. Raises OSError if it is locked already."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
