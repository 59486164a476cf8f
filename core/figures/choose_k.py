"""Figures for choosing the number of clusters."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from core.evaluation.choose_k import KSurvey
from core.figures import style
from core.figures.style import ACCENT, GREY, SECONDARY, Trace, build_line_trace

_PANELS = [
    ("elbow", "dispersion", "Elbow: variance left within"),
    ("gap", "gap", "Gap statistic"),
    ("silhouette", "silhouette", "Silhouette"),
]


def build_survey_figure(survey: KSurvey, current_k: int, height: int = 300) -> go.Figure:
    """Plot the dispersion, gap statistic and silhouette against k.

    Parameters
    ----------
    survey : KSurvey
        The metrics for each k.
    current_k : int
        The k to mark with a dotted line.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        Three panels. The x of a clicked point is its k.
    """
    table, traces = survey.table, []
    layout: dict[str, Any] = {"shapes": []}
    for panel_index, (rule, column, title) in enumerate(_PANELS):
        suffix = str(panel_index + 1) if panel_index else ""
        axes = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}
        curve = _build_metric_trace(table, column) | axes
        if rule == "gap":
            curve["error_y"] = {"array": table["gap_error"].to_numpy(), "color": GREY, "thickness": 1}
        vote = table[table["k"] == survey.votes[rule]]
        ring = {"symbol": "circle-open", "size": 17, "color": SECONDARY, "line": {"width": 2}}
        legend_entry = {
            "name": "What each rule points to",
            "showlegend": not panel_index,
            "hoverinfo": "skip",
        }
        traces += [
            style.build_marker_trace(vote["k"].tolist(), vote[column].tolist(), ring, **axes, **legend_entry),
            curve,
        ]
        domain = [panel_index * 0.36, panel_index * 0.36 + 0.28]
        layout[f"xaxis{suffix}"] = style.build_axis(
            "k", domain=domain, anchor=axes["yaxis"], dtick=1, tickangle=0
        )
        layout[f"yaxis{suffix}"] = style.build_axis(title, anchor=axes["xaxis"])
        layout["shapes"].append(_build_k_line(current_k, axes["xaxis"]))
    traces.append(build_line_trace([None], [None], GREY, 1, "dot", name="Current k", showlegend=True))
    return style.build_figure(traces, height, **layout)


def build_candidates_figure(
    candidates: pd.DataFrame, column: str, current_k: int, height: int = 260
) -> go.Figure:
    """Plot Auto's score of each candidate k.

    Parameters
    ----------
    candidates : pd.DataFrame
        A table with a column "k".
    column : str
        The column to plot.
    current_k : int
        The k to mark with a dotted line.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        One line. The x of a clicked point is its k.
    """
    axes = {"xaxis": style.build_axis("k", dtick=1), "yaxis": style.build_axis(column.capitalize())}
    return style.build_figure(
        [_build_metric_trace(candidates.sort_values("k"), column)],
        height,
        shapes=[_build_k_line(current_k, "x")],
        **axes,
    )


def _build_metric_trace(table: pd.DataFrame, column: str) -> Trace:
    curve = build_line_trace(
        table["k"].tolist(),
        table[column].to_numpy(),
        ACCENT,
        hovertemplate="k = %{x}: %{y:.3g}<extra></extra>",
    )
    return curve | {"mode": "lines+markers", "marker": {"size": 8, "color": ACCENT}}


def _build_k_line(k: int, x_axis: str) -> dict[str, Any]:
    line = {"color": GREY, "width": 1, "dash": "dot"}
    return {
        "type": "line",
        "xref": x_axis,
        "x0": k,
        "x1": k,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": line,
    }
