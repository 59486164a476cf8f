"""The background jobs that find and assess other groupings."""

from collections.abc import Sequence

from core.interpretation import Explanation, explain
from core.result import Result
from core.steering import alternatives
from core.utils.progress import Progress, ProgressCallback
from core.validation import Assessment, assess_result
from pages.state import keys
from pages.state.data_set import DataSet
from pages.state.jobs import Job
from pages.state.workspace import get_workspace


def start_alternatives_job(data: DataSet, result: Result) -> Job[list[tuple[Result, Explanation]]]:
    """Return the job that finds and explains the alternatives.

    Parameters
    ----------
    data : DataSet
        The data set.
    result : Result
        The result of the current recipe.

    Returns
    -------
    Job[list[tuple[Result, Explanation]]]
    """
    workspace = get_workspace()
    stages = workspace.stages

    def find_alternatives(progress: ProgressCallback) -> list[tuple[Result, Explanation]]:
        return [(other, explain(other)) for other in alternatives(result, progress=progress, stages=stages)]

    return workspace.start_job("alternatives", keys.compute_clusters_key(data.key, result), find_alternatives)


def start_support_job(data: DataSet, result: Result, others: Sequence[Result]) -> Job[list[Assessment]]:
    """Return the job that assesses the alternatives. An adopted one reuses its cached assessment.

    Parameters
    ----------
    data : DataSet
        The data set.
    result : Result
        The result of the current recipe.
    others : Sequence[Result]
        Its alternatives.

    Returns
    -------
    Job[list[Assessment]]
    """
    workspace = get_workspace()
    stages = workspace.stages

    def assess_alternatives(progress: ProgressCallback) -> list[Assessment]:
        assessments: list[Assessment] = []

        def report_progress(step: Progress) -> bool | None:
            return progress(
                Progress("Checking the groupings", (len(assessments) + step.fraction) / len(others))
            )

        for other in others:
            assessments.append(assess_result(other, progress=report_progress, stages=stages))
        return assessments

    key = keys.compute_clusters_key(data.key, result)
    return workspace.start_job("alternatives support", key, assess_alternatives)
