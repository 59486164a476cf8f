"""A spectrum with a library hit, and their residual."""

import plotly.graph_objects as go

from core.figures import style
from core.figures.downsampling import downsample_line
from core.figures.style import ACCENT, GREY, SECONDARY, build_line_trace, escape_text
from core.matching import LibrarySearch


def build_hit_figure(
    search: LibrarySearch, row: int, name: str, rank: int = 1, height: int = 320
) -> go.Figure:
    """Plot a query and one of its hits, above the residual.

    Parameters
    ----------
    search : LibrarySearch
        The library search.
    row : int
        The row of the query.
    name : str
        The query's legend entry, not escaped.
    rank : int
        The rank of the hit, from 1.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    hit = search.hits[search.hits["row"] == row].iloc[rank - 1]
    overlay = search.build_overlay(row, hit["library_row"])
    query, hit_name = overlay.query, f"{hit['label']}: {hit['library_sample']} ({hit['score']:.2f})"
    traces = [
        build_line_trace(
            *downsample_line(query, values),
            colour,
            1.3,
            name=escape_text(text),
            showlegend=axis == "y",
            yaxis=axis,
        )
        for values, colour, text, axis in (
            (query.values[0], ACCENT, name, "y"),
            (overlay.hit, SECONDARY, hit_name, "y"),
            (overlay.residual, GREY, "Residual", "y2"),
        )
    ]
    return style.build_figure(
        traces,
        height,
        xaxis=style.build_spectral_axis(query) | {"anchor": "y2"},
        yaxis=style.build_value_axis(query) | {"domain": [0.33, 1]},
        yaxis2=style.build_axis("Residual", domain=[0, 0.27], nticks=3, exponentformat="power"),
    )
