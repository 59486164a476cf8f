"""The cells of a comparison, built from the selected options."""

from collections.abc import Sequence

from core.base import MethodSpec, MethodSpecLike
from core.comparison import Cell, build_cells, recipe_grid
from core.exceptions import StoppedError
from core.pipelines import create_pipeline
from core.preprocessing.base import Step
from core.preprocessing.presets import presets
from core.selection.base import Selector
from core.selection.count import Count
from core.utils.progress import Progress, ProgressCallback
from pages.state import keys
from pages.state.data_set import DataSet
from pages.state.jobs import Job
from pages.state.workspace import get_workspace

AUTO, CURRENT, RAW = "auto", "As on Preprocess", "None"
FULL_SPECTRUM, SENSOR = "Full spectrum", "Sensor, as on Select"


def start_estimation_job(data: DataSet) -> Job[dict[str, float]]:
    """Return the job that estimates the uncached run time of each selector, in seconds.

    Parameters
    ----------
    data : DataSet
        The data set.

    Returns
    -------
    Job[dict[str, float]]
    """
    spectra, base, stages = data.spectra, data.manual_recipe.to_baseline(), get_workspace().stages
    recipes = {
        name: base.but(select=name)
        for name, method in Selector.get_registry().items()
        if name != "none" and (name != "manual" or base.keep or base.drop)
        if spectra.labels is not None or not method.uses_labels
    } | {AUTO: data.auto_recipe}

    def compute(progress: ProgressCallback) -> dict[str, float]:
        seconds: dict[str, float] = {}
        for name, recipe in recipes.items():
            if progress(Progress("Estimating the times", len(seconds) / len(recipes))):
                raise StoppedError
            seconds[name] = create_pipeline(spectra, recipe, stages).estimate_seconds(use_cache=False)
        return seconds

    key = keys.compute_estimates_key(spectra, base, data.auto_recipe)
    return get_workspace().start_job("compare:estimates", key, compute)


def list_preprocessing_options(data: DataSet) -> dict[str, list[MethodSpec[Step]]]:
    """Return the step lists that apply to `data`, by title.

    Parameters
    ----------
    data : DataSet
        The data set.

    Returns
    -------
    dict[str, list[MethodSpec[Step]]]
    """
    chains: dict[str, Sequence[MethodSpecLike]] = {
        CURRENT: data.manual_recipe.get_steps(data.spectra),
        RAW: (),
        **presets(data.spectra),
    }
    return {name: [MethodSpec.parse(Step, step) for step in steps] for name, steps in chains.items()}


def list_sensor_options(data: DataSet) -> dict[str, tuple[float, float]]:
    """Return the band width and minimum spacing of the full spectrum and of the current sensor, by title.

    Parameters
    ----------
    data : DataSet
        The data set.

    Returns
    -------
    dict[str, tuple[float, float]]
        Without `SENSOR` if the recipe has none.
    """
    recipe = data.manual_recipe
    sensor = {SENSOR: (recipe.band_width, recipe.min_spacing)} if recipe.has_sensor else {}
    return {FULL_SPECTRUM: (0.0, 0.0), **sensor}


def build_grid_cells(
    data: DataSet,
    selectors: list[str],
    counts: list[Count],
    clusterers: list[str],
    chains: list[str],
    instruments: Sequence[str] = (FULL_SPECTRUM, SENSOR),
) -> list[Cell]:
    """Return a cell for each combination of the options.

    Parameters
    ----------
    data : DataSet
        The data set.
    selectors : list[str]
        Selector names, and `AUTO`.
    counts : list[Count]
        Feature counts.
    clusterers : list[str]
        Clusterer names.
    chains : list[str]
        Keys of `list_preprocessing_options`.
    instruments : Sequence[str]
        Keys of `list_sensor_options`.

    Returns
    -------
    list[Cell]
    """
    base, available_chains = data.manual_recipe, list_preprocessing_options(data)
    preprocessing = [available_chains[name] for name in chains if name in available_chains]
    sensors = [sensor for name, sensor in list_sensor_options(data).items() if name in instruments]
    if not (counts and clusterers and preprocessing and sensors):
        return []
    # The current selector and clusterer keep their settings.
    recipes = recipe_grid(
        base,
        selectors=[base.select if name == base.select.name else name for name in selectors if name != AUTO],
        clusterers=[base.cluster if name == base.cluster.name else name for name in clusterers],
        counts=counts,
        preprocessing=preprocessing,
        sensors=sensors,
    )
    if AUTO in selectors:
        recipes.append(data.auto_recipe)
    return build_cells(data.spectra, recipes)
