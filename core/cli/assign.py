"""`spectrasift assign`."""

from argparse import Namespace

from core.assignment import assign
from core.cli.options import build_corrections
from core.cli.paths import check_destination, collect_input_files, expand_wildcards
from core.cli.terminal import sanitize_line, show_notices
from core.export.tables import build_assignment_table, csv_bytes
from core.new_samples import read_new_samples
from core.persistence import load
from core.utils.files import write_file


def main(options: Namespace) -> None:
    """Assign new samples to the clusters of a saved analysis, and write the table.

    Parameters
    ----------
    options : Namespace
        The parsed command-line arguments.

    Raises
    ------
    InputError
        If an input cannot be read, or the output cannot be written.
    """
    files = expand_wildcards(options.files)
    inputs = collect_input_files(files, options.analysis)
    check_destination(options.out.parent, [options.out.name], inputs, overwrite=options.overwrite)
    result = load(options.analysis).result
    spectra = read_new_samples(files, result, build_corrections(options)).spectra
    assignment = assign(result, spectra)
    show_notices([*spectra.notices, *assignment.notices])
    write_file(options.out, csv_bytes(build_assignment_table(result, assignment)), inputs=inputs)
    print(assignment.summary, sanitize_line(f"The table is {options.out}"), sep="\n")
