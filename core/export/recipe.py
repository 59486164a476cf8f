"""Describing what an exported recipe omits."""

from core.recipe import Recipe
from core.utils.text import format_count


def list_omitted_choices(recipe: Recipe) -> list[str]:
    """List what `Recipe.strip_sample_data` removes or replaces.

    Parameters
    ----------
    recipe : Recipe
        The complete recipe.

    Returns
    -------
    list[str]
        A phrase per choice.
    """
    exported = recipe.strip_sample_data()
    omitted = [format_count(len(recipe.exclude), "excluded sample")] if recipe.exclude else []
    for step, exported_step in zip(recipe.preprocess or (), exported.preprocess or (), strict=True):
        if step.settings.get("reference") != exported_step.settings.get("reference"):
            omitted.append(f"the {step.method.title} reference spectrum (replaced by the mean)")
        if interferents := step.settings.get("interferents"):
            omitted.append(format_count(len(interferents), f"{step.method.title} interferent"))
    if recipe.cluster.settings.get("centres"):
        omitted.append("the picked centres")
    return omitted
