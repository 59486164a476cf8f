"""The description of an Auto recipe."""

from core.notices import Notice
from core.pipelines.description import (
    CitationFormatter,
    RecipeDescription,
    format_applied_steps,
    format_k_origin,
)
from core.result import Result
from core.utils.text import format_count, format_list

_CONSENSUS_CITATION = "Fred and Jain (2005), IEEE Trans. Pattern Anal. Mach. Intell. 27, 835"
_GAUSSIAN_PROCESS_CITATION = (
    "Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, MIT Press"
)


class AutoDescription(RecipeDescription):
    """Describes the consensus, and the preprocessing in which it is displayed."""

    task_title = "Finding groups"
    main_fields = frozenset({"auto", "seed"})

    @property
    def method_name(self) -> str:
        return "auto"

    @property
    def method_summary(self) -> str:
        return "Chooses the preprocessing, the bands and the clustering by itself, without the labels."

    def format_basis(self, result: Result) -> str:
        return "by Auto"

    def format_methods(self, result: Result, cite: CitationFormatter) -> list[str]:
        missing_count = int(result.preprocessed.missing.sum())
        procedure, steps = self._format_procedure(result, cite), format_applied_steps(result.prepared, cite)
        return [
            f"Missing values ({missing_count:,}) were estimated." if missing_count else "",
            f"The samples were divided into {format_count(result.k, 'cluster')} by SpectraSift's Auto "
            f"procedure, {procedure}.",
            f"Figures and scores use the {len(result.selected):,} features in which the clusters differ "
            f"most{f', after {steps}' if steps else ''}.",
            "They were chosen after the clustering, which flatters the silhouette.",
        ]

    def _format_procedure(self, result: Result, cite: CitationFormatter) -> str:
        if self.recipe.voters:
            return (
                f"as an alternative grouping: Ward's method in {format_list(self.recipe.voters)}, which was "
                "chosen with its number of clusters among several candidates"
            )
        return (
            f"a weighted consensus{cite(_CONSENSUS_CITATION)} of Ward clusterings after several kinds of "
            f"preprocessing; the number was {format_k_origin(result)}"
        )

    def _build_labels(self) -> dict[str, str]:
        return {"selector": f"Auto ({format_list(self.recipe.voters)})" if self.recipe.voters else "Auto"}

    def _list_method_choices(self, applied_steps: str, skipped_steps: str) -> dict[str, str]:
        return {
            "Method": self._build_labels()["selector"],
            "Shown after": applied_steps,
            "Not applied": skipped_steps,
        }

    def _uses_bands(self, result: Result) -> bool:
        return not result.spectra.is_table

    def _list_curve_method_notices(self) -> list[Notice]:
        text = "The curve uses Ward's method on Auto's ranking of the features, not Auto's vote."
        return [Notice("curve_uses_ward", text)]


class GuidedDescription(AutoDescription):
    """Describes Auto with known samples."""

    @property
    def method_summary(self) -> str:
        return "Learns from the known samples which preprocessing separates their classes."

    def format_basis(self, result: Result) -> str:
        return f"by Auto, with {format_count(int(result.is_known.sum()), 'known sample')}"

    def _format_procedure(self, result: Result, cite: CitationFormatter) -> str:
        return (
            f"using the known classes of {format_count(int(result.is_known.sum()), 'sample')}: Gaussian "
            f"process regression{cite(_GAUSSIAN_PROCESS_CITATION)} on similarities after several kinds of "
            "preprocessing, weighted by their marginal likelihood. The known samples were left out of all "
            "scores"
        )

    def _build_labels(self) -> dict[str, str]:
        return {"selector": f"Auto ({format_count(len(self.recipe.known), 'known sample')})"}
