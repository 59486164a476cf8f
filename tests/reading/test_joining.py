"""Key selection, partial tables and notices of `join_table`."""

import numpy as np
import pandas as pd
import pytest

from core import InputError, Spectra, read
from core.reading import AmbiguousKeyError, Upload, join_table


def join_text(text, spectra=None, names="123", **options):
    samples = pd.DataFrame({"sample": list(names), "label": list("xyz")})
    spectra = spectra or Spectra(np.ones((3, 2)), [1, 2], samples, label="label")
    return join_table(spectra, Upload("key.csv", text.encode()), **options)


@pytest.mark.parametrize("title", ["sample", "Sample ID", "name"])
def test_column_titled_as_sample_names_is_the_key(title):
    joined = join_text(f"Run,{title},origin\n1,3,c\n2,1,a\n3,2,b\n")
    assert joined.samples["origin"].tolist() == ["a", "b", "c"]
    assert joined.samples["Run"].tolist() == [2, 3, 1]


def test_ambiguous_key_raises_and_can_be_specified():
    text = "run,vial,origin\n1,3,c\n2,1,a\n3,2,b\n"
    with pytest.raises(AmbiguousKeyError) as raised:
        join_text(text)
    assert raised.value.candidates == ("run", "vial")
    assert join_text(text, key="Vial").samples["origin"].tolist() == ["a", "b", "c"]
    with pytest.raises(InputError, match=r"column origin of key\.csv has no sample names"):
        join_text(text, key="origin")


def test_columns_that_match_the_same_rows_are_not_ambiguous():
    assert join_text("run,vial,origin\n2,2,b\n1,1,a\n3,3,c\n").samples["origin"].tolist() == ["a", "b", "c"]


def test_counter_is_not_the_key_when_the_name_column_does_not_match():
    with pytest.raises(AmbiguousKeyError, match="by coincidence"):
        join_text("run,sample,origin\n1,S3,c\n2,S1,a\n3,S2,b\n")


@pytest.mark.parametrize("text", ["sample,label\n2,new\n", "sample,Label\n1,\n2,new\n3,\n"])
def test_partial_table_keeps_the_other_labels(text):
    assert list(join_text(text).labels) == ["x", "new", "z"]


def test_complete_table_removes_the_earlier_warning():
    partial = join_text("sample,origin\n2,b\n")
    assert [notice.code for notice in partial.notices] == ["samples_unmatched"]
    assert "no row for 1 and 3" in partial.notices[0]
    assert join_text("sample,origin\n1,a\n2,b\n3,c\n", partial).notices == ()


@pytest.mark.parametrize("title", ["sample", "vial"])
@pytest.mark.parametrize("names", [["NA", "nan", "None"], ["a", "A", "null"], ["1", "2", "NA"]])
def test_similar_and_missing_like_names_match_exactly(names, title):
    text = "".join(f"{name},{mass}\n" for name, mass in zip(names[::-1], [30, 20, 10], strict=True))
    assert join_text(f"{title},mass\n{text}", names=names).samples["mass"].tolist() == [10, 20, 30]


def test_keys_that_differ_only_in_case_conflict():
    with pytest.raises(InputError, match="differing rows for ab"):
        join_text("sample,mass\nAB,1\nAb,2\n", names=["ab", "c", "d"])


def test_reference_tables(shared):
    coffee, batches = read(shared / "data" / "spectra" / "coffee.csv"), shared / "formats" / "batches"
    assert join_table(coffee, batches / "runorder.csv").samples["species"].tolist() == list(coffee.labels)
    corrections = pd.read_csv(batches / "partial_label.csv", dtype=str).set_index("sample")["label"]
    expected = [corrections.get(n, label) for n, label in zip(coffee.names, coffee.labels, strict=True)]
    assert list(join_table(coffee, batches / "partial_label.csv").labels) == expected


def test_spelling_variants_are_reported_until_they_are_corrected():
    joined = join_text("sample,origin\n1,Italy\n2,ITALY\n3,Spain\n")
    assert "Italy / ITALY" in joined.notices[0]
    assert join_text("sample,origin\n1,Italy\n2,Italy\n3,Spain\n", joined).notices == ()
