"""Axis units and measured quantities. Imports only the standard library, so that `--help` starts quickly."""

from dataclasses import dataclass
from typing import Literal, get_args

# "" is a measured axis with an unknown unit; "point" is the column index of a file that has no axis.
# A Raman shift is in "cm-1". log(1/R) is "absorbance".
Unit = Literal["cm-1", "nm", "um", "eV", "ppm", "point", ""]
Quantity = Literal["absorbance", "transmittance", "reflectance", "kubelka-munk", "intensity", ""]


@dataclass(frozen=True)
class UnitInfo:
    """The display properties of an axis unit.

    Attributes
    ----------
    symbol : str
        The typeset symbol, such as "cm⁻¹". Empty if the axis has no physical unit.
    label : str
        The entry in a menu of units.
    axis_title : str
        The axis title in a figure.
    column_header : str
        The ASCII header of the axis column in an exported table.
    is_descending : bool
        True if the axis is conventionally drawn from high to low.
    """

    symbol: str
    label: str
    axis_title: str
    column_header: str
    is_descending: bool = False

    @property
    def suffix(self) -> str:
        """The text that follows a number: a space and `symbol`, or "" without a symbol."""
        return f" {self.symbol}" if self.symbol else ""


UNITS: dict[Unit, UnitInfo] = {
    "cm-1": UnitInfo("cm⁻¹", "cm⁻¹", "Wavenumber (cm⁻¹)", "wavenumber (cm-1)", is_descending=True),
    "nm": UnitInfo("nm", "nm", "Wavelength (nm)", "wavelength (nm)"),
    "um": UnitInfo("µm", "µm", "Wavelength (µm)", "wavelength (um)"),
    "eV": UnitInfo("eV", "eV", "Energy (eV)", "energy (eV)"),
    "ppm": UnitInfo("ppm", "ppm", "Chemical shift (ppm)", "shift (ppm)", is_descending=True),
    "point": UnitInfo("", "Point number", "Point number", "position"),
    "": UnitInfo("", "Not stated", "Axis (unit not stated)", "position"),
}
PHYSICAL_UNITS: tuple[Unit, ...] = tuple(unit for unit, info in UNITS.items() if info.symbol)

QUANTITY_LABELS: dict[Quantity, str] = {name: name.title() or "Not stated" for name in get_args(Quantity)}
KNOWN_QUANTITIES: tuple[Quantity, ...] = tuple(name for name in QUANTITY_LABELS if name)
# Bands are minima in these quantities, and not proportional to concentration.
RATIO_QUANTITIES: tuple[Quantity, ...] = ("transmittance", "reflectance")
