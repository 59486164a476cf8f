"""Auto with known samples."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
import pandas as pd

from core.exceptions import InputError
from core.notices import Notice
from core.numerics.typing import BoolArray, IntArray
from core.pipelines.auto.consensus import MIN_SEPARATION, Consensus
from core.pipelines.auto.description import GuidedDescription
from core.pipelines.auto.foreign import Novelty
from core.pipelines.auto.guided_vote import LearnedKernel, compute_guided_vote, learn_kernel, rank_queries
from core.pipelines.auto.pipeline import AutoPipeline
from core.pipelines.auto.subsample import Subsample, draw_subsample, include_rows
from core.result import MAX_CLUSTER_NAME_LENGTH, Result
from core.stages import compute_cache_key
from core.utils.text import format_count, format_list


class GuidedPipeline(AutoPipeline):
    """Auto, with `recipe.known` weighting the voters. See `Pipeline` for the parameters."""

    description_class = GuidedDescription

    def run(self) -> Result:
        result = super().run()
        clusters = dict(zip(self.spectra.names, result.clusters.tolist(), strict=True))
        return result.rename_clusters(
            {clusters[name]: _format_cluster_name(class_name) for name, class_name in self._known.items()}
        )

    def rank_unknown_samples(self) -> list[str]:
        """Return the names of the samples that were voted on, the most informative to identify first."""
        order = rank_queries(self._kernel.matrix, self._classes)
        names = {index: name for name, index in reversed(self.subsample_indices.items())}
        return [names[index] for index in order.tolist() if index in names]

    @cached_property
    def search_key(self) -> str:
        key = super().search_key
        # The voters are shared with Auto unless known rows had to be added to the subsample.
        is_shared = (self._unguided_subsample.indices[list(self._rows.values())] >= 0).all()
        return key if is_shared else compute_cache_key(key, sorted(self._rows.values()))

    @cached_property
    def _rows(self) -> dict[str, int]:
        """The row of `_input_spectra` of each known sample that is in the analysis."""
        row_of = dict(zip(self.spectra.names, self._prepare_view().prepared.row_of.tolist(), strict=True))
        if absent := [name for name, _ in self.recipe.known if name not in row_of]:
            raise InputError(
                f"known lists {format_list(absent)}, but {self.spectra.name} has no sample of that name. "
                f"Its samples are {format_list(self.spectra.names, 3)}."
            )
        return {name: row_of[name] for name, _ in self.recipe.known if row_of[name] >= 0}

    @cached_property
    def _known(self) -> dict[str, str]:
        return {name: class_name for name, class_name in self.recipe.known if name in self._rows}

    @cached_property
    def _unguided_subsample(self) -> Subsample:
        draw = partial(draw_subsample, self._input_spectra, self.recipe.seed)
        return self.stages.get(self._input_key, draw)

    @cached_property
    def _subsample(self) -> Subsample:
        rows = np.array(list(self._rows.values()), dtype=int)
        return self.stages.get(
            self.search_key, partial(include_rows, self._unguided_subsample, self._input_spectra, rows)
        )

    @cached_property
    def _classes(self) -> IntArray:
        """The class code of each row of the subsample, or -1."""
        classes, names = np.full(len(self._subsample.rows), -1), dict[int, str]()
        codes = np.unique(list(self._known.values()), return_inverse=True)[1]
        for name, code in zip(self._known, codes, strict=True):
            index = self.subsample_indices[name]
            if self._known[other := names.setdefault(index, name)] != self._known[name]:
                raise InputError(
                    f"known gives {other} the class {self._known[other]} and {name} the class "
                    f"{self._known[name]}, but their spectra are identical or averaged. Correct one of them."
                )
            classes[index] = code
        return classes

    @property
    def _class_count(self) -> int:
        return len(set(self._known.values()))

    @cached_property
    def _requested_k(self) -> int | None:
        k = super()._requested_k
        return k and max(k, self._class_count)

    @cached_property
    def _kernel(self) -> LearnedKernel:
        k, classes = self._requested_k or max(self._class_count, 2), self._classes

        def report_progress(fraction: float) -> None:
            self._report_progress("Learning from the known samples", 0.75 + 0.15 * fraction)

        return self.stages.get(
            compute_cache_key(self._vote_key, "kernel", k, classes.tobytes()),
            lambda: learn_kernel(self._voters, self._get_cut(k), k, classes, report_progress),
        )

    @property
    def _voter_names(self) -> tuple[str, ...]:
        return ()

    def _compute_vote(self, k_values: list[int]) -> tuple[pd.DataFrame, Consensus]:
        if not self._known:
            return super()._compute_vote(k_values)
        vote = compute_guided_vote(self._voters, self._kernel, self._classes, self._requested_k)
        k = int(vote.labels.max()) + 1
        others = [
            other for other in (k + 1, k - 1, k + 2) if self._class_count <= other and other in k_values
        ]
        candidates = pd.DataFrame(
            {"k": size, "separation": self._get_cut(size).separations @ vote.weights} for size in (k, *others)
        )
        return candidates.assign(supported=candidates["separation"] >= MIN_SEPARATION), vote

    def _find_misassigned_rows(self, novelty: Novelty, rows: IntArray, labels: IntArray) -> BoolArray:
        # A foreign spectrum in the cluster of a known foreign one belongs there.
        is_known = np.isin(rows, self._subsample.rows[self._classes >= 0])
        is_identified = np.isin(labels, labels[is_known & novelty.is_foreign[rows]])
        return super()._find_misassigned_rows(novelty, rows, labels) & ~is_identified

    def _iter_notices(self, result: Result) -> Iterator[Notice]:
        yield from super()._iter_notices(result)
        if self._known:
            text = f"Auto used {format_count(len(self._known), 'known sample')}, which the scores leave out."
            yield Notice("known_samples_used", text)
        if unused := [name for name, _ in self.recipe.known if name not in self._known]:
            text = f"Known samples that are excluded or set aside were not used: {format_list(unused)}."
            yield Notice("known_samples_excluded", text, "warning")
        if (k := self.recipe.resolve_k(self.spectra, result.prepared.row_of)) and k < self._class_count:
            text = f"k was raised from {k} to {self._class_count}, the number of known classes."
            yield Notice("k_raised_to_known_classes", text, "warning")
        specimens = self._input_spectra.replicates[list(self._rows.values())]
        class_counts = pd.Series(self._known, dtype=object).groupby(specimens).transform("nunique")
        if contradictory := class_counts.index[class_counts > 1].tolist():
            text = f"Replicates of one specimen have different known classes: {format_list(contradictory)}."
            yield Notice("known_replicates_differ", text, "warning")


def _format_cluster_name(class_name: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in class_name)
    return printable[:MAX_CLUSTER_NAME_LENGTH]
