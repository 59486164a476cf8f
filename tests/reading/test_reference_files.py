"""Real files from instruments and publications, read with default settings."""

import numpy as np
import pandas as pd
import pytest

from core import InputError, read
from core.reading import Corrections, Upload, examine, suggest_group, suggest_label

UNITS = {"1/cm": "cm-1", "1/cm (Raman shift)": "cm-1", "nm": "nm"}


def list_mismatches(spectra, row):
    """Compare the first spectrum with a row of expected values, which are in file order."""
    ends = [0, -1] if row.first_x < row.last_x else [-1, 0]
    actual = [*spectra.values.shape, *spectra.axis[ends], *spectra.values[0, ends]]
    expected = [row.n_spectra, row.n_points, row.first_x, row.last_x, row.first_y, row.last_y]
    return [] if np.allclose(actual, expected, rtol=1e-5, atol=0) else [(row[0], actual, expected)]


def test_instrument_files_give_the_expected_values_and_units(shared):
    table = pd.read_csv(shared / "formats/expected.csv", index_col="file").drop("omnic/interfero.SPA")
    table.loc["jcamp/OceanOptics_comma.jdx", "n_spectra"] = 1  # Its other blocks are dark and reference.
    failures = []
    for row in table.itertuples():
        spectra = read(shared / "formats" / row.Index)
        failures += list_mismatches(spectra, row)
        if (
            spectra.unit != UNITS.get(row.x_unit, spectra.unit)
            and row.Index != "text/renishaw_map_first6.txt"
        ):
            failures.append((row.Index, spectra.unit))
    assert len(table) > 30
    assert failures == []


def test_edge_cases_load_with_the_expected_notices(shared):
    directory = shared / "formats/cases"
    failures = []
    for row in pd.read_csv(directory / "expected.csv", index_col="files").itertuples():
        spectra = read([directory / name for name in row.Index.split("+")])
        failures += list_mismatches(spectra, row)
        if row.outcome != "load_with_warning" and bool(spectra.notices) != (row.outcome != "load"):
            failures.append((row.Index, spectra.notices))
    assert failures == []


def test_edge_cases_keep_names_metadata_and_values(shared):
    def read_case(*names):
        return read([shared / "formats/cases" / name for name in names])

    assert read_case("02_two_columns_no_header.csv").names == ["02_two_columns_no_header"]
    assert read_case("02_spectra_in_columns.csv").names == ["s1", "s2", "s3"]
    assert read_case("03_extra_numeric_column.csv").samples["X1"].tolist() == [37.5, 41.0]
    np.testing.assert_array_equal(*read_case("06_ascending.csv", "06_descending.csv").values)
    overlap = read_case("07_range_wide.csv", "07_range_narrow.csv")
    assert overlap.values.tolist() == [[0.25, 0.62, 0.31], [0.2, 0.6, 0.3]]
    assert read_case("08_nonpositive_transmittance.csv").quantity == "transmittance"
    (notice,) = read_case("09_empty_spectrum.csv").notices
    assert (notice.code, notice.severity) == ("empty_samples_excluded", "warning")
    assert ": b " in notice
    assert read_case("11_map_with_coordinates.txt").samples[["X", "Y"]].values.tolist() == [
        [-1.5, 4],
        [0, 4],
        [1.5, 4],
    ]


@pytest.mark.parametrize(
    "name", ["coffee", "fruit_puree", "liver", "mango", "meat", "olive_oil", "wine_ftir"]
)
def test_original_files_match_normalized_copies(shared, name):
    reference = pd.read_csv(shared / f"data/spectra/{name}.csv")
    values = reference.iloc[:, 2:].rename(columns=float).sort_index(axis=1)
    spectra = read(shared / f"data/originals/{name}.csv")
    np.testing.assert_allclose(spectra.axis, values.columns, rtol=1e-6)
    np.testing.assert_allclose(spectra.values, values, rtol=1e-5)
    if name != "meat":  # Its classes are only a part of the names.
        assert spectra.samples[suggest_label(spectra)].tolist() == reference["label"].tolist()


def test_repeated_sample_numbers_are_suggested_as_replicates(shared):
    spectra = read(shared / "data/originals/olive_oil.csv")
    assert spectra.samples[suggest_group(spectra)].value_counts().tolist() == [2] * 60


def test_plain_tables_load_as_tables(shared):
    paths = sorted((shared / "data/tables").glob("*.csv"))
    assert paths
    for path in paths:
        features = pd.read_csv(path).iloc[:, 2:]
        table = read(path)
        assert table.feature_names == tuple(features.columns), path.name
        np.testing.assert_allclose(table.values, features)


def test_interferogram_raises(shared):
    with pytest.raises(InputError, match=r"interfero\.SPA.*interferogram"):
        read(shared / "formats/omnic/interfero.SPA")


@pytest.mark.parametrize(
    ("file", "default", "other"),
    [
        ("opus/issue82_Opus_test.0", "absorbance", "sample single channel"),
        ("text/bwtek_raman.txt", "Dark Subtracted", "Raw data"),
    ],
)
def test_block_is_reported_and_can_be_overridden(shared, file, default, other):
    first, second = (examine(shared / "formats" / file, Corrections(block=block)) for block in (None, other))
    assert (first.layout.block, second.layout.block) == (default, other)
    assert other in first.layout.blocks
    assert not np.allclose(first.spectra.values, second.spectra.values)


@pytest.mark.parametrize("fraction", [0.1, 0.5, 0.8])
def test_truncated_file_raises_or_keeps_all_values(shared, fraction):
    directories = ["jcamp", "opus", "spc", "omnic", "perkinelmer_sp", "wdf", "asp", "mat", "excel"]
    paths = [path for directory in directories for path in (shared / "formats" / directory).iterdir()]
    for path in [*paths, shared / "formats/text/jasco_ftir.csv"]:
        data = path.read_bytes()
        try:
            spectra = read(Upload(path.name, data[: int(fraction * len(data))]))
        except InputError as error:
            assert path.name in str(error)
        else:
            np.testing.assert_array_equal(spectra.values, read(path).values, err_msg=path.name)
