"""The scores of a clustering, and what each means."""

from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class ScoreInfo:
    """A score's display title, its one-sentence explanation, and whether it needs known labels."""

    title: str
    meaning: str
    needs_labels: bool


def _declare_internal(title: str, meaning: str) -> Any:
    return field(metadata={"score": ScoreInfo(title, meaning, needs_labels=False)})


def _declare_external(title: str, meaning: str) -> Any:
    return field(default=None, metadata={"score": ScoreInfo(title, meaning, needs_labels=True)})


@dataclass(frozen=True)
class Scores:
    """The scores of the clustered samples on the selected features. External ones are None without labels."""

    silhouette: float = _declare_internal("Silhouette", "How well apart the clusters are, from -1 to 1.")
    davies_bouldin: float = _declare_internal(
        "Davies-Bouldin", "How much the clusters overlap. Lower is better."
    )
    calinski_harabasz: float = _declare_internal(
        "Calinski-Harabasz", "Spread between clusters over spread within."
    )
    v_measure: float | None = _declare_external(
        "V-measure", "How well the clusters match the labels, from 0 to 1."
    )
    homogeneity: float | None = _declare_external("Homogeneity", "1 if each cluster holds only one class.")
    completeness: float | None = _declare_external("Completeness", "1 if each class stays in one cluster.")
    adjusted_rand: float | None = _declare_external(
        "Adjusted Rand", "Agreement on pairs of samples. Chance gives 0."
    )
    adjusted_mutual_information: float | None = _declare_external(
        "Adjusted mutual information", "The V-measure, corrected so that chance gives 0."
    )
    nmi: float | None = _declare_external("NMI", "Normalised mutual information, which equals the V-measure.")
    f_measure: float | None = _declare_external(
        "F-measure", "Each class's best F1 over the clusters, by class size."
    )
    misclassified: int | None = _declare_external(
        "Misclassified", "Samples outside their class's cluster, when the two are matched one to one."
    )


SCORES: dict[str, ScoreInfo] = {entry.name: entry.metadata["score"] for entry in fields(Scores)}
