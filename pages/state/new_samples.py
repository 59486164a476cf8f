"""Reading new samples, and assigning them to the clusters of the current result."""

import secrets
from dataclasses import dataclass, field

from core.assignment import Assignment, assign
from core.new_samples import read_new_samples
from core.reading import Corrections, Reading, Upload
from core.result import Result
from core.spectra import Spectra
from pages.state import keys
from pages.state.data_set import DataSet
from pages.state.workspace import get_workspace


@dataclass
class NewSampleUpload:
    """One upload of new samples.

    Parameters
    ----------
    files : tuple[Upload, ...]
        The uploaded files.
    corrections : Corrections
        Overrides of what the reader detects.
    reading : Reading | None
        The latest successful reading.
    id : str
        Identifies the upload in cache keys.
    """

    files: tuple[Upload, ...]
    corrections: Corrections = field(default_factory=Corrections)
    reading: Reading | None = None
    id: str = field(default_factory=secrets.token_hex)


def read_upload(data: DataSet, result: Result, upload: NewSampleUpload) -> Reading:
    """Return the cached reading of new samples, and store it in `upload`.

    Parameters
    ----------
    data : DataSet
        The data set.
    result : Result
        The result of the current recipe.
    upload : NewSampleUpload
        The files and their corrections.

    Returns
    -------
    Reading

    Raises
    ------
    InputError
        If the files are unreadable.
    """
    key = keys.compute_new_samples_key(data.key, upload.id, data.corrections, upload.corrections)
    upload.reading = get_workspace().get_cached(
        "new samples:reading",
        key,
        lambda: read_new_samples(upload.files, result, upload.corrections, data.corrections),
    )
    return upload.reading


def assign_samples(data: DataSet, result: Result, spectra: Spectra) -> Assignment:
    """Return the cached assignment of new samples.

    Parameters
    ----------
    data : DataSet
        The data set.
    result : Result
        The result of the current recipe.
    spectra : Spectra
        The new samples.

    Returns
    -------
    Assignment

    Raises
    ------
    InputError
        If their axis does not cover that of the result.
    """
    key = keys.compute_assignment_key(data.key, result, spectra)
    return get_workspace().get_cached("assignment", key, lambda: assign(result, spectra))
