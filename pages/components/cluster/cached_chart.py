"""Charts of the current result, which are rebuilt only when their inputs change."""

from collections.abc import Callable
from typing import Any

import plotly.graph_objects as go

from core.result import Result
from pages.components.common.widgets import render_chart
from pages.state import keys
from pages.state.data_set import DataSet
from pages.state.workspace import get_workspace


def render_cached_chart(
    data: DataSet,
    result: Result,
    name: str,
    build: Callable[[], go.Figure],
    variant: object = None,
    **options: Any,
) -> None:
    """Render a figure of a result.

    Parameters
    ----------
    data : DataSet
        The data set.
    result : Result
        The result of the current recipe.
    name : str
        The key of the chart.
    build : Callable[[], go.Figure]
        Called if the cache has no figure for these inputs.
    variant : object
        Any further input, such as a display option.
    **options : Any
        Passed to `render_chart`.
    """
    key = keys.compute_result_figure_key(data.key, result, variant)
    render_chart(get_workspace().get_cached(f"figure:{name}", key, build), name, **options)
