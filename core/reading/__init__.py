"""Reading files into `Spectra`.

`sources` loads the files, and `dispatch` passes each to its module in `formats`. Text, sheets and matrices
go through the layout detection in `tabular`. `combine` merges the results into one data set, and
`inference` sets its unit, label and replicate column.
"""

from core.reading.files import examine, read
from core.reading.joining import join_table
from core.reading.key_matching import AmbiguousKeyError
from core.reading.metadata import split_names, suggest_label, with_name_part, with_suggested_roles
from core.reading.model import Corrections, Layout, Reading, Upload
from core.reading.replicates import suggest_group

__all__ = [
    "AmbiguousKeyError",
    "Corrections",
    "Layout",
    "Reading",
    "Upload",
    "examine",
    "join_table",
    "read",
    "split_names",
    "suggest_group",
    "suggest_label",
    "with_name_part",
    "with_suggested_roles",
]
