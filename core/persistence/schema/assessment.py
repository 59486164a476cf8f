"""The stored assessment."""

from typing import Annotated, Any, Literal

from core.numerics.typing import FloatArray, IntArray
from core.persistence.archive import Array
from core.persistence.fields import Stored, StoredNotice, StoredTable, check_condition
from core.validation.assessment import Assessment


class StoredAssessment(Stored):
    verdict: str
    p_value: float
    separation: float
    null_separations: Annotated[FloatArray, Array("f", ("draws",))]
    stability: float
    cluster_stability: Annotated[FloatArray, Array("f", ("clusters",), allow_missing=True)]
    sample_stability: Annotated[FloatArray, Array("f", ("samples",), allow_missing=True)]
    consensus_rows: Annotated[IntArray, Array("i", ("resampled",), indexes="clustered")]
    consensus: Annotated[FloatArray, Array("f", ("resampled", "resampled"), allow_missing=True)]
    frequency: Annotated[FloatArray, Array("f", ("features",), allow_missing=True)]
    bands: StoredTable
    n_resamples: int
    notices: tuple[StoredNotice, ...]
    finished: bool
    structure: Literal["groups", "continuum", "not_shown"]
    gap_p_value: float

    @staticmethod
    def extract_fields(assessment: Assessment) -> dict[str, Any]:
        return {
            "verdict": assessment.verdict,
            "p_value": assessment.p_value,
            "separation": assessment.separation,
            "null_separations": assessment.null_separations,
            "stability": assessment.stability,
            "cluster_stability": assessment.cluster_stability,
            "sample_stability": assessment.sample_stability,
            "consensus_rows": assessment.consensus_rows,
            "consensus": assessment.consensus,
            "frequency": assessment.frequency,
            "bands": assessment.bands,
            "n_resamples": assessment.n_resamples,
            "notices": assessment.notices,
            "finished": assessment.finished,
            "structure": assessment.structure,
            "gap_p_value": assessment.gap_p_value,
        }

    def restore(self) -> Assessment:
        columns = ["low", "high", "n_features", "frequency", "contrast", "separates"]
        check_condition(list(self.bands) == columns, "the table of bands lacks a column")
        return Assessment(
            verdict=self.verdict,
            p_value=self.p_value,
            separation=self.separation,
            null_separations=self.null_separations,
            stability=self.stability,
            cluster_stability=self.cluster_stability,
            sample_stability=self.sample_stability,
            consensus_rows=self.consensus_rows,
            consensus=self.consensus,
            frequency=self.frequency,
            bands=self.bands,
            n_resamples=self.n_resamples,
            notices=self.notices,
            finished=self.finished,
            structure=self.structure,
            gap_p_value=self.gap_p_value,
        )
