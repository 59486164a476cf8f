"""Format discovery, detection order and companion files."""

import sys

import numpy as np
import pytest

from core import InputError, read
from core.reading import Upload, examine, formats
from core.reading.dispatch import find_companion_paths, load_formats

TILED_FORMAT_SOURCE = """
from itertools import count, takewhile

import numpy as np

from core.reading.file_format import FileFormat
from core.reading.model import FileContents, SpectraBlock


def find_tiles(name, exists):
    return list(takewhile(exists, (f"{name}.{index}" for index in count())))


def read_tiles(request):
    values = np.array([np.frombuffer(tile.data) for tile in request.companions])
    return FileContents([SpectraBlock(values, np.arange(3.0))])


FORMAT = FileFormat("Tiled", lambda file: file.data == b"TILED", read_tiles, find_companions=find_tiles)
"""


@pytest.fixture
def tiled_files(tmp_path_factory, monkeypatch):
    """Add a format module to the `formats` package, and return the files of one measurement."""
    module_directory = tmp_path_factory.mktemp("formats")
    (module_directory / "tiled.py").write_text(TILED_FORMAT_SOURCE)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(module_directory)])
    load_formats.cache_clear()
    tiles = [Upload(f"map.t.{index}", (np.arange(3.0) + index).tobytes()) for index in range(2)]
    yield [*tiles, Upload("map.t", b"TILED")]
    load_formats.cache_clear()
    del sys.modules[f"{formats.__name__}.tiled"], formats.tiled


def test_new_format_module_is_discovered_with_its_companions(tiled_files, tmp_path):
    for file in tiled_files:
        (tmp_path / file.name).write_bytes(file.data)
    for source in (tiled_files, tmp_path, tmp_path / "map.t"):
        reading = examine(source)
        assert reading.layout.format == "Tiled"
        assert reading.spectra.values.tolist() == [[0, 1, 2], [1, 2, 3]]
        assert reading.spectra.notices == ()


def test_library_exception_is_reported_as_a_damaged_file(tiled_files):
    with pytest.raises(InputError, match=r"map\.t: It is damaged"):
        read([Upload("map.t.0", b"short"), tiled_files[-1]])


@pytest.mark.parametrize(("header", "image"), [("a.hdr", "a.img"), ("a.dat.hdr", "a.dat"), ("a.hdr", "a")])
def test_either_envi_file_finds_the_other(tmp_path, header, image):
    for name in (header, image, "b.img"):
        (tmp_path / name).touch()
    assert find_companion_paths(tmp_path / header) == [tmp_path / image]
    assert find_companion_paths(tmp_path / image) == [tmp_path / header]
    assert find_companion_paths(tmp_path / "b.img") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("count_line", ["3", "3.0", "3.000e+00"])
def test_asp_is_detected_without_its_extension(encoding, count_line):
    text = f"{count_line}\r\n1004\r\n1000\r\n1\r\n2\r\n4\r\n0.5\r\n0.25\r\n0.75\r\n"
    reading = examine(Upload("scan.txt", text.encode(encoding)))
    assert reading.layout.format == "Agilent ASP"
    assert reading.spectra.values.tolist() == [[0.75, 0.25, 0.5]]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.zip", b"PK\x03\x04", "This zip is damaged"),
        ("a.csv", b"%PDF-1.7", "It is a document"),
        ("a.csv", bytes(range(1, 200)), "neither text nor a known instrument format"),
    ],
)
def test_unsupported_file_raises_a_specific_error(name, data, message):
    with pytest.raises(InputError, match=message):
        read(Upload(name, data))
