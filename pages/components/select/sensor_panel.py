"""The sensor's band width and spacing, its score against the number of bands, and its band list."""

from functools import partial

import streamlit as st

from core.export.tables import csv_bytes
from core.figures import build_curve_figure
from core.metrics.scores import Scores
from core.numerics.units import UNITS
from core.pipelines.sensor import build_band_list
from core.result import Result
from pages.components.common.job_progress import poll_job
from pages.components.common.widgets import bind_widget, render_chart
from pages.state import analysis_jobs
from pages.state.data_set import DataSet

_HEIGHT = 260
_FIELDS = {
    "band_width": ("Band width", "Each band is the average over this width. 0 is a single point."),
    "min_spacing": ("Minimum spacing", "The least distance between the centres of two bands."),
}


def render_sensor_panel(data: DataSet, result: Result | None, baseline: Scores | None) -> None:
    """Render the sensor's settings and outcome, in an expander that is initially closed.

    Parameters
    ----------
    data : DataSet
        The data set.
    result : Result | None
        The result of the current recipe, if known.
    baseline : Scores | None
        The scores of the full spectrum, if known.
    """
    # A step can convert the axis, and the settings are in the converted unit.
    recipe, unit = data.recipe, UNITS[(data.spectra if result is None else result.preprocessed).unit].symbol
    if data.spectra.is_table and not recipe.has_sensor:
        return
    with st.expander("Design a sensor", icon=":material/sensors:", key="sensor panel"):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            for field, (title, help_text) in _FIELDS.items():
                bind_widget(
                    st.number_input,
                    f"{title} ({unit})" if unit else title,
                    field,
                    getattr(recipe, field),
                    partial(_set_field, data, field),
                    min_value=0.0,
                    step=1.0,
                    format="%g",
                    help=help_text,
                    width=190,
                )
            st.caption(
                "Set either to select and score as an instrument with a few filters would: on band "
                "averages, and without corrections that need the rest of the spectrum."
            )
        if recipe.has_sensor and result is not None:
            _render_outcome(data, result, baseline)


def _set_field(data: DataSet, field: str, value: float) -> None:
    data.update_recipe(**{field: value})


def _render_outcome(data: DataSet, result: Result, baseline: Scores | None) -> None:
    chart_area, list_area = st.columns([3, 2], gap="medium")
    with chart_area:
        scores = poll_job(analysis_jobs.start_band_scores_job(data, result), "Scoring the bands")
        if scores is not None:
            figure = build_curve_figure(
                scores,
                baseline=baseline,
                selected_count=len(result.selected),
                shade_low_counts=False,
                height=_HEIGHT,
            )
            figure.update_xaxes(title_text="Number of bands")
            render_chart(figure, "band scores")
    with list_area:
        bands = build_band_list(result)
        columns = {name: st.column_config.NumberColumn(name.capitalize(), format="%.6g") for name in bands}
        st.dataframe(
            bands.drop(columns="unit"),
            hide_index=True,
            column_config=columns,
            height="content" if len(bands) <= 5 else _HEIGHT - 50,
        )
        st.download_button(
            "Band list (CSV)",
            csv_bytes(bands),
            "sensor_bands.csv",
            "text/csv",
            icon=":material/download:",
            on_click="ignore",
        )
