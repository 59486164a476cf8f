from dataclasses import replace

import numpy as np
import pytest

from core import InputError, Recipe
from core.export.tables import csv_bytes, spectra_table
from core.reading import Corrections
from pages.state import history
from pages.state.data_set import DataSet
from pages.state.rereading import reread_files
from pages.state.sample_table import assign_role
from tests.export.planted import make_planted_spectra


@pytest.fixture
def data():
    data = DataSet(make_planted_spectra())
    history.record_changes(data)
    return data


def count_undo_steps(data):
    return len(list(iter(lambda: history.undo_change(data), None)))


def test_undo_and_redo_restore_every_state_in_order(data):
    def get_state():
        return data.spectra, data.user_recipe, data.subsets

    states = [get_state()]
    for edit in (
        lambda: data.set_k(4),
        lambda: assign_role(data, "label", ""),
        lambda: setattr(data, "user_recipe", Recipe(cluster="kmeans", known={"s0": "PE"})),
        lambda: data.enter_subset(data.spectra.names[:9]),
    ):
        edit()
        history.record_changes(data)
        history.record_changes(data)
        states.append(get_state())
    for expected in reversed(states[:-1]):
        assert history.undo_change(data)
        assert get_state() == expected
    assert history.undo_change(data) is None
    for expected in states[1:]:
        assert history.redo_change(data)
        assert get_state() == expected
    assert not history.can_redo(data)


def test_unrecorded_change_is_undone_and_discards_redo(data):
    data.set_k(4)
    assert history.undo_change(data) == "k"
    data.update_exclusions(["s1"])
    assert history.redo_change(data) is None
    assert history.undo_change(data) == "exclusions"
    assert data.user_recipe == Recipe()


def test_step_count_is_bounded(data):
    for seed in range(1, history.MAX_STEP_COUNT + 20):
        data.update_recipe(seed=seed)
        history.record_changes(data)
    assert count_undo_steps(data) == history.MAX_STEP_COUNT
    assert data.user_recipe.seed == 19


@pytest.mark.parametrize(("copy_limit", "expected_step_count"), [(0, 1), (3.9, 3)])
def test_memory_is_bounded(data, monkeypatch, copy_limit, expected_step_count):
    monkeypatch.setattr(history, "MAX_HISTORY_BYTES", copy_limit * data.spectra.values.nbytes)
    for _ in range(8):
        data.spectra = replace(data.spectra, values=data.spectra.values + 1)
        history.record_changes(data)
    assert count_undo_steps(data) == expected_step_count


def test_nested_subsets_are_left_in_order_and_keep_later_exclusions(data):
    names = data.spectra.names
    data.update_recipe(cluster={"name": "dpc", "centres": ["s0", "s20"]}, k=5, exclude=["s1"])
    original = data.user_recipe
    data.enter_subset(names[:12])
    assert (data.user_recipe.k, data.user_recipe.centres) == (None, ())
    data.enter_subset(names[:6])
    data.update_exclusions(["s2"])
    data.leave_subset()
    assert set(data.user_recipe.exclude) == {"s1", "s2", *names[12:]}
    data.leave_subset()
    assert data.user_recipe == original.but(exclude=["s1", "s2"])
    assert not data.is_subset
    for invalid in (names[:2], names):
        with pytest.raises(InputError, match="at least 3"):
            data.enter_subset(invalid)


def test_sidebar_buttons_act_on_the_current_data_set_only(dashboard):
    def click(label):
        next(button for button in dashboard.app.sidebar.button if button.label == label).click()
        dashboard.wait_until_idle()

    content = csv_bytes(spectra_table(make_planted_spectra()))
    first = dashboard.upload("first.csv", content).workspace.current
    dashboard.set_value("number_input", "Number of clusters (k)", 4)
    second = dashboard.upload("second.csv", content).workspace.current
    label = second.spectra.label
    dashboard.set_value("selectbox", "Labels", "")
    click("Undo")
    assert dashboard.find_widget("selectbox", "Labels").value == second.spectra.label == label
    click("Undo")
    assert first.user_recipe.k == 4
    click("Redo")
    assert second.spectra.label is None

    values = second.spectra.values
    reread_files(second, Corrections(unit="nm"))
    click("Undo")
    assert second.corrections == Corrections()
    assert second.spectra.unit != "nm"
    np.testing.assert_array_equal(second.spectra.values, values)
