"""Restoring the stage cache from a saved analysis."""

from core.persistence.file import SavedAnalysis
from core.pipelines import create_pipeline
from core.stages import Stages
from core.utils.versions import get_software_versions
from core.validation.assessment import compute_assessment_key


def restore_stages(stages: Stages, saved: SavedAnalysis) -> None:
    """Cache the saved search, curve and assessment, so that a new count does not recompute them.

    The preprocessing is recomputed, because the search's cache key depends on it.

    Parameters
    ----------
    stages : Stages
        The cache to fill.
    saved : SavedAnalysis
        The loaded analysis.
    """
    result = saved.result
    if saved.assessment is not None:
        stages.put(compute_assessment_key(result), saved.assessment)
    # The layout of a checkpoint is private to the release that wrote it.
    is_same_release = saved.software == get_software_versions()
    pipeline = create_pipeline(result.spectra, result.recipe, stages)
    pipeline.restore_search(result, keep_checkpoint=is_same_release)
