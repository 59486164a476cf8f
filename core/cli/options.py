"""Conversion of parsed arguments to the types of `core`."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

from core.exceptions import InputError
from core.reading import Corrections
from core.recipe import K_FROM_LABELS, Recipe
from core.spectra import Spectra
from core.utils.text import format_list


def build_corrections(options: Namespace) -> Corrections:
    """Collect the reading options.

    Parameters
    ----------
    options : Namespace
        The parsed command-line arguments.

    Returns
    -------
    Corrections
        The options that were specified.
    """
    overrides = {field.name: getattr(options, field.name, None) for field in fields(Corrections)}
    overrides["unit"] = "" if options.unit == "none" else options.unit
    values: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in overrides.items()}
    return Corrections(**{name: value for name, value in values.items() if value is not None})


def load_base_recipe(options: Namespace) -> Recipe:
    """Load the recipe file, or the default recipe, and apply `--seed`, `-k` and `--ignore`.

    Parameters
    ----------
    options : Namespace
        The parsed command-line arguments.

    Returns
    -------
    Recipe
        The recipe before the method options are applied.

    Raises
    ------
    InputError
        If the file cannot be opened or is not a valid recipe.
    """
    try:
        recipe = Recipe.from_json(options.recipe.read_bytes()) if options.recipe else Recipe()
    except OSError as error:
        raise InputError(f"{options.recipe} cannot be opened: {error.strerror}. Check the path.") from error
    overrides = {"k": options.k, "seed": options.seed, "ignore": options.ignore}
    return recipe.but(**{name: value for name, value in overrides.items() if value is not None})


def check_labels_for_k(spectra: Spectra, recipe: Recipe) -> None:
    """Raise InputError, naming the option --label, if `recipe.k` is "labels" and `spectra` has none."""
    if recipe.k == K_FROM_LABELS and spectra.labels is None:
        raise InputError(f"{spectra.name} has no labels to take k from. Name their column with --label.")


def read_known_column(spectra: Spectra, column: str) -> dict[str, str]:
    """Read the classes of the known samples.

    Parameters
    ----------
    spectra : Spectra
    column : str
        A partly filled sample column.

    Returns
    -------
    dict of str to str
        The class by sample name, for each cell that is not empty.

    Raises
    ------
    InputError
        If the column does not exist or is empty.
    """
    if column not in spectra.samples:
        raise InputError(
            f"--known names {column!r}, but the sample columns of {spectra.name} are "
            f"{format_list(spectra.samples, 12)}. If it was read as values, add --metadata."
        )
    if not (classes := spectra.get_filled_cells(column)):
        raise InputError(f"--known names {column!r}, which is empty. Fill in the class of a few samples.")
    return classes


def parse_steps(text: str) -> list[str]:
    """Return the step names in `text`, such as "savgol+snv"; no steps for "none"."""
    return [] if text == "none" else text.split("+")
