"""Exported tables, opened in LibreOffice: sample names stay text."""

import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest

import core
from core.export.contents import ExportContents
from core.export.tables import csv_bytes
from core.export.workbook import serialize_workbook
from tests.conftest import skip_or_fail
from tests.export.planted import make_planted_spectra

FORMULA_NAMES = ["=1+1", "+A1", "-A1", "@x", "=SUM(A1:A2)"]
VALUE_NAMES = ["-2", "007", "1e5", "1-2", "2024-03-01", "3/4/2024", "12:30", "50%", "TRUE", "1,000"]
TEXT_NAMES = ["样品 µ", 'a,"b";c', "NA", "<r>x</r>", "{=A1}"]
NAMES = [*FORMULA_NAMES, *VALUE_NAMES, *TEXT_NAMES]
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


@pytest.fixture(scope="module")
def tables():
    spectra = make_planted_spectra((0, 1), class_size=len(NAMES) // 2)
    spectra = replace(spectra, samples=spectra.samples.assign(sample=NAMES))
    return ExportContents(core.run(spectra, core.Recipe(k=2))).get_table_builders()


@pytest.fixture(scope="module")
def open_in_libreoffice(tmp_path_factory):
    """A function from a file to the cells of its first sheet, as rows of (type, text, formula)."""
    if (executable := shutil.which("soffice")) is None:
        skip_or_fail("LibreOffice's soffice is not on the PATH")
    profile_option = f"-env:UserInstallation={tmp_path_factory.mktemp('profile').as_uri()}"

    def read_cells(name, data, *options):
        path = tmp_path_factory.mktemp("sheet") / name
        path.write_bytes(data)
        command = [executable, profile_option, "--headless", *options, "--convert-to", "fods", name]
        subprocess.run(command, cwd=path.parent, check=True, capture_output=True, timeout=180)
        sheet = ElementTree.parse(path.with_suffix(".fods")).find(f".//{TABLE}table")
        return [
            [
                (
                    cell.get(f"{OFFICE}value-type"),
                    "".join(cell.itertext()).strip(),
                    cell.get(f"{TABLE}formula"),
                )
                for cell in row
            ]
            for row in sheet.iter(f"{TABLE}table-row")
        ][: len(NAMES) + 1]

    return read_cells


def format_csv_filter(*, quoted_as_text):
    """Comma, double quote, UTF-8, US English, with detection of dates and other special numbers."""
    return f"--infilter=CSV:44,34,76,1,,1033,{str(quoted_as_text).lower()},true"


def get_name_cells(rows):
    assert rows[0][0][1] == "sample"
    return dict(zip(NAMES, (row[0] for row in rows[1:]), strict=True))


def test_workbook_keeps_every_name_as_text(tables, open_in_libreoffice):
    rows = open_in_libreoffice("tables.xlsx", serialize_workbook(tables))
    assert get_name_cells(rows) == {name: ("string", name, None) for name in NAMES}
    assert all(row[2][0] == "float" for row in rows[1:])


def test_csv_keeps_every_name_as_text_if_quoted_fields_are_text(tables, open_in_libreoffice):
    data = csv_bytes(tables["samples"]())
    rows = open_in_libreoffice("samples.csv", data, format_csv_filter(quoted_as_text=True))
    for name, (cell_type, text, formula) in get_name_cells(rows).items():
        assert (cell_type, text.removeprefix("'"), formula) == ("string", name, None)
    assert all(row[2][0] == "float" for row in rows[1:])


def test_csv_runs_no_formula_if_quoted_fields_are_parsed(tables, open_in_libreoffice):
    """CSV has no cell types, so with this setting the spreadsheet may convert the `VALUE_NAMES`."""
    csv_filter = format_csv_filter(quoted_as_text=False)
    unescaped = open_in_libreoffice("control.csv", b'"=1+1"\n', csv_filter)
    assert unescaped[0][0][:2] == ("float", "2")
    cells = get_name_cells(open_in_libreoffice("samples.csv", csv_bytes(tables["samples"]()), csv_filter))
    assert not any(formula for _, _, formula in cells.values())
    for name in (*FORMULA_NAMES, *TEXT_NAMES):
        assert (cells[name][0], cells[name][1].removeprefix("'")) == ("string", name)
