"""The factors that the clusters follow, and the labels that the spectra contradict."""

import pandas as pd
import streamlit as st

from core.export.explanation import (
    FACTOR_HELP,
    format_factor_summary,
    format_factors_table,
    format_suspect_summary,
    format_suspects_table,
)
from core.interpretation import Explanation
from core.result import Result
from pages.components.cluster.linked_views import render_linked_table
from pages.components.common.layout import escape_markdown
from pages.state.data_set import DataSet

_MAX_VISIBLE_ROW_COUNT = 8


def render_factors_panel(data: DataSet, result: Result, explanation: Explanation) -> None:
    """Render the Factors and labels tab.

    Parameters
    ----------
    data : DataSet
        The data set.
    result : Result
        The result of the current recipe.
    explanation : Explanation
        The explanation of `result`.
    """
    summary = escape_markdown(format_factor_summary(explanation))
    st.markdown(f"**What do the clusters follow?** {summary}")
    if not explanation.factors.empty:
        effect_column = st.column_config.ProgressColumn(format="%.2f", min_value=0, max_value=1)
        table = format_factors_table(explanation)
        st.dataframe(
            table, hide_index=True, column_config={"Effect": effect_column}, height=_compute_height(table)
        )
        st.caption(FACTOR_HELP)
    summary = (
        format_suspect_summary(result, explanation) or "Choose a label column on the Data page to check it."
    )
    st.markdown(f"**Which labels look wrong?** {escape_markdown(summary)}")
    if not explanation.suspects.empty:
        table = format_suspects_table(explanation)
        column_config = {"Confidence": st.column_config.NumberColumn(format="%.2f")}
        render_linked_table(
            data, "suspects", table, column_config=column_config, height=_compute_height(table)
        )
        st.caption("Each label is predicted from the other specimens. Correct labels on the Data page.")


def _compute_height(table: pd.DataFrame) -> int:
    return 38 + 35 * min(len(table), _MAX_VISIBLE_ROW_COUNT)
