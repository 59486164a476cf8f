"""The library options of `run` and `match`."""

from argparse import Namespace
from collections.abc import Sequence

from core.cli.terminal import show_notices
from core.exceptions import InputError
from core.notices import Notice
from core.reading import Corrections, examine
from core.spectra import Spectra


def read_library(files: Sequence[str], options: Namespace) -> Spectra | None:
    """Read the library, and print its reading notices.

    Parameters
    ----------
    files : sequence of str
        The paths of `--library`, with wildcards expanded.
    options : Namespace
        The parsed command-line arguments.

    Returns
    -------
    Spectra or None
        None if `files` is empty.

    Raises
    ------
    InputError
        If the library is unreadable or has no labels, or a library option is given without `--library`.
    """
    values = {name: getattr(options, f"library_{name}") for name in ("label", "unit", "quantity")}
    overrides = {name: value for name, value in values.items() if value is not None}
    if not files:
        if overrides:
            raise InputError(f"--library-{next(iter(overrides))} needs --library.")
        return None
    library = examine(files, Corrections(**overrides)).spectra
    if library.labels is None:
        raise InputError(f"The library {library.name} has no labels. Name their column with --library-label.")
    show_notices(Notice(notice.code, f"Library: {notice}", notice.severity) for notice in library.notices)
    return library
