"""Possible assignments of a peak, from the table in `group_frequencies.csv`."""

from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from core.numerics.axis_conversion import CONVERTIBLE_UNITS, convert_axis
from core.numerics.quantities import find_transmittance_rows
from core.numerics.typing import FloatArray
from core.spectra import Spectra

type Technique = Literal["ir", "raman", "nir"]

MAX_ASSIGNMENT_COUNT = 3
# Each tabulated range is extended by this much at both ends: in cm-1 for IR and Raman, in nm for NIR.
TOLERANCES: dict[Technique, float] = {"ir": 8, "raman": 6, "nir": 25}
MIN_NIR_WAVENUMBER = 4000
# Mid-infrared detectors stop above this wavenumber, and absorbance stays below this value.
MIN_IR_WAVENUMBER, MAX_ABSORBANCE = 340, 6


@cache
def load_group_frequencies() -> pd.DataFrame:
    """Return the table: `technique`, `low`, `high`, `assignment` and `source`."""
    return pd.read_csv(Path(__file__).with_suffix(".csv"), encoding="utf-8")


def suggest_assignments(spectra: Spectra, positions: FloatArray) -> list[str]:
    """Word the group frequencies that each peak could be.

    Parameters
    ----------
    spectra : Spectra
        Its unit, quantity and range determine the technique.
    positions : ndarray
        Peak positions, in the unit of `spectra`.

    Returns
    -------
    list of str
        Such as "possibly ester C=O stretch or ketone C=O stretch". "" if the axis has no suitable unit or
        no range contains the position.
    """
    if spectra.is_table or spectra.unit not in CONVERTIBLE_UNITS:
        return [""] * len(positions)
    with np.errstate(divide="ignore"):
        wavenumbers, wavelengths = (convert_axis(positions, spectra.unit, unit) for unit in ("cm-1", "nm"))
    technique = _infer_fundamental_technique(spectra)
    return [
        _format_assignment("nir", wavelength)
        if wavenumber > MIN_NIR_WAVENUMBER
        else _format_assignment(technique, wavenumber)
        for wavenumber, wavelength in zip(wavenumbers, wavelengths, strict=True)
    ]


def _infer_fundamental_technique(spectra: Spectra) -> Technique:
    """Return "raman" for counts, or for an axis that extends below the mid-infrared, and otherwise "ir"."""
    if spectra.quantity or spectra.unit != "cm-1":
        return "raman" if spectra.quantity == "intensity" else "ir"
    is_counts = (
        np.nanmax(spectra.values) > MAX_ABSORBANCE and find_transmittance_rows(spectra.values).mean() < 0.5
    )
    return "raman" if is_counts or spectra.axis[0] < MIN_IR_WAVENUMBER else "ir"


def _format_assignment(technique: Technique, position: float) -> str:
    table, tolerance = load_group_frequencies(), TOLERANCES[technique]
    low, high = table["low"].to_numpy() - tolerance, table["high"].to_numpy() + tolerance
    rows = np.flatnonzero((table["technique"] == technique) & (low <= position) & (position <= high))
    # A narrow range is the more specific suggestion.
    names = table["assignment"].iloc[
        rows[np.argsort((high - low)[rows], kind="stable")[:MAX_ASSIGNMENT_COUNT]]
    ]
    return f"possibly {' or '.join(names)}" if len(names) else ""
