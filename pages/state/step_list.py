"""Changes to the list of preprocessing steps."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from core.base import MethodSpec
from core.exceptions import InputError
from core.preprocessing.axis_conversion import convert_bands
from core.preprocessing.base import Step
from pages.state.data_set import DataSet
from pages.state.workspace import get_workspace

ALL_STEPS = -1
SELECTED_STEP_KEY = "step shown"


def get_steps(data: DataSet) -> list[MethodSpec[Step]]:
    """Return a copy of the steps in the user's recipe, or of the default steps.

    Parameters
    ----------
    data : DataSet
        The data set.

    Returns
    -------
    list[MethodSpec[Step]]
    """
    return list(data.user_recipe.get_steps(data.spectra))


def list_step_names(steps: Sequence[MethodSpec[Step]]) -> list[str]:
    """Return the registered name of each step.

    Parameters
    ----------
    steps : Sequence[MethodSpec[Step]]
        The preprocessing steps.

    Returns
    -------
    list[str]
    """
    return [step.name for step in steps]


def set_steps(data: DataSet, steps: Sequence[Any], selected_index: int) -> None:
    """Replace the steps.

    Parameters
    ----------
    data : DataSet
        The data set.
    steps : Sequence[Any]
        The preprocessing steps.
    selected_index : int
        The step to select on the page, or `ALL_STEPS`.
    """
    _store_steps(data, steps)
    data.views[SELECTED_STEP_KEY] = selected_index


def append_step(data: DataSet, name: str) -> None:
    """Add a step with default settings, and select it.

    A conversion or repair goes before the first step with a higher `position`. Any other step goes last.

    Parameters
    ----------
    data : DataSet
        The data set.
    name : str
        Its registered name.
    """
    steps = get_steps(data)
    method, index = Step.get_by_name(name), len(steps)
    if method.category in ("Convert", "Repair"):
        index = next((i for i, step in enumerate(steps) if step.method.position > method.position), index)
    set_steps(data, [*steps[:index], name, *steps[index:]], index)


def move_step(
    data: DataSet, displayed_steps: Sequence[MethodSpec[Step]], index: int, target_index: int | None
) -> None:
    """Move or remove a step.

    Parameters
    ----------
    data : DataSet
        The data set.
    displayed_steps : Sequence[MethodSpec[Step]]
        The steps that the page showed.
    index : int
        The index of the step.
    target_index : int | None
        Its new index, or None to remove it.

    Raises
    ------
    InputError
        If `displayed_steps` is stale.
    """
    steps = _get_steps_if_unchanged(data, displayed_steps)
    step = steps.pop(index)
    if target_index is not None:
        steps.insert(target_index, step)
    set_steps(data, steps, ALL_STEPS if target_index is None else target_index)


def update_step(
    data: DataSet, displayed_steps: Sequence[MethodSpec[Step]], index: int, settings: Mapping[str, Any]
) -> None:
    """Change settings of a step.

    Parameters
    ----------
    data : DataSet
        The data set.
    displayed_steps : Sequence[MethodSpec[Step]]
        The steps that the page showed.
    index : int
        The index of the step.
    settings : Mapping[str, Any]
        The new values, by name.

    Raises
    ------
    InputError
        If `displayed_steps` is stale or a value is invalid.
    """
    steps = _get_steps_if_unchanged(data, displayed_steps)
    steps[index] = steps[index].but(**settings)
    _store_steps(data, steps)


def set_auto_step(data: DataSet, name: str, is_enabled: bool) -> None:
    """Add or remove an optional step of Auto.

    Parameters
    ----------
    data : DataSet
        The data set.
    name : str
        "despike" or "average".
    is_enabled : bool
        Whether the step is applied.
    """
    steps: list[Any] = [step for step in get_steps(data) if step.name != name]
    if is_enabled:
        # Spikes are removed from each scan, before replicates are averaged.
        names = list_step_names(steps)
        steps.insert(names.index("despike") + 1 if "despike" in names else 0, name)
    data.update_recipe(preprocess=steps)


def _store_steps(data: DataSet, steps: Sequence[Any]) -> None:
    """Store `steps`. If they change the unit of the axis, convert the marked bands to it."""
    recipe, previous = data.user_recipe, get_steps(data)
    specs = [MethodSpec.parse(Step, step) for step in steps]
    keep, drop = (convert_bands(bands, data.spectra, previous, specs) for bands in (recipe.keep, recipe.drop))
    data.update_recipe(preprocess=specs, keep=keep, drop=drop)


def _get_steps_if_unchanged(
    data: DataSet, displayed_steps: Sequence[MethodSpec[Step]]
) -> list[MethodSpec[Step]]:
    """Return the recipe's steps, or raise InputError if an index into `displayed_steps` is stale."""
    steps = get_steps(data)
    if list_step_names(steps) != list_step_names(displayed_steps):
        raise InputError(
            "The list of steps had changed, so that click was ignored. This is the current list."
        )
    return steps


def list_sample_names(data: DataSet, step_count: int | None = None) -> list[str]:
    """Return the sample names after `step_count` preprocessing steps, or after all if it is None.

    Averaging renames samples. If a step fails, the names before that step are returned.

    Parameters
    ----------
    data : DataSet
        The data set.
    step_count : int | None
        The number of leading preprocessing steps.

    Returns
    -------
    list[str]
    """
    pipeline = get_workspace().create_standard_pipeline(data)
    last_count = len(data.recipe.get_steps(data.spectra)) if step_count is None else step_count
    for count in range(last_count, -1, -1):
        with suppress(InputError):
            return pipeline.list_sample_names(count)
    return list(data.spectra.names)
