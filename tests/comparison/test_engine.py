import subprocess
import sys
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest

import core
from core.comparison import engine
from core.comparison.cells import PAPER_COUNTS, Cell, build_cells, recipe_grid
from core.comparison.dask_dispatch import ClusterUnavailableError
from core.comparison.outcome import Outcome
from core.comparison.tables import Comparison
from core.pipelines.standard import StandardPipeline
from core.selection.variability import Variance
from core.stages import Stages
from core.utils import versions

BASE = core.Recipe(preprocess=[], k=3)
FILTERS = recipe_grid(BASE, selectors=["variance", "dip", "hopkins"])


def strip_timings(comparison):
    return [replace(outcome, seconds=0) for outcome in comparison.outcomes]


def test_grid_does_not_repeat_selector_without_count():
    recipes = recipe_grid(BASE, counts=PAPER_COUNTS, clusterers=["ward", "kmeans"])
    assert len(set(recipes)) == len(recipes) == 2 * (8 * 5 + 1)


def test_outcome_matches_run(spectra):
    for outcome in core.compare(spectra, recipe_grid(BASE)).outcomes:
        result = core.run(spectra, outcome.recipe)
        assert outcome.clusters == tuple(result.clusters) and outcome.bands == result.bands
        assert outcome.scores["v_measure"] == result.scores.v_measure
        assert outcome.baseline["silhouette"] == core.run(spectra, BASE.but(select="none")).scores.silhouette
        pd.testing.assert_frame_equal(pd.DataFrame(outcome.curve), result.curve, check_dtype=False)
        assert Outcome.from_json(outcome.to_json()) == outcome


def test_key_depends_on_values_labels_and_recipe(spectra):
    relabelled = replace(spectra, samples=spectra.samples.assign(kind=np.arange(36) % 2))
    cells = build_cells([spectra, relabelled, replace(spectra, values=spectra.values + 1)], FILTERS)
    assert len({cell.key for cell in cells}) == 9


def test_key_is_equal_across_processes():
    cell = "Cell(core.Spectra([[1, 2], [3, 4]], [5, 6]), core.Recipe(exclude=['a', 'b']))"
    script = f"import core; from core.comparison.cells import Cell; print({cell}.key)"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    local_cell = Cell(core.Spectra([[1, 2], [3, 4]], [5, 6]), core.Recipe(exclude=["b", "a"]))
    assert process.stdout.strip() == local_cell.key


def test_done_outcomes_are_not_recomputed(spectra, monkeypatch):
    first, computed_cells, compute_outcome = core.compare(spectra, FILTERS[:2]), [], engine.compute_outcome
    monkeypatch.setattr(
        engine,
        "compute_outcome",
        lambda cell, *arguments: computed_cells.append(cell) or compute_outcome(cell, *arguments),
    )
    second = core.compare(spectra, FILTERS, done=first.outcomes)
    assert [cell.recipe for cell in computed_cells] == FILTERS[2:]
    assert second.outcomes[:2] == first.outcomes


def test_wrapper_stability_requires_mode_all(spectra):
    recipes = [BASE, BASE.but(select="sfs")]
    first = core.compare(spectra, recipes)
    assert [outcome.stability is None for outcome in first.outcomes] == [False, True]
    second = core.compare(spectra, recipes, stability="all", done=first.outcomes)
    assert (
        second.outcomes[1].stability == core.assess(spectra, recipes[1], n_resamples=10, n_draws=1).stability
    )


def test_exception_fails_only_its_cell(spectra, monkeypatch):
    monkeypatch.setattr(Variance, "score_sorted", lambda *_: 1 / 0)
    comparison = core.compare(spectra, [BASE.but(k=99), *FILTERS])
    assert comparison.finished and len(comparison.succeeded) == 2
    assert "too few for 99 clusters" in comparison.failed[0].error
    assert "ZeroDivisionError" in comparison.failed[1].error
    assert comparison.table()["error"].astype(bool).tolist() == [False, False, True, True]


def test_cancellation_retains_finished_cells_and_resumes(spectra):
    recipes, stages = [BASE.but(select="sbs"), BASE], Stages()
    with joblib.parallel_config(backend="threading", n_jobs=1):
        stopped = core.compare(
            spectra, recipes, stages=stages, progress=lambda progress: bool(progress.partial.outcomes)
        )
    assert not stopped.finished and [outcome.recipe for outcome in stopped.outcomes] == [BASE]
    resumed = core.compare(spectra, recipes, stages=stages, done=stopped.outcomes)
    assert strip_timings(resumed) == strip_timings(core.compare(spectra, recipes))


def test_cancelled_search_in_cache_is_completed(spectra):
    recipe, stages = BASE.but(select="sfs"), Stages()
    assert not core.run(spectra, recipe, stages=stages, progress=lambda progress: True).search.finished
    assert strip_timings(core.compare(spectra, [recipe], stages=stages)) == strip_timings(
        core.compare(spectra, [recipe])
    )


def test_progress_is_monotonic_and_ends_at_one(spectra):
    fractions = []
    core.compare(spectra, recipe_grid(BASE), progress=lambda progress: fractions.append(progress.fraction))
    assert fractions == sorted(fractions) and fractions[-1] == 1


def test_cells_with_common_search_form_one_batch(spectra):
    recipes = recipe_grid(BASE, selectors=["sfs", "dip"], counts=PAPER_COUNTS)
    batches = engine.plan_batches(build_cells(spectra, recipes), Stages())
    assert sorted([cell.recipe.select.name for cell in batch.cells] for batch in batches) == [
        ["dip"] * 5,
        ["sfs"] * 5,
    ]


def test_estimate_is_zero_for_cached_stages(spectra):
    pipeline = StandardPipeline(spectra, BASE.but(select="sfs"))
    uncached_seconds = pipeline.estimate_seconds()
    assert pipeline.curve.finished
    assert pipeline.estimate_seconds() == 0 < uncached_seconds == pipeline.estimate_seconds(use_cache=False)


def test_dask_outcomes_match_threaded_outcomes(spectra):
    distributed = pytest.importorskip("distributed")
    recipes = recipe_grid(BASE, selectors=["dip", "ga"], counts=["10%", "peak"])
    cluster = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(**cluster), joblib.parallel_config(backend="dask"):
        remote = core.compare(spectra, recipes)
    assert remote.finished and strip_timings(remote) == strip_timings(core.compare(spectra, recipes))


def test_dask_worker_timeout_raises_with_finished_cells(spectra):
    distributed = pytest.importorskip("distributed")
    recipes = [BASE, *(BASE.but(select="ga", seed=seed) for seed in range(30))]
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.Client(**options) as client:

        def remove_workers(progress):
            if progress.partial.outcomes and client.cluster.workers:
                client.cluster.scale(0)

        with (
            joblib.parallel_config(backend="dask", wait_for_workers_timeout=1),
            pytest.raises(ClusterUnavailableError, match="no workers for 1 s") as raised,
        ):
            core.compare(spectra, recipes, progress=remove_workers)
    comparison = raised.value.comparison
    assert comparison.succeeded and comparison.missing_cells and not comparison.finished


def test_duplicate_data_set_names_are_disambiguated(spectra):
    second, third = spectra.take(np.arange(30)), replace(spectra.take(np.arange(24)), name="<b>oils (2)")
    comparison = core.compare([spectra, second, third, replace(spectra)], [BASE], stability="none")
    sample_counts = {outcome.data: len(outcome.clusters) for outcome in comparison.outcomes}
    assert sample_counts == {"<b>oils": 36, "<b>oils (3)": 30, "<b>oils (2)": 24}
    assert list(comparison.changes()) == list(sample_counts)


def test_duplicate_titles_are_disambiguated(spectra):
    recipes = [BASE.but(exclude=["1", "2", "3", last_name]) for last_name in ("4", "5")]
    assert len(core.compare(spectra, recipes, stability="none").changes()) == 2


def test_outcome_with_other_code_digest_is_recomputed(spectra):
    (outcome,) = core.compare(spectra, [BASE], stability="none").outcomes
    done = [replace(outcome, n_features=999, code_digest="other")]
    assert core.compare(spectra, [BASE], stability="none", done=done).outcomes[0].n_features != 999


def test_code_digest_depends_on_source(tmp_path, monkeypatch):
    monkeypatch.setattr(versions, "__file__", str(tmp_path / "export" / "software.py"))
    monkeypatch.setattr(versions, "get_package_version", lambda: "1.0")
    digests = []
    for source in (b"k = 1\n", b"k = 1\r\n", b"k = 2\n"):
        (tmp_path / "module.py").write_bytes(source)
        digests.append(versions.get_code_digest.__wrapped__())
    assert digests[0] == digests[1] != digests[2]


def test_cancelled_search_of_other_data_set_stays_cached(spectra):
    recipe, stages, other = BASE.but(select="sfs"), Stages(), spectra.take(np.arange(30))
    stopped = [
        core.run(data, recipe, stages=stages, progress=lambda progress: True) for data in (spectra, other)
    ]
    core.compare(spectra, [recipe], stages=stages)
    assert StandardPipeline(other, recipe, stages).search is stopped[1].search


def test_cancelled_comparison_lists_missing_cells_and_round_trips(spectra):
    recipes = [BASE.but(select="sbs"), BASE]
    with joblib.parallel_config(backend="threading", n_jobs=1):
        stopped = core.compare(spectra, recipes, progress=lambda progress: bool(progress.partial.outcomes))
    assert stopped.missing_cells == ((spectra.name, recipes[0]),)
    restored = Comparison.from_json(stopped.to_json())
    assert (restored.outcomes, restored.missing_cells) == (stopped.outcomes, stopped.missing_cells)
    (notice,) = restored.list_warnings(spectra, BASE)
    assert (notice.code, notice.severity) == ("comparison_stopped", "warning")
    assert "1 of 2 combinations" in notice


def test_stale_comparison_emits_warning(spectra):
    comparison = core.compare(spectra, [BASE], stability="none")
    relabelled = replace(spectra, samples=spectra.samples.assign(kind=np.arange(36) % 2))
    assert comparison.list_warnings(spectra, BASE.but(select="ga")) == []
    assert comparison.list_warnings(relabelled, BASE)[0].code == "comparison_data_changed"
    assert (
        comparison.list_warnings(spectra, BASE.but(exclude=["1"]))[0].code == "comparison_exclusions_differ"
    )
