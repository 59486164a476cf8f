"""The description of a standard recipe."""

from typing import Any

from core.base import MethodSpec
from core.imputation.base import default_imputer
from core.pipelines.description import (
    USES_LABELS,
    CitationFormatter,
    RecipeDescription,
    describe_method,
    format_applied_steps,
    format_k_origin,
)
from core.result import Result
from core.selection.count import PEAK
from core.utils.text import format_count, format_list


class StandardDescription(RecipeDescription):
    """Names each method of the recipe, with its settings."""

    task_title = "Clustering"
    main_fields = frozenset({"preprocess", "select", "count", "cluster", "k", "seed"})

    @property
    def method_name(self) -> str:
        return self.recipe.cluster.name

    @property
    def method_summary(self) -> str:
        return self.recipe.cluster.method.description

    def format_basis(self, result: Result) -> str:
        return f"on {len(result.selected):,} of {format_count(result.filled.shape[1], 'feature')}"

    def format_methods(self, result: Result, cite: CitationFormatter) -> list[str]:
        prepared = result.prepared
        steps = format_applied_steps(prepared, cite)
        return [
            f"Preprocessing was by {steps}." if steps else "No preprocessing was applied.",
            *(f"The step {prepared.steps[index].title} was not applied." for index in prepared.skipped_steps),
            self._format_sensor_method(result),
            self._format_imputation(result, cite),
            self._format_selection(result, cite),
            f"The method {describe_method(self.recipe.cluster.build(), cite)} divided the samples into "
            f"{format_count(result.k, 'cluster')}; the number was {format_k_origin(result)}.",
            _format_noise(result),
        ]

    def _build_labels(self) -> dict[str, str]:
        recipe, steps = self.recipe, self.recipe.preprocess
        count = "peak silhouette" if recipe.count == PEAK else str(recipe.count)
        preprocessing = " + ".join(map(_format_label, steps or ())) or "no preprocessing"
        return {
            "selector": _format_label(recipe.select) + f" ({USES_LABELS})" * recipe.uses_labels,
            "count": count if recipe.uses_count else "",
            "sensor": self._format_sensor() or "full spectrum",
            "clusterer": _format_label(recipe.cluster),
            "preprocessing": "default preprocessing" if steps is None else preprocessing,
            "imputation": f"gaps: {recipe.impute or 'default'}",
            "bands": f"keep {list(recipe.keep) or 'all'}, drop {list(recipe.drop) or 'none'}",
            "excluded": f"without {format_list(recipe.exclude, 3) or 'exclusions'}",
            "guard": f"clusters of {recipe.min_cluster_size} or more",
        }

    def _list_method_choices(self, applied_steps: str, skipped_steps: str) -> dict[str, str]:
        recipe = self.recipe
        return {
            "Preprocessing": applied_steps,
            "Not applied": skipped_steps,
            "Selector": describe_method(recipe.select.build()),
            "Count": str(recipe.count) if recipe.uses_count else "",
            "Sensor": self._format_sensor(),
            "Clustering": describe_method(recipe.cluster.build()),
        }

    def _uses_bands(self, result: Result) -> bool:
        return self.recipe.select.name != "none"

    def _format_sensor(self, unit: str = "") -> str:
        width, spacing, suffix = self.recipe.band_width, self.recipe.min_spacing, f" {unit}".rstrip()
        bands = f"bands {width:g}{suffix} wide" if width else "single points"
        return (bands + f" at least {spacing:g}{suffix} apart" * bool(spacing)) * self.recipe.has_sensor

    def _format_sensor_method(self, result: Result) -> str:
        if not self.recipe.has_sensor:
            return ""
        return (
            f"The features modelled a sensor with {self._format_sensor(result.preprocessed.unit)}, so no "
            "correction that needs the rest of the spectrum was applied."
        )

    def _format_imputation(self, result: Result, cite: CitationFormatter) -> str:
        spectra, recipe = result.preprocessed, self.recipe
        if not (missing_count := int(spectra.missing.sum())):
            return ""
        subject = f"Missing values ({missing_count:,})"
        if recipe.keeps_missing:
            return f"{subject} were passed to the clustering as gaps."
        imputer = recipe.impute.build() if isinstance(recipe.impute, MethodSpec) else default_imputer(spectra)
        return f"{subject} were estimated by the method {describe_method(imputer, cite)}."

    def _format_selection(self, result: Result, cite: CitationFormatter) -> str:
        recipe, feature_count = self.recipe, result.filled.shape[1]
        if recipe.select.name == "none" and len(result.selected) == feature_count:
            return f"All {feature_count:,} features were used."
        clauses = [
            f"Of {feature_count:,} features, {len(result.selected):,} were kept by the selector "
            + describe_method(recipe.select.build(), cite)
        ]
        if recipe.keep or recipe.drop:
            clauses.append("restricted by ranges that were marked by hand")
        notes: list[str] = list(result.search.notices)
        if recipe.count == PEAK and result.ranking is not None and recipe.uses_count:
            clauses.append("at the count with the highest silhouette")
            notes += self.list_curve_notices(result)
        if recipe.uses_labels:
            notes.insert(0, "The selector used the class labels.")
        if not result.search.finished:
            notes.append("The search was stopped before its end.")
        return " ".join([f"{', '.join(clauses)}.", *notes])


def _format_label(spec: MethodSpec[Any]) -> str:
    """Return the method's title, with only the settings that differ from their defaults."""
    settings = ", ".join(f"{name} {value!s:.20}" for name, value in spec.changed)
    return f"{spec.method.title} ({settings})" if settings else spec.method.title


def _format_noise(result: Result) -> str:
    noise = result.clustering.noise
    if noise is None or not noise.any():
        return ""
    return f"Halo samples ({noise.sum():,}) were treated as noise, in no cluster and outside the scores."
