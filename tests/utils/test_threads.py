"""Results do not depend on the number of threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import core
from benchmarks.synthetic import generate_grouped_spectra
from core.pipelines.standard import StandardPipeline
from core.utils import threads


@pytest.fixture
def set_thread_count(monkeypatch):
    # `threads.config` is replaced as a whole, because Numba resets its own from the environment.
    return lambda count: monkeypatch.setattr(threads, "config", Mock(NUMBA_NUM_THREADS=count))


def test_outputs_are_in_item_order_when_threads_finish_in_reverse(set_thread_count):
    set_thread_count(3)
    finished = [threading.Event() for _ in range(4)]
    finished[3].set()

    def wait_for_next(index):
        assert finished[index + 1].wait(timeout=30), "the items did not run concurrently"
        threading.Timer(0.05, finished[index].set).start()
        return index

    assert threads.map_in_threads(wait_for_next, range(3)) == [0, 1, 2]


@pytest.mark.parametrize(
    "select",
    ["dip", "hopkins", "sfs", "sbs", "ga", "hopkins_ga", {"name": "tree_wrapper", "n_candidates": 5}],
    ids=str,
)
def test_searches_and_curves_are_bitwise_equal_on_one_and_three_threads(
    select, set_thread_count, monkeypatch
):
    # Without these, data this small is one block of work, and no second thread starts.
    monkeypatch.setattr("core.selection.scorer._MIN_CELLS_PER_BLOCK", 1)
    monkeypatch.setattr("core.selection.filter._VALUES_PER_BLOCK", 1)
    monkeypatch.setattr(threads, "ThreadPoolExecutor", executor := Mock(wraps=ThreadPoolExecutor))
    spectra = replace(generate_grouped_spectra(90, 40), values=np.random.default_rng(0).normal(size=(90, 40)))
    outputs = []
    for thread_count in (1, 3):
        set_thread_count(thread_count)
        analysis = StandardPipeline(spectra, core.Recipe(preprocess=[], select=select, k=3))
        search = analysis.search
        assert executor.called == (thread_count > 1)
        curve = analysis.curve
        outputs.append((search.ranking, search.subset, search.scores, curve.silhouette, curve.partitions))
    for serial, parallel in zip(*outputs, strict=True):
        assert_array_equal(serial, parallel)
