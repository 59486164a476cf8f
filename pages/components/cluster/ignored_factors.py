"""The buttons that ignore a sample column which the clusters follow, and that stop ignoring it."""

import streamlit as st

from core.interpretation import Explanation
from core.interpretation.factors import list_followed_acquisition_factors
from pages.components.common.layout import escape_markdown, guard_callback
from pages.state.data_set import DataSet


def render_ignore_buttons(data: DataSet, explanation: Explanation | None) -> None:
    """Render a button for each column that the batch warning names, and for each ignored column.

    Parameters
    ----------
    data : DataSet
        The data set.
    explanation : Explanation or None
        The explanation of the current result. None while it is computed.
    """
    followed = list_followed_acquisition_factors(explanation.factors) if explanation else []
    _render_buttons(data, list(dict.fromkeys([*followed, *data.user_recipe.ignore])))


def render_absent_column_buttons(data: DataSet) -> None:
    """Render a button for each ignored column that `data` lacks, which prevents any result."""
    _render_buttons(
        data, [column for column in data.user_recipe.ignore if column not in data.spectra.samples]
    )


def _render_buttons(data: DataSet, columns: list[str]) -> None:
    if not columns:
        return

    def toggle_column(column: str, is_ignored: bool) -> None:
        others = set(data.user_recipe.ignore) - {column}
        data.update_recipe(ignore=sorted(others if is_ignored else {*others, column}))

    with st.container(horizontal=True):
        for column in columns:
            is_ignored = column in data.user_recipe.ignore
            st.button(
                f"{'Stop ignoring' if is_ignored else 'Ignore'} “{escape_markdown(column)}”",
                icon=":material/visibility:" if is_ignored else ":material/visibility_off:",
                help=None if is_ignored else "Remove what this column explains, and cluster again.",
                on_click=guard_callback(toggle_column, column, is_ignored),
            )
