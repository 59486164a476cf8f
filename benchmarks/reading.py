"""The time and memory of `read` with layout detection, relative to explicitly configured parsers."""

import tracemalloc
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.common import measure_min_seconds, print_table
from core.reading import read

SHAPES = [(10_000, 1_000), (3_000, 3_500), (200, 50_000)]


def write_table(path: Path, sample_count: int, point_count: int) -> None:
    """Write `sample_count` random spectra of `point_count` points to `path`, as a labelled CSV table."""
    rng = np.random.default_rng(0)
    row = ",".join(["%.7f"] * point_count)
    with path.open("w") as file:
        print("sample,label", *np.linspace(4000, 400, point_count).round(4), sep=",", file=file)
        for i in range(sample_count):
            print(f"s{i},{'AB'[i % 2]}", row % tuple(rng.random(point_count).tolist()), sep=",", file=file)


def measure_peak_bytes(task: Callable[[], object]) -> int:
    """Return the peak traced allocation during `task`, plus the lifetime peak of Arrow's memory pool."""
    tracemalloc.start()
    task()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak + pa.default_memory_pool().max_memory()


def measure_large_table(directory: Path, sample_count: int, point_count: int) -> dict[str, Any]:
    """Write one CSV table of the specified shape in `directory`, and measure reading it."""
    path = directory / "table.csv"
    write_table(path, sample_count, point_count)
    file_size = path.stat().st_size
    memory_ratio = (measure_peak_bytes(lambda: read(path)) - file_size) / (8 * sample_count * point_count)
    seconds = measure_min_seconds(lambda: read(path))
    numpy_seconds = measure_min_seconds(
        lambda: np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(2, point_count + 2))
    )
    pandas_seconds = measure_min_seconds(
        lambda: pd.read_csv(path), repeat_count=1 if point_count > 10_000 else 3
    )
    return {
        "shape": f"{sample_count:,} x {point_count:,}",
        "MB": file_size / 1e6,
        "read (s)": seconds,
        "loadtxt (s)": numpy_seconds,
        "pandas (s)": pandas_seconds,
        "time ratio": seconds / min(numpy_seconds, pandas_seconds),
        "memory beyond the file / array": memory_ratio,
    }


def measure_many_files(directory: Path, point_count: int) -> dict[str, Any]:
    """Write 1,000 single-spectrum CSV files in `directory`, and measure reading them."""
    rng = np.random.default_rng(0)
    axis = np.linspace(4000, 400, point_count)
    paths = [directory / f"scan{i}.csv" for i in range(1_000)]
    template = "cm-1,A\n" + "".join(f"{x:.3f},%.6f\n" for x in axis)
    for path in paths:
        path.write_text(template % tuple(rng.random(point_count).tolist()))
    seconds = measure_min_seconds(lambda: read(paths))
    pandas_seconds = measure_min_seconds(
        lambda: np.array([pd.read_csv(path).to_numpy()[:, 1] for path in paths])
    )
    return {
        "points": point_count,
        "read (s)": seconds,
        "pandas loop (s)": pandas_seconds,
        "ratio": seconds / pandas_seconds,
    }


def main() -> None:
    """Print both tables."""
    with TemporaryDirectory() as name:
        directory = Path(name)
        print_table("One large CSV file", [measure_large_table(directory, *shape) for shape in SHAPES])
        print_table(
            "1,000 files of one spectrum",
            [measure_many_files(directory, points) for points in (1_000, 3_500)],
        )


if __name__ == "__main__":
    main()
