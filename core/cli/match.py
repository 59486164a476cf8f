"""`spectrasift match`."""

from argparse import Namespace

from core.cli.library import read_library
from core.cli.options import build_corrections
from core.cli.paths import check_destination, collect_input_files, expand_wildcards
from core.cli.terminal import sanitize_line, show_notices
from core.export.matches import build_hits_table, build_matches_table, format_match_summary
from core.export.tables import csv_bytes
from core.matching import search_library
from core.reading import examine
from core.utils.files import write_file


def main(options: Namespace) -> None:
    """Search a library for each spectrum, and write the table.

    Parameters
    ----------
    options : Namespace
        The parsed command-line arguments.

    Raises
    ------
    InputError
        If an input cannot be read, the library cannot be searched, or the output cannot be written.
    """
    files, library_files = expand_wildcards(options.files), expand_wildcards(options.library)
    inputs = collect_input_files([*files, *library_files])
    check_destination(options.out.parent, [options.out.name], inputs, overwrite=options.overwrite)
    spectra, library = (
        examine(files, build_corrections(options)).spectra,
        read_library(library_files, options),
    )
    assert library is not None
    search = search_library(spectra, library)
    show_notices([*spectra.notices, *search.notices])
    table = build_hits_table(search) if options.hits else build_matches_table(search)
    write_file(options.out, csv_bytes(table), inputs=inputs)
    print(*map(sanitize_line, [format_match_summary(search), f"The table is {options.out}"]), sep="\n")
