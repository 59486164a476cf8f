"""Selection among the alternative signals of an instrument file."""

from collections.abc import Mapping

import numpy as np

from core.notices import Notice
from core.numerics.typing import FloatArray
from core.reading.model import FileContents, Layout, SpectraBlock
from core.reading.tabular.header_keywords import find_name
from core.utils.text import format_list


def select_block(blocks: Mapping[str, SpectraBlock], requested_name: str | None) -> FileContents:
    """Select one signal, and report the others in a notice.

    Parameters
    ----------
    blocks : mapping of str to SpectraBlock
        The signals by name. The first is the default.
    requested_name : str or None
        The value of `Corrections.block`.

    Returns
    -------
    FileContents
        The selected signal.

    Raises
    ------
    InputError
        If no signal is called `requested_name`.
    """
    name = find_name(requested_name, blocks, "block") if requested_name else next(iter(blocks))
    contents = FileContents([blocks[name]], Layout(block=name, blocks=tuple(blocks)))
    if omitted_names := [other for other in blocks if other != name]:
        text = f"Took the block {name}, and left out {format_list(omitted_names)}."
        contents.notices.append(Notice("block_selected", text))
    return contents


def divide_by_reference(sample: FloatArray, reference: FloatArray) -> FloatArray:
    """Compute the ratio of a sample signal to a reference signal.

    Parameters
    ----------
    sample : ndarray of shape (n_samples, n_points)
        The sample counts.
    reference : ndarray
        The reference counts, broadcastable to `sample`.

    Returns
    -------
    ndarray of shape (n_samples, n_points)
        The ratio; NaN where `reference` is 0.
    """
    return sample / np.where(reference == 0, np.nan, reference)
