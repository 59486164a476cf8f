"""Applying, reverting and recognising the repair of a finding in a recipe."""

from core.base import MethodSpec
from core.evaluation.findings import Finding
from core.numerics.axis import compute_band_mask
from core.preprocessing.base import Step
from core.preprocessing.crop import Crop
from core.recipe import Recipe
from core.spectra import Spectra

# A region counts as removed if the recipe keeps at most this fraction of its points.
MAX_REMAINING_FRACTION = 0.1


def apply_repair(finding: Finding, spectra: Spectra, recipe: Recipe) -> Recipe:
    """Add the repair of a finding to a recipe.

    Parameters
    ----------
    finding : Finding
    spectra : Spectra
        The data set of `finding`. It determines the default steps.
    recipe : Recipe

    Returns
    -------
    Recipe
        With the samples excluded, or with the step before the first one whose `position` is higher.
        `recipe` itself if `finding.repair` is None.
    """
    if finding.repair is None:
        return recipe
    if (step := finding.repair.step) is None:
        return recipe.but(exclude=[*recipe.exclude, *finding.samples])
    steps = list(recipe.get_steps(spectra))
    later_indices = (
        index for index, other in enumerate(steps) if other.method.position > step.method.position
    )
    steps.insert(next(later_indices, len(steps)), step)
    return recipe.but(preprocess=steps)


def revert_repair(finding: Finding, spectra: Spectra, recipe: Recipe) -> Recipe:
    """Remove the edit of `apply_repair` from a recipe.

    Parameters
    ----------
    finding, spectra, recipe
        As for `apply_repair`.

    Returns
    -------
    Recipe
        Equal to `recipe` if it does not contain the edit.
    """
    if finding.repair is None:
        return recipe
    if finding.repair.step is None:
        return recipe.but(exclude=set(recipe.exclude).difference(finding.samples))
    if finding.repair.step not in (recipe.preprocess or ()):
        return recipe
    steps = tuple(step for step in recipe.get_steps(spectra) if step != finding.repair.step)
    return recipe.but(preprocess=None if steps == Recipe().get_steps(spectra) else steps)


def find_remedy(finding: Finding, spectra: Spectra, recipe: Recipe) -> str | None:
    """Find the part of a recipe that removes an artefact.

    Parameters
    ----------
    finding, spectra, recipe
        As for `apply_repair`.

    Returns
    -------
    str or None
        The title of the step, "exclusion" or "Auto". None if the artefact reaches the clustering.
    """
    steps = (recipe.to_auto().preprocess or ()) if recipe.auto else recipe.get_steps(spectra)
    if (repair := finding.repair) is not None:
        for step in steps:
            if step.name in repair.alternatives or _is_equivalent_step(step, repair.step):
                return step.method.title
        if recipe.auto and repair.is_automatic:
            return "Auto"
    if set(finding.samples) <= set(recipe.exclude):
        return "exclusion"
    if finding.regions:
        affected = compute_band_mask(spectra.axis, finding.regions)
        remaining = affected.copy()
        if recipe.auto or recipe.select.name != "none":  # The selector "none" ignores bands.
            remaining &= Crop(keep=recipe.keep, exclude=recipe.drop).compute_mask(spectra.axis)
        for step in steps:
            if step.name == "convert_axis":  # Later crops are in another unit.
                break
            if step.name == "crop":
                remaining &= Crop(**step.settings).compute_mask(spectra.axis)
        if remaining.sum() <= MAX_REMAINING_FRACTION * affected.sum():
            return "Crop"
    return None


def _is_equivalent_step(step: MethodSpec[Step], expected: MethodSpec[Step] | None) -> bool:
    """Test whether `step` is the method `expected`, with every option on that is on in `expected`."""
    if expected is None or step.name != expected.name or step.name == "crop":
        return False
    return all(step.settings[name] for name, value in expected.settings.items() if value is True)
