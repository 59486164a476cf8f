"""Seeded variations of each layout rule, and of similar files to which it must not apply."""

import io
from itertools import product

import numpy as np
import openpyxl
import pytest

from core import InputError, read
from core.reading import Upload


@pytest.fixture(params=range(2))
def rng(request):
    return np.random.default_rng(request.param)


def generate_axis(rng, point_count=None):
    start, step = rng.integers(300, 1500), rng.choice([0.5, 1.5, 2, 3.857])
    return (start + step * np.arange(point_count or rng.integers(30, 90))).round(3)


def generate_values(rng, spectrum_count, point_count):
    grid = np.linspace(0, 1, point_count)
    peaks = np.exp(-(((grid - rng.uniform(0.3, 0.7, (spectrum_count, 1))) / 0.12) ** 2))
    return (0.5 + peaks + rng.normal(0, 0.005, peaks.shape)).round(4)


def format_rows(rows, separator=","):
    return [separator.join(map(str, row)) for row in rows]


def format_columns(titles, columns, separator=","):
    return format_rows([*([titles] if titles else []), *zip(*columns, strict=True)], separator)


def read_lines(lines, **corrections):
    return read(Upload("data.txt", "\n".join(lines).encode()), **corrections)


def get_severities(spectra):
    return {notice.code: notice.severity for notice in spectra.notices}


@pytest.mark.parametrize(
    ("titles", "expected_title"),
    [
        (["W", "D", "R", "S", "P"], "P"),
        (["W", "D", "S", "P"], "P"),
        (["W", "D", "S"], "S"),
        (["Wvl", "Irrad. (Ref.)", "Irrad. (Target)"], "Irrad. (Target)"),
        (["Wvl", "Raw Counts (Ref.)", "Raw Counts (Target)", "Tgt./Ref. %"], "Tgt./Ref. %"),
        (
            ["Wvl", "Raw Counts (Ref.)", "Raw Counts (Target)", "Rad. (Ref.)", "Rad. (Target)", "Reflect. %"],
            "Reflect. %",
        ),
        (["nm", "Dark", "Sample"], "Sample"),
        (["nm", "White reference", "Target"], "Target"),
        (["Wave", "Dark", "Ref", "Sample", "Transmittance"], "Transmittance"),
        (["Wave", "Scope", "Dark", "Irradiance", "Photon Counts"], "Irradiance"),
    ],
)
def test_stages_give_one_spectrum(rng, titles, expected_title):
    axis = generate_axis(rng)
    values = generate_values(rng, len(titles) - 1, len(axis))
    spectra = read_lines(format_columns(titles, [axis, *values], rng.choice(list(",;\t"))))
    assert spectra.values.tolist() == [values[titles.index(expected_title) - 1].tolist()]
    assert get_severities(spectra)["channel_selected"] == "info"


@pytest.mark.parametrize(
    "names",
    [
        ["D", "R", "S", "P"],
        ["Sample", "Reference"],
        ["dark roast", "white tea", "raw cocoa"],
        ["white wine", "dark ale", "sample"],
        ["Merck", "Sigma"],
        ["Dark", "Milk", "White"],
        ["raw milk", "processed cheese"],
        ["NW", "SE", "SD"],
        ["sample 1", "sample 2", "std 1"],
    ],
)
def test_samples_with_keywords_in_their_names_are_kept(rng, names):
    axis = generate_axis(rng)
    values = generate_values(rng, len(names) + 1, len(axis))
    names = [*names, "oak"] if "SD" in names else names
    assert read_lines(format_columns(["nm", *names], [axis, *values[: len(names)]])).names == names


def test_dark_and_reference_beside_several_samples_are_excluded(rng):
    axis = generate_axis(rng)
    titles = ["nm", "Dark", "Reference", "Sample 1", "Sample 2", "oak"]
    spectra = read_lines(format_columns(titles, [axis, *generate_values(rng, 5, len(axis))]))
    assert spectra.names == titles[3:]
    assert "background_columns_ignored" in get_severities(spectra)


@pytest.mark.parametrize(
    "template", ["{}_sd", "{} (error)", "sd", "±", "Std. Dev.", "uncertainty of {}", "SEM", "std"]
)
@pytest.mark.parametrize("names", [["intensity"], ["mean"], ["oak", "ash", "s3"]])
def test_uncertainty_columns_are_not_samples(rng, template, names):
    axis = generate_axis(rng)
    values = generate_values(rng, len(names), len(axis))
    titles = [title for name in names for title in (name, template.format(name))]
    columns = [column for row in values for column in (row, (row * 0.02).round(5))]
    spectra = read_lines(format_columns(["wavenumber", *titles], [axis, *columns]))
    assert spectra.values.tolist() == values.tolist()
    assert len(names) == 1 or spectra.names == names
    assert titles[-1] in spectra.notices[0]


@pytest.mark.parametrize(("factor", "severity"), [(0, "info"), (0.01, "warning"), (0.8, None)])
def test_untitled_third_column_is_an_uncertainty_only_if_small(rng, factor, severity):
    axis = generate_axis(rng)
    (values,) = generate_values(rng, 1, len(axis))
    lines = format_columns([], [axis, values, (factor * values).round(5)], " ")
    spectra = read_lines(["Mineral X12 from the north quarry", *lines])
    assert len(spectra.values) == (1 if severity else 2)
    assert get_severities(spectra).get("uncertainty_columns_ignored") == severity


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("orientation", ["rows", "columns"])
def test_overlapping_detectors_are_joined_without_a_sawtooth(rng, direction, orientation):
    ranges = [
        np.arange(400, 1010, 7.5),
        np.arange(rng.uniform(940, 990), 1900, 19),
        np.arange(1871.3, 2500, 12),
    ]
    axis = np.concatenate(ranges).round(2)[::direction]
    detectors = np.repeat([1, 2, 3], list(map(len, ranges)))[::direction]
    rows = [["wavelength", *axis], ["a", *detectors], ["b", *(detectors + 0.5)]]
    spectra = read_lines(format_rows(rows if orientation == "rows" else zip(*rows, strict=True)))
    assert np.diff(spectra.values[0])[np.diff(spectra.values[0]) != 0].tolist() == [1, 1]
    assert np.diff(spectra.axis).max() < 32
    assert spectra.axis[[0, -1]].tolist() == [axis.min(), axis.max()]
    assert get_severities(spectra)["detector_overlap"] == "warning"


def test_restart_without_a_header_warns(rng):
    axis = generate_axis(rng, 60)
    axis = np.concatenate([axis, axis[:-1] + 0.21])
    spectra = read_lines(format_columns(["nm", "counts"], [axis, *generate_values(rng, 1, len(axis))]))
    assert get_severities(spectra)["axis_restarts"] == "warning"


@pytest.mark.parametrize("window_count", [2, 3])
def test_interleaved_windows_are_one_spectrum(rng, window_count):
    windows = [
        1000 + 10 * index + rng.random() + (1 + 0.02 * index) * np.arange(300)
        for index in range(window_count)
    ]
    axis = np.sort(np.concatenate(windows)).round(3)
    values = 1000 * generate_values(rng, 1, len(axis))
    assert read_lines(format_columns([], [axis, *values], "\t")).values.tolist() == values.tolist()


def test_table_sorted_by_a_feature_stays_a_table(rng):
    columns = [np.sort(rng.uniform(500, 900, 200)).round(3), rng.uniform(500, 900, 200).round(3)]
    assert read_lines(format_columns([], columns)).is_table


@pytest.mark.parametrize("mark", ["# ", "; ", "% ", "// ", "! ", ""])
@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_comment_marks_and_titles_do_not_shift_names(rng, mark, separator):
    axis = generate_axis(rng)
    values = generate_values(rng, 3, len(axis))
    header, *lines = format_columns(["Wavelength (nm)", "oak", "ash", "elm"], [axis, *values], separator)
    title = rng.choice(["exported spectra", "leaves of three trees in the park"]) if mark else ""
    spectra = read_lines([mark + title, mark + header, *lines])
    assert (spectra.names, spectra.unit, spectra.notices) == (["oak", "ash", "elm"], "nm", ())
    assert spectra.values.tolist() == values.tolist()


@pytest.mark.parametrize(
    "header",
    [
        "[Header]\nTitle = {}\nSize = 3\n\n[Data]",
        "# {}",
        "\n{}\nnm\tAbs",
        "nm\t{}",
        "Sample name:\t{}\nnm\tAbs",
    ],
)
def test_stacked_spectra_are_named_by_their_headers(rng, header):
    axis, names = generate_axis(rng), ["oak leaf", "ash", "elm 3"]
    values = generate_values(rng, 3, len(axis))
    lines = []
    for name, row in zip(names, values, strict=True):
        lines += [header.format(name), *format_columns([], [axis, row], "\t")]
    spectra = read_lines(lines)
    assert (spectra.names, spectra.values.tolist()) == (names, values.tolist())


def test_header_repeated_on_each_page_continues_the_spectrum(rng):
    axis = generate_axis(rng, 60)
    values = generate_values(rng, 2, 60)
    header, *lines = format_columns(["nm", "a", "b"], [axis, *values])
    assert read_lines([header, *lines[:30], "", header, *lines[30:]]).values.tolist() == values.tolist()


@pytest.mark.parametrize("arrangement", ["rows", "rows with affix", "side by side", "stacked columns"])
@pytest.mark.parametrize("title", ["sample", "wavenumber", ""])
def test_pasted_tables_are_aligned_like_files(rng, arrangement, title):
    first_axis = generate_axis(rng, 60)
    tables = []
    for axis, prefix in [(first_axis, "a"), ((first_axis[: rng.integers(56, 61)] + 0.3).round(3), "b")]:
        header = [title, *(f"{x} nm" if "affix" in arrangement else x for x in axis)]
        tables.append(
            [header, *([f"{prefix}{i}", *row] for i, row in enumerate(generate_values(rng, 3, len(axis))))]
        )
    expected = read(
        [Upload(f"{i}.csv", "\n".join(format_rows(table)).encode()) for i, table in enumerate(tables)]
    )
    rows = [row + [""] * (61 - len(row)) for row in tables[0] + tables[1]]
    if arrangement == "side by side":
        rows = zip(*rows, strict=True)
    elif arrangement == "stacked columns":
        rows = [row for table in tables for row in zip(*table, strict=True)]
    spectra = read_lines(format_rows(rows))
    assert spectra.names == expected.names == ["a0", "a1", "a2", "b0", "b1", "b2"]
    np.testing.assert_array_equal(spectra.values, expected.values)


@pytest.mark.parametrize("titles", [["x1", "a", "x2", "b"], ["nm", "a", "nm", "b"], []])
def test_pairs_on_disjoint_ranges_are_refused(rng, titles):
    axis = generate_axis(rng)
    first, second = generate_values(rng, 2, len(axis))
    with pytest.raises(InputError, match="runs from"):
        read_lines(format_columns(titles, [axis, first, axis + 700, second]))


def test_error_in_a_later_table_gives_its_offset():
    table = ["nm,Abs", *(f"{400 + 2 * index},0.{index % 7}" for index in range(20))]
    with pytest.raises(InputError, match=r"row 1 is row 22.*'high' in row 2"):
        read_lines([*table, table[0], "400,high", *table[2:]])


@pytest.mark.parametrize("years", [[2024], [2023, 2024]])
@pytest.mark.parametrize("is_leading", [False, True])
def test_lone_number_far_from_the_axis_is_metadata(rng, years, is_leading):
    axis = generate_axis(rng)
    values = generate_values(rng, 6, len(axis))
    rows = [(years, axis), *((rng.integers(2, 9, len(years)), row) for row in values)]
    rows = [[*extra, *row] if is_leading else [*row, *extra] for extra, row in rows]
    spectra = read_lines(
        format_rows([name, *row] for name, row in zip(["sample", *"abcdef"], rows, strict=True))
    )
    assert spectra.values.tolist() == values.tolist()
    assert list(spectra.samples.columns[1:]) == list(map(str, years))
    assert "columns_read_as_metadata" in get_severities(spectra)


def test_isolated_points_of_a_selection_stay_on_the_axis(rng):
    axis = [600, *range(1000, 1020, 2), *range(1400, 1420, 2), 1900]
    assert read_lines(format_rows([axis, *rng.random((5, len(axis))).round(3)])).axis.tolist() == axis


@pytest.mark.parametrize(("title", "trend"), [("year", 0), ("Year", 1), ("altitude", 0)])
def test_table_led_by_a_regular_column_stays_a_table(rng, title, trend):
    features = rng.normal(size=(3, 30)) + trend * np.arange(30)
    spectra = read_lines(format_columns([title, "ph", "mass", "fat"], [range(1950, 2010, 2), *features]))
    assert spectra.is_table
    assert len(spectra.values) == 30


def test_spectra_before_the_axis_column_are_all_kept(rng):
    axis = generate_axis(rng, 12)
    values = np.vstack([generate_values(rng, 4, 12), np.linspace(0.1, 0.65, 12).round(3)])
    spectra = read_lines(format_columns([*"abcde", "wavenumber"], [*values, axis]))
    assert (spectra.names, spectra.values.tolist()) == (list("abcde"), values.tolist())


def test_partly_calibrated_axis_selects_its_pixels(rng):
    axis, start = generate_axis(rng, 40), rng.integers(0, 160)
    (values,) = generate_values(rng, 1, 200)
    cells = [*[""] * start, *axis, *[""] * (160 - start)]
    spectra = read_lines(format_columns(["Pixel", "Raman Shift", "Counts"], [range(200), cells, values], ";"))
    assert (spectra.axis.tolist(), spectra.values.tolist()) == (
        axis.tolist(),
        [values[start : start + 40].tolist()],
    )


@pytest.mark.parametrize("title", ["lib Record=12: Mineral a b0 0 AREF", "Reflectance", "Quartz, 74 um"])
def test_title_and_one_value_per_line_is_one_spectrum(rng, title):
    (values,) = generate_values(rng, 1, 80)
    spectra = read_lines([title, "-1.23e+034", *map(str, values[1:])])
    np.testing.assert_array_equal(spectra.values, [[np.nan, *values[1:]]])
    assert spectra.unit == "point"
    assert read_lines(["mass", *map(str, rng.permutation(values))]).is_table


@pytest.mark.parametrize("layout", ["long", "rows"])
def test_untitled_raster_columns_are_positions(rng, layout):
    axis = generate_axis(rng)
    positions = [[x, y] for y, x in product([-3.5, -1.5], [10.5, 12.5, 14.5])]
    pixels = list(zip(positions, generate_values(rng, 6, len(axis)), strict=True))
    if layout == "long":
        rows = [[*position, *point] for position, row in pixels for point in zip(axis, row, strict=True)]
    else:
        rows = [["", "", *axis], *([*position, *row] for position, row in pixels)]
    assert read_lines(format_rows(rows, "\t")).positions.tolist() == positions


def test_svc_file_gives_reflectance_or_the_requested_column(rng):
    axis = generate_axis(rng)
    values = generate_values(rng, 3, len(axis))
    header = ["/*** Spectra Vista SIG Data ***/", "temp= 33.1, -5.0, -9.7", "data= "]
    lines = [*header, *format_columns([], [axis, *values], "  ")]
    spectra = read_lines(lines)
    assert (spectra.values.tolist(), spectra.unit, spectra.quantity) == (
        [values[2].tolist()],
        "nm",
        "reflectance",
    )
    assert read_lines(lines, block="target").values.tolist() == [values[1].tolist()]
    with pytest.raises(InputError, match="no data section"):
        read_lines(header)


def test_null_padding_in_a_header_is_text():
    lines = ["Spectrometer name: 0804016U1" + "\0" * 60, "Wave;Counts", "400;6", "402;9", "404;7"]
    assert read_lines(lines).values.tolist() == [[6, 9, 7]]


def test_hidden_sheet_is_read_only_on_request():
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for sheet, value in [(workbook.active, 1), (workbook.create_sheet("final"), 2)]:
        for row in [["sample", 400, 402, 404], ["a", value, 5, 3], ["b", value, 6, 4]]:
            sheet.append(row)
    workbook["Sheet"].sheet_state = "hidden"
    workbook.save(buffer)
    upload = Upload("data.xlsx", buffer.getvalue())
    assert (read(upload).values[0, 0], read(upload, sheet="Sheet").values[0, 0]) == (2, 1)


@pytest.mark.parametrize(
    ("titles", "unit", "quantity"),
    [
        ("nm,LOG 1/REFLECTANCE", "nm", "absorbance"),
        ("nm,log10(1/T)", "nm", "absorbance"),
        ("nm,-log R", "nm", "absorbance"),
        ("nm,Reflect. %", "nm", "reflectance"),
        ("nm,KM", "nm", "kubelka-munk"),
        ("Energy (eV),F(R)", "eV", "kubelka-munk"),
    ],
)
def test_titles_give_the_unit_and_quantity(titles, unit, quantity):
    spectra = read_lines([titles, "400,0.1", "402,0.4", "404,0.2"])
    assert (spectra.unit, spectra.quantity) == (unit, quantity)


def test_separator_declaration_does_not_name_samples():
    assert read_lines(["sep=,", "nm,a,b", "400,1,2", "402,5,7", "404,2,3"]).names == ["a", "b"]


def test_uncertainty_before_its_values_is_not_a_sample():
    assert read_lines(["nm,error,counts", "400,1,20", "402,2,70", "404,1,30"]).values.tolist() == [
        [20, 70, 30]
    ]


def test_empty_column_beside_one_spectrum_is_named():
    assert "empty_samples_excluded" in get_severities(read_lines(["nm,a,b", "400,1,", "402,5,", "404,2,"]))


def test_stacked_spectra_on_disjoint_ranges_are_refused(rng):
    axis = generate_axis(rng)
    first, second = generate_values(rng, 2, len(axis))
    with pytest.raises(InputError, match="runs from"):
        read_lines(
            format_columns(["nm", "a"], [axis, first]) + format_columns(["nm", "b"], [axis + 700, second])
        )


def test_pasted_tables_share_columns_whose_titles_differ_in_case():
    lines = ["Sample,400,402,404,406", "a,1,5,2,3", "SAMPLE,400.5,402.5,404.5,406.5", "b,2,6,3,1"]
    assert read_lines(lines).names == ["a", "b"]


def test_long_layout_with_repeated_headers_keeps_its_key(rng):
    axis = generate_axis(rng)
    values = generate_values(rng, 2, len(axis))
    tables = [
        format_columns(["nm", "id", "Abs"], [axis, [key] * len(axis), values[key - 7]]) for key in (7, 8)
    ]
    spectra = read_lines(tables[0] + tables[1])
    assert (spectra.names, spectra.values.tolist()) == (["7", "8"], values.tolist())
