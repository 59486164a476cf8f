"""The entry points that read files as one data set."""

import os
import posixpath
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from core.exceptions import InputError, SizeLimitError
from core.notices import Notice
from core.reading.combine import combine_parts, normalize_part
from core.reading.dispatch import group_companions, read_file
from core.reading.inference import infer_roles, infer_unit
from core.reading.joining import join_if_metadata
from core.reading.model import Corrections, Exclusion, FileContents, Reading, Upload
from core.reading.sources import Source, collect_sources
from core.reading.tabular.layout_cache import LayoutCache
from core.spectra import Spectra
from core.utils.limits import check_size
from core.utils.text import format_count, format_list

_MAX_EXCLUSION_NOTICE_COUNT = 10
_MAX_METADATA_CANDIDATE_COUNT = 50


def read(
    source: Source | Iterable[Source],
    label: str | None = None,
    *,
    group: str | None = None,
    **corrections: Any,
) -> Spectra:
    """Read a file, a directory, a zip or an `Upload`, or a list of them, as one data set.

    Parameters
    ----------
    source : str, path, Upload or an iterable of them
        The input files.
    label, group : str, optional
        The columns of known classes and of replicate groups. None infers the column; "" selects none.
    **corrections
        The other fields of `Corrections`.

    Returns
    -------
    Spectra
        The data set. `Spectra.notices` lists what was inferred, changed or left out.

    Raises
    ------
    InputError
        If no file can be read, or the files cannot be combined.
    """
    return examine(source, Corrections(label=label, group=group, **corrections)).spectra


def examine(source: Source | Iterable[Source], corrections: Corrections | None = None) -> Reading:
    """Read files like `read`, and also return the detected layout.

    Parameters
    ----------
    source : str, path, Upload or an iterable of them
        Files, directories or zip archives.
    corrections : Corrections, optional
        Overrides of what is inferred.

    Returns
    -------
    Reading
        The data set, the layout of its first file, and the paths of the files used.

    Raises
    ------
    InputError
        If no file can be read, or the files cannot be combined.
    """
    corrections = corrections or Corrections()
    files = group_companions(
        collect_sources([source] if isinstance(source, str | os.PathLike | Upload) else source)
    )
    file_contents, failures = _read_files(files, corrections)
    if len(files) == 1 and failures:
        raise InputError(f"{failures[0].files[0]}: {failures[0].reason}")
    if not file_contents:
        first = failures[0]
        raise InputError(f"None of the {len(files):,} files could be read. {first.files[0]}: {first.reason}")
    exclusions = list(failures)
    parts = [part for contents in file_contents for part in contents.parts]
    spectra, parts, name_column = combine_parts(parts, corrections, exclusions)
    used_paths = dict.fromkeys(part.file for part in parts)
    used_contents = [contents for contents in file_contents if contents.parts[0].file in used_paths]
    file_contents = used_contents or file_contents
    spectra, joined = _join_metadata(spectra, [file for file, _ in files if str(file.path) not in used_paths])
    notices = (
        *_format_exclusions(exclusions, joined, set(used_paths)),
        *_merge_file_notices(file_contents, len(files) > 1),
        *spectra.notices,
    )
    spectra = replace(spectra, name=_derive_data_set_name(list(used_paths)), notices=notices)
    spectra = infer_roles(infer_unit(spectra, corrections), corrections)
    return Reading(spectra, file_contents[0].layout, tuple(used_paths), name_column)


def _join_metadata(spectra: Spectra, unused_files: list[Upload]) -> tuple[Spectra, set[str]]:
    """Join the metadata tables among `unused_files`. Returns the data set and the paths of those tables."""
    paths = set()
    shallowest_first = sorted(unused_files, key=lambda file: len(file.path.parts))
    for file in shallowest_first[:_MAX_METADATA_CANDIDATE_COUNT]:
        if (joined := join_if_metadata(spectra, file)) is not None:
            spectra = joined
            paths.add(str(file.path))
    return spectra, paths


def _read_files(
    files: list[tuple[Upload, list[Upload]]], corrections: Corrections
) -> tuple[list[FileContents], list[Exclusion]]:
    """Return the contents of the readable files, and an exclusion for each of the others."""
    file_contents: list[FileContents] = []
    failures: list[Exclusion] = []
    layout_cache: LayoutCache | None = None
    spectrum_count = value_count = 0
    for file, companions in files:
        try:
            cached_contents = layout_cache.read_file(file) if layout_cache else None
            contents = cached_contents or read_file(file, companions, corrections)
            contents.notices += [notice for part in contents.parts for notice in normalize_part(part)]
        except SizeLimitError:
            raise
        except InputError as error:
            failures.append(Exclusion((str(file.path),), str(error).removeprefix(f"{file.path}: ")))
            continue
        if not cached_contents and len(files) > 1:
            layout_cache = LayoutCache.from_file(file, contents) or layout_cache
        file_contents.append(contents)
        spectrum_count += sum(len(part.values) for part in contents.parts)
        value_count += sum(part.values.size for part in contents.parts)
        check_size(spectra=spectrum_count, values=value_count)
    return file_contents, failures


def _format_exclusions(
    exclusions: list[Exclusion], joined_files: set[str], used_files: set[str]
) -> list[Notice]:
    remaining = [
        ([f"some spectra of {file}" if file in used_files else file for file in files], exclusion.reason)
        for exclusion in exclusions
        if (files := [file for file in exclusion.files if file not in joined_files])
    ]
    shown, overflow = remaining[:_MAX_EXCLUSION_NOTICE_COUNT], remaining[_MAX_EXCLUSION_NOTICE_COUNT:]
    texts = [f"Left out {format_list(files)}: {reason}" for files, reason in shown]
    if names := [file for files, _ in overflow for file in files]:
        texts.append(f"Left out {format_count(len(names), 'more file')}: {format_list(names, 50)}.")
    return [Notice("files_excluded", text, "warning") for text in texts]


def _merge_file_notices(file_contents: list[FileContents], prefix_paths: bool) -> list[Notice]:
    """Return each distinct notice once; if `prefix_paths`, after the paths of the files that produced it."""
    files_by_notice: dict[Notice, dict[str, None]] = {}
    for contents in file_contents:
        for notice in contents.notices:
            files_by_notice.setdefault(notice, {})[contents.parts[0].file] = None
    return [
        notice.add_prefix(f"{format_list(files, 3)}: ") if prefix_paths else notice
        for notice, files in files_by_notice.items()
    ]


def _derive_data_set_name(files: list[str]) -> str:
    """Return the stem of a single file, or else the name of the files' common directory."""
    paths = [PurePosixPath(file) for file in files]
    if len(paths) == 1:
        return paths[0].stem
    common_directory = PurePosixPath(posixpath.commonpath([str(path.parent).lstrip("/") for path in paths]))
    return common_directory.name or f"{len(paths):,} files"
