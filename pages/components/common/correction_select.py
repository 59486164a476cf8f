"""The select box that overrides one detected property of a file."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from core.numerics.units import QUANTITY_LABELS, UNITS
from core.reading import Corrections
from pages.components.common.widgets import bind_widget

# For each field of `Corrections` with fixed options: its label, and the title of each option.
CORRECTION_OPTIONS: dict[str, tuple[str, Mapping[Any, str]]] = {
    "orientation": (
        "Layout",
        {"rows": "A sample per row", "columns": "A sample per column", "long": "A point per row"},
    ),
    "kind": ("Content", {"spectra": "Spectra", "table": "A plain table"}),
    "decimal": ("Decimal mark", {".": "Point (1.5)", ",": "Comma (1,5)"}),
    "unit": (
        "Axis unit",
        {unit: info.label for unit, info in UNITS.items()},
    ),
    "quantity": (
        "Values",
        QUANTITY_LABELS,
    ),
}
CorrectionHandler = Callable[[Corrections], None]


def render_correction_select(
    name: str,
    label: str,
    options: Mapping[str, str],
    value: Any,
    corrections: Corrections,
    apply_corrections: CorrectionHandler,
    key: str = "read",
) -> None:
    """Render a select box for one field of `Corrections`.

    Parameters
    ----------
    name : str
        The field.
    label : str
        The label of the widget.
    options : Mapping[str, str]
        The title of each value.
    value : Any
        The value to display.
    corrections : Corrections
        The current corrections.
    apply_corrections : CorrectionHandler
        Receives the changed corrections.
    key : str
        The prefix of the widget key.
    """

    def apply_value(new: Any) -> None:
        apply_corrections(replace(corrections, **{name: new}))

    widget_options = {
        "options": list(options),
        "format_func": options.get,
        "placeholder": "As detected",
        "width": 185,
    }
    bind_widget(st.selectbox, label, f"{key}:{name}", value, apply_value, **widget_options)
