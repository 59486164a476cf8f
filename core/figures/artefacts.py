"""The figure of an artefact: affected spectra beside unaffected ones."""

import numpy as np
import plotly.graph_objects as go

from core.evaluation.findings import Finding
from core.figures import style
from core.figures.downsampling import downsample_line
from core.figures.spectra import build_shading_trace
from core.figures.style import GREY, SECONDARY, apply_opacity, build_line_trace, escape_text
from core.numerics.axis import compute_band_mask
from core.numerics.missing import interpolate_missing
from core.numerics.typing import BoolArray, FloatArray, IntArray
from core.spectra import Spectra

MAX_LINES_PER_GROUP = 5
# These artefacts are visible only at the width of one band.
_BAND_SHAPE_KINDS = ("shift", "resolution")


def build_artefact_figure(spectra: Spectra, finding: Finding, height: int = 250) -> go.Figure:
    """Plot the spectra with an artefact, and its region.

    Parameters
    ----------
    spectra : Spectra
        The data set.
    finding : Finding
        An artefact of `spectra`.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        Up to `MAX_LINES_PER_GROUP` of the most and of the least affected spectra, around `finding.regions`.
        For a shift or a difference in resolution, the sharpest band scaled from 0 to 1.
    """
    affected_rows, other_rows = _choose_rows(spectra, finding)
    shown = spectra.take(np.concatenate([other_rows, affected_rows]))
    is_band_shape = finding.kind in _BAND_SHAPE_KINDS
    if is_band_shape:
        shown = shown.take_features(_find_sharpest_band(shown))
    elif finding.regions:
        low, high = finding.regions[0][0], finding.regions[-1][1]
        margin = max((high - low) / 2, 0.04 * np.ptp(spectra.axis))
        shown = shown.take_features(compute_band_mask(spectra.axis, ((low - margin, high + margin),)))
    traces = []
    if finding.regions:
        columns = np.flatnonzero(compute_band_mask(shown.axis, finding.regions))
        traces.append(build_shading_trace(shown, columns, SECONDARY) | {"showlegend": False, "opacity": 0.5})
    for index, values in enumerate(_rescale_rows(shown.values) if is_band_shape else shown.values):
        name, colour = ("Affected", SECONDARY) if index >= len(other_rows) else ("Others", GREY)
        traces.append(
            build_line_trace(
                *downsample_line(shown, values, 800),
                apply_opacity(colour, 0.8),
                1.2,
                name=name,
                legendgroup=name,
                showlegend=index in (0, len(other_rows)),
                hovertemplate=f"{escape_text(shown.names[index])}<br>%{{x:.6~g}}: %{{y:.4g}}<extra></extra>",
            )
        )
    return style.build_figure(
        traces,
        height,
        xaxis=style.build_spectral_axis(shown),
        yaxis=style.build_axis("Scaled to the band") if is_band_shape else style.build_value_axis(shown),
        yaxis2={"range": [0, 1], "visible": False, "fixedrange": True, "overlaying": "y"},
    )


def _choose_rows(spectra: Spectra, finding: Finding) -> tuple[IntArray, IntArray]:
    """Return the affected rows with the largest scores, and the unaffected rows with the smallest."""
    assert finding.scores is not None
    sizes = np.abs(finding.scores).max(axis=1)
    order = np.argsort(sizes, kind="stable")
    order = order[~np.isnan(sizes[order])]
    is_affected = np.isin(spectra.names, finding.samples)[order]
    return order[is_affected][-MAX_LINES_PER_GROUP:], order[~is_affected][:MAX_LINES_PER_GROUP]


def _find_sharpest_band(spectra: Spectra) -> BoolArray:
    """Return the columns around the steepest slope of the median spectrum, to 8 times its half width."""
    median = np.median(interpolate_missing(spectra.values, spectra.axis), axis=0)
    slopes = np.diff(median)
    for segment in spectra.segments[1:]:
        slopes[segment.start - 1] = 0
    centre = int(np.abs(slopes).argmax())
    is_steep = slopes / slopes[centre] > 0.5
    distances = np.abs(np.arange(len(median)) - centre)
    half_width = distances[:-1][~is_steep].min(initial=len(median))
    return distances <= max(8 * half_width, 10)


def _rescale_rows(values: FloatArray) -> FloatArray:
    heights = values - np.fmin.reduce(values, axis=1)[:, None]
    return heights / np.fmax(np.fmax.reduce(heights, axis=1), np.finfo(float).tiny)[:, None]
