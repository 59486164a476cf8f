"""Conversion between the units of a spectral axis."""

from core.numerics.typing import FloatArray
from core.numerics.units import Unit

# A wavenumber in cm-1 is factor * value ** exponent.
_TO_WAVENUMBER: dict[Unit, tuple[float, int]] = {
    "cm-1": (1.0, 1),
    "eV": (8065.543937, 1),
    "nm": (1e7, -1),
    "um": (1e4, -1),
}
CONVERTIBLE_UNITS = frozenset(_TO_WAVENUMBER)


def convert_axis(axis: FloatArray, unit: Unit, target_unit: Unit) -> FloatArray:
    """Convert axis values. The order reverses between a wavelength and an energy.

    Parameters
    ----------
    axis : ndarray
        Positive values.
    unit, target_unit : Unit
        Members of `CONVERTIBLE_UNITS`.

    Returns
    -------
    ndarray
    """
    (factor, exponent), (target_factor, target_exponent) = _TO_WAVENUMBER[unit], _TO_WAVENUMBER[target_unit]
    return (factor * axis**exponent / target_factor) ** target_exponent
