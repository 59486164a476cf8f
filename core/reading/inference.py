"""Inference of the unit, label column and replicate column, shared by all interfaces."""

from dataclasses import replace

from core.notices import Notice
from core.numerics.axis import is_wavenumber_axis
from core.reading.metadata import with_suggested_roles
from core.reading.model import Corrections
from core.reading.sample_table import ORIGINAL_NAME_COLUMN
from core.reading.tabular import header_keywords
from core.spectra import NAME_COLUMN, Spectra

UNIT_INFERRED_CODE = "unit_inferred"


def infer_unit(spectra: Spectra, corrections: Corrections) -> Spectra:
    """Set the unit to "cm-1" if it is unspecified and the axis implies wavenumbers.

    Parameters
    ----------
    spectra : Spectra
        The data set.
    corrections : Corrections
        Disables the inference if its `unit` is not None.

    Returns
    -------
    Spectra
        A copy with the unit and a notice, or `spectra` itself.
    """
    is_unspecified = corrections.unit is None and not spectra.unit and not spectra.is_table
    if not is_unspecified or not is_wavenumber_axis(spectra.axis):
        return spectra
    text = "The file states no unit. Its axis looks like wavenumbers, and is taken to be."
    return replace(spectra, unit="cm-1", notices=(*spectra.notices, Notice(UNIT_INFERRED_CODE, text)))


def infer_roles(spectra: Spectra, corrections: Corrections) -> Spectra:
    """Infer the label and replicate columns, then override them with those in `corrections`.

    Inference does not depend on `corrections.label` or `corrections.group`, so passing either equals
    selecting it in the dashboard after reading.

    Parameters
    ----------
    spectra : Spectra
        The data set.
    corrections : Corrections
        The user's overrides.

    Returns
    -------
    Spectra
        A copy with `label` and `group` set.

    Raises
    ------
    InputError
        If `corrections` names a column that does not exist.
    """
    inferred = with_suggested_roles(spectra)
    for name in corrections.metadata:
        _resolve_column(name, inferred)
    label = inferred.label if corrections.label is None else _resolve_column(corrections.label, inferred)
    group = inferred.group if corrections.group is None else _resolve_column(corrections.group, inferred)
    notices = inferred.notices if group == inferred.group else spectra.notices
    return replace(inferred, label=label, group=group, notices=notices)


def _resolve_column(name: str, spectra: Spectra) -> str | None:
    """Return the column that matches `name` case-insensitively, or None if `name` is empty."""
    if not name:
        return None
    column = header_keywords.find_name(name, spectra.samples, "column")
    return (
        ORIGINAL_NAME_COLUMN if column == NAME_COLUMN and ORIGINAL_NAME_COLUMN in spectra.samples else column
    )
