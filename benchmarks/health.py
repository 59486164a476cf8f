"""The findings on the reference sets, the detection of planted artefacts, and the cost of the check."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import core
from benchmarks.artefacts import PLANTERS
from benchmarks.common import DATA_DIRECTORY, print_table
from core.analysis import add_artefact_notices
from core.evaluation.artefacts.detection import detect_artefacts
from core.evaluation.artefacts.probe import Probe
from core.pipelines import create_pipeline
from core.spectra import Spectra

MAX_ROW_COUNT = 48


class Case(NamedTuple):
    """Three strengths of an artefact, the fraction of the rows that get it, and the sets that can have it."""

    strengths: tuple[float, float, float]
    row_fraction: float
    is_applicable: Callable[[Spectra], bool] = lambda spectra: True


def _is_raman(spectra: Spectra) -> bool:
    return "raman" in spectra.name


def _is_absorbance(spectra: Spectra) -> bool:
    return not (_is_raman(spectra) or bool(spectra.values.max() >= 10) or Probe(spectra).has_downward_bands)


def _is_mid_infrared(spectra: Spectra) -> bool:
    return spectra.unit == "cm-1" and not _is_raman(spectra) and spectra.axis[0] < 1400


CASES = {
    "percent_rows": Case((0.3, 1, 2), 0.125, _is_absorbance),
    "scale": Case((30, 100, 1000), 0.125),
    "inverted": Case((0.5, 1, 2), 0.125),
    "transmittance": Case(
        (0.3, 1, 2), 1, lambda spectra: _is_absorbance(spectra) and _is_mid_infrared(spectra)
    ),
    "dead_region": Case((0.02, 0.05, 0.2), 0.25),
    "saturated": Case((0.01, 0.03, 0.1), 0.25),
    "total_absorption": Case((4, 5, 8), 0.25, _is_absorbance),
    "cosmic_rays": Case((0.1, 0.3, 2), 0.125, _is_raman),
    "splice": Case((0.01, 0.03, 0.1), 1, lambda spectra: "nir" in spectra.name or "vis" in spectra.name),
    "co2": Case((0.03, 0.1, 0.3), 0.5, lambda spectra: _is_mid_infrared(spectra) and spectra.axis[-1] > 2450),
    "water_vapour": Case(
        (0.01, 0.03, 0.1),
        0.5,
        lambda spectra: _is_mid_infrared(spectra) and float(np.diff(spectra.axis).min()) < 4.5,
    ),
    "noisy_ends": Case((0.01, 0.03, 0.1), 1),
    "low_signal": Case((0.05, 0.15, 0.5), 0.125),
    "fringes": Case((0.01, 0.03, 0.1), 0.25),
    "fluorescence": Case((1, 3, 10), 0.5, _is_raman),
    "shift": Case((0.3, 1, 3), 0.4),
    "resolution": Case((1, 2, 4), 0.4),
}


def load_sets() -> list[Spectra]:
    """Read every labelled reference set, and the two synthetic sets without artefacts."""
    paths = [path for name in ("spectra", "more") for path in sorted((DATA_DIRECTORY / name).glob("*.csv"))]
    paths += sorted((DATA_DIRECTORY.parent / "formats" / "reported").glob("clean_*.csv"))
    return [replace(core.read(path), name=path.stem) for path in paths]


def print_findings(data_sets: list[Spectra]) -> None:
    """Print the artefacts of each of `data_sets`, with the number of affected samples."""
    rows = [
        {
            "set": spectra.name,
            "samples": len(spectra),
            "findings": ", ".join(f"{item.kind} {len(item.samples)}" for item in detect_artefacts(spectra)),
        }
        for spectra in data_sets
    ]
    print_table("Findings", rows)


def print_detection(data_sets: list[Spectra]) -> None:
    """Print the number of `data_sets` in which each planted artefact is reported, at each strength.

    Sets that already have the artefact are skipped. Half of the named samples must have been altered.
    """
    rng = np.random.default_rng(0)
    subsets = [spectra.take(np.sort(rng.permutation(len(spectra))[:MAX_ROW_COUNT])) for spectra in data_sets]
    existing = [{finding.kind for finding in detect_artefacts(spectra)} for spectra in subsets]
    table = []
    for kind, case in CASES.items():
        hosts = [
            (spectra, kinds)
            for spectra, kinds in zip(subsets, existing, strict=True)
            if kind not in kinds and case.is_applicable(spectra)
        ]
        detected_counts, other_cause_count = [0, 0, 0], 0
        for spectra, kinds in hosts:
            rows = rng.permutation(len(spectra)) < case.row_fraction * len(spectra)
            for index, strength in enumerate(case.strengths):
                values = PLANTERS[kind](spectra.values, spectra.axis, rows, strength, rng)
                findings = {item.kind: item for item in detect_artefacts(replace(spectra, values=values))}
                other_cause_count += bool(findings.keys() - kinds - {kind})
                if kind in findings:
                    precision = float(rows[np.isin(spectra.names, findings[kind].samples)].mean())
                    # Either of two calibrations may be taken as the reference.
                    detected_counts[index] += precision >= 0.5 or (
                        kind in ("shift", "resolution") and precision == 0
                    )
        table.append(
            {
                "artefact": kind,
                "strengths": ", ".join(map(str, case.strengths)),
                "sets": len(hosts),
                "detected": ", ".join(map(str, detected_counts)),
                "other cause": f"{other_cause_count} of {3 * len(hosts)}",
            }
        )
    print_table("Planted artefacts", table)


def print_cost() -> None:
    """Print the CPU time of the check as a fraction of the default pipeline's, on 10,000 x 1,000."""
    rng, axis = np.random.default_rng(0), np.linspace(600, 4000, 1000)
    bands = np.exp(-0.5 * ((axis - rng.uniform(700, 3500, (20, 1))) / 20) ** 2)
    weights = rng.uniform(0.3, 1, (3, 20))[rng.integers(3, size=10_000)] + rng.normal(0, 0.03, (10_000, 20))
    spectra = Spectra(weights @ bands + rng.normal(0, 0.003, (10_000, 1000)), axis, unit="cm-1")
    core.run(spectra.take(np.arange(100)), core.Recipe(k=3))  # Loads the compiled kernels.
    start = time.process_time()
    result = create_pipeline(spectra, core.Recipe(k=3)).run()
    middle = time.process_time()
    add_artefact_notices(result)
    seconds = time.process_time() - middle
    print(f"Pipeline {middle - start:.2f} s, check {seconds:.3f} s: {seconds / (middle - start):.1%}")


if __name__ == "__main__":
    reference_sets = load_sets()
    print_findings(reference_sets)
    print_detection(reference_sets)
    print_cost()
