from dataclasses import replace

import numpy as np
import pandas as pd

import core
from core.interpretation.suspects import find_suspects

CLASSES = np.arange(60) % 3


def check_labels(labels):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3, 40))[CLASSES] + rng.normal(0, 0.5, (60, 40))
    spectra = core.Spectra(values, np.arange(40), pd.DataFrame({"kind": labels}), label="kind")
    return find_suspects(core.run(spectra, core.Recipe(preprocess=[], k=2)))


def test_swapped_labels_are_listed_with_the_true_label():
    labels = np.array(["a", "b", "c"], dtype=object)[CLASSES]
    labels[[0, 7]], labels[20] = ["b", "c"], None
    suspects, notices = check_labels(labels)
    assert sorted(zip(suspects["sample"], suspects["likelier_label"], strict=True)) == [
        ("1", "a"),
        ("8", "b"),
    ]
    assert not notices


def test_unrelated_labels_give_a_notice_and_no_list():
    suspects, notices = check_labels(np.random.default_rng(1).permutation(CLASSES))
    assert suspects.empty
    assert [notice.code for notice in notices] == ["labels_unrelated"]


def test_labels_without_two_classes_are_not_checked():
    suspects, notices = check_labels(["a"] * 58 + ["b"] * 2)
    assert suspects.empty
    assert [notice.code for notice in notices] == ["labels_not_checked"]


def test_twenty_swapped_labels_in_liver_are_found(shared):
    spectra = core.read(shared / "data" / "spectra" / "liver.csv", label="label")
    rng, samples = np.random.default_rng(0), spectra.samples.copy()
    rows = rng.choice(len(spectra), 20, replace=False)
    samples.loc[rows, "label"] = spectra.labels.categories[
        (spectra.labels.codes[rows] + rng.integers(1, 4, 20)) % 4
    ]
    suspects = core.explain(core.run(replace(spectra, samples=samples), core.Recipe(k=4))).suspects
    assert len(suspects) <= 30
    assert suspects["sample"].isin(samples["sample"][rows]).sum() >= 18
