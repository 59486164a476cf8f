"""The verdict on the current result, on the Cluster and Export pages."""

import numpy as np
import streamlit as st

from core.export import insert_cluster_names
from core.pipelines import create_pipeline
from core.result import Result
from pages.components.common.job_progress import poll_job
from pages.components.common.layout import escape_markdown
from pages.components.common.widgets import format_duration
from pages.state import assessment_jobs
from pages.state.assessment_jobs import get_assessment, restart_assessment
from pages.state.data_set import DataSet


def render_verdict(data: DataSet, result: Result) -> None:
    """Render the verdict. If there is none, start the assessment, or offer it if it is slow.

    Parameters
    ----------
    data : DataSet
        The data set.
    result : Result
        The result of the current recipe.
    """
    if not result.search.finished:
        st.caption("A search that was stopped early cannot be repeated, so its result is not assessed.")
    elif (assessment := get_assessment(data)) is not None:
        style = assessment.style
        alerts = {"success": st.success, "info": st.info, "warning": st.warning}
        alerts[style.severity](
            f"**{style.title}.** {escape_markdown(insert_cluster_names(assessment.verdict, result))}",
            icon=f":material/{style.icon}:",
        )
        if not assessment.finished:
            st.button("Finish the test", on_click=restart_assessment, args=(data, result))
        elif np.isnan(assessment.gap_p_value) and np.isfinite(assessment.p_value):
            # The assessment is from a saved analysis of format version 1.
            st.button("Test for gaps", on_click=restart_assessment, args=(data, result))
    elif (job := assessment_jobs.start_assessment_job(data, result)) is None:
        _render_assessment_prompt(data, result)
    elif (assessment := poll_job(job, "Checking the clusters", timeout=0.05)) is not None:
        assessment_jobs.store_assessment(data.key, assessment)
        st.rerun()  # The dendrogram was rendered without the cluster stability.


def _render_assessment_prompt(data: DataSet, result: Result) -> None:
    run_count = sum(create_pipeline(result.spectra, result.recipe).default_trial_counts)
    seconds = assessment_jobs.estimate_assessment_seconds(data, result)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button(
            "Check these clusters",
            icon=":material/fact_check:",
            on_click=assessment_jobs.request_assessment,
            args=(data.key,),
        )
        st.caption(
            f"It repeats the analysis up to {run_count} times, in about {format_duration(seconds)} at most."
        )
