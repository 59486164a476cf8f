"""The error of the imputers on masked values, and the experiment of Vidrighin Bratu and Potolea (2009).

python -m benchmarks.imputation [spectra] [paper]
"""

import sys
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import mutual_info_classif
from sklearn.impute import KNNImputer
from sklearn.model_selection import StratifiedKFold

from benchmarks.common import DATA_DIRECTORY, load_reference_set, print_table
from core.imputation.interpolate import Interpolation
from core.imputation.joint import JointImputation
from core.imputation.knn import NearestNeighbours
from core.numerics.typing import BoolArray, FloatArray, IntArray
from core.selection.tree_wrapper import TreeWrapper, build_decision_tree

MAX_JOINT_RMSE_RATIO = 0.6
SEEDS = range(5)
PERCENTAGES = range(5, 31, 5)


def draw_scattered_mask(values: FloatArray, rng: np.random.Generator) -> BoolArray:
    """Mask each cell of `values` with probability 0.1."""
    return rng.random(values.shape) < 0.1


def draw_band_mask(values: FloatArray, rng: np.random.Generator) -> BoolArray:
    """Mask the 25 points around the maximum of the mean spectrum, in 30% of the spectra."""
    near_peak = np.abs(np.arange(values.shape[1]) - values.mean(axis=0).argmax()) <= 12
    return np.outer(rng.random(len(values)) < 0.3, near_peak)


def report_spectra_errors() -> bool:
    """Print the RMSE ratios. Return whether joint imputation is within `MAX_JOINT_RMSE_RATIO`."""
    rows: list[dict[str, Any]] = []
    for pattern, draw_mask in {"scattered": draw_scattered_mask, "lost band": draw_band_mask}.items():
        for name in ("meat", "olive_oil", "coffee"):
            spectra = load_reference_set(name)
            imputers = {
                "KNNImputer": KNNImputer(n_neighbors=3),
                "interpolate": Interpolation(axis=spectra.axis),
                "straight lines": Interpolation(axis=spectra.axis, shape="straight"),
                "knn": NearestNeighbours(),
                "joint": JointImputation(),
                "joint, networks": JointImputation(model="networks"),
            }
            errors = defaultdict(list)
            for seed in SEEDS:
                missing_mask = draw_mask(spectra.values, np.random.default_rng(seed))
                for title, imputer in imputers.items():
                    filled = imputer.fit_transform(np.where(missing_mask, np.nan, spectra.values))
                    errors[title].append(np.linalg.norm(filled - spectra.values))
            reference_errors = errors.pop("KNNImputer")
            ratios = {
                title: float(np.mean(np.divide(method_errors, reference_errors)))
                for title, method_errors in errors.items()
            }
            rows.append({"missing": pattern, "set": name, **ratios})
    print_table("RMSE as a fraction of KNNImputer's (k = 3), mean of five draws", rows)
    return all(row["joint"] <= MAX_JOINT_RMSE_RATIO for row in rows[:2])


def run_paper_experiment(name: str) -> list[dict[str, Any]]:
    """Measure tree accuracy on the table `name`, with its most informative attribute partly masked."""
    table = pd.read_csv(DATA_DIRECTORY / "tables" / f"{name}.csv").drop(columns="sample", errors="ignore")
    labels = pd.factorize(table.pop("label"))[0]
    values = table.to_numpy(dtype=float)
    relevance = mutual_info_classif(table.fillna(table.median()), labels, random_state=0)
    attribute = int(relevance.argmax())
    rng = np.random.default_rng(0)
    accuracies: dict[tuple[str, int], list[float]] = defaultdict(list)
    for train, test in StratifiedKFold(10, shuffle=True, random_state=0).split(values, labels):
        order = rng.permutation(len(train))
        for percentage in (0, *PERCENTAGES):
            incomplete = values[train]
            incomplete[order[: len(train) * percentage // 100], attribute] = np.nan
            for title, (training, selected) in build_training_sets(incomplete, labels[train]).items():
                tree = build_decision_tree(0).fit(training[:, selected], labels[train])
                accuracies[title, percentage].append(tree.score(values[test][:, selected], labels[test]))
    return [
        {"set (attribute)": f"{name} ({table.columns[attribute]})", "training set": title}
        | {
            f"{percentage}%": f"{100 * np.mean(accuracies[title, percentage]):.1f}"
            for percentage in (0, *PERCENTAGES)
        }
        for title in dict.fromkeys(title for title, _ in accuracies)
    ]


def build_training_sets(incomplete: FloatArray, labels: IntArray) -> dict[str, tuple[FloatArray, IntArray]]:
    """Return the training values and selected features for each order of imputation and selection."""
    imputer = JointImputation().fit(incomplete)
    imputed = imputer.transform(incomplete)
    selected_first = TreeWrapper().fit(incomplete, labels).selected_
    return {
        "untreated": (incomplete, np.arange(incomplete.shape[1])),
        "imputation first": (imputed, TreeWrapper().fit(imputed, labels).selected_),
        "selection first": (imputer.fill(incomplete, selected_first), selected_first),
    }


def main(sections: list[str]) -> None:
    """Run the named `sections`, and exit with an error if joint imputation exceeds its RMSE limit."""
    if "paper" in sections:
        rows = [row for name in ("pima", "cleveland", "bupa", "cars") for row in run_paper_experiment(name)]
        print_table("Tree accuracy (%) by fraction of one attribute missing in training, 10 folds", rows)
    if "spectra" in sections and not report_spectra_errors():
        sys.exit(
            f"Joint imputation is above {MAX_JOINT_RMSE_RATIO} of KNNImputer's RMSE on meat or olive_oil."
        )


if __name__ == "__main__":
    main(sys.argv[1:] or ["spectra", "paper"])
