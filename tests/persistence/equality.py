"""Deep equality of results."""

import dataclasses

import numpy as np
import pandas as pd

from core.base import Method
from core.notices import Notice


def assert_same(actual, expected):
    """Compare every dataclass field recursively, so that an unsaved field fails."""
    if isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(actual, expected)
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected, check_dtype=not expected.empty)
    elif isinstance(expected, Method):
        assert vars(actual).keys() == vars(expected).keys()
        assert_same(tuple(vars(actual)[name] for name in vars(expected)), tuple(vars(expected).values()))
    elif dataclasses.is_dataclass(expected):
        for field in dataclasses.fields(expected):
            assert_same(getattr(actual, field.name), getattr(expected, field.name))
    elif isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_same(tuple(actual.values()), tuple(expected.values()))
    elif isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        assert actual == expected or (actual != actual and expected != expected)
        if isinstance(expected, Notice):
            assert (actual.code, actual.severity) == (expected.code, expected.severity)
