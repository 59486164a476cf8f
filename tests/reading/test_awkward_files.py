"""The reference files in awkward layouts, and the text exports of more vendors."""

import numpy as np
import pandas as pd
import pytest

from core import InputError, read


def list_failures(directory, row):
    """Compare the outcome, the notice severities and the values of one row of expected.csv."""
    try:
        spectra = read([directory / name for name in row.files.split("+")])
    except InputError as error:
        return [] if row.outcome == "refuse" else [str(error)]
    if row.outcome == "refuse":
        return ["loaded"]
    severities = {notice.severity for notice in spectra.notices}
    is_severity_correct = {
        "load": "warning" not in severities,
        "load_with_notice": bool(severities),
        "load_with_warning": "warning" in severities,
    }[row.outcome]
    actual = np.array([*spectra.values.shape, *spectra.axis[[0, -1]], *spectra.values[0, [0, -1]]])
    expected = np.array([row.n_spectra, row.n_points, row.first_x, row.last_x, row.first_y, row.last_y])
    is_equal = np.isclose(actual, expected, rtol=1e-5, atol=0) | np.isnan(expected)
    return [*([] if is_severity_correct else [spectra.notices]), *([] if is_equal.all() else [actual])]


def test_awkward_files_give_the_expected_outcome_and_values(shared):
    directory = shared / "formats/awkward"
    table = pd.read_csv(directory / "expected.csv")
    failures = {row.files: list_failures(directory, row) for row in table.itertuples()}
    assert len(failures) >= 39
    assert {files: failure for files, failure in failures.items() if failure} == {}


@pytest.mark.parametrize(
    ("name", "expected_names"),
    [
        ("20_stages_svc.sig", ["20_stages_svc"]),
        ("30_comment_header.txt", ["oak", "ash", "elm"]),
        ("32_two_blocks.txt", ["Particle 1", "Particle 2"]),
        ("56_names.csv", ["NA", "None", "null", "nan", *(f"s{index}" for index in range(4, 11)), "STD"]),
        ("57_western_names.csv", ["Ä1", "Ä2", "Ö3"]),
    ],
)
def test_awkward_files_give_the_expected_names(shared, name, expected_names):
    assert read(shared / "formats/awkward" / name).names == expected_names


@pytest.mark.parametrize(
    "name", ["avantes_export.ttt", "jazspec.jaz", "ACPL_D2_P1_B_1_001.sig", "paracetamol.txt"]
)
def test_vendor_text_gives_the_expected_values(shared, name):
    row = pd.read_csv(shared / "formats/vendors/expected.csv", index_col="files").loc[name]
    spectra = read(shared / "formats/vendors" / name)
    assert len(spectra.values) == row.n_spectra
    assert np.isnan(row.n_points) or len(spectra.axis) == row.n_points
    np.testing.assert_allclose(
        [*spectra.axis[[0, -1]], spectra.values[0, 0]], [row.first_x, row.last_x, row.first_y], rtol=1e-5
    )


@pytest.mark.parametrize(
    ("name", "first_position"),
    [("renishaw_map_first6.txt", [-4.77, -11.55]), ("horiba_labspec6_map.txt", [-209.871, -204.081])],
)
def test_map_exports_give_positions(shared, name, first_position):
    assert read(shared / "formats/text" / name).positions[0].tolist() == first_position
