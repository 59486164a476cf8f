import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest

import core
from core.utils.files import InputFiles, recover_interrupted_writes, write_file, write_files
from tests.export.planted import make_planted_spectra

OLD_FILES = {"a.csv": b"old a", "b.csv": b"old b", "tree.nwk": b"old tree"}
NEW_FILES = {"a.csv": b"new a", "b.csv": b"new b", "c.csv": b"new c"}
NAMES = [*NEW_FILES, "tree.nwk"]


def read_directory(directory):
    return {path.name: path.is_file() and path.read_bytes() for path in directory.iterdir()}


def intercept_renames(monkeypatch, callback):
    """Call `callback(source, target)` before every rename."""
    for name, function in (("replace", os.replace), ("rename", os.rename)):

        def rename_with_callback(source, target, original=function):
            callback(Path(source), Path(target))
            original(source, target)

        monkeypatch.setattr(os, name, rename_with_callback)


@pytest.fixture
def output_directory(tmp_path):
    write_files(tmp_path / "out", OLD_FILES)
    return tmp_path / "out"


@pytest.mark.parametrize("name", NAMES)
def test_permission_error_names_file_and_rolls_back(output_directory, monkeypatch, name):
    def deny_access(source, target):
        if output_directory / name in (source, target):
            raise PermissionError(errno.EACCES, "Permission denied", str(source))

    intercept_renames(monkeypatch, deny_access)
    with pytest.raises(core.InputError, match=rf"out.{name}: Permission denied"):
        write_files(output_directory, NEW_FILES, obsolete_names=NAMES)
    assert read_directory(output_directory) == OLD_FILES


@pytest.mark.parametrize("rename_index", range(7))
def test_interrupt_at_any_rename_is_atomic(output_directory, monkeypatch, rename_index):
    counter = itertools.count()

    def raise_interrupt(source, target):
        if next(counter) == rename_index:
            raise KeyboardInterrupt

    intercept_renames(monkeypatch, raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_files(output_directory, NEW_FILES, obsolete_names=NAMES)
    assert read_directory(output_directory) in (OLD_FILES, NEW_FILES)


def test_kill_at_any_rename_is_recoverable(output_directory, tmp_path, monkeypatch):
    snapshots = []  # A copy of the directory is what a killed process would leave.
    with monkeypatch.context() as patch:
        intercept_renames(
            patch,
            lambda *_: snapshots.append(shutil.copytree(output_directory, tmp_path / f"{len(snapshots)}")),
        )
        write_files(output_directory, NEW_FILES, obsolete_names=NAMES)
    assert len(snapshots) == 7
    for snapshot in snapshots:
        assert len({data[:3] for data in read_directory(snapshot).values() if data}) <= 1
        recover_interrupted_writes(snapshot, NAMES, InputFiles())
        assert read_directory(snapshot) in (OLD_FILES, NEW_FILES)


def test_disk_full_error_names_file(output_directory):
    def raise_disk_full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(core.InputError, match=r"out.b\.csv: No space left on device\. Free"):
        write_files(output_directory, NEW_FILES | {"b.csv": lambda path: write_file(path, raise_disk_full)})
    assert read_directory(output_directory) == OLD_FILES


def test_active_staging_directory_is_kept(output_directory):
    def write_concurrently(path):
        path.write_bytes(b"first")
        write_file(output_directory / "b.csv", b"second")

    write_file(output_directory / "a.csv", write_concurrently)
    assert read_directory(output_directory) == OLD_FILES | {"a.csv": b"first", "b.csv": b"second"}


@pytest.mark.parametrize(
    ("name", "is_old", "is_input", "is_removed"),
    [
        ("a.csv", True, False, True),
        ("a.csv", False, False, False),
        ("a.csv", True, True, False),
        ("thesis.txt", True, False, False),
    ],
)
def test_unlocked_staging_directory_is_removed_only_if_stale(
    output_directory, name, is_old, is_input, is_removed
):
    path = output_directory / ".writing-abcd1234" / name
    path.parent.mkdir()
    path.write_bytes(b"data")
    for modified_path in (path, path.parent) if is_old else ():
        os.utime(modified_path, (0, 0))
    write_files(output_directory, NEW_FILES, inputs=InputFiles([path] if is_input else []))
    assert path.parent.exists() != is_removed


def test_staging_directory_has_default_permissions(output_directory):
    """On Windows, mode 0o700 would give the outputs an owner-only ACL."""
    modes = []

    def record_modes(path):
        path.touch()
        modes.extend(directory.stat().st_mode for directory in path.parents[:2])

    write_file(output_directory / "a.csv", record_modes)
    assert modes == [output_directory.stat().st_mode] * 2


@pytest.mark.parametrize("export", [core.save, core.report])
def test_save_and_report_overwrite_only_their_file_type(output_directory, export):
    result = core.run(make_planted_spectra(), core.Recipe(k=3))
    with pytest.raises(core.InputError, match=r"a\.csv exists and is not"):
        export(result, output_directory / "a.csv")
    assert read_directory(output_directory) == OLD_FILES
    for _ in range(2):
        export(result, output_directory / "without_suffix")
