"""Transfer of files from a Streamlit uploader to the workspace."""

from collections.abc import Iterable

from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.exceptions import SizeLimitError
from core.persistence import is_saved_analysis
from core.reading import Upload
from core.reading.sources import compute_natural_sort_key
from core.utils.limits import MAX_UPLOAD_MB


def consume_uploads(files: Iterable[UploadedFile]) -> tuple[Upload, ...]:
    """Take the files from an uploader and release Streamlit's copies, which would stay until a reload.

    Parameters
    ----------
    files : iterable of UploadedFile
        The value of the uploader.

    Returns
    -------
    tuple of Upload
        The files, in the natural order of their names.

    Raises
    ------
    SizeLimitError
        If a file other than a saved analysis exceeds `MAX_UPLOAD_MB`.
    """
    files = sorted(files, key=lambda file: compute_natural_sort_key(file.name))
    context = get_script_run_ctx()
    if context and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
        for file in files:
            context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)
    uploads = tuple(Upload(file.name, file.getvalue()) for file in files)
    for upload in uploads:
        if len(upload.data) > MAX_UPLOAD_MB * 2**20 and not is_saved_analysis(upload.name, upload.data):
            raise SizeLimitError(
                f"{upload.name} is larger than the limit of {MAX_UPLOAD_MB:,} MB for a data file. "
                "Export fewer spectra or a narrower range."
            )
    return uploads
