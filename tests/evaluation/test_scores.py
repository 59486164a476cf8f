from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.cluster import AgglomerativeClustering

import core
from benchmarks.synthetic import generate_grouped_spectra
from core.metrics.external import compute_external_score

AGAINST_LABELS = {
    "v_measure": metrics.v_measure_score,
    "homogeneity": metrics.homogeneity_score,
    "completeness": metrics.completeness_score,
    "adjusted_rand": metrics.adjusted_rand_score,
    "adjusted_mutual_information": metrics.adjusted_mutual_info_score,
    "nmi": metrics.normalized_mutual_info_score,
}
INTERNAL = {
    "silhouette": metrics.silhouette_score,
    "davies_bouldin": metrics.davies_bouldin_score,
    "calinski_harabasz": metrics.calinski_harabasz_score,
}


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 4))
def test_agreement_matches_scikit_learn_and_brute_force(seed, n_classes, k):
    rng = np.random.default_rng(seed)
    classes, clusters = rng.integers(n_classes, size=20), rng.integers(k, size=20)
    expected = {name: score(classes, clusters) for name, score in AGAINST_LABELS.items()}
    expected["misclassified"] = min(
        (np.take(order, clusters) != classes).sum() for order in permutations(range(4))
    )
    best_f1 = {
        c: max(metrics.f1_score(classes == c, clusters == j) for j in set(clusters)) for c in set(classes)
    }
    expected["f_measure"] = np.mean([best_f1[c] for c in classes])
    assert {
        name: compute_external_score(name, classes, clusters[None])[0] for name in expected
    } == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("select", "cluster"), [("variance", "ward"), ("dip", "complete"), ("ga", "ward")])
def test_every_curve_matches_scikit_learn_point_by_point(select, cluster):
    spectra = generate_grouped_spectra(40, 30)
    result = core.run(spectra, core.Recipe(select=select, cluster=cluster, k=3))
    curve = result.curve_of(*INTERNAL, *AGAINST_LABELS)
    subsets = result.search.history if select == "ga" else [result.ranking[:count] for count in range(1, 31)]
    assert len(curve) == len(subsets)
    for (_, point), subset in zip(curve.iterrows(), subsets, strict=True):
        values = result.preprocessed.values[:, subset]
        labels = AgglomerativeClustering(3, linkage=cluster).fit_predict(values)
        expected = {name: score(values, labels) for name, score in INTERNAL.items()}
        expected |= {name: score(spectra.labels, labels) for name, score in AGAINST_LABELS.items()}
        assert point[list(expected)].to_dict() == pytest.approx(expected, abs=1e-6)
        assert point["n_features"] == values.shape[1]


def test_a_curve_traced_in_batches_on_real_spectra_matches_scikit_learn(shared):
    spectra = core.read(shared / "data" / "spectra" / "fruit_puree.csv", label="label")
    result = core.run(spectra, core.Recipe(select="hopkins", k=2))
    for _, point in result.curve.iloc[[0, 1, 60, 154, 155, 156, 234]].iterrows():
        values = result.preprocessed.values[:, result.ranking[: int(point["n_features"])]]
        labels = AgglomerativeClustering(2).fit_predict(values)
        assert point["silhouette"] == pytest.approx(metrics.silhouette_score(values, labels), abs=1e-6)
        assert point["v_measure"] == pytest.approx(metrics.v_measure_score(spectra.labels, labels))
