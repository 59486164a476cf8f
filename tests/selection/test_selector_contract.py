"""Contract tests, parametrised over every registered selector."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from core.selection.base import Selector

SELECTORS = Selector.get_registry()
parametrize_selectors = pytest.mark.parametrize("method", SELECTORS.values(), ids=SELECTORS)


def generate_groups(sample_count=36, feature_count=14):
    labels = np.arange(sample_count) % 3
    values = np.random.default_rng(0).normal(10, 1, (sample_count, feature_count))
    values[:, :3] += 6 * labels[:, None]
    return values, labels


@parametrize_selectors
def test_metadata_is_declared(method):
    assert method.title and method.description.endswith(".")
    assert all(setting.title and setting.help for setting in method.get_declared_settings().values())


@parametrize_selectors
def test_fit_preserves_input_and_selects_distinct_columns(method):
    values, labels = generate_groups()
    values.flags.writeable = False
    selector = method(n_clusters=3).fit(values, labels)
    assert np.array_equal(selector.selected_, np.unique(selector.selected_))
    assert np.array_equal(selector.transform(values), values[:, selector.selected_])
    if selector.search_.ranking is not None:
        assert sorted(selector.search_.ranking) == list(range(14))
        count = len(selector.search_.subset) if method.suggests_count else 8
        assert set(selector.selected_) == set(selector.search_.ranking[:count])


@parametrize_selectors
def test_selection_is_scale_invariant(method):
    values, labels = generate_groups()
    small_scale_selection, large_scale_selection = (
        method(n_clusters=3).fit(values * 2.0**power, labels).selected_ for power in (-20, 20)
    )
    assert np.array_equal(small_scale_selection, large_scale_selection)


@pytest.mark.parametrize("name", sorted(SELECTORS.keys() - {"none", "manual"}))
def test_constant_features_rank_last(name):
    values, labels = generate_groups()
    values[:, [4, 9]] = 7.3
    selector = SELECTORS[name](n_clusters=3).fit(values, labels)
    assert not {4, 9} & set(selector.selected_)
    assert selector.search_.ranking is None or list(selector.search_.ranking[-2:]) == [4, 9]


@pytest.mark.parametrize("name", [name for name, method in SELECTORS.items() if not method.uses_labels])
def test_unsupervised_selection_ignores_labels(name):
    values, labels = generate_groups()
    with_labels, without_labels = (
        SELECTORS[name](n_clusters=3).fit(values, y).selected_ for y in (labels, None)
    )
    assert np.array_equal(with_labels, without_labels)


@parametrize_with_checks([method() for method in SELECTORS.values() if not method.uses_labels])
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)
