"""Selection among the graphs of a WITec project, which openreadout lists as traces."""

import re
from collections import Counter
from typing import Any

_SPECTRAL_AXIS = re.compile("raman|wave|energy")


def make_names_unique(traces: list[dict[str, Any]]) -> None:
    """Append the trace number to each name that several graphs share, so that each can be selected.

    Parameters
    ----------
    traces : list of dict
        The traces to modify.
    """
    name_counts = Counter(trace.get("name") for trace in traces)
    for trace in traces:
        if trace.get("name") and name_counts[trace["name"]] > 1:
            trace["name"] += f" ({trace['index'] + 1})"


def select_graphs(traces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Select the scan with the most spectra or, without a scan, the spectra with the most frequent axis.

    Parameters
    ----------
    traces : list of dict
        The graphs, which can include histograms and cross sections.

    Returns
    -------
    list of dict
        The selected traces.
    """
    spectral = [t for t in traces if _SPECTRAL_AXIS.search(t["extra"]["axis"].get("quantity", ""))] or traces
    largest = max(spectral, key=lambda trace: (trace["sweep_count"], trace["sample_count"]))
    if largest["sweep_count"] > 1:
        return [largest]
    traces_by_axis: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for trace in spectral:
        key = tuple(map(trace["extra"]["axis"].get, ("unit", "first", "last", "size")))
        traces_by_axis.setdefault(key, []).append(trace)
    return max(traces_by_axis.values(), key=lambda group: (len(group), group[0]["sample_count"]))
