"""The stored search and its curve."""

from typing import Annotated, Any

import numpy as np

from core.numerics.typing import BoolArray, FloatArray, IntArray
from core.persistence.archive import Array
from core.persistence.fields import Stored, StoredNotice, check_condition
from core.selection.search import Curve, Search


class StoredSearch(Stored):
    ranking: Annotated[IntArray, Array("i", ("ranked",), indexes="features")] | None
    subset: Annotated[IntArray, Array("i", ("subset",), indexes="features")] | None
    scores: Annotated[FloatArray, Array("f", ("features",), allow_missing=True)] | None
    history: Annotated[BoolArray, Array("b", ("generations", "features"))] | None
    checkpoint: Annotated[FloatArray, Array("f", (None,))] | None
    reached: tuple[int, int] | None
    finished: bool
    notices: tuple[StoredNotice, ...]

    @staticmethod
    def extract_fields(search: Search) -> dict[str, Any]:
        return {
            "ranking": search.ranking,
            "subset": search.subset,
            "scores": search.scores,
            "history": search.history,
            "checkpoint": search.checkpoint,
            "reached": search.reached,
            "finished": search.finished,
            "notices": search.notices,
        }

    def restore(self) -> Search:
        features = self.subset if self.ranking is None else self.ranking
        check_condition(
            features is not None and _has_unique_indices(features),
            "ranking or subset is empty or has duplicates",
        )
        if self.history is not None:
            check_condition(
                self.history.size and self.history.any(axis=1).all(), "history has an empty subset"
            )
        if self.reached and features is not None:
            check_condition(
                1 <= self.reached[0] <= self.reached[1] <= len(features), "reached is outside the ranking"
            )
        return Search(
            ranking=self.ranking,
            subset=self.subset,
            scores=self.scores,
            history=self.history,
            checkpoint=self.checkpoint,
            reached=self.reached,
            finished=self.finished,
            notices=self.notices,
        )


class StoredCurve(Stored):
    counts: Annotated[IntArray, Array("i", ("curve points",))]
    silhouette: Annotated[FloatArray, Array("f", ("curve points",), allow_missing=True)]
    rows: Annotated[IntArray, Array("i", ("curve samples",), indexes="clustered")]
    partitions: Annotated[IntArray, Array("i", ("curve points", "curve samples"), indexes="curve samples")]
    generations: Annotated[IntArray, Array("i", ("curve points",), indexes="generations")] | None
    finished: bool
    notices: tuple[StoredNotice, ...]

    @staticmethod
    def extract_fields(curve: Curve) -> dict[str, Any]:
        return {
            "counts": curve.counts,
            "silhouette": curve.silhouette,
            "rows": curve.rows,
            "partitions": curve.partitions,
            "generations": curve.generations,
            "finished": curve.finished,
            "notices": curve.notices,
        }

    def restore(self, search: Search, feature_count: int) -> Curve:
        max_count = feature_count if search.ranking is None else len(search.ranking)
        check_condition(_has_unique_indices(self.rows), "rows is empty or has duplicates")
        check_condition(
            self.counts.size and 1 <= self.counts.min() <= self.counts.max() <= max_count,
            "counts is out of range",
        )
        has_sequence = search.ranking is not None or self.generations is not None
        check_condition(
            has_sequence or len(self.counts) == 1, "the curve has neither ranking nor generations"
        )
        return Curve(
            counts=self.counts,
            silhouette=self.silhouette,
            rows=self.rows,
            partitions=self.partitions,
            generations=self.generations,
            finished=self.finished,
            notices=self.notices,
        )


def _has_unique_indices(indices: IntArray) -> bool:
    return 0 < len(indices) == len(np.unique(indices))
