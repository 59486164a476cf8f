"""Bounds-checked reading of numbers from binary files."""

import numpy as np

from core.exceptions import InputError
from core.numerics.typing import FloatArray


def check_length(data: bytes, expected_length: int) -> None:
    """Check that a file is not truncated.

    Parameters
    ----------
    data : bytes
        The file content.
    expected_length : int
        The minimum length in bytes.

    Raises
    ------
    InputError
        If `data` is shorter than `expected_length`.
    """
    if len(data) < expected_length:
        raise InputError(
            f"It is cut short: it has {len(data):,} bytes, and needs at least {expected_length:,}. "
            "Copy or export it again."
        )


def read_array(data: bytes, dtype: str, offset: int, count: int) -> FloatArray:
    """Read consecutive numbers.

    Parameters
    ----------
    data : bytes
        The file content.
    dtype : str
        The stored NumPy type, with its byte order.
    offset : int
        The byte offset of the first number.
    count : int
        The number of values.

    Returns
    -------
    ndarray of shape (count,)
        A float64 copy.

    Raises
    ------
    InputError
        If the array extends past the end of `data`.
    ValueError
        If `count` is negative.
    """
    check_length(data, offset + count * np.dtype(dtype).itemsize)
    with np.errstate(invalid="ignore"):  # Casting a signalling NaN warns.
        return np.ndarray(count, dtype, data, offset).astype(float)


def read_integer(data: bytes, dtype: str, offset: int) -> int:
    """Read one number with `read_array`, as an integer.

    Parameters
    ----------
    data : bytes
        The file content.
    dtype : str
        The stored NumPy type, with its byte order.
    offset : int
        The byte offset.

    Returns
    -------
    int
        The value.
    """
    return int(read_array(data, dtype, offset, 1)[0])
