import runpy
from pathlib import Path

import pandas as pd
import pytest

import core
from core.cli import main

LIBRARY_OPTIONS = ["--library", "b.csv", "--library-label", "kind"]


def test_match_agrees_with_python():
    assert main(["match", "a.csv", *LIBRARY_OPTIONS, "--out", "matches.csv"]) == 0
    expected, table = (
        core.match(core.read("a.csv"), core.read("b.csv", label="kind")),
        pd.read_csv("matches.csv"),
    )
    pd.testing.assert_frame_equal(table[list(expected)], expected, check_dtype=False)
    assert set(table["label"][:10]) == {"kind 0"}
    assert main(["match", "a.csv", *LIBRARY_OPTIONS, "--hits", "--out", "hits.csv"]) == 0
    assert pd.read_csv("hits.csv")["rank"].tolist() == [1, 2] * 30


def test_run_writes_the_explanation_and_the_matches():
    assert (
        main(["run", "a.csv", *LIBRARY_OPTIONS, "--cluster", "ward", "-k", "3", "--no-trust", "--out", "out"])
        == 0
    )
    assert {"peaks", "factors", "suspects", "hits", "cluster_hits"} < {
        path.stem for path in Path("out").iterdir()
    }
    assert "<h2>Library matches" in Path("out/report.html").read_text(encoding="utf-8")
    variables = runpy.run_path("out/reproduce.py")
    assert variables["matches"]["score"].tolist() == pytest.approx(
        pd.read_csv("out/matches.csv")["score"].tolist()
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["run", "a.csv", "--library-label", "kind", "--out", "out"], "needs --library"),
        (["run", "a.csv", "--library", "unlabelled.csv", "--out", "out"], "--library-label"),
        (["match", "a.csv", *LIBRARY_OPTIONS, "--out", "b.csv", "--overwrite"], "b.csv"),
    ],
)
def test_invalid_library_options_write_nothing(arguments, expected, capsys):
    pd.read_csv("b.csv").drop(columns="kind").to_csv("unlabelled.csv", index=False)
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(arguments) == 1
    assert expected in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents
