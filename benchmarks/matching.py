"""Accuracy and speed of the library search: `python -m benchmarks.matching`."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.neighbors import NearestNeighbors

from benchmarks.common import load_reference_set, measure_min_seconds, print_table
from core.matching import match
from core.matching.features import build_common_grid, compute_features
from core.spectra import Spectra

QUERY_COUNT, LIBRARY_SIZE = 1_000, 10_000


def load_plastics(source: str) -> Spectra:
    """Load one of the plastics sets, with HDPE and LDPE labelled PE."""
    spectra = load_reference_set(f"plastics_{source}_ftir")
    labels = spectra.samples["label"].replace({"HDPE": "PE", "LDPE": "PE"})
    return replace(spectra, samples=spectra.samples.assign(label=labels))


def report_accuracy() -> None:
    """Print the fraction named correctly, and the fraction named with its polymer out of the library."""
    library, rows = load_plastics("flopp"), []
    for source in ("turtle", "industrial"):
        spectra = load_plastics(source)
        expected, table = spectra.samples["label"], match(spectra, library)
        wrongly_named = {
            polymer: match(
                spectra.take((expected == polymer).to_numpy()),
                library.take((library.samples["label"] != polymer).to_numpy()),
            )["label"].notna()
            for polymer in sorted(expected.unique())
        }
        rows.append(
            {
                "set": source,
                "named correctly": f"{(table['label'] == expected).mean():.1%}",
                "no good match": f"{table['label'].isna().mean():.1%}",
                "named with its polymer removed": f"{np.concatenate([*wrongly_named.values()]).mean():.1%}",
                "by polymer": ", ".join(
                    f"{name} {named.mean():.0%}" for name, named in wrongly_named.items()
                ),
            }
        )
    print_table("Plastics against plastics_flopp_ftir", rows)


def generate_spectra(count: int, point_count: int, label_count: int, seed: int) -> Spectra:
    """Generate labelled mixtures of Gaussian bands."""
    rng, axis = np.random.default_rng(seed), np.linspace(600, 4000, point_count)
    bands = np.exp(-0.5 * ((axis - np.linspace(620, 3980, 150)[:, None]) / 12) ** 2)
    values = rng.random((count, len(bands))) ** 8 @ bands + rng.normal(0, 0.002, (count, point_count))
    spectra = Spectra(values, axis, unit="cm-1", quantity="absorbance")
    return replace(
        spectra, samples=spectra.samples.assign(label=np.arange(count) % label_count), label="label"
    )


def search_with_sklearn(spectra: Spectra, library: Spectra) -> None:
    """Find five neighbours by brute force, after the product's own preprocessing."""
    grid = build_common_grid(spectra, library)
    search = NearestNeighbors(n_neighbors=5, algorithm="brute").fit(compute_features(library, grid))
    search.kneighbors(compute_features(spectra, grid))


def report_speed() -> None:
    """Print the time of `match` beside that of scikit-learn."""
    rows = []
    for point_count, label_count in ((1_000, 50), (1_800, 50), (1_800, LIBRARY_SIZE)):
        spectra = generate_spectra(QUERY_COUNT, point_count, 1, seed=0)
        library = generate_spectra(LIBRARY_SIZE, point_count, label_count, seed=1)
        seconds, peer_seconds = (
            measure_min_seconds(partial(search, spectra, library)) for search in (match, search_with_sklearn)
        )
        rows.append(
            {
                "points": point_count,
                "labels": label_count,
                "seconds": seconds,
                "scikit-learn": peer_seconds,
                "ratio": peer_seconds / seconds,
            }
        )
    print_table(f"{QUERY_COUNT:,} spectra against {LIBRARY_SIZE:,}", rows)


if __name__ == "__main__":
    report_accuracy()
    report_speed()
