"""The minimum spacing between selected features."""

import numpy as np

from core.numerics.typing import BoolArray, FloatArray, IntArray

# The relative tolerance within which a distance equals the minimum spacing.
_SPACING_TOLERANCE = 1e-9


def find_conflicts(axis: FloatArray, feature: int, min_spacing: float) -> BoolArray:
    """Find the features that cannot be selected together with one feature.

    Parameters
    ----------
    axis : ndarray of shape (n_features,)
    feature : int
        The index of a selected feature.
    min_spacing : float
        In axis units.

    Returns
    -------
    ndarray of bool, shape (n_features,)
        True for `feature`, and for each feature that is nearer to it than `min_spacing`.
    """
    is_conflict = np.abs(axis - axis[feature]) < min_spacing * (1 - _SPACING_TOLERANCE)
    is_conflict[feature] = True
    return is_conflict


def enforce_spacing(axis: FloatArray, features: IntArray, min_spacing: float) -> IntArray:
    """Remove each feature that is nearer than `min_spacing` to an earlier one that was kept.

    Parameters
    ----------
    axis : ndarray of shape (n_features,)
    features : ndarray of int
        Feature indices, in order of priority.
    min_spacing : float
        In axis units. 0 keeps every feature.

    Returns
    -------
    ndarray of int
        The kept indices, in the order of `features`.
    """
    if not min_spacing:
        return features
    is_blocked, kept = np.zeros(len(axis), dtype=bool), []
    for feature in features.tolist():
        if not is_blocked[feature]:
            kept.append(feature)
            is_blocked |= find_conflicts(axis, feature, min_spacing)
    return np.array(kept, dtype=features.dtype)
