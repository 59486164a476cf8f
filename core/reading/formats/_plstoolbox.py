"""The DataSet object of PLS_Toolbox, which WITec also exports, as pymatreader returns it."""

from typing import Any

import numpy as np

from core.exceptions import InputError
from core.notices import Notice
from core.numerics.typing import FloatArray, IntArray
from core.reading.model import FileContents, SpectraBlock
from core.reading.tabular import header_keywords
from core.spectra import NAME_COLUMN
from core.utils.text import format_count

_MODE_COUNT = 2


def is_dataset(value: Any) -> bool:
    """Return whether the MATLAB variable `value` has the fields of a DataSet object."""
    return isinstance(value, dict) and {"data", "axisscale"} <= value.keys()


def convert_to_column(value: Any, sample_count: int) -> list[Any] | None:
    """Convert a MATLAB vector, cell array or character matrix to a sample column.

    Parameters
    ----------
    value : Any
        The variable.
    sample_count : int
        The required length.

    Returns
    -------
    list or None
        None unless `value` consists of `sample_count` real scalars or strings.
    """
    if (
        not (isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim == 1))
        or len(value) != sample_count
        or not all(not np.iscomplexobj(cell) and np.isscalar(cell) for cell in value)
    ):
        return None
    cells = [cell.strip() if isinstance(cell, str) else float(cell) for cell in value]
    return [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells]


def read_dataset(dataset: dict[str, Any]) -> FileContents:
    """Read the samples and variables that a DataSet object includes.

    Parameters
    ----------
    dataset : dict
        The fields of the object.

    Returns
    -------
    FileContents
        The spectra, with positions for an image.

    Raises
    ------
    InputError
        If the data has more than two modes.
    """
    values = np.atleast_2d(dataset["data"]).astype(float)
    if values.ndim > _MODE_COUNT:
        raise InputError("Its data set has more than two modes. Unfold it to samples by variables.")
    sample_count, point_count = values.shape
    columns: dict[str, list[Any]] = {}
    for field, default in (("label", NAME_COLUMN), ("class", "class"), ("axisscale", "scale")):
        for cells, title in _list_mode_sets(dataset.get(field), mode=0):
            if column := convert_to_column(cells, sample_count):
                is_name = default == NAME_COLUMN and NAME_COLUMN not in columns
                columns[default if is_name else title or default] = column
    axis, axis_title = _find_scale(dataset["axisscale"], 1, point_count)
    unit = "point" if axis is None else header_keywords.parse_unit(axis_title)
    axis = np.arange(1.0, point_count + 1) if axis is None else axis
    positions = _compute_positions(dataset, sample_count)
    rows, points = (_find_included(dataset, mode, length) for mode, length in enumerate(values.shape))
    notices = []
    if len(rows) < sample_count:
        columns.setdefault(NAME_COLUMN, [str(row + 1) for row in range(sample_count)])
    if (len(rows), len(points)) != values.shape:
        text = (
            f"Left out {format_count(sample_count - len(rows), 'sample')} and "
            f"{format_count(point_count - len(points), 'variable')} that the data set marks as excluded."
        )
        notices.append(Notice("marked_as_excluded", text))
    part = SpectraBlock(
        values[np.ix_(rows, points)],
        axis[points],
        {name: [cells[row] for row in rows] for name, cells in columns.items()},
        unit,
        positions=None if positions is None else positions[rows],
    )
    return FileContents([part], notices=notices)


def _find_included(dataset: dict[str, Any], mode: int, length: int) -> IntArray:
    """Return the indices of `mode` in the field "include" ("includ" in old versions), or all of them."""
    field = dataset.get("include", dataset.get("includ"))
    numbers = field[mode] if isinstance(field, list) and len(field) > mode else []
    numbers = numbers[0] if isinstance(numbers, list) and numbers else numbers
    return (
        np.intersect1d(np.asarray(numbers, dtype=int) - 1, np.arange(length))
        if np.size(numbers)
        else np.arange(length)
    )


def _compute_positions(dataset: dict[str, Any], sample_count: int) -> FloatArray | None:
    """Return x and y for an image of `imagesize` (rows, columns), which is unfolded column by column."""
    shape = np.ravel(dataset.get("imagesize", ())).astype(int)
    if len(shape) != 2 or shape.prod() != sample_count:
        return None
    coordinates = []
    for mode, indices in enumerate(np.unravel_index(np.arange(sample_count), shape, order="F")):
        scale, _ = _find_scale(dataset.get("imageaxisscale"), mode, shape[mode])
        coordinates.append(indices if scale is None else scale[indices])
    return np.column_stack(coordinates[::-1]).astype(float)


def _find_scale(field: Any, mode: int, length: int) -> tuple[FloatArray | None, str]:
    """Return the first numeric set of `mode` that has `length` values, and its title."""
    for cells, title in _list_mode_sets(field, mode):
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu" and cells.shape == (length,):
            return cells.astype(float), title
    return None, ""


def _list_mode_sets(field: Any, mode: int) -> list[tuple[Any, str]]:
    """Return the (values, title) pairs of `mode`, from a cell array of shape mode x 2 x set."""
    if not isinstance(field, list) or len(field) <= mode:
        return []
    if len(field) % (2 * _MODE_COUNT) == 0:
        # pymatreader flattens a version 7.3 cell array in column-major order.
        values, titles = field[mode :: 2 * _MODE_COUNT], field[mode + _MODE_COUNT :: 2 * _MODE_COUNT]
    elif isinstance(field[mode], list) and len(field[mode]) == 2:
        values, titles = field[mode]
    else:
        return []
    pairs = zip(values, titles, strict=True) if isinstance(titles, list) else [(values, titles)]
    return [(cells, title if isinstance(title, str) else "") for cells, title in pairs]
