"""Suggesting and adding labels and replicate groups."""

import numpy as np
import pandas as pd
import pytest

from core import InputError, Spectra, read
from core.reading import (
    Upload,
    join_table,
    split_names,
    suggest_group,
    suggest_label,
    with_name_part,
    with_suggested_roles,
)

NAMES = ["olive_1_a", "olive_1_b", "olive_2_a", "olive_2_b", "palm_3_a", "palm_3_b"]


def build_spectra(**columns):
    return Spectra(np.ones((6, 2)), [1, 2], pd.DataFrame({"sample": NAMES} | columns))


def test_suggest_label_selects_only_class_columns():
    assert suggest_label(build_spectra(oil=list("aaaabb"), batch=list("aabbcc"))) == "oil"
    assert suggest_label(build_spectra(oil=list("aaaabb"), Class=[1, 1, 2, 2, 3, 3])) == "Class"
    assert suggest_label(build_spectra(ID=list("aabbcc"), x=[0, 0, 0, 1, 1, 1], note=list("abcdef"))) is None


def test_suggest_group_requires_repeated_ids():
    assert suggest_group(build_spectra(oil=list("aabbcc"), bottle_id=[1, 1, 2, 2, 3, 3])) == "bottle_id"
    assert suggest_group(build_spectra(ID=list("abcdef"), replicate=[1, 2, 3, 1, 2, 3])) is None


def test_with_name_part_adds_a_column():
    assert split_names(build_spectra()).iloc[4].tolist() == ["palm", "3", "a"]
    for parts, expected in [(0, "palm"), (-1, "a"), (slice(-1), "palm_3")]:
        assert with_name_part(build_spectra(), "new", parts).samples["new"][4] == expected
    with pytest.raises(InputError, match="No name has that part"):
        with_name_part(build_spectra(), "new", 5)


def test_join_table_matches_sample_names():
    table = Upload(
        "key.csv", b"Our oils\n\norigin;File;acid\nItaly;PALM_3_a.spc;0,5\nSpain;olive_1_a.spc;1\n"
    )
    joined = join_table(build_spectra(), table)
    assert joined.samples["origin"].dropna().to_dict() == {0: "Spain", 4: "Italy"}
    assert joined.samples["acid"].dropna().to_dict() == {0: 1, 4: 0.5}
    assert "no row for olive_1_b" in joined.notices[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"name,origin\nx,Italy\n", "no column of sample names"),
        (b"name,origin\npalm_3_a,A\npalm_3_a,B\n", "palm_3_a"),
    ],
)
def test_join_table_rejects_unmatched_or_conflicting_rows(text, message):
    with pytest.raises(InputError, match=message):
        join_table(build_spectra(), Upload("key.csv", text))


def build_replicates(pattern, suffixes, noise=0.1, specimen_count=6):
    rng = np.random.default_rng(0)
    names = [pattern.format(specimen, suffix) for specimen in range(specimen_count) for suffix in suffixes]
    values = rng.normal(size=(specimen_count, 40)).repeat(len(suffixes), axis=0)
    return Spectra(rng.normal(values, noise), np.arange(40), pd.DataFrame({"sample": names}))


@pytest.mark.parametrize(
    ("pattern", "suffixes", "noise"),
    [("{}_r{}", "12", 0.1), ("s{}-{}", "ab", 0.1), ("s{}.{}", "01", 0.1), ("s{}_Rep{}.spc", "12", 10)],
)
def test_replicates_are_inferred_from_name_suffixes(pattern, suffixes, noise):
    inferred = with_suggested_roles(build_replicates(pattern, suffixes, noise))
    assert inferred.replicates.tolist() == np.arange(6).repeat(2).tolist()
    assert "6 specimens" in inferred.notices[-1]


@pytest.mark.parametrize(
    "data",
    [
        build_replicates("polymer{}_{}", range(1, 21)),
        build_replicates("polymer{}_{}", "123", specimen_count=3),
        build_replicates("s{}-{}", "ab", noise=10),
    ],
)
def test_numbered_class_members_and_dissimilar_spectra_are_not_replicates(data):
    assert with_suggested_roles(data).group is None


def test_classes_are_not_inferred_as_specimens():
    data = with_name_part(build_replicates("polymer{}_{}", "123"), "class", 0)
    inferred = with_suggested_roles(data)
    assert (inferred.label, inferred.group) == ("class", None)


@pytest.mark.parametrize(
    ("name", "specimen_count"),
    [("olive_oil", 60), ("meat", 60), ("wine_grape_ftir", 37), ("plastics_flopp_ftir", 300)],
)
def test_inferred_specimen_count_matches_publication(shared, name, specimen_count):
    inferred = with_suggested_roles(read(shared / "data" / "spectra" / f"{name}.csv"))
    assert len(set(inferred.replicates)) == specimen_count
