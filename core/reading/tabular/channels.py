"""Exports whose columns are stages of one measurement (dark, reference, raw, absorbance), not samples."""

import re
from dataclasses import replace

import numpy as np

from core.notices import Notice
from core.reading.model import Layout
from core.reading.tabular.axes import AxisLine
from core.reading.tabular.grid import Grid
from core.reading.tabular.header_keywords import find_name, normalize_name
from core.utils.text import format_list

# What can follow a common word such as "raw" or "dark" in the title of a stage, unlike "raw cocoa".
_SUFFIX_REGEX = (
    r"(?:[^a-z(\[]|data|spectrum|signal|counts?|current|intensity|ref(erence)?|scan|mode|values?|a\.?u|cps"
    r"|[(\[].*)*$"
)
# In order of preference: the most processed signal first.
_STAGE_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"absorbance|abs\b",
        r"transmi|% ?t",
        r"reflect|% ?r|tgt\.?/ref",
        rf"(dark |background |scope )?(subtracted|corrected)|processed{_SUFFIX_REGEX}",
        r"((absolute|relative) )?(ir)?radiance",
        r"photon",
        rf"(raw|sample|scope|signal|target){_SUFFIX_REGEX}|intensity|counts|.*\(target\)",
    )
]
_BACKGROUND_PATTERN = re.compile(
    rf"(dark|white|background|ref(erence)?){_SUFFIX_REGEX}|.*\((ref\.?|reference)\).*"
)
# A column with one of these titles is never a sample, so it identifies the others as stages.
_ROLE_PATTERN = re.compile(
    r"(dark( current| spectrum| counts)?|white ref(erence)?|target)( ?[(\[].*)?"
    r"|.*\((ref\.?|reference|target)\)"
)
# Ocean Optics titles its columns with initials, after W for the wavelength.
_INITIALS = {"D": "Dark", "R": "Reference", "S": "Sample", "P": "Processed"}


def expand_initials(axis: AxisLine, signals: dict[int, str]) -> tuple[AxisLine, dict[int, str]]:
    """Replace the titles W, D, R, S and P by the words that they abbreviate.

    Parameters
    ----------
    axis : AxisLine
        The axis.
    signals : dict[int, str]
        The title of each signal, by row index.

    Returns
    -------
    tuple[AxisLine, dict[int, str]]
        The arguments, which are unchanged unless every title ends in such an initial.
    """
    if axis.title.rpartition(" ")[2] != "W":
        return axis, signals
    initials = {row: title.rpartition(" ")[2] for row, title in signals.items()}
    if not set(initials.values()) <= set(_INITIALS):
        return axis, signals
    return replace(axis, title="Wavelength"), {row: _INITIALS[initial] for row, initial in initials.items()}


def choose_channel(
    transposed: Grid, axis: AxisLine, signals: dict[int, str], requested_block: str | None
) -> tuple[dict[int, str], Layout, list[Notice]]:
    """Select one processing stage, if the signals are stages of a measurement and not samples.

    Parameters
    ----------
    transposed : Grid
        The transposed grid, with one signal per row.
    axis : AxisLine
        The axis row of `transposed`.
    signals : dict[int, str]
        The title of each signal, by row index.
    requested_block : str | None
        The name of the stage to select. None selects the most processed one that was computed.

    Returns
    -------
    tuple[dict[int, str], Layout, list[Notice]]
        The selected signals (all of them if they are samples), the available blocks, and a notice of the
        selection.

    Raises
    ------
    InputError
        If the signals are stages and none is named `requested_block`.
    """
    channels = {row: re.sub(r" *#\d+", "", title) for row, title in signals.items()}
    names = list(dict.fromkeys(channels.values()))
    keys = {name: normalize_name(name) for name in names}
    backgrounds = [name for name in names if _BACKGROUND_PATTERN.fullmatch(keys[name])]
    stages = {
        name: rank
        for name in names
        if name not in backgrounds and (rank := _get_stage_rank(keys[name])) is not None
    }
    other_count = len(names) - len(stages) - len(backgrounds)
    role_count = sum(bool(_ROLE_PATTERN.fullmatch(keys[name])) for name in [*stages, *backgrounds])
    is_repeated = len(set(stages.values())) < len(stages) and role_count < 3
    # "ABS, Reference" may be two plastics, and "Sample, Reference" two samples.
    is_processed = len(stages) > 1 and min(stages.values()) < len(_STAGE_PATTERNS) - 1
    has_backgrounds = len(backgrounds) > (0 if role_count else 1)
    if is_repeated or other_count > len(names) / 4 or not (is_processed or (stages and has_backgrounds)):
        # "Dark, Milk, White" are samples, but no sample is named "Dark" beside one named "Reference".
        has_dark_and_reference = all(
            any(word in keys[name] for name in backgrounds) for word in ("dark", "ref")
        )
        if not has_dark_and_reference or len(names) == len(backgrounds):
            return signals, Layout(), []
        samples = {row: title for row, title in signals.items() if channels[row] not in backgrounds}
        message = f"Left out the columns {format_list(backgrounds)}, which are not samples."
        return samples, Layout(), [Notice("background_columns_ignored", message)]
    # Instruments export a stage that was not computed as a column of zeros, ones or 100%.
    computed_names = {
        name
        for row, name in channels.items()
        if np.ptp(values := transposed.numbers[row, axis.columns]) != 0 or values[0] not in (0, 1, 100)
    }
    block = min(stages, key=lambda name: (name not in computed_names, stages[name]))
    block = find_name(requested_block, names, "block") if requested_block else block
    omitted = format_list(name for name in names if name != block)
    notice = Notice("channel_selected", f"Took the column {block}, and left out {omitted}.")
    selected_signals = {row: title for row, title in signals.items() if channels[row] == block}
    return selected_signals, Layout(block=block, blocks=tuple(names)), [notice]


def _get_stage_rank(normalized_name: str) -> int | None:
    return next(
        (rank for rank, pattern in enumerate(_STAGE_PATTERNS) if pattern.match(normalized_name)), None
    )
