from dataclasses import replace

import numpy as np
import pytest

import core
from core.export.tables import build_assignment_table, csv_bytes, spectra_table
from core.new_samples import read_new_samples
from core.reading import Corrections, Upload
from tests.export.planted import make_planted_spectra, write_workbook

NEW_SPECTRA = make_planted_spectra(class_size=2, seed=1)


@pytest.fixture(scope="module")
def result():
    return core.run(make_planted_spectra(), core.Recipe(k=3))


def create_upload(spectra, name="new.csv"):
    return Upload(name, csv_bytes(spectra_table(spectra)))


@pytest.mark.parametrize(
    "inherited",
    [
        Corrections(sheet="Absent"),
        Corrections(block="Absent"),
        Corrections(orientation="columns"),
        Corrections(orientation="long"),
        Corrections(decimal=","),
        Corrections(name_column="absent", metadata=("also absent",)),
    ],
    ids=["sheet", "block", "columns", "long", "decimal", "columns by name"],
)
def test_inapplicable_inherited_option_is_ignored(result, inherited):
    expected = replace(NEW_SPECTRA, values=NEW_SPECTRA.values.round(3))
    spectra = read_new_samples([create_upload(expected)], result, None, inherited).spectra
    np.testing.assert_array_equal(spectra.values, expected.values)
    assert spectra.names == expected.names


def test_explicit_sheet_overrides_inherited_sheet(result):
    files = [
        Upload(
            "new.xlsx", write_workbook({"First": make_planted_spectra(class_size=3), "Second": NEW_SPECTRA})
        )
    ]
    inherited = Corrections(sheet="Second", name_column="absent")
    assert len(read_new_samples(files, result, None, inherited).spectra) == 6
    assert len(read_new_samples(files, result, Corrections(sheet="First"), inherited).spectra) == 9


def test_inherited_decimal_mark_resolves_ambiguity():
    counts = replace(make_planted_spectra(), values=np.round(make_planted_spectra().values * 1000 + 2000))
    lines = [["sample", *(f"{position:g}" for position in counts.axis)]]
    lines += [
        [name, *(f"{value:,.0f}" for value in row)]
        for name, row in zip(counts.names, counts.values, strict=True)
    ]
    files = [Upload("new.txt", "\n".join(map("\t".join, lines)).encode())]
    for decimal, scale in ((".", 1), (",", 0.001)):
        analysed = core.run(replace(counts, values=counts.values * scale), core.Recipe(k=3))
        spectra = read_new_samples(files, analysed, None, Corrections(decimal=decimal)).spectra
        np.testing.assert_allclose(spectra.values, counts.values * scale)


def test_missing_unit_defaults_to_analysis_unit():
    analysed = core.run(replace(make_planted_spectra(), unit="nm"), core.Recipe(k=3))
    assert read_new_samples([create_upload(NEW_SPECTRA)], analysed).spectra.unit == "nm"


def test_assignment_table_distinguishes_uncompared_from_outlier(result):
    values = make_planted_spectra(groups=(3,), class_size=3).values.copy()
    values[1], values[2, 8:] = 1.0, np.nan
    table = build_assignment_table(
        result, core.assign(result, replace(make_planted_spectra(class_size=1), values=values))
    )
    assert table["verdict"].tolist() == ["unlike any cluster", *["could not be compared"] * 2]
