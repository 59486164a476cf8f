"""Whether the clusters depend on an unrepaired artefact: the analysis is repeated with its repair."""

from collections.abc import Sequence

import numpy as np

from core.evaluation.artefacts.unrepaired import coincides_with_clusters, find_unrepaired_artefacts
from core.evaluation.findings import Finding
from core.evaluation.repairs import apply_repair
from core.exceptions import InputError
from core.metrics.external import compute_external_score
from core.notices import Notice
from core.pipelines import create_pipeline
from core.result import Result
from core.stages import Stages
from core.utils.progress import ProgressCallback
from core.utils.text import format_list

CLUSTERS_FOLLOW_ARTEFACT = "clusters_follow_artefact"
# The adjusted Rand index from which the clusters before and after a repair count as the same.
MIN_AGREEMENT = 0.6


def run_artefact_test(result: Result, stages: Stages, progress: ProgressCallback) -> tuple[Notice, ...]:
    """Test each unrepaired artefact that coincides with the clusters.

    Parameters
    ----------
    result : Result
    stages : Stages
        The cache of the artefact check.
    progress : callable
        Receives the progress of the repeated analyses.

    Returns
    -------
    tuple of Notice
        Empty without unrepaired artefacts, otherwise one warning. Its code is `CLUSTERS_FOLLOW_ARTEFACT` if
        an artefact coincides with the clusters and they do not persist after its repair.

    Raises
    ------
    StoppedError
        If `progress` requests a stop.
    """
    findings = find_unrepaired_artefacts(result, stages)
    coinciding = [finding for finding in findings if coincides_with_clusters(finding, result.clusters)]
    if causes := [finding for finding in coinciding if not _persists_after_repair(result, finding, progress)]:
        text = (
            f"The clusters coincide with an artefact ({_format_titles(causes)}), so they may reflect the "
            "measurement and not the samples. Repair it before you rely on them."
        )
        return (Notice(CLUSTERS_FOLLOW_ARTEFACT, text, "warning"),)
    if not findings:
        return ()
    evidence = (
        "Much the same clusters appear after a repair"
        if coinciding
        else "The clusters do not coincide with that"
    )
    return (
        Notice("unrepaired_artefacts", f"Not repaired: {_format_titles(findings)}. {evidence}.", "warning"),
    )


def _persists_after_repair(result: Result, finding: Finding, progress: ProgressCallback) -> bool:
    if finding.repair is None:
        return False
    recipe = apply_repair(finding, result.spectra, result.recipe).clear_centres().but(k=max(result.k, 2))
    try:
        repaired = create_pipeline(result.spectra, recipe, None, progress).run()
    except InputError:
        return False
    rows = np.flatnonzero((result.clusters >= 0) & (repaired.clusters >= 0))
    agreement = compute_external_score("adjusted_rand", result.clusters[rows], repaired.clusters[None, rows])
    return bool(agreement[0] >= MIN_AGREEMENT)


def _format_titles(findings: Sequence[Finding]) -> str:
    return format_list(
        title if title[1].isupper() else title.lower() for title in (item.title for item in findings)
    )
