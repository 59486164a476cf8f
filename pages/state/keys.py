"""Every cache key and job key of the pages. Each is a digest of the inputs that it covers."""

from collections.abc import Iterable, Sequence

from core.comparison import Cell, Outcome
from core.pipelines import StandardPipeline
from core.reading import Corrections
from core.recipe import Recipe
from core.result import Result
from core.selection.search import Curve
from core.spectra import Spectra
from core.stages import compute_cache_key


def compute_spectra_key(spectra: Spectra) -> str:
    """Return the key of the values and the sample table.

    Parameters
    ----------
    spectra : Spectra
        The spectra.

    Returns
    -------
    str
    """
    return spectra.digest + spectra.metadata_digest


def compute_result_key(spectra: Spectra, recipe: Recipe) -> str:
    """Return the key of a result and its scores.

    Parameters
    ----------
    spectra : Spectra
        The spectra.
    recipe : Recipe
        The recipe.

    Returns
    -------
    str
    """
    return compute_cache_key(spectra.name, compute_spectra_key(spectra), recipe)


def compute_values_key(spectra: Spectra, seed: int | None = None) -> str:
    """Return the key of a computation that ignores the sample table.

    Parameters
    ----------
    spectra : Spectra
        The spectra.
    seed : int | None
        Its random seed, if it has one.

    Returns
    -------
    str
    """
    return compute_cache_key(spectra.digest, seed)


def compute_steps_figure_key(spectra: Spectra, recipe: Recipe, step_count: int, as_differences: bool) -> str:
    """Return the key of the figure of partly preprocessed spectra.

    Parameters
    ----------
    spectra : Spectra
        The spectra.
    recipe : Recipe
        The recipe.
    step_count : int
        The number of leading preprocessing steps.
    as_differences : bool
        Whether the figure subtracts the mean.

    Returns
    -------
    str
    """
    steps = recipe.get_steps(spectra)[:step_count]
    return compute_cache_key(compute_spectra_key(spectra), recipe.exclude, steps, as_differences)


def compute_result_figure_key(result_key: str, result: Result, variant: object = None) -> str:
    """Return the key of a figure. It includes the selection, which changes when a search resumes.

    Parameters
    ----------
    result_key : str
        `DataSet.key`.
    result : Result
        The result of the current recipe.
    variant : object
        Any further input, such as a display option.

    Returns
    -------
    str
    """
    return compute_cache_key(compute_clusters_key(result_key, result), result.custom_names, variant)


def compute_clusters_key(result_key: str, result: Result, variant: object = None) -> str:
    """Return the key of a computation on a result that ignores the cluster names.

    Parameters
    ----------
    result_key : str
        `DataSet.key`.
    result : Result
        The result of the current recipe.
    variant : object
        Any further input.

    Returns
    -------
    str
    """
    return compute_cache_key(result_key, result.selected.tobytes(), variant)


def compute_curve_table_key(pipeline: StandardPipeline, curve: Curve, score_names: Sequence[str] = ()) -> str:
    """Return the key of a table of scores along a curve, which may be incomplete.

    Parameters
    ----------
    pipeline : StandardPipeline
        The pipeline of the current recipe.
    curve : Curve
        The score curve.
    score_names : Sequence[str]
        Keys of `SCORES`.

    Returns
    -------
    str
    """
    return compute_cache_key(
        pipeline.curve_key, len(curve.counts), pipeline.spectra.metadata_digest, list(score_names)
    )


def compute_baseline_key(spectra: Spectra, recipe: Recipe) -> str:
    """Return the key of the scores with all features.

    Parameters
    ----------
    spectra : Spectra
        The spectra.
    recipe : Recipe
        The recipe.

    Returns
    -------
    str
    """
    return compute_cache_key(compute_spectra_key(spectra), recipe.to_baseline().but(count=1))


def compute_survey_key(spectra: Spectra, recipe: Recipe) -> str:
    """Return the key of the scores for each k, which depend on neither k nor the selector.

    Parameters
    ----------
    spectra : Spectra
        The spectra.
    recipe : Recipe
        The recipe.

    Returns
    -------
    str
    """
    return compute_cache_key(recipe.compute_input_digest(spectra), recipe.but(k=None, select="none", count=1))


def compute_estimates_key(spectra: Spectra, recipe: Recipe, auto_recipe: Recipe) -> str:
    """Return the key of the run time estimates for all selectors.

    Parameters
    ----------
    spectra : Spectra
        The spectra.
    recipe : Recipe
        The recipe.
    auto_recipe : Recipe
        The recipe for Auto.

    Returns
    -------
    str
    """
    return compute_cache_key(compute_baseline_key(spectra, recipe), auto_recipe)


def compute_cells_key(cells: Iterable[Cell | Outcome], variant: object = None) -> str:
    """Return the key of anything derived from the cells of a comparison.

    Parameters
    ----------
    cells : Iterable[Cell | Outcome]
        The combinations of spectra and recipe.
    variant : object
        Any further input, such as a display option.

    Returns
    -------
    str
    """
    return compute_cache_key([cell.key for cell in cells], variant)


def compute_new_samples_key(result_key: str, upload_id: str, *corrections: Corrections) -> str:
    """Return the key of a reading of new samples.

    Parameters
    ----------
    result_key : str
        `DataSet.key`.
    upload_id : str
        Identifies their files.
    *corrections : Corrections
        Overrides of what the reader detects.

    Returns
    -------
    str
    """
    return compute_cache_key(result_key, upload_id, *corrections)


def compute_assignment_key(result_key: str, result: Result, spectra: Spectra) -> str:
    """Return the key of the assignment of new samples.

    Parameters
    ----------
    result_key : str
        `DataSet.key`.
    result : Result
        The result of the current recipe.
    spectra : Spectra
        The new samples.

    Returns
    -------
    str
    """
    return compute_clusters_key(result_key, result, compute_spectra_key(spectra))


def compute_widget_version(*contents: object) -> str:
    """Return a suffix for a widget's key, so that new contents create a new widget.

    Parameters
    ----------
    *contents : object
        What the widget displays.

    Returns
    -------
    str
    """
    return compute_cache_key(*contents)[:12]
