from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import core
from benchmarks.artefacts import PLANTERS
from core.evaluation import health
from core.evaluation.artefacts import unrepaired
from core.evaluation.artefacts.detection import DETECTORS, detect_artefacts
from core.evaluation.repairs import apply_repair, find_remedy, revert_repair
from core.figures.artefacts import build_artefact_figure
from core.pipelines.preparation import Preparation
from core.spectra import Spectra
from core.stages import Stages
from core.utils.progress import ignore_progress
from core.validation.artefact_test import CLUSTERS_FOLLOW_ARTEFACT, run_artefact_test

AXIS = np.arange(300.0, 3000, 3)
ROW_INDICES = np.arange(24)
CLASSES = ROW_INDICES % 2
FEW_ROWS, HALF_ROWS, ALL_ROWS = ROW_INDICES % 8 == 3, ROW_INDICES % 4 >= 2, ROW_INDICES >= 0
CASES = {
    "percent_rows": (1, FEW_ROWS),
    "scale": (1000, FEW_ROWS),
    "inverted": (1, FEW_ROWS),
    "transmittance": (1, ALL_ROWS),
    "dead_region": (0.05, HALF_ROWS),
    "saturated": (0.008, FEW_ROWS),
    "total_absorption": (8, HALF_ROWS),
    "cosmic_rays": (1, FEW_ROWS),
    "splice": (0.1, ALL_ROWS),
    "co2": (0.2, HALF_ROWS),
    "water_vapour": (0.04, HALF_ROWS),
    "noisy_ends": (0.05, ALL_ROWS),
    "low_signal": (0.3, FEW_ROWS),
    "fringes": (0.05, FEW_ROWS),
    "fluorescence": (5, HALF_ROWS),
    "shift": (1.5, ROW_INDICES % 3 == 0),
    "resolution": (4, ROW_INDICES % 3 == 0),
}


def make_spectra(kind=None, *, strength=None, rows=None, class_difference=0.1, seed=0):
    rng = np.random.default_rng(seed)
    centres = np.array([620, 810, 1003, 1170, 1290, 1450, 1660, 2080, 2730])
    bands = np.exp(-0.5 * ((AXIS - centres[:, None]) / 14) ** 2)
    weights = np.array([0.4, 0.3, 1, 0.5, 0.35, 0.6, 0.7, 0.3, 0.5]) + rng.normal(0, 0.005, (24, 9))
    weights[:, 3] += class_difference * CLASSES
    values = rng.uniform(0.8, 1.2, (24, 1)) * (weights @ bands) + 0.05 + rng.normal(0, 0.002, (24, len(AXIS)))
    if kind is not None:
        default_strength, default_rows = CASES[kind]
        rows = default_rows if rows is None else rows
        values = PLANTERS[kind](values, AXIS, rows, strength or default_strength, rng)
    return Spectra(values, AXIS, unit="cm-1")


def get_findings(spectra):
    return {finding.kind: finding for finding in detect_artefacts(spectra)}


def get_artefact_codes(result):
    return [notice.code for notice in result.notices if notice.code.startswith("artefact_")]


def read_reported(shared, name, **options):
    return core.read(shared / "formats" / "reported" / f"{name}.csv", label="label", **options)


def test_every_detector_has_a_case():
    assert CASES.keys() == DETECTORS.keys()


@pytest.mark.parametrize("seed", range(5))
def test_clean_spectra_have_no_artefact(seed):
    assert not get_findings(make_spectra(seed=seed))


@pytest.mark.parametrize("kind", CASES)
def test_planted_artefact_is_the_only_finding_and_names_its_rows(kind):
    spectra = make_spectra(kind)
    findings = get_findings(spectra)
    assert list(findings) == [kind]
    rows = np.isin(spectra.names, findings[kind].samples)
    if kind == "splice":  # A jump can be near 0 by chance.
        assert rows.mean() > 0.7
    else:
        np.testing.assert_array_equal(rows, CASES[kind][1])
    assert "Affected" in [trace["name"] for trace in build_artefact_figure(spectra, findings[kind]).data]


@pytest.mark.parametrize("is_auto", [False, True])
@pytest.mark.parametrize("kind", CASES)
def test_repair_removes_the_artefact_and_is_reversible(kind, is_auto):
    spectra, recipe = make_spectra(kind), core.Recipe(auto=is_auto, preprocess=[])
    finding = get_findings(spectra)[kind]
    repaired = apply_repair(finding, spectra, recipe)
    assert find_remedy(finding, spectra, repaired)
    assert revert_repair(finding, spectra, repaired) == recipe
    if is_auto and finding.repair.is_automatic:
        return
    assert find_remedy(finding, spectra, recipe) is None
    steps = repaired.normalize(spectra).preprocess or []
    preparation = Preparation(spectra, core.Recipe(preprocess=steps, exclude=repaired.exclude), Stages())
    assert kind not in get_findings(preparation.preprocessed.spectra)


def test_repair_step_precedes_scatter_correction_and_undo_restores_the_default():
    spectra = make_spectra("co2")
    finding = get_findings(spectra)["co2"]
    repaired = apply_repair(finding, spectra, core.Recipe())
    assert [step.name for step in repaired.preprocess] == ["atmosphere", "emsc"]
    assert revert_repair(finding, spectra, repaired) == core.Recipe()


@pytest.mark.parametrize(
    ("fields", "is_repaired"),
    [
        ({"preprocess": [("crop", {"exclude": [(2270, 2430)]})]}, True),
        ({"preprocess": [("crop", {"exclude": [(2270, 2330)]})]}, False),
        ({"preprocess": [("atmosphere", {"co2": False})]}, False),
        ({"preprocess": ["atmosphere"]}, True),
        ({"keep": [(900, 1800)]}, True),
        ({"exclude": [str(row + 1) for row in ROW_INDICES[HALF_ROWS]]}, True),
    ],
)
def test_run_warns_unless_the_recipe_repairs_the_artefact(fields, is_repaired):
    result = core.run(make_spectra("co2"), core.Recipe(k=2, **fields))
    assert get_artefact_codes(result) == ([] if is_repaired else ["artefact_co2"])


def test_displacement_of_one_band_is_not_a_shift():
    spectra = make_spectra()
    values, band = spectra.values.copy(), (AXIS > 920) & (AXIS < 1090)
    values[np.ix_(HALF_ROWS, band)] = np.roll(values[np.ix_(HALF_ROWS, band)], 3, axis=1)
    assert not get_findings(replace(spectra, values=values))


def test_missing_cells_gaps_and_constant_rows_cause_no_artefact():
    spectra = make_spectra().take_features((AXIS < 1450) | (AXIS > 1600))
    values = np.where(np.random.default_rng(0).random(spectra.values.shape) < 0.02, np.nan, spectra.values)
    values[0], values[1] = np.nan, 1.0
    assert not get_findings(replace(spectra, values=values))


@pytest.mark.parametrize("shape", [(1, 40), (2, 200), (3, 32), (5, 2), (9, 33)])
def test_small_inputs_are_checked_without_error(shape):
    spectra = Spectra(np.random.default_rng(0).random(shape), np.linspace(1000, 4000, shape[1]), unit="cm-1")
    assert get_findings(spectra).keys() <= {"low_signal", "transmittance"}


def test_large_input_is_sampled_in_a_run_but_all_rows_are_named_by_the_health_check(monkeypatch):
    spectra = make_spectra("scale")
    spectra = Spectra(
        np.vstack([spectra.values, *(make_spectra(seed=seed).values for seed in range(1, 12))]), AXIS
    )
    monkeypatch.setattr(health, "MAX_SCREENED_CELL_COUNT", 20 * len(AXIS))
    assert health.check_health(spectra).findings[0].samples == ("4", "12", "20")
    notice = core.run(spectra, core.Recipe(k=2, preprocess=[])).notices[-1]
    assert notice.code == "artefact_scale"
    assert "samples checked" in notice


def test_assessment_checks_once_and_rejects_clusters_that_follow_an_artefact(monkeypatch):
    calls = []
    monkeypatch.setattr(
        unrepaired, "detect_artefacts", lambda *args: calls.append(1) or detect_artefacts(*args)
    )
    spectra, recipe = make_spectra("co2", strength=0.5), core.Recipe(k=2, select="none")
    assessment = core.assess(spectra, recipe, stages=Stages(), n_resamples=3, n_draws=19)
    assert len(calls) == 1
    assert assessment.structure == "groups"
    assert assessment.follows_artefact
    assert not assessment.supported
    assert assessment.style.severity == "warning"
    assert "CO₂" in assessment.verdict


@pytest.mark.parametrize("rows", [CLASSES == 1, HALF_ROWS])
def test_clusters_that_do_not_depend_on_the_artefact_stay_supported(rows):
    spectra = make_spectra("co2", strength=0.1, rows=rows, class_difference=0.4)
    assessment = core.assess(spectra, core.Recipe(k=2, select="none"), n_resamples=3, n_draws=19)
    assert assessment.supported
    assert assessment.notices[0].code == "unrepaired_artefacts"
    assert "CO₂" in assessment.verdict


@pytest.mark.parametrize(
    ("name", "options", "kind"),
    [
        ("axis_drift", {}, "shift"),
        ("three_rows_in_percent", {}, "percent_rows"),
        ("percent_transmittance", {}, "transmittance"),
        ("co2_band", {}, "co2"),
        ("detector_splices", {"quantity": "reflectance"}, "splice"),
    ],
)
def test_reported_artefact_is_named_and_its_repair_recovers_the_classes(shared, name, options, kind):
    spectra, recipe = read_reported(shared, name, **options), core.Recipe(k=2)
    findings = get_findings(spectra)
    assert list(findings) == [kind]
    assert get_artefact_codes(core.run(spectra, recipe)) == [f"artefact_{kind}"]
    result = core.run(spectra, apply_repair(findings[kind], spectra, recipe))
    assert not get_artefact_codes(result)
    assert adjusted_rand_score(spectra.labels.codes, result.clusters) >= 0.9


def test_reported_cosmic_rays_are_named_and_a_sharp_band_is_not(shared):
    directory = shared / "formats" / "reported"
    assert get_findings(core.read(directory / "wide_cosmic_rays.csv"))["cosmic_rays"].samples == (
        "s03",
        "s06",
    )
    assert not get_findings(core.read(directory / "sharp_band.csv"))


@pytest.mark.parametrize("name", ["clean_ftir", "clean_raman"])
def test_reported_clean_set_has_no_finding_or_warning(shared, name):
    spectra = read_reported(shared, name)
    assert not health.check_health(spectra).findings
    assert all(notice.severity == "info" for notice in core.run(spectra, core.Recipe(k=2)).notices)


def test_reported_calibration_drift_under_auto(shared):
    spectra, recipe = read_reported(shared, "axis_drift"), core.Recipe(auto=True)
    result = core.run(spectra, recipe)
    assert get_artefact_codes(result) == ["artefact_shift"]
    assert run_artefact_test(result, Stages(), ignore_progress)[0].code == CLUSTERS_FOLLOW_ARTEFACT
    repaired = core.run(spectra, apply_repair(get_findings(spectra)["shift"], spectra, recipe))
    assert adjusted_rand_score(spectra.labels.codes, repaired.clusters) >= 0.9


def test_negative_row_of_another_shape_is_inverted():
    spectra = make_spectra()
    values = spectra.values.copy()
    values[5] = -values[5, ::-1]
    assert get_findings(replace(spectra, values=values))["inverted"].samples == ("6",)
