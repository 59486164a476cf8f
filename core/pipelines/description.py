"""The description of a recipe in words, for comparison tables, reports, scripts and pages."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from core.base import Method, Setting
from core.notices import Notice
from core.preprocessing.chain import REASON_EXCLUDED, Prepared
from core.recipe import K_FROM_LABELS, Recipe
from core.result import Result
from core.utils.text import format_list

USES_LABELS = "uses the labels"
_LABEL_NAMES = (
    "selector",
    "count",
    "sensor",
    "clusterer",
    "preprocessing",
    "imputation",
    "bands",
    "excluded",
    "ignored",
    "guard",
)
_MAX_LISTED_ITEM_COUNT = 50
_MAX_VALUE_LENGTH = 120

# Maps a citation to its marker in the text, such as " [1]".
type CitationFormatter = Callable[[str], str]


@dataclass(frozen=True)
class RecipeDescription(ABC):
    """A recipe in words. Each pipeline has a subclass, which `core.pipelines.describe_recipe` selects.

    Attributes
    ----------
    task_title : str
        The title of the progress bar.
    main_fields : frozenset of str
        The fields of the recipe that a script states even at their defaults.
    """

    recipe: Recipe

    task_title: ClassVar[str]
    main_fields: ClassVar[frozenset[str]]

    @property
    @abstractmethod
    def method_name(self) -> str:
        """The identifier of the clustering method."""

    @property
    @abstractmethod
    def method_summary(self) -> str:
        """The clustering method in one sentence."""

    @property
    def labels(self) -> dict[str, str]:
        """A short label for each choice, independent of the data. A choice that does not apply is ""."""
        recipe = self.recipe
        shared = {
            "ignored": f"ignoring {format_list(recipe.ignore, 3)}" if recipe.ignore else "",
            "k": f"k = {recipe.k}" if recipe.k else "",
            "seed": f"seed {recipe.seed}",
        }
        return dict.fromkeys(_LABEL_NAMES, "") | self._build_labels() | shared

    def list_choices(self, result: Result) -> dict[str, str]:
        """Return the choices that applied to `result`, as text by title."""
        prepared = result.prepared
        skipped = " ".join(
            f"{prepared.steps[index].title}: {reason}" for index, reason in prepared.skipped_steps.items()
        )
        choices = self._list_method_choices(format_applied_steps(prepared) or "none", skipped)
        if self._uses_bands(result):
            for title, bands in (("Only within", self.recipe.keep), ("Never within", self.recipe.drop)):
                ranges = (f"{low:g} to {high:g}" for low, high in bands)
                choices[title] = format_list(ranges, _MAX_LISTED_ITEM_COUNT)
        excluded = [name for name, reason in prepared.set_aside.items() if reason == REASON_EXCLUDED]
        choices |= {
            "k": f"{result.k}, {format_k_origin(result)}",
            "Excluded": format_list(excluded, _MAX_LISTED_ITEM_COUNT),
            "Ignored columns": format_list(self.recipe.ignore, _MAX_LISTED_ITEM_COUNT),
            "Seed": str(self.recipe.seed),
        }
        return {title: text for title, text in choices.items() if text}

    @abstractmethod
    def format_basis(self, result: Result) -> str:
        """Return the clause that follows "the samples were divided into k clusters"."""

    @abstractmethod
    def format_methods(self, result: Result, cite: CitationFormatter) -> list[str]:
        """Describe the preprocessing, selection and clustering for a methods section.

        Parameters
        ----------
        result : Result
        cite : callable
            Records a citation and returns its marker. It returns "" for an empty citation.

        Returns
        -------
        list of str
            Sentences, of which some may be empty.
        """

    def list_curve_notices(self, result: Result) -> list[Notice]:
        """List how the cached curve of `result` is approximate or incomplete. Starts no computation."""
        if (curve := result.cached_curve) is None:
            return []
        notices = [*curve.notices, *self._list_curve_method_notices()]
        if result.clustering.noise is not None and result.clustering.noise.any():
            notices.append(Notice("curve_includes_noise", "The curve includes the halo samples."))
        if not (curve.finished and result.search.finished):
            text = "The curve is incomplete, because it or its search was stopped early."
            notices.append(Notice("curve_incomplete", text))
        return notices

    @abstractmethod
    def _build_labels(self) -> dict[str, str]:
        """Return the entries of `labels` that are specific to the pipeline."""

    @abstractmethod
    def _list_method_choices(self, applied_steps: str, skipped_steps: str) -> dict[str, str]:
        """Return the first entries of `list_choices`."""

    @abstractmethod
    def _uses_bands(self, result: Result) -> bool:
        """Return whether `recipe.keep` and `recipe.drop` affect `result`."""

    def _list_curve_method_notices(self) -> list[Notice]:
        return []


def describe_method(method: Method, cite: CitationFormatter | None = None) -> str:
    """Return the title of `method`, its active settings and, with `cite`, its citation marker.

    Parameters
    ----------
    method : Method
    cite : callable, optional
        Maps a citation to its marker.

    Returns
    -------
    str
    """
    declared = method.get_declared_settings()
    settings = [
        f"{declared[name].title.lower()}: {_format_value(value)}"
        for name, value in method.get_settings().items()
        if value not in (None, ())
        and (value is not False or declared[name].default)
        and _is_setting_active(method, declared[name])
    ]
    text = f"{method.title} ({'; '.join(settings)})" if settings else method.title
    return text if cite is None else text + cite(method.citation)


def format_applied_steps(prepared: Prepared, cite: CitationFormatter | None = None) -> str:
    """Return `describe_method` of each step of `prepared` that was not skipped, in order.

    Parameters
    ----------
    prepared : Prepared
    cite : callable, optional
        Maps a citation to its marker.

    Returns
    -------
    str
    """
    applied = (step for index, step in enumerate(prepared.steps) if index not in prepared.skipped_steps)
    return ", then ".join(describe_method(step, cite) for step in applied)


def format_k_origin(result: Result) -> str:
    """Return the origin of the number of clusters of `result`, as a clause that follows "was".

    Parameters
    ----------
    result : Result

    Returns
    -------
    str
    """
    recipe = result.recipe
    requested_k = recipe.resolve_k(result.spectra, result.prepared.row_of)
    if recipe.centres:
        return "given by the centres that were picked"
    if requested_k is None:
        return "suggested from the data"
    origin = "taken from the number of classes in the labels" if recipe.k == K_FROM_LABELS else "specified"
    return origin if requested_k == result.k else f"{origin} as {requested_k}, but only {result.k} were found"


def _is_setting_active(method: Method, setting: Setting) -> bool:
    return not setting.only_if or getattr(method, setting.only_if[0]) in setting.only_if[1:]


def _format_value(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, tuple):
        return f"{value:g}" if isinstance(value, float) else str(value)
    text = ", ".join(value) if all(isinstance(item, str) for item in value) else str(list(value))
    return text if len(text) <= _MAX_VALUE_LENGTH else "as in the recipe"
