import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import core
from core.cli import main


@pytest.fixture(autouse=True)
def steering_columns(working_directory):
    table = pd.read_csv("a.csv")
    table.insert(1, "day", np.arange(30) % 2 + 1)
    table.insert(1, "identified", pd.Series({0: "PE", 10: "PP", 20: "PS"}))
    table.to_csv("days.csv", index=False)


def test_ignore_and_known_reach_every_output():
    options = ["--ignore", "day", "--known", "identified", "--label", "kind", "--no-trust"]
    assert main(["run", "days.csv", *options, "--out", "out"]) == 0
    recipe = core.Recipe(auto=True, ignore=["day"], known={"s0": "PE", "s10": "PP", "s20": "PS"})
    expected = core.run(core.read("days.csv", label="kind"), recipe)
    for result in (
        core.load("out/analysis.spectrasift").result,
        runpy.run_path("out/reproduce.py")["result"],
    ):
        assert result.recipe == recipe
        np.testing.assert_array_equal(result.clusters, expected.clusters)
    assert "known={'s0': 'PE'" in Path("out/reproduce.py").read_text()
    assert core.Recipe.from_json(Path("out/recipe.json").read_text()) == recipe.but(known={})
    report = Path("out/report.html").read_text("utf-8")
    assert "Batch correction (columns: day)" in report
    assert "known samples were left out of all" in report


def test_compare_applies_ignore():
    options = ["--select", "dip", "-k", "3", "--stability", "none", "--out", "out"]
    assert main(["compare", "days.csv", "--ignore", "month", *options]) != 0
    assert main(["compare", "days.csv", "--ignore", "day", "--overwrite", *options]) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ignore", "month"], "Cannot ignore “month”"),
        (["--known", "month"], "--known names 'month'"),
        (["--known", "identified", "--select", "dip"], "--known guides only Auto"),
    ],
)
def test_invalid_options_write_nothing(options, message, capsys):
    assert main(["run", "days.csv", *options, "--out", "out"]) != 0
    assert message in capsys.readouterr().err
    assert not Path("out/report.html").exists()
