"""The voters that `Recipe.voters` can name: those of Auto, and further ones that see other structure."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from core.exceptions import InputError
from core.metrics.centroids import compute_centroids
from core.numerics.distances import compute_squared_distances
from core.numerics.pca import RELATIVE_TOLERANCE
from core.numerics.trees import cut_tree
from core.numerics.typing import FloatArray
from core.numerics.ward import compute_ward_tree
from core.pipelines.auto.ensemble import COARSE, MEDIUM, Resolution, Voter, autoscale_values, build_voters
from core.pipelines.auto.whitening import whiten_within_groups

# A voter's name is stored in recipes, so it does not contain the view's title.
STORED_NAME_BY_VIEW_TITLE = {
    "the values as given": "raw",
    "the autoscaled values": "autoscaled",
    "the spectra as measured": "raw",
    "the smoothed spectra after EMSC": "smoothed",
    "the smoothed spectra": "smoothed",
    "the first derivative": "derivative",
    "the smoothed first derivative": "wide_derivative",
    "the second derivative": "second_derivative",
    "the peaks above the baseline": "peaks",
    "the square root of the peaks": "root_peaks",
    "the despiked spectra after SNV": "snv",
    "the logarithm of the spectra": "logarithm",
}
REGION_COUNT = 3
LOW_RESOLUTIONS = (Resolution(3, 8), COARSE)
# A residual is whitened on one neighbour per this many samples, and at least the minimum.
SAMPLES_PER_NEIGHBOUR, MIN_NEIGHBOUR_COUNT = 15, 5
# The voters of a view whose residuals are clustered too.
RESIDUAL_SOURCES = ("full2", "full4", "full5")

_NAME_PATTERN = re.compile(r"(?P<source>(?P<view>\w+)/\w+)(/residual(?P<count>[1-9]\d{0,3}))?")


def build_view_voters(title: str, values: FloatArray, is_spectral: bool) -> dict[str, Voter]:
    """Build Auto's voters of one view, two on few components, and one on each third of the axis.

    Parameters
    ----------
    title, values, is_spectral
        As for `build_voters`.

    Returns
    -------
    dict of str to Voter
        By name, such as "snv/full2", "snv/coarse1" or "snv/region3".
    """
    families = {
        "full": build_voters(title, values, is_spectral),
        "coarse": build_voters(title, values, is_spectral, LOW_RESOLUTIONS),
    }
    if is_spectral:
        families["region"] = [
            voter
            for region in np.array_split(values, REGION_COUNT, axis=1)
            for voter in build_voters(title, autoscale_values(region), is_spectral, (MEDIUM,))
        ]
    return {
        f"{STORED_NAME_BY_VIEW_TITLE[title]}/{family}{number}": voter
        for family, voters in families.items()
        for number, voter in enumerate(voters, start=1)
    }


def build_residual_voters(voters: Mapping[str, Voter], k: int) -> dict[str, Voter]:
    """Cluster what remains of each voter after its `k` centroids are subtracted (Cui, Fern and Dy, 2007).

    Parameters
    ----------
    voters : mapping of str to Voter
        By name.
    k : int

    Returns
    -------
    dict of str to Voter
        By name, such as "snv/full2/residual3". A voter without a residual is omitted.
    """
    residual_voters = {}
    for name, voter in voters.items():
        labels = cut_tree(voter.tree, k)
        residuals = voter.points - compute_centroids(voter.points, labels)[labels]
        if residuals.std() > RELATIVE_TOLERANCE * voter.points.std():
            neighbour_count = max(len(labels) // SAMPLES_PER_NEIGHBOUR, MIN_NEIGHBOUR_COUNT)
            points = whiten_within_groups(residuals, min(neighbour_count, len(labels) - 1))
            tree = compute_ward_tree(compute_squared_distances(points))
            residual_voters[f"{name}/residual{k}"] = replace(voter, points=points, tree=tree, is_plain=False)
    return residual_voters


def build_named_voters(
    names: Iterable[str], view_values: Mapping[str, FloatArray], is_spectral: bool
) -> list[Voter]:
    """Build the voters in `names`.

    Parameters
    ----------
    names : iterable of str
    view_values : mapping of str to ndarray of shape (n_samples, n_features)
        By view title.
    is_spectral : bool

    Returns
    -------
    list of Voter

    Raises
    ------
    InputError
        If a name is not that of a voter of these views.
    """
    titles, voters = {STORED_NAME_BY_VIEW_TITLE[title]: title for title in view_values}, []
    for name in names:
        available: dict[str, Voter] = {}
        if (match := _NAME_PATTERN.fullmatch(name)) and (title := titles.get(match["view"])):
            available = build_view_voters(title, view_values[title], is_spectral)
            if match["count"] and (source := match["source"]) in available:
                available = build_residual_voters({source: available[source]}, int(match["count"]))
        if name not in available:
            raise InputError(f"Auto has no voter {name!r:.60} for these samples. Remove it from voters.")
        voters.append(available[name])
    return voters
