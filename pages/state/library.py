"""The library with which a data set's samples and clusters are matched."""

from dataclasses import dataclass

from core.exceptions import InputError
from core.export.matches import check_library
from core.spectra import Spectra
from pages.state.data_set import DataSet

_VIEW_KEY = "library"


@dataclass(frozen=True, eq=False)
class LibraryState:
    """The library of a data set.

    Parameters
    ----------
    active : Spectra | None
        The library that is searched.
    candidate : Spectra | None
        The library that was chosen last. If it was rejected, it is kept so that it can be corrected.
    error : str
        The reason for which `candidate` was rejected, or "".
    """

    active: Spectra | None = None
    candidate: Spectra | None = None
    error: str = ""


def get_library_state(data: DataSet) -> LibraryState:
    """Return the library state of `data`."""
    state: LibraryState = data.views.get(_VIEW_KEY, LibraryState())
    return state


def set_library(data: DataSet, library: Spectra | None) -> None:
    """Choose a library. One that cannot be searched leaves the active library in use.

    Parameters
    ----------
    data : DataSet
        The data set.
    library : Spectra | None
        None removes the library.
    """
    try:
        if library is not None:
            check_library(data.spectra, library)
    except InputError as error:
        data.views[_VIEW_KEY] = LibraryState(get_library_state(data).active, library, str(error))
    else:
        data.views[_VIEW_KEY] = LibraryState(library, library)
