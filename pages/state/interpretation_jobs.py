"""The background jobs that explain the current result and search its library."""

from core.export.matches import Matches, search_matches
from core.interpretation import Explanation, explain
from core.result import Result
from core.spectra import Spectra
from pages.state import keys
from pages.state.data_set import DataSet
from pages.state.jobs import Job
from pages.state.workspace import get_workspace


def start_explanation_job(data: DataSet, result: Result) -> Job[Explanation]:
    """Return the job that finds the peaks, factors and suspect labels.

    Parameters
    ----------
    data : DataSet
        The data set.
    result : Result
        The result of the current recipe.

    Returns
    -------
    Job[Explanation]
    """
    key = keys.compute_clusters_key(data.key, result)
    return get_workspace().start_job("explanation", key, lambda _: explain(result))


def start_matching_job(data: DataSet, result: Result, library: Spectra) -> Job[Matches]:
    """Return the job that searches a library for the samples and the clusters.

    Parameters
    ----------
    data : DataSet
        The data set.
    result : Result
        The result of the current recipe.
    library : Spectra
        The active library.

    Returns
    -------
    Job[Matches]
    """
    key = keys.compute_clusters_key(data.key, result, (library.name, keys.compute_spectra_key(library)))
    return get_workspace().start_job("matches", key, lambda _: search_matches(result, library))
