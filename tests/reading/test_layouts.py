"""Layout detection on tables generated from known spectra."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core import InputError, read
from core.reading import Corrections, Upload, examine

AXIS = [1000, 1002, 1004, 1006]
VALUES = [[0.11, 0.25, 0.62, 0.31], [0.12, 0.27, 0.6, 0.3]]
HEADER, ROW_A, ROW_B = "sample,1000,1002,1004,1006", "a,0.11,0.25,0.62,0.31", "b,0.12,0.27,0.6,0.3"
POINT_ROWS = ["1000,0.11,0.12", "1002,0.25,0.27", "1004,0.62,0.6", "1006,0.31,0.3"]


def make_upload(*lines):
    return Upload("data.csv", "\n".join(lines).encode())


@st.composite
def generate_spectra_file(draw):
    """Return the bytes of a file in a random layout and dialect, with its axis and values."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    sample_count, point_count = draw(st.integers(2, 30)), draw(st.integers(6, 60))
    axis = np.round(
        rng.uniform(200, 4000) + draw(st.sampled_from([0.4821, 1, 2, 3.857])) * np.arange(point_count), 2
    )
    axis = axis[:: draw(st.sampled_from([1, -1]))]
    values = np.round(
        rng.normal(1, 0.5, (sample_count, point_count)) * draw(st.sampled_from([0.1, 1, 90, 3000])), 5
    )
    values[rng.random((sample_count, point_count)) < draw(st.sampled_from([0, 0.03]))] = np.nan
    separator = draw(st.sampled_from(",;\t| "))
    decimal = draw(st.sampled_from(".,"))
    missing = draw(st.sampled_from(["NA", "nan", "#N/A"] + [""] * (separator != " ")))

    def format_number(number):
        return missing if np.isnan(number) else repr(float(number)).replace(".", decimal)

    metadata = [[f"s{i}", "AB"[i % 2], format_number(rng.uniform(5, 15))] for i in range(sample_count)]
    metadata_count = draw(st.integers(1, 3))
    titles, metadata = (
        ["sample", "kind", "protein"][:metadata_count],
        [row[:metadata_count] for row in metadata],
    )
    layout = draw(st.sampled_from(["rows", "rows, metadata last", "columns", "long"]))
    if layout == "long":
        rows = [[*titles, "wavenumber", "value"]]
        rows += [
            [*metadata[i], format_number(axis[j]), format_number(values[i, j])]
            for i in range(sample_count)
            for j in range(point_count)
        ]
    else:
        pattern = "{}" if layout == "columns" else draw(st.sampled_from(["{}", "X{}", "{} cm-1", "nm_{}"]))
        blocks = [(titles, [pattern.format(format_number(x)) for x in axis])]
        blocks += [
            (row, list(map(format_number, spectrum))) for row, spectrum in zip(metadata, values, strict=True)
        ]
        rows = [cells + row if "last" in layout else row + cells for row, cells in blocks]
        rows = list(zip(*rows, strict=True)) if layout == "columns" else rows
    text = io.StringIO()
    line_terminator = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    writer = csv.writer(text, delimiter=separator, lineterminator=line_terminator, quoting=quoting)
    writer.writerows(
        draw(st.sampled_from([[], [["Olive oils, 2024"], []], [["Scans", "32"], ["By", "Zoé"], []]]))
    )
    writer.writerows(rows)
    writer.writerows(draw(st.sampled_from([[], [[], ["End of data"]]])))
    data = text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    return data, axis, values


@settings(max_examples=200)
@given(generate_spectra_file())
def test_generated_layouts_round_trip(generated):
    data, axis, values = generated
    spectra = read(Upload("data.txt", data))
    np.testing.assert_array_equal(spectra.axis, np.sort(axis))
    np.testing.assert_array_equal(spectra.values, values[:, np.argsort(axis)])
    assert spectra.names == [f"s{i}" for i in range(len(values))]


CELLS = st.sampled_from(
    ["", "0", "1", "2", "3", "1000", "1002", "0,5", "-1.5", "inf", "NA", "a", "nm", '"', "sample"]
)


@settings(max_examples=200)
@given(st.lists(st.lists(CELLS, max_size=6), max_size=8), st.sampled_from(",;\t "))
def test_random_cells_parse_or_raise_with_file_name(rows, separator):
    try:
        spectra = read(make_upload(*map(separator.join, rows)))
    except InputError as error:
        assert "data.csv" in str(error)
    else:
        assert np.isfinite(spectra.values).any(axis=1).all()


EQUIVALENT_FILES = {
    "title and footer": ["Oils", "", HEADER, ROW_A, "", ROW_B, "", "Exported on 3 May"],
    "separator line": ["sep=;", *(line.replace(",", ";") for line in (HEADER, ROW_A, ROW_B))],
    "trailing separators": [f"{HEADER},", f"{ROW_A},", f"{ROW_B},", ",,,,,"],
    "empty first column": [f",{HEADER}", f",{ROW_A}", f",{ROW_B}"],
    "total row": [HEADER, ROW_A, ROW_B, "Total,0.23,0.52,1.22,0.61"],
    "repeated header": [HEADER, ROW_A, HEADER, ROW_B],
    "row of units": [HEADER, ",AU,AU,AU,AU", ROW_A, ROW_B],
    "R row names": ['"X1000" "X1002" "X1004" "X1006"', '"a" 0.11 0.25 0.62 0.31', '"b" 0.12 0.27 0.6 0.3'],
    "unit on the first only": ["sample,1000 nm,1002,1004,1006", ROW_A, ROW_B],
    "superscript unit": ["sample," + ",".join(f"{x} cm⁻¹" for x in AXIS), ROW_A, ROW_B],
    "thousands commas": ['sample,"1,000","1,002","1,004","1,006"', ROW_A, ROW_B],
    "thousands points": ["sample;1.000;1.002;1.004;1.006", "a;0,11;0,25;0,62;0,31", "b;0,12;0,27;0,6;0,3"],
    "columns": ["Wavenumber,a,b", *POINT_ROWS],
    "columns under a blank corner": [",a,b", *POINT_ROWS],
    "columns with units": ["Wavenumber,a,b", "cm-1,Abs,Abs", *POINT_ROWS],
    "columns after an index": [",wavenumber,a,b", *(f"{i},{line}" for i, line in enumerate(POINT_ROWS))],
    "aligned columns": ["   x     a     b", *("  " + line.replace(",", "   ") for line in POINT_ROWS)],
    "an axis for each column": [
        "a,,b,,",
        "Wavelength (nm),Abs,Wavelength (nm),Abs,",
        *(f"{x},{a},{x},{b}," for x, a, b in zip(AXIS, *VALUES, strict=True)),
    ],
    "long, point by point": [
        "Wavelength,Sample,Absorbance",
        *(f"{x},{name},{VALUES[i][j]}" for j, x in enumerate(AXIS) for i, name in enumerate("ab")),
    ],
}


@pytest.mark.parametrize("lines", EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_equivalent_files_parse_to_same_spectra(lines):
    spectra = read(make_upload(*lines))
    assert (spectra.names, spectra.axis.tolist(), spectra.values.tolist()) == (["a", "b"], AXIS, VALUES)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "empty"),
        (["just, some", "words, here"], "no numbers"),
        ([HEADER], "no values"),
        ([HEADER, ROW_A, "b,0.12,high,0.6,0.3"], "'high' in row 3, column 3 .at 1002"),
        (["1000,high", "1002,0.2", "1004,0.3", "1006,0.2", "1008,0.1"], "'high' in row 1, column 2"),
        (["x,a,b", *POINT_ROWS, "1008,0.1,oops"], "'oops' in row 6, column 3"),
        (["sample,1000,1OO2,1004,1006,1008", f"{ROW_A},1", f"{ROW_B},1"], "row 1, column 3 is 1OO2"),
        (["sample,about 1000,1002,1004,1006", ROW_A, ROW_B], "row 1, column 2 is about 1000"),
        ([HEADER, ROW_A, ROW_B, "c,0.1,0.2"], "Row 4 .* cut short"),
        ([HEADER, ROW_A, ROW_B, "c,0,11,0.25,0.62,0.31"], "Row 4 has more cells"),
        ([HEADER, f'"{ROW_A}', ROW_B, ROW_B], "quote is never closed"),
        (["name,mass,size", "a,1.5,2", "b,?!,3", "c,2.5,7"], "row 3, column 2 .at mass"),
    ],
)
def test_error_message_names_file_and_cause(lines, message):
    with pytest.raises(InputError, match=f"data.csv: .*{message}"):
        read(make_upload(*lines))


def test_infinite_cells_become_missing_with_notice():
    spectra = read(make_upload(HEADER, ROW_A, "b,0.12,-inf,0.6,1e999"))
    assert spectra.missing.tolist() == [[False] * 4, [False, True, False, True]]
    assert spectra.notices[0].code == "infinite_values"
    assert "b at 1002 and b at 1006" in spectra.notices[0]


def test_ambiguous_comma_warns_and_decimal_overrides():
    counts = make_upload("shift\tcounts", "100\t1,200", "102\t1,350", "104\t1,100")
    notice = read(counts).notices[0]
    assert (notice.code, notice.severity) == ("ambiguous_decimal_mark", "warning")
    assert read(counts, decimal=".").values.tolist() == [[1200, 1350, 1100]]


def test_names_and_labels_preserve_raw_text():
    spectra = read(
        make_upload(
            f"id,grade,{HEADER[7:]}", f"007,None,{ROW_A[2:]}", f"1.10,'-ve,{ROW_B[2:]}", f"1.1,NA,{ROW_B[2:]}"
        )
    )
    assert spectra.names == ["007", "1.10", "1.1"]
    assert spectra.samples["grade"].dropna().tolist() == ["None", "-ve"]


def test_duplicate_names_are_suffixed_and_usable_as_group():
    spectra = read(make_upload(HEADER, ROW_A, ROW_A, ROW_B, "a_1" + ROW_B[1:]), group="SAMPLE ")
    assert spectra.names == ["a_2", "a_3", "b", "a_1"]
    assert spectra.replicates.tolist() == [0, 0, 1, 2]


def test_counter_header_has_point_unit():
    spectra = read(make_upload("sample,1,2,3,4", ROW_A, ROW_B))
    assert spectra.unit == "point"
    assert spectra.notices[0].code == "axis_missing"


def test_id_and_label_columns_are_not_features():
    table = make_upload(
        "ID,year,mass,Class,site", "11,2001,5.5,0,4", "12,2002,3.1,1,2", "13,2003,4.7,0,4", "14,2004,1,1,2"
    )
    assert read(table).feature_names == ("year", "mass", "site")
    assert read(table, label=" Site").feature_names == ("year", "mass")
    assert read(table, metadata=("year",), features=("class",)).feature_names == ("mass", "Class", "site")
    with pytest.raises(InputError, match=r"no column 'colour'\. Choose from sample and Class"):
        read(table, label="colour")


def test_headerless_matrix_retains_first_row():
    rng = np.random.default_rng(0)
    smooth = np.linspace(0, 1, 80) ** 2 + rng.uniform(0, 0.2, (6, 1))
    for values, stored_values, is_table in [
        (smooth, smooth, False),
        (smooth, smooth.T, False),
        (*[rng.random((9, 4))] * 2, True),
    ]:
        spectra = read(make_upload(*(",".join(map(str, row)) for row in stored_values)))
        np.testing.assert_array_equal(spectra.values, values)
        assert spectra.is_table == is_table


def test_detected_layout_is_reported_and_overridable():
    square = make_upload(",300,310,320,330", *(f"{x},{x / 7},0.2,{x / 900},0.4" for x in (500, 510, 520)))
    reading = examine(square)
    assert (reading.layout.format, reading.layout.orientation, reading.kind) == ("text", "rows", "spectra")
    assert reading.layout.preview[0] == ("", "300", "310", "320", "330")
    transposed = read(square, orientation="columns", unit="nm", quantity="reflectance")
    np.testing.assert_array_equal(transposed.values, reading.spectra.values.T)
    assert (transposed.axis.tolist(), transposed.unit, transposed.quantity) == (
        [500, 510, 520],
        "nm",
        "reflectance",
    )
    assert read(make_upload(HEADER, ROW_A, ROW_B), kind="table").feature_names == (
        "1000",
        "1002",
        "1004",
        "1006",
    )
    named = examine(
        make_upload(f"vial,{HEADER}", f"v1,{ROW_A}", f"v2,{ROW_B}"), Corrections(name_column="vial")
    )
    assert named.spectra.names == ["v1", "v2"]


@pytest.mark.parametrize("unit", ["", " cm-1"])
@pytest.mark.parametrize("axis", [[1650.2], [410.0, 1650.2], [410.0, 412.0, 1650.2, 2900.0]])
def test_few_selected_points_round_trip(axis, unit):
    values = np.random.default_rng(0).random((5, len(axis)))
    table = pd.DataFrame(values, columns=[f"{x}{unit}" for x in axis])
    table.insert(0, "sample", range(1, 6))
    table.insert(1, "cluster", [1, 1, 2, 2, 1])
    np.testing.assert_array_equal(read(make_upload(table.to_csv(index=False))).values, values)


def test_multi_block_file_parses_exactly():
    values = np.random.default_rng(0).random((90, 900))
    table = pd.DataFrame(values, columns=np.arange(900)[::-1] + 400.5).assign(date="2024-01-31")
    spectra = read(make_upload(table.to_csv()))
    np.testing.assert_array_equal(spectra.values, values[:, ::-1])
    assert set(spectra.samples["date"]) == {"2024-01-31"}


def test_numeric_header_can_be_marked_as_metadata():
    spectra = read(make_upload(f"{HEADER},2024", f"{ROW_A},7", f"{ROW_B},8"), metadata=("2024",))
    assert (spectra.values.tolist(), spectra.samples["2024"].tolist()) == (VALUES, [7, 8])


def test_near_duplicate_class_names_emit_notice():
    spectra = read(make_upload(f"wine,{HEADER}", f"Red,{ROW_A}", f"RED.,{ROW_B}"))
    assert spectra.notices[0].code == "spelling_variants"
    assert "Red / RED." in spectra.notices[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_non_ascii_names_are_decoded(encoding):
    text = "\n".join([HEADER, f"Rosé{ROW_A[1:]}", f"Öl 5 µm{ROW_B[1:]}"])
    assert read(Upload("data.csv", text.encode(encoding))).names == ["Rosé", "Öl 5 µm"]


@pytest.mark.parametrize(
    ("preamble", "row", "footer"),
    [
        ("Peaks\n1300,0.9\n1450,0.3\n\nnm,Abs", "{x},{y}", ""),
        ("nm,Abs", "{x},{y}", "\nPeaks\n1300,0.9\n1450,0.3"),
        ("Pixel,Wavelength (nm),Absorbance,Reference,Sample", "{i},{x},{y},{i}0,7{i}", ""),
        (
            "Wave;Sample;Dark;Reference;Absorbance\n[nm];[counts];[counts];[counts];[A.U]\n",
            "{x};{i};3;9{i};{y}",
            "",
        ),
        ("PE IR\n-1\n4.0 2.0\n#GR\nNM\nAbs\n1.0\n60\n#DATA", "{x}\t{y}", ""),
    ],
)
def test_vendor_export_parses_to_single_spectrum(preamble, row, footer):
    axis, values = np.arange(900, 960, 2), np.random.default_rng(0).random(30)
    points = (row.format(i=i, x=x, y=y) for i, (x, y) in enumerate(zip(axis, values, strict=True)))
    spectra = read(make_upload(preamble, *points, footer))
    assert (spectra.axis.tolist(), spectra.values.tolist()) == (axis.tolist(), [values.tolist()])
    assert (spectra.unit, spectra.quantity) == ("nm", "absorbance")


def test_class_code_column_of_headerless_matrix_is_metadata():
    values = np.sin(np.linspace(0.1, 3, 40)) + np.random.default_rng(0).random((4, 1))
    spectra = read(make_upload(*(" ".join(map(str, [i % 2, *row])) for i, row in enumerate(values))))
    np.testing.assert_array_equal(spectra.values, values)
