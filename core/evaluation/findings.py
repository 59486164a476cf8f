"""Health findings, and the recipe edits that repair them."""

from dataclasses import dataclass, field
from typing import Literal

from core.base import MethodSpec, MethodSpecLike
from core.numerics.axis import Bands
from core.numerics.typing import FloatArray
from core.preprocessing.base import Step

type FindingKind = Literal[
    "empty",
    "missing",
    "duplicate",
    "flat",
    "emsc_outlier",
    "pca_outlier",
    "percent_rows",
    "scale",
    "transmittance",
    "inverted",
    "saturated",
    "total_absorption",
    "dead_region",
    "cosmic_rays",
    "splice",
    "co2",
    "water_vapour",
    "noisy_ends",
    "low_signal",
    "fringes",
    "fluorescence",
    "shift",
    "resolution",
]


@dataclass(frozen=True)
class Repair:
    """An edit of a recipe that removes an artefact.

    Attributes
    ----------
    label : str
        The action, as an imperative phrase such as "Align".
    step : MethodSpec or None
        The preprocessing step to add. None excludes the samples of the finding.
    alternatives : frozenset of str
        The names of other steps that remove the artefact.
    is_automatic : bool
        Whether Auto needs no repair, because its views include derivatives, smoothing and normalisation.
    """

    label: str
    step: MethodSpec[Step] | None = None
    alternatives: frozenset[str] = frozenset()
    is_automatic: bool = False

    @classmethod
    def from_step(
        cls, label: str, step: MethodSpecLike, *alternatives: str, is_automatic: bool = False
    ) -> Repair:
        """Create a repair from a step's name or specification. See `Repair` for the parameters."""
        return cls(label, MethodSpec.parse(Step, step), frozenset(alternatives), is_automatic)

    @classmethod
    def from_regions(cls, regions: Bands) -> Repair:
        """Create a repair that crops out `regions`, a tuple of (low, high) axis ranges."""
        return cls.from_step("Cut out", ("crop", {"exclude": regions}))


EXCLUSION = Repair("Exclude")


@dataclass(frozen=True)
class Finding:
    """One kind of data quality problem.

    Attributes
    ----------
    kind : FindingKind
        The check that failed.
    samples : tuple of str
        Names of the affected samples. The first of a group of duplicates is not included.
    message : str
        Text for the user.
    title : str
        The cause of an artefact, as a noun phrase. Empty for other findings.
    regions : tuple of (float, float)
        The affected axis ranges. Empty if the whole axis is affected.
    repair : Repair or None
        None if neither a step nor an exclusion is suitable.
    scores : ndarray of shape (n_samples, n_scores) or None
        The signed size of an artefact in each input row. NaN for a row that was not measured.
    """

    kind: FindingKind
    samples: tuple[str, ...]
    message: str
    title: str = ""
    regions: Bands = ()
    repair: Repair | None = EXCLUSION
    scores: FloatArray | None = field(default=None, compare=False, repr=False)
