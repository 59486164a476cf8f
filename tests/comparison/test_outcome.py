"""JSON serialization of outcomes. `outcome_version_1.json` was written by commit 35d51f3."""

import json
from pathlib import Path

import core
from core.comparison import Comparison, Outcome
from core.comparison.outcome import GENERIC_NOTICE_CODE


def get_notice_fields(notices):
    return [(notice.code, notice.severity, str(notice)) for notice in notices]


def test_warning_codes_round_trip_through_json(spectra):
    # EMSC fits 4 terms, so it is skipped with a warning on 3 points.
    three_points, recipe = core.Spectra(spectra.values[:, :3], spectra.axis[:3]), core.Recipe(k=2, count=2)
    notices = core.run(three_points, recipe).notices
    expected = get_notice_fields(notice for notice in notices if notice.severity == "warning")
    comparison = core.compare(three_points, [recipe], stability="none")
    (restored,) = Comparison.from_json(comparison.to_json()).outcomes
    assert expected and get_notice_fields(restored.warnings) == expected


def test_version_1_json_is_read_without_loss():
    text = Path(__file__).with_name("outcome_version_1.json").read_text()
    stored, outcome = json.loads(text), Outcome.from_json(text)
    assert outcome.recipe == core.Recipe(select="variance", count=2, k=2)
    assert get_notice_fields(outcome.warnings) == [(GENERIC_NOTICE_CODE, "warning", *stored["cautions"])]
    rewritten = json.loads(outcome.to_json())
    for name in stored.keys() - {"recipe", "cautions"}:
        assert rewritten[name] == stored[name]
