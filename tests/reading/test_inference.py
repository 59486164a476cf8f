"""What `read` infers: unit, label, replicates, thousands separators and missing entries."""

import io

import numpy as np
import pandas as pd
import pytest

from core import read
from core.reading import Upload, with_suggested_roles

AXIS = np.linspace(600, 4000, 60).round(2)
SPECIMENS = np.arange(6).repeat(3)


def build_file(**columns):
    rng = np.random.default_rng(0)
    values = pd.DataFrame(rng.normal(rng.normal(size=(6, 60))[SPECIMENS], 0.05), columns=AXIS)
    defaults = {
        "sample": [f"s{specimen}_{index % 3 + 1}" for index, specimen in enumerate(SPECIMENS)],
        "species": ["oak"] * 9 + ["elm"] * 9,
        "day": [1, 2, 3] * 6,
    }
    table = pd.concat([pd.DataFrame(defaults | columns), values], axis=1)
    return Upload("data.csv", table.to_csv(index=False).encode())


def read_text(text):
    return read(Upload("data.csv", text.encode()))


@pytest.mark.parametrize(("label", "expected"), [(None, "species"), ("day", "day"), ("", None)])
def test_inferred_replicates_do_not_depend_on_label(label, expected):
    spectra = read(build_file(), label=label)
    assert (spectra.unit, spectra.label, spectra.group) == ("cm-1", expected, "specimen")
    assert spectra.replicates.tolist() == SPECIMENS.tolist()


def test_empty_string_disables_each_inference():
    spectra = read(build_file(), label="", group="", unit="")
    assert (spectra.unit, spectra.label, spectra.group, spectra.notices) == ("", None, None, ())


def test_inferred_roles_can_be_passed_back_and_are_idempotent():
    spectra = read(build_file())
    for other in (read(build_file(), spectra.label, group=spectra.group), with_suggested_roles(spectra)):
        assert (other.digest, other.metadata_digest) == (spectra.digest, spectra.metadata_digest)


def test_ids_that_restart_in_each_class_are_nested_in_the_class():
    assert read(build_file(sample=SPECIMENS % 3)).replicates.tolist() == SPECIMENS.tolist()
    assert read(build_file(sample=list(range(9)) * 2)).group is None


COUNTS = [12, 950, 3500, 870, 40, 7]


@pytest.mark.parametrize(
    ("separator", "grouped"), [("\t", "3,500"), (";", "3,500"), (",", '"3,500"'), (";", "3.500")]
)
@pytest.mark.parametrize("offset", [0, 300])
def test_separator_among_integers_groups_thousands(separator, grouped, offset):
    expected = [5] * offset + COUNTS
    lines = [f"{100 + 2 * i}{separator}{grouped if n == 3500 else n}\n" for i, n in enumerate(expected)]
    assert read_text(f"shift{separator}counts\n{''.join(lines)}").values[0].tolist() == expected


def test_separator_among_integers_in_a_row_or_a_workbook_groups_thousands():
    table = pd.DataFrame([[*[40] * 29, "3,500"], [*[50] * 29, "1,200"]], ["a", "b"], range(500, 560, 2))
    table.to_excel(workbook := io.BytesIO(), engine="xlsxwriter")
    for data in (table.to_csv(sep=";").encode(), workbook.getvalue()):
        assert read(Upload("data", data)).values[:, -1].tolist() == [3500, 1200]


def test_decimal_comma_is_kept_without_evidence_of_grouping():
    spectra = read_text("sample;500;502;504\na;1,234;2,345;1,111\nb;1,334;2,445;1,211\n")
    assert spectra.values[0].tolist() == [1.234, 2.345, 1.111]
    assert spectra.notices[0].severity == "warning"
    assert read_text("shift;y\n100;950\n102;3,500\n104;0,5\n").values[0].tolist() == [950, 3.5, 0.5]


@pytest.mark.parametrize("token", ["NA", "None", "nan", "null", "N/A"])
@pytest.mark.parametrize("others", [["a", "b"], ["7", "8"]])
@pytest.mark.parametrize("transpose", [False, True])
def test_sample_name_is_never_missing(token, others, transpose):
    names = [others[0], token, others[1]]
    table = pd.DataFrame(np.random.default_rng(0).random((3, 60)), pd.Index(names, name="sample"), AXIS)
    assert read_text((table.T.rename_axis("wavenumber") if transpose else table).to_csv()).names == names


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["NA", "EU", "SA"], ["EU", "NA", "SA"]),
        (["None", "null", "oak"], ["None", "null", "oak"]),
        (["NA", "None", "nan"], ["NA", "None", "nan"]),
        (["nan", "", "oak"], ["nan", "oak"]),
        (["NA", "oak", "elm"], ["elm", "oak"]),
    ],
)
def test_missing_like_label_is_a_class_unless_it_marks_the_unlabelled(labels, expected):
    spectra = read(build_file(species=labels * 6), label="species")
    assert list(spectra.labels.categories) == expected


def test_quoted_thousands_beside_unquoted_integers():
    rows = "".join(f'"1,00{i}",350,4{i}0,"1,2{i}0"\n' for i in range(6)) + '"1,006",350,460,990\n'
    spectra = read_text(f"wavenumber,a,b,c\n{rows}")
    assert (spectra.axis[0], spectra.values[:, 0].tolist()) == (1000, [350, 400, 1200])


def test_workbook_axis_as_text_with_grouping_points():
    table = pd.DataFrame([[0.125, 0.5, 0.25]] * 2, ["a", "b"], ["1.000,5", "1.002,5", "1.004,5"])
    table.to_excel(workbook := io.BytesIO(), engine="xlsxwriter")
    spectra = read(Upload("data.xlsx", workbook.getvalue()))
    assert (spectra.axis[0], spectra.values[0].tolist()) == (1000.5, [0.125, 0.5, 0.25])


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp932", "試料　あ"), ("gb18030", "样品亖"), ("cp1251", "Проба")]
)
def test_values_are_read_in_other_code_pages(encoding, name):
    data = f"sample,1000,1002,1004\n{name},1,5,2\nb,3,2,4\n".encode(encoding)
    assert read(Upload("data.csv", data)).values.tolist() == [[1, 5, 2], [3, 2, 4]]


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("is_deviation", [False, True])
def test_last_sample_called_std_is_dropped_only_if_it_is_the_standard_deviation(is_deviation, transpose):
    values = np.random.default_rng(0).normal(3, 0.1, (5, 60))
    table = pd.DataFrame(values, pd.Index([*"abcd", "STD"], name="sample"), AXIS)
    if is_deviation:
        table.loc["STD"] = values[:4].std(axis=0)
    spectra = read_text((table.T.rename_axis("wavenumber") if transpose else table).to_csv())
    assert spectra.names == list("abcd") + ["STD"] * (not is_deviation)
