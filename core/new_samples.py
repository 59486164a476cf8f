"""Reading the files of new samples for an existing analysis."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from core.exceptions import InputError, SizeLimitError
from core.preprocessing.chain import replay
from core.reading import Corrections, Reading, examine
from core.reading.inference import UNIT_INFERRED_CODE
from core.reading.sources import Source
from core.result import Result
from core.spectra import Spectra

# The fields of `Corrections` that determine how a file is parsed, and that may not apply to another file.
_PARSING_FIELDS = ("sheet", "block", "orientation", "decimal", "name_column", "metadata")
_MAX_SAMPLED_ROW_COUNT = 200


def read_new_samples(
    sources: Sequence[Source],
    result: Result,
    corrections: Corrections | None = None,
    analysed_corrections: Corrections | None = None,
) -> Reading:
    """Read new samples so that `core.assign` can compare them with those of `result`.

    Parameters
    ----------
    sources : sequence of str, path or Upload
        The files, as for `core.read`.
    result : Result
        Supplies the features of a plain table, the unit and the replicate column.
    corrections : Corrections, optional
        The overrides for these files. They always apply.
    analysed_corrections : Corrections, optional
        The overrides of the analysed files. A parsing option applies only if the new files can be read
        with it and then cover the analysed axis. A decimal mark must also bring the values at least as
        close to the analysed ones as the detected mark does. A quantity applies only if the new files
        state none.

    Returns
    -------
    Reading
        The new samples, with the sheet, block and orientation that were read.

    Raises
    ------
    InputError
        If the files cannot be read with `corrections`.
    """
    corrections, inherited = corrections or Corrections(), analysed_corrections or Corrections()
    if feature_names := result.spectra.feature_names:
        features = corrections.features or feature_names
        corrections = replace(corrections, kind=corrections.kind or "table", features=features)
    best: Reading | None = None
    for candidate in _generate_candidates(corrections, inherited):
        if (reading := _read_if_compatible(sources, result, candidate, inherited)) is None:
            continue
        if candidate.decimal != corrections.decimal:
            # The wrong decimal mark is not an error: it scales some of the values by 1000.
            detected = _read_if_compatible(sources, result, replace(candidate, decimal=None), inherited)
            readings = filter(None, (reading, detected))
            reading = min(
                readings, key=lambda item: _compute_magnitude_distance(item.spectra, result.spectra)
            )
        # An option that suits only some files of a batch makes the reader exclude the others.
        if best is None or len(reading.files) > len(best.files):
            best = reading
        if len(best.files) >= len(sources):
            break
    return best or _read_with_defaults(sources, result.spectra, corrections, inherited)


def _generate_candidates(corrections: Corrections, inherited: Corrections) -> Iterator[Corrections]:
    """Yield `corrections` with each subset of the inherited parsing options, the largest subset first."""
    names = [name for name in _PARSING_FIELDS if getattr(inherited, name) and not getattr(corrections, name)]
    if not names:
        return
    for size in range(len(names), -1, -1):
        for subset in combinations(names, size):
            yield replace(corrections, **{name: getattr(inherited, name) for name in subset})


def _read_with_defaults(
    sources: Sequence[Source], analysed: Spectra, corrections: Corrections, inherited: Corrections
) -> Reading:
    reading = examine(sources, corrections)
    spectra = reading.spectra
    if (
        corrections.unit is None
        and analysed.unit
        and (not spectra.unit or any(notice.code == UNIT_INFERRED_CODE for notice in spectra.notices))
    ):
        notices = tuple(notice for notice in spectra.notices if notice.code != UNIT_INFERRED_CODE)
        spectra = replace(spectra, unit=analysed.unit, notices=notices)
    if corrections.quantity is None and inherited.quantity and not spectra.quantity:
        spectra = replace(spectra, quantity=inherited.quantity)
    if corrections.group is None and (analysed.group is None or analysed.group in spectra.samples):
        spectra = replace(spectra, group=analysed.group)
    return replace(reading, spectra=spectra)


def _read_if_compatible(
    sources: Sequence[Source], result: Result, corrections: Corrections, inherited: Corrections
) -> Reading | None:
    """Return None if reading fails, the analysed axis is not covered, or the fitted steps leave no sample."""
    try:
        reading = _read_with_defaults(sources, result.spectra, corrections, inherited)
        replay(result.prepared, reading.spectra)
    except SizeLimitError:
        raise
    except InputError:
        return None
    return reading


def _compute_magnitude_distance(spectra: Spectra, analysed: Spectra) -> float:
    """The mean difference between the percentiles of log(1 + |value|) of two data sets."""
    first, second = (
        np.nanpercentile(np.log1p(np.abs(data.values[:_MAX_SAMPLED_ROW_COUNT])), np.arange(101))
        for data in (spectra, analysed)
    )
    return float(np.abs(first - second).mean())
