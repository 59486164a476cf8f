"""Converting Auto's choices to an ordinary recipe."""

from core.pipelines.auto.foreign import FOREIGN_REASON
from core.recipe import Recipe
from core.result import Result


def build_manual_recipe(result: Result) -> Recipe:
    """Build an ordinary recipe with the k, bands, preprocessing and samples of an Auto result.

    The recipe clusters on exactly `result.selected`. Its partition can differ from that of Auto's vote.

    Parameters
    ----------
    result : Result
        A result of Auto.

    Returns
    -------
    Recipe
        `keep` holds the bands, and `exclude` includes the foreign spectra that Auto set aside.
    """
    recipe, prepared = result.recipe, result.prepared
    # After `average`, `set_aside` is keyed by specimen, so the names of its replicates are absent.
    foreign_names = [
        name
        for name, row in zip(result.spectra.names, prepared.row_of, strict=True)
        if row < 0 and prepared.set_aside.get(name, FOREIGN_REASON) == FOREIGN_REASON
    ]
    return Recipe(
        preprocess=[step for step in prepared.steps if step.is_registered],
        ignore=recipe.ignore,
        count="100%",
        keep=result.bands,
        k=recipe.k or result.k,
        seed=recipe.seed,
        exclude=(*recipe.exclude, *foreign_names),
    )
