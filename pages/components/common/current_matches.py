"""The library matches of the current result, on the Cluster and Export pages."""

from core.export.matches import Matches
from core.result import Result
from pages.components.common.job_progress import poll_job
from pages.components.common.layout import display_input_errors
from pages.state.data_set import DataSet
from pages.state.interpretation_jobs import start_matching_job
from pages.state.library import get_library_state


def poll_matches(data: DataSet, result: Result) -> Matches | None:
    """Return the matches, or render the progress or the error of the search and return None.

    Parameters
    ----------
    data : DataSet
        The data set.
    result : Result
        The result of the current recipe.

    Returns
    -------
    Matches | None
        Also None if there is no library.
    """
    if (library := get_library_state(data).active) is not None:
        # A correction of the data set's unit can invalidate a library that was accepted.
        with display_input_errors():
            return poll_job(start_matching_job(data, result, library), "Searching the library")
    return None
