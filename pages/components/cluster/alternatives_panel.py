"""Other groupings of the samples, each with its bands, support and factors."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.export.explanation import format_factor_summary
from core.figures import build_cluster_means_figure
from core.interpretation import Explanation
from core.result import Result
from pages.components.common.job_progress import poll_job
from pages.components.common.layout import escape_markdown, guard_callback
from pages.components.common.summaries import format_cluster_summary
from pages.components.common.widgets import render_chart
from pages.state.alternative_jobs import start_alternatives_job, start_support_job
from pages.state.data_set import DataSet

_CHART_HEIGHT = 190


def render_alternatives_panel(data: DataSet, result: Result) -> None:
    """Render the Other groupings tab. The search starts when the tab is first rendered.

    Parameters
    ----------
    data : DataSet
        The data set.
    result : Result
        The result of the current recipe.
    """
    if data.recipe.auto and data.recipe.voters:
        st.button(
            "Back to Auto's own grouping",
            icon=":material/undo:",
            on_click=guard_callback(data.update_recipe, voters=(), k=None),
        )
    if (groupings := poll_job(start_alternatives_job(data, result), "Looking for other groupings")) is None:
        return
    if not groupings:
        st.caption("No other grouping of these samples was found.")
        return
    support_areas = [
        _render_grouping(data, number, *grouping) for number, grouping in enumerate(groupings, start=1)
    ]
    known_note = " Using one clears the known samples, and Undo restores them." * bool(data.recipe.known)
    st.caption(f"They were found without the labels. The likeliest to be of interest is first.{known_note}")
    support_job = start_support_job(data, result, [alternative for alternative, _ in groupings])
    assessments = poll_job(support_job, "Checking the groupings", timeout=0.05) or []
    for area, assessment in zip(support_areas, assessments, strict=False):
        area.markdown(
            f":material/{assessment.style.icon}: **{assessment.style.title}.**",
            help=escape_markdown(assessment.verdict),
        )


def _render_grouping(
    data: DataSet, number: int, alternative: Result, explanation: Explanation
) -> DeltaGenerator:
    """Render one card, and return the placeholder for its support."""
    text_area, chart_area = st.container(border=True).columns([2, 3], gap="medium")
    with chart_area:
        render_chart(build_cluster_means_figure(alternative, height=_CHART_HEIGHT), f"alternative_{number}")
    text_area.markdown(
        f"{format_cluster_summary(alternative)} {escape_markdown(format_factor_summary(explanation))}"
    )
    support_area = text_area.empty()
    support_area.caption("Not yet checked for gaps.")
    text_area.caption(escape_markdown(alternative.summary))
    text_area.button(f"Use grouping {number}", on_click=guard_callback(data.adopt_recipe, alternative.recipe))
    return support_area
