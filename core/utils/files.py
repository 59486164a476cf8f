"""Writing output files: all of them or none, and never over an input."""

import errno
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from core.exceptions import InputError
from core.utils.staging import (
    STAGING_PREFIX,
    commit_files,
    create_staging_directory,
    recover_staging_directory,
)

PathLike = str | os.PathLike[str]
# The bytes of a file, or a function that writes the file to the path that it is given.
FileContent = bytes | Callable[[Path], object]

_SIGNATURE_BYTE_COUNT = 128


class WriteError(InputError):
    """The operating system refused to write `path`. `reason` gives its error and the remedy."""

    def __init__(self, path: PathLike, reason: str) -> None:
        super().__init__(f"Cannot write {path}: {reason}")
        self.reason = reason


class InputFiles:
    """The files that a command reads, matched by identity: any link, spelling or letter case finds them.

    Parameters
    ----------
    paths : iterable of path-like
        Files and directories. A directory includes every file below it.
    """

    def __init__(self, paths: Iterable[PathLike] = ()) -> None:
        roots = [Path(path) for path in paths]
        files = [*roots, *(path for root in roots if root.is_dir() for path in root.rglob("*"))]
        self._paths = {file_id: path for path in files if (file_id := _get_file_id(path)) is not None}

    def find_input(self, path: Path) -> Path | None:
        """Return the input that is the same file or directory as `path`, or None."""
        file_id = _get_file_id(path)
        return None if file_id is None else self._paths.get(file_id)


def check_outputs(output_directory: Path, names: Iterable[str], inputs: InputFiles) -> None:
    """Raise InputError if a path `output_directory / name` is one of `inputs`, or is not a regular file."""
    for path in (output_directory / name for name in names):
        if (input_path := inputs.find_input(path)) is not None:
            raise InputError(f"The output {path} would replace the input {input_path}. Choose another --out.")
        if path.exists() and not path.is_file():
            raise WriteError(path, "it exists and is not a regular file. Move it, or choose another path.")


def check_file_type(path: PathLike, file_type: str, suffixes: Collection[str], signature: bytes) -> None:
    """Refuse to replace a file of another type, such as the data file that was analysed.

    Parameters
    ----------
    path : path-like
        The output path. It is accepted if it does not exist or is empty.
    file_type : str
        The type's name for the error message, such as "a report".
    suffixes : collection of str
        An existing file has the type if its suffix, in lower case, is one of these.
    signature : bytes
        It also has the type if this occurs in its first 128 bytes, in any letter case.

    Raises
    ------
    InputError
        If the existing file has another type.
    """
    path = Path(path)
    if not path.is_file() or path.resolve().suffix.lower() in suffixes:
        return
    with _translate_errors(path), path.open("rb") as file:
        header = file.read(_SIGNATURE_BYTE_COUNT)
    if header and signature.lower() not in header.lower():
        raise InputError(f"{path} exists and is not {file_type}, so it is not replaced. Choose another path.")


def recover_interrupted_writes(output_directory: Path, names: Collection[str], inputs: InputFiles) -> None:
    """Finish and remove the staging directories of killed processes, except any that holds an input."""
    for root in output_directory.glob(f"{STAGING_PREFIX}*"):
        if not any(map(inputs.find_input, root.rglob("*"))):
            recover_staging_directory(root, names)


def write_files(
    output_directory: Path,
    contents: Mapping[str, FileContent],
    *,
    obsolete_names: Collection[str] = (),
    inputs: InputFiles | None = None,
) -> None:
    """Write all the files, or leave `output_directory` unchanged.

    Parameters
    ----------
    output_directory : Path
        Created if it does not exist.
    contents : mapping
        By file name, the bytes or a function that writes the file to the path that it is given.
    obsolete_names : collection of str
        Files of an earlier run, which are removed even if `contents` does not replace them.
    inputs : InputFiles, optional
        Files that must not be replaced or removed.

    Raises
    ------
    InputError
        If an output is one of `inputs`, or cannot be written. The message names the file.
    """
    names, inputs = list(dict.fromkeys([*contents, *obsolete_names])), inputs or InputFiles()
    with _translate_errors(output_directory / names[0] if len(names) == 1 else output_directory, names):
        output_directory.mkdir(parents=True, exist_ok=True)
        recover_interrupted_writes(output_directory, names, inputs)
        with create_staging_directory(output_directory) as pending_directory:
            for name, content in contents.items():
                with _translate_errors(output_directory / name):
                    _write_content(pending_directory / name, content)
            check_outputs(output_directory, names, inputs)
            commit_files(pending_directory, obsolete_names)


def write_file(path: PathLike, content: FileContent, *, inputs: InputFiles | None = None) -> None:
    """Write one file atomically. See `write_files`."""
    path = Path(path)
    if not path.name:
        raise WriteError(path, "it is a directory. Add a file name.")
    write_files(path.parent, {path.name: content}, inputs=inputs)


def format_os_error(error: OSError) -> str:
    """Return the operating system's message, followed by the remedy."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        remedy = "Free some disk space."
    elif isinstance(error, PermissionError):
        remedy = "Close any program that has it open, and check its permissions."
    else:
        remedy = "Choose another path."
    return f"{error.strerror or error}. {remedy}"


def _write_content(path: Path, content: FileContent) -> None:
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        content(path)
    with path.open("r+b") as file:  # A network file system may report a full disk only at fsync.
        os.fsync(file.fileno())


@contextmanager
def _translate_errors(path: Path, names: Collection[str] = ()) -> Iterator[None]:
    """Raise WriteError for `path`, or for the file in it if the OSError names one of several `names`."""
    try:
        yield
    except OSError as error:
        name = Path(str(error.filename)).name
        failed_path = path / name if len(names) > 1 and name in names else path
        raise WriteError(failed_path, format_os_error(error)) from error
    except WriteError as error:
        if names:
            raise
        # A nested write names a path in the staging directory.
        raise WriteError(path, error.reason) from error


def _get_file_id(path: Path) -> tuple[int, int] | str | None:
    """Device and inode, or the resolved path on a file system without inodes. None if `path` is absent."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(path.resolve())
