"""The scores for each number of clusters. A click on a point sets k."""

from typing import Any

import pandas as pd
import streamlit as st

from core.figures import build_candidates_figure, build_survey_figure
from core.result import Result
from pages.components.common.job_progress import poll_job
from pages.components.common.layout import escape_markdown, guard_callback
from pages.components.common.widgets import render_chart
from pages.state import analysis_jobs
from pages.state.data_set import DataSet


def render_alternative_k(data: DataSet, candidates: pd.DataFrame) -> None:
    """Render a button for each of the three next best cluster counts.

    Parameters
    ----------
    data : DataSet
        The data set.
    candidates : pd.DataFrame
        `Result.k_candidates`.
    """
    with st.container(horizontal=True):
        for k in candidates.query("not chosen")["k"].tolist()[:3]:
            st.button(
                f"Try {k} clusters",
                type="tertiary",
                icon=":material/alt_route:",
                on_click=guard_callback(data.set_k, k),
            )


def render_k_panel(data: DataSet, result: Result) -> None:
    """Render the evidence on the number of clusters.

    Parameters
    ----------
    data : DataSet
        The data set.
    result : Result
        The result of the current recipe.
    """

    def set_k(selection: Any) -> None:
        data.set_k(max(int(selection.points[0]["x"]), 2))

    if (candidates := result.k_candidates) is not None:
        chart_area, table = st.columns([3, 2], gap="medium")
        with chart_area:
            render_chart(
                build_candidates_figure(candidates, candidates.columns[1], result.k), "candidates", set_k
            )
        table.dataframe(candidates.round(2), hide_index=True, height=260)
        st.caption("How Auto rated each number of clusters. Click a point to see that one.")
        return

    survey = poll_job(analysis_jobs.start_survey_job(data), "Trying each k")
    if survey is None:
        return
    render_chart(build_survey_figure(survey, result.k), "survey", set_k)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.markdown(escape_markdown(f"{survey.reason} Click a point to set k."), width="stretch")
        if survey.suggested != result.k:
            st.button(f"Use k = {survey.suggested}", on_click=guard_callback(data.set_k, survey.suggested))
    st.caption(
        escape_markdown(f"{data.recipe.cluster.method.title} on all features. {' '.join(survey.notices)}")
    )
