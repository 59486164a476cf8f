import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import core
from core import InputError
from core.selection.tree_wrapper import TreeWrapper, search_backward, search_best_first


def generate_four_classes(feature_count, seed=0):
    """Generate four classes that only features 2 and 5 together separate."""
    rng = np.random.default_rng(seed)
    labels = np.arange(80) % 4
    values = rng.normal(size=(80, feature_count))
    values[:, [2, 5]] += 10 * np.column_stack(np.divmod(labels, 2))
    return values, labels


def run_to_final_subset(search, feature_count, compute_accuracy):
    return list(search(feature_count, lambda subsets: [compute_accuracy(set(subset)) for subset in subsets]))[
        -1
    ][0]


@pytest.mark.parametrize("strategy", ["best_first", "backward"])
@pytest.mark.parametrize("feature_count", [7, 300])
def test_selects_planted_features_at_small_scale(strategy, feature_count):
    values, labels = generate_four_classes(feature_count)
    wrapper = TreeWrapper(strategy=strategy, n_candidates=8).fit(values * 1e-10, labels)
    assert wrapper.selected_.tolist() == [2, 5]
    assert [(notice.code, notice.severity) for notice in wrapper.search_.notices] == [
        ("selected_with_labels", "warning")
    ]


def test_prefilter_deprioritizes_correlated_features():
    values, labels = generate_four_classes(40)
    values[:, 10:] = values[:, [2]] + 20 * (labels[:, None] // 2) + 0.01 * values[:, 10:]
    assert 5 in TreeWrapper(n_candidates=4).fit(values, labels).selected_


def test_missing_cells_and_unlabelled_samples_are_tolerated():
    values, labels = generate_four_classes(6)
    values[::9, 0] = values[3, 2] = np.nan
    labels[-8:] = -1
    assert {2, 5} <= set(TreeWrapper().search(values, labels).subset)


def test_best_first_backtracks_from_local_optimum():
    def compute_accuracy(subset):
        return 1 if subset == {1, 2} else 0.8 if subset == {0} else 0.7 if subset == {1} else 0.1

    assert run_to_final_subset(search_best_first, 5, compute_accuracy) == (1, 2)


def test_backward_stops_when_any_removal_lowers_accuracy():
    assert run_to_final_subset(search_backward, 5, lambda subset: len(subset & {1, 3, 4})) == (1, 3, 4)


def test_stopped_search_returns_current_best_subset():
    search = TreeWrapper().search(*generate_four_classes(6), progress=lambda progress: True)
    assert not search.finished and search.subset.tolist() in ([2], [5])


@pytest.mark.parametrize(("labels", "message"), [(None, "needs labels"), (np.zeros(80, int), "two classes")])
def test_fewer_than_two_classes_raise_input_error(labels, message):
    with pytest.raises(InputError, match=message):
        TreeWrapper().search(generate_four_classes(6)[0], labels)


@pytest.mark.parametrize(
    ("classifier", "model"),
    [
        ("naive_bayes", GaussianNB()),
        (
            "adaboost",
            AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=10, random_state=0),
        ),
    ],
)
def test_accuracy_matches_sklearn_cross_val_predict(classifier, model):
    values, labels = generate_four_classes(6)
    values, folds = values[:, :4], np.arange(80) % 5
    expected = np.mean(cross_val_predict(model, values, labels, cv=PredefinedSplit(folds)) == labels)
    assert TreeWrapper(classifier=classifier)._cross_validate(values, labels, folds) == expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classifier", ["naive_bayes", "adaboost"])
def test_classifiers_handle_missing_cells_and_constant_folds(classifier):
    values, labels = generate_four_classes(6)
    values = values[:, [0, 1, 2, 5]]
    values[::9, 0] = np.nan
    values[:, 1] = np.arange(80) == 0
    assert {2, 3} <= set(TreeWrapper(classifier=classifier).search(values, labels).subset)


def test_grouped_folds_prevent_specimen_leakage():
    rng = np.random.default_rng(0)
    specimens = np.repeat(np.arange(30), 10)
    labels = specimens % 2
    # Feature 0 identifies the specimen, and neighbouring values differ in class. Feature 1 is a noisy signal.
    values = np.column_stack([specimens, labels + rng.normal(0, 0.5, 300)])
    samples = pd.DataFrame({"label": labels, "specimen": specimens})
    recipe = core.Recipe(preprocess=[], select="tree_wrapper", k=2)
    ungrouped, grouped = (
        core.run(core.Spectra(values, [0, 1], samples, label="label", group=group), recipe).selected.tolist()
        for group in (None, "specimen")
    )
    assert (ungrouped, grouped) == ([0], [1])


def test_too_few_specimens_are_reported():
    values, labels = generate_four_classes(6)
    notices = TreeWrapper(replicates=labels).search(values, labels).notices
    assert "one_specimen_per_class" in {notice.code for notice in notices}
    with pytest.raises(InputError, match="two specimens"):
        TreeWrapper(replicates=np.zeros(80, int)).search(values, labels)
