import csv
import io
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import f_classif

import core
from core.export import tables
from core.export.contents import ExportContents
from core.export.workbook import MAX_COLUMN_COUNT, serialize_workbook
from core.reading import Upload
from tests.export.planted import SPECIAL_NAMES, make_planted_spectra, make_special_name_spectra


@pytest.fixture(scope="module")
def result():
    return core.run(make_special_name_spectra(), core.Recipe(k=3, exclude=["s29"]))


def parse_csv_cells(table):
    return list(csv.reader(io.StringIO(tables.csv_bytes(table).decode("utf-8-sig"), newline="")))


def test_samples_table_has_input_order_and_one_based_clusters(result):
    table = tables.build_samples_table(result)
    assert table["sample"].tolist() == result.spectra.names
    assert table["cluster"].tolist() == [*[1] * 10, *[2] * 10, *[3] * 9, pd.NA]
    assert table["set aside"].dropna().to_dict() == {29: "excluded by you"}


def test_averaged_replicates_share_specimen_values():
    spectra = make_planted_spectra()
    spectra = replace(spectra, samples=spectra.samples.assign(jar=np.arange(30) // 2), group="jar")
    result = core.run(spectra, core.Recipe(preprocess=["emsc", "average"], cluster="fcm", k=3))
    table = tables.build_samples_table(result)
    np.testing.assert_array_equal(table.filter(like="membership"), result.clustering.memberships.repeat(2, 0))


def test_colliding_metadata_column_is_renamed():
    spectra = make_planted_spectra()
    spectra = replace(spectra, samples=spectra.samples.assign(cluster="mine"))
    table = tables.build_samples_table(core.run(spectra, core.Recipe(k=3)))
    assert set(table["cluster in file"]) == {"mine"}
    assert set(table["cluster"]) == {1, 2, 3}


def test_clusters_table_has_sizes_and_modal_labels(result):
    table = tables.build_clusters_table(result)
    assert table["samples"].tolist() == [10, 10, 9]
    assert table["commonest label"].tolist() == SPECIAL_NAMES[:3]
    assert table["its share"].tolist() == [1, 1, 1]


def test_features_table_matches_ranking(result):
    ranked_positions = tables.build_features_table(result).sort_values("rank")["wavenumber (cm-1)"]
    np.testing.assert_array_equal(
        ranked_positions, result.preprocessed.axis[result.ranking[: len(ranked_positions)]]
    )


def test_bands_table_matches_selection_and_anova():
    result = core.run(
        make_planted_spectra(), core.Recipe(select="manual", keep=[(1230, 1270), (1440, 1440)], k=3)
    )
    table = tables.build_bands_table(result)
    assert table[["from (cm-1)", "to (cm-1)", "points"]].to_numpy().tolist() == [
        [1240, 1260, 2],
        [1440, 1440, 1],
    ]
    assert table["highest in cluster"].tolist() == [2, 3]
    ratio = f_classif(result.filled[:, result.selected[-1:]], result.clusters)[0][0] * 2 / 27
    assert table["separation"].iloc[-1] == pytest.approx(ratio / (1 + ratio))


def test_csv_escapes_formulas_but_not_numbers(result):
    table = tables.build_samples_table(result)
    assert tables.csv_bytes(table).startswith(b"\xef\xbb\xbf")
    header, *rows = parse_csv_cells(table)
    assert header[:2] == ["sample", "'=<b>kind"]
    assert [row[0] for row in rows[:5]] == ["'=SUM(A1)", "<img src=x>", "a\"b'c", "(x:y);", "样品 1"]
    assert rows[0][2] == "-4.5"


@given(st.text(st.sampled_from("=+-@\t\r\n 1.eA(,\"'"), min_size=1, max_size=6))
def test_no_csv_cell_starts_with_formula(text):
    (header,), (cell,) = parse_csv_cells(pd.DataFrame({text: [text]}))
    assert header == cell
    assert cell in (text, f"'{text}")
    if cell.lstrip().startswith(tuple("=+-@")):
        assert set(cell[1:]) <= set("1.e+-")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("axis_shift", [1 / 3, -1200])
def test_spectra_round_trip(result, suffix, axis_shift):
    values = result.preprocessed.values.copy()
    values[2, 5] = np.nan
    spectra = replace(result.preprocessed, values=values, axis=result.preprocessed.axis + axis_shift)
    table = tables.spectra_table(spectra)
    data = tables.csv_bytes(table) if suffix == "csv" else serialize_workbook({"spectra": lambda: table})
    reloaded = core.read(Upload(f"back.{suffix}", data))
    np.testing.assert_allclose(reloaded.values, spectra.values, rtol=0 if suffix == "csv" else 1e-15)
    np.testing.assert_array_equal(reloaded.axis, spectra.axis)
    pd.testing.assert_frame_equal(reloaded.samples, spectra.samples)


def test_plain_table_round_trip_keeps_feature_names():
    table = replace(
        make_planted_spectra().take_features(np.arange(3)), feature_names=("pH", "=x", "Zn (ppm)"), unit=""
    )
    reloaded = core.read(Upload("back.csv", tables.csv_bytes(tables.spectra_table(table))))
    assert reloaded.feature_names == table.feature_names
    np.testing.assert_array_equal(reloaded.values, table.values)


def test_workbook_stores_special_characters_as_text(result):
    comparison = core.compare(result.spectra, [result.recipe], stability="none")
    assert len(result.curve) > 1
    workbook = openpyxl.load_workbook(
        io.BytesIO(serialize_workbook(ExportContents(result, None, comparison).get_table_builders()))
    )
    assert {"Samples", "Bands", "Curve", "Comparison", "Comparison curves", "Preprocessed"} < set(
        workbook.sheetnames
    )
    assert [cell.value for cell in workbook["Samples"]["A"][1:]] == result.spectra.names
    assert workbook["Samples"]["C2"].value == -4.5
    assert workbook["Samples"]["D2"].value == 1
    cells = [cell for sheet in workbook for row in sheet for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]


def test_oversized_table_is_replaced_by_message():
    data = serialize_workbook({"wide": lambda: pd.DataFrame(np.zeros((1, MAX_COLUMN_COUNT + 1)))})
    (row,) = openpyxl.load_workbook(io.BytesIO(data))["Wide"].values
    assert row == ("This table is too large for a sheet. Export it as wide.csv.",)
