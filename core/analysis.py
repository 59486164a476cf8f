"""The entry points from spectra and a recipe to a result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from core.evaluation.artefacts.unrepaired import build_artefact_notice, find_unrepaired_artefacts
from core.pipelines import create_pipeline
from core.recipe import Recipe
from core.result import Result
from core.spectra import Spectra
from core.stages import Stages
from core.utils.progress import ProgressCallback, ignore_progress


def run(
    spectra: Spectra,
    recipe: Recipe | None = None,
    *,
    progress: ProgressCallback = ignore_progress,
    stages: Stages | None = None,
) -> Result:
    """Preprocess, select features and cluster.

    Parameters
    ----------
    spectra : Spectra
    recipe : Recipe, optional
        None is `Recipe()`.
    progress : callable
        Receives a `Progress`, whose `partial` is the curve so far. It returns True to stop and keep the
        partial result, or raises `StoppedError` to cancel.
    stages : Stages, optional
        A cache. Calls that share one compute their common stages once.

    Returns
    -------
    Result
        Its `notices` include a warning for each artefact that the recipe does not repair.

    Raises
    ------
    InputError
        If the recipe cannot be applied to the spectra.
    StoppedError
        If `progress` requests a stop and there is no partial result.
    """
    return add_artefact_notices(create_pipeline(spectra, recipe or Recipe(), stages, progress).run(), stages)


def add_artefact_notices(result: Result, stages: Stages | None = None) -> Result:
    """Append a warning for each artefact that the recipe does not repair.

    Parameters
    ----------
    result : Result
        The output of `Pipeline.run`. Resamples and null draws omit this check.
    stages : Stages, optional
        A cache of the check.

    Returns
    -------
    Result
    """
    findings = find_unrepaired_artefacts(result, stages)
    notices = [build_artefact_notice(finding, result.clusters) for finding in findings]
    return replace(result, notices=(*result.notices, *notices)) if notices else result


def auto(
    spectra: Spectra,
    k: int | Literal["labels"] | None = None,
    *,
    known: Mapping[str, str] | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> Result:
    """Cluster with automatic preprocessing and bands. The labels only score the result.

    Parameters
    ----------
    spectra : Spectra
    k : int or "labels", optional
        The number of clusters. None proposes one, and "labels" is the number of classes.
    known : mapping of str to str, optional
        The class of a few samples, by sample name. k is at least the number of these classes, their clusters
        take their names, and the scores leave the samples out.
    seed : int
        Affects only data that is large enough to be subsampled.
    progress : callable
        As for `run`.

    Returns
    -------
    Result
        Its `account` describes the choices.

    Raises
    ------
    InputError
        If there are fewer than 3 samples, or too few distinct ones for `k`. If `known` names no sample of
        `spectra`, or gives identical spectra different classes.
    StoppedError
        If `progress` requests a stop.
    """
    return run(
        spectra, Recipe(auto=True, k=k, seed=seed, known=() if known is None else known), progress=progress
    )
