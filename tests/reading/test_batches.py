"""Multi-file input with defective files, directory hierarchies and bundled metadata tables."""

import numpy as np
import pytest

from core import InputError, read
from core.reading import Upload, join_table

AXIS = np.arange(1000.0, 1200, 2)
VALUES = (np.sin(AXIS / 20) + np.random.default_rng(0).normal(3, 0.01, (12, len(AXIS)))).round(5)


def build_scan(name, values=VALUES[0], axis=AXIS):
    return Upload(name, "".join(f"{x},{y}\n" for x, y in zip(axis, values, strict=True)).encode())


def build_defective_scan(defect):
    lines = build_scan("").data.splitlines(keepends=True)
    data = {
        "short": b"".join(lines[:30]),
        "tail missing": b"".join(lines[:90]),
        "last line missing": b"".join(lines[:-1]),
        "head missing": b"".join(lines[10:]),
        "middle missing": b"".join(lines[:40] + lines[50:]),
        "middle zero": b"".join(lines[:40] + [b"0,0\n"] * 10 + lines[50:]),
        "middle null": b"".join(lines[:40]) + b"108" + b"\0" * 140 + b"".join(lines[50:])[8:],
        "disjoint range": build_scan("", axis=AXIS + 3000).data,
        "overlapping range": build_scan("", axis=AXIS + 151).data,
    }[defect]
    return Upload("B/bad.csv", data)


FRAGMENTS = ["short", "tail missing", "last line missing", "head missing", "middle missing", "middle zero"]


@pytest.mark.parametrize("index", [0, 2, 4])
@pytest.mark.parametrize("defect", [*FRAGMENTS, "middle null", "disjoint range", "overlapping range"])
def test_defective_file_is_named_and_does_not_change_the_others(defect, index):
    files = [build_scan(f"A/s{row}.csv", VALUES[row]) for row in range(4)]
    files.insert(index, build_defective_scan(defect))
    spectra = read(files)
    is_bad = np.array(spectra.names) == "bad"
    np.testing.assert_array_equal(spectra.axis, AXIS)
    np.testing.assert_array_equal(spectra.values[~is_bad], VALUES[:4])
    warnings = [notice for notice in spectra.notices if notice.severity == "warning"]
    assert warnings
    assert all("B/bad.csv" in warning and "A/s" not in warning for warning in warnings)
    for row in spectra.values[is_bad]:
        assert np.isnan(row).any()
        np.testing.assert_array_equal(row[~np.isnan(row)], VALUES[0][~np.isnan(row)])


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("defect", FRAGMENTS)
def test_fragment_does_not_crop_a_single_complete_file(defect, step):
    spectra = read([build_scan("A/good.csv"), build_defective_scan(defect)][::step])
    np.testing.assert_array_equal(spectra.values[spectra.names.index("good")], VALUES[0])


def test_notice_gives_the_missing_band():
    spectra = read([build_defective_scan("middle missing"), build_scan("A/a.csv"), build_scan("A/b.csv")])
    assert "B/bad.csv (1080 to 1098)" in spectra.notices[0]


def test_truncated_file_does_not_crop_individually_calibrated_axes():
    files = [build_scan(f"s{row}.csv", VALUES[row], AXIS + 0.2 * row) for row in range(1, 9)]
    spectra = read([build_defective_scan("tail missing"), *files])
    assert len(spectra.axis) >= len(AXIS) - 2
    assert spectra.missing.any(axis=1).tolist() == [True] + [False] * 8


def test_range_shared_by_many_files_crops_the_data_set():
    wide = [build_scan(f"w{row}.csv", VALUES[row]) for row in range(6)]
    narrow = [build_scan(f"n{row}.csv", VALUES[row, 30:], AXIS[30:]) for row in range(6, 10)]
    spectra = read(wide + narrow)
    np.testing.assert_array_equal(spectra.values, VALUES[:10, 30:])
    assert any(
        (n.code, n.severity) == ("axis_cropped", "warning") and "1060 to 1198" in n for n in spectra.notices
    )


def build_hierarchy(template, scan_count):
    """Two classes of four specimens. Scans of a specimen are similar, and specimens are not."""
    rng = np.random.default_rng(0)
    return [
        build_scan(
            template.format(label=label, specimen=specimen, scan=scan), rng.normal(mean, 0.05).round(5)
        )
        for label in "AB"
        for specimen, mean in enumerate(rng.normal(size=(4, len(AXIS))))
        for scan in range(scan_count)
    ]


def test_equal_file_names_in_class_directories_are_independent():
    spectra = read(build_hierarchy("{label}/s{specimen}.csv", 1))
    assert (spectra.label, spectra.group, spectra.names[4]) == ("folder", None, "B/s0")


def test_equal_file_names_with_similar_spectra_are_replicates():
    spectra = read(build_hierarchy("day{scan}/{label}{specimen}.csv", 2))
    assert spectra.replicates.tolist() == np.arange(8).repeat(2).tolist()


@pytest.mark.parametrize(
    "template",
    [
        "{label}/{specimen}/scan{scan}.csv",
        "{label}/{label}{specimen}/x{label}{specimen}{scan}x.csv",
        "{label}/s{specimen}_rep{scan}.csv",
    ],
)
def test_class_and_specimen_are_inferred_from_the_hierarchy(template, tmp_path):
    files = build_hierarchy(template, 3)
    for file in files:
        (tmp_path / file.name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file.name).write_bytes(file.data)
    for source in (files, tmp_path, [tmp_path / file.name for file in files]):
        spectra = read(source)
        assert list(spectra.labels) == ["A"] * 12 + ["B"] * 12
        assert spectra.replicates.tolist() == np.arange(8).repeat(3).tolist()
        assert spectra.samples["folder"].tolist() == [file.path.parent.name for file in files]


def test_every_directory_level_is_a_column():
    samples = read([build_scan("root/x/a/p/1.csv"), build_scan("root/y/b/q/2.csv")]).samples
    assert samples.iloc[1].to_dict() == {
        "sample": "2",
        "file": "2.csv",
        "directory_1": "y",
        "directory_2": "b",
        "folder": "q",
    }


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("file,origin", "{name}.csv,{origin}"),
        ("sample,origin,mass", "{name},{origin},{mass}"),
        ("mass;name;origin", "{mass};{name};{origin}"),
    ],
)
@pytest.mark.parametrize("names", ["abcd", ["1001", "1002", "1003", "1004"]])
def test_bundled_metadata_table_is_joined(header, row, names):
    origins = ["north", "south", "south", "north"]
    lines = [
        row.format(name=n, origin=o, mass=i + 0.5)
        for i, (n, o) in enumerate(zip(names, origins, strict=True))
    ]
    table = Upload("set/0 metadata.csv", "\n".join([header, *lines[::-1]]).encode())
    spectra = read([table, *(build_scan(f"set/{name}.csv") for name in names)], label="origin")
    assert list(spectra.labels) == origins
    assert spectra.notices == ("Joined the metadata table set/0 metadata.csv.",)


def test_bundled_table_with_an_ambiguous_key_is_reported_and_not_joined():
    table = Upload("key.csv", b"vial,run,origin\n1,2,north\n2,3,south\n3,1,east\n")
    spectra = read([table, *(build_scan(f"{name}.csv") for name in "123")])
    assert "origin" not in spectra.samples
    assert "vial and run" in spectra.notices[0]


def test_equal_file_names_are_joined_by_directory_and_name():
    spectra = read(build_hierarchy("{label}/s{specimen}.csv", 1))
    for text in (b"path,mass\nB\\s0.csv,5\nA/s0.csv,7\n", b"kind,file,mass\nB,s0.csv,5\nA,s0.csv,7\n"):
        assert join_table(spectra, Upload("key.csv", text)).samples["mass"].dropna().to_dict() == {0: 7, 4: 5}
    with pytest.raises(InputError, match="s0 matches A/s0 and B/s0"):
        join_table(spectra, Upload("key.csv", b"name,mass\ns0,5\n"))


def test_table_is_joined_by_specimen_directory():
    spectra = read(build_hierarchy("{label}/{label}{specimen}/scan{scan}.csv", 2))
    joined = join_table(spectra, Upload("key.csv", b"specimen,mass\nB0,5\nA1,7\n"))
    assert joined.samples["mass"].dropna().to_dict() == {2: 7, 3: 7, 8: 5, 9: 5}


@pytest.mark.parametrize("name", ["trunc", "trunc90", "textmid", "otherrange"])
def test_reference_batches_keep_every_point(shared, name):
    spectra = read(shared / "formats" / "batches" / f"{name}.zip")
    assert spectra.values[~spectra.missing.any(axis=1)].shape == (23, 286)
    assert "Arabica/scan04.csv" in spectra.notices[0]


def test_reference_batch_with_equal_names_has_no_replicates(shared):
    spectra = read(shared / "formats" / "batches" / "meat_same.zip")
    assert (len(set(spectra.replicates)), len(spectra.labels.categories)) == (30, 3)
