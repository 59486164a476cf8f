"""The dashboard, Python and the command line give the same answer for the same file."""

import numpy as np
import pandas as pd
import pytest

import core
from core.cli import main
from pages.components.common.layout import escape_markdown
from tests.export.planted import make_planted_spectra
from tests.pages.conftest import Dashboard

SPECIMEN_COUNT = 12


def build_grouped_table():
    spectra = make_planted_spectra(class_size=8)
    return pd.concat([spectra.samples, pd.DataFrame(spectra.values, columns=spectra.axis)], axis=1)


def build_triplicate_table():
    """Three scans of each specimen, and the specimens drawn from a single Gaussian."""
    rng, axis = np.random.default_rng(0), np.linspace(600, 3600, 61)
    bands = np.exp(-(((axis - np.linspace(800, 3400, 8)[:, None]) / 120) ** 2))
    specimens = rng.normal(1, 0.1, (SPECIMEN_COUNT, len(bands))) @ bands
    values = np.repeat(specimens, 3, axis=0) + rng.normal(0, 0.005, (3 * SPECIMEN_COUNT, len(axis)))
    names = [f"S{specimen:02}_rep{scan}" for specimen in range(SPECIMEN_COUNT) for scan in (1, 2, 3)]
    return pd.DataFrame(values, pd.Index(names, name="sample"), axis).reset_index()


def summarize_analysis(result, assessment):
    spectra = result.spectra
    return {
        "clusters": result.clusters.tolist(),
        "replicates": spectra.replicates.tolist(),
        "unit": spectra.unit,
        "label": spectra.label,
        "verdict": assessment.verdict,
        "supported": assessment.supported,
        "p_value": assessment.p_value,
    }


def analyse_in_python(path, recipe):
    spectra = core.read(path)
    return summarize_analysis(core.run(spectra, recipe), core.assess(spectra, recipe))


def analyse_on_command_line(path, recipe):
    options = [] if recipe.auto else ["--select", recipe.select.name]
    assert main(["run", str(path), *options, "--out", str(path.parent / "out")]) == 0
    saved = core.load(path.parent / "out" / "analysis.spectrasift")
    return summarize_analysis(saved.result, saved.assessment)


def analyse_in_dashboard(path, recipe):
    dashboard = Dashboard().upload(path.name, path.read_bytes())
    if recipe.auto:
        dashboard.click("Find groups")
    dashboard.open_page("cluster")
    workspace = dashboard.workspace
    result, assessment = (
        workspace.get_job_result("result", workspace.current.key),
        workspace.views["trust"][1],
    )
    assert escape_markdown(assessment.verdict) in dashboard.get_text()
    return summarize_analysis(result, assessment)


@pytest.mark.parametrize(
    "recipe", [core.Recipe(auto=True), core.Recipe(select="consensus")], ids=["auto", "default"]
)
@pytest.mark.parametrize(
    ("build_table", "specimen_count", "has_groups"),
    [(build_grouped_table, 24, True), (build_triplicate_table, SPECIMEN_COUNT, False)],
    ids=["groups", "triplicates"],
)
def test_python_command_line_and_dashboard_agree(tmp_path, recipe, build_table, specimen_count, has_groups):
    path = tmp_path / "spectra.csv"
    build_table().to_csv(path, index=False)
    expected = analyse_in_python(path, recipe)
    assert (len(set(expected["replicates"])), expected["supported"]) == (specimen_count, has_groups)
    assert has_groups or expected["unit"] == "cm-1"
    assert analyse_on_command_line(path, recipe) == expected
    assert analyse_in_dashboard(path, recipe) == expected
