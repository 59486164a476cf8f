"""The encoding of a sample column as columns of a design matrix."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from core.numerics.typing import FloatArray
from core.utils.dates import parse_times

type CellType = Literal["text", "number", "date"]

# A smaller batch has no correction of its own, which would replace its spectrum by the mean.
MIN_BATCH_SIZE = 2
# Numbers and dates are batches if the mean batch has LARGE_BATCH_SIZE samples, or if there are at most
# MAX_SMALL_BATCH_COUNT values and the mean batch has MIN_BATCH_SIZE. Otherwise they are continuous.
LARGE_BATCH_SIZE = 5
MAX_SMALL_BATCH_COUNT = 12
TREND_DEGREE = 2


@dataclass(frozen=True)
class FactorEncoding:
    """A fitted encoding: centred indicators of batches, or a centred polynomial of a continuous value.

    Attributes
    ----------
    column : str
    cell_type : {"text", "number", "date"}
    is_day_first : bool
        How ambiguous dates are read.
    levels : tuple of str
        The batches, sorted. Empty for a continuous column.
    bounds : tuple of float
        The minimum and maximum of a continuous column, otherwise empty.
    means : tuple of float
        The training mean of each design column. Empty if the column explains nothing.
    """

    column: str
    cell_type: CellType
    is_day_first: bool = False
    levels: tuple[str, ...] = ()
    bounds: tuple[float, ...] = ()
    means: tuple[float, ...] = ()

    @classmethod
    def fit_column(cls, samples: pd.DataFrame, column: str) -> Self:
        """Infer the encoding of `samples[column]`."""
        cells = _get_cells(samples, column).dropna()
        if parsed := parse_times(cells):
            encoding = cls(column, "date", parsed.is_day_first)
        else:
            is_numeric = pd.to_numeric(cells.astype("str"), errors="coerce").notna().all()
            encoding = cls(column, "number" if is_numeric else "text")
        sizes = encoding._read_levels(samples).value_counts()
        min_mean_size = MIN_BATCH_SIZE if len(sizes) <= MAX_SMALL_BATCH_COUNT else LARGE_BATCH_SIZE
        if encoding.cell_type == "text" or (len(sizes) > 1 and sizes.mean() >= min_mean_size):
            if len(levels := sorted(sizes.index[sizes >= MIN_BATCH_SIZE])) < 2:
                return encoding
            encoding = replace(encoding, levels=tuple(levels))
        else:
            if (numbers := encoding._read_numbers(samples)).nunique() <= TREND_DEGREE + 1:
                return encoding
            encoding = replace(encoding, bounds=(float(numbers.min()), float(numbers.max())))
        return replace(encoding, means=tuple(np.nanmean(encoding._expand_cells(samples), axis=0).tolist()))

    def encode_samples(self, samples: pd.DataFrame) -> FloatArray:
        """Return one design row per sample: NaN if its entry is missing or not in `levels`.

        A continuous value is clipped to `bounds`, so that the trend is not extrapolated.
        """
        return self._expand_cells(samples) - self.means

    def encode_levels(self) -> FloatArray:
        """Return the design row of each of `levels`."""
        return np.eye(len(self.levels)) - self.means

    def _expand_cells(self, samples: pd.DataFrame) -> FloatArray:
        if self.levels:
            codes = pd.Index(self.levels).get_indexer(pd.Index(self._read_levels(samples)))
            return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(self.levels)))
        low, high = self.bounds
        scaled = (2 * (self._read_numbers(samples).to_numpy(float) - low) / (high - low) - 1).clip(-1, 1)
        return scaled[:, None] ** np.arange(1, TREND_DEGREE + 1)

    def _read_levels(self, samples: pd.DataFrame) -> pd.Series:
        """Return text that is equal for 1, 1.0 and "1", and for all times of one day."""
        if self.cell_type == "date":
            return self._read_times(samples).dt.strftime("%Y-%m-%d")
        texts = _get_cells(samples, self.column).astype("str").str.strip()
        return texts.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)

    def _read_numbers(self, samples: pd.DataFrame) -> pd.Series:
        if self.cell_type == "date":
            return (self._read_times(samples) - pd.Timestamp(0)).dt.total_seconds()
        numbers = pd.to_numeric(self._read_levels(samples), errors="coerce").astype(float)
        return numbers.where(np.isfinite(numbers))

    def _read_times(self, samples: pd.DataFrame) -> pd.Series:
        parsed = parse_times(_get_cells(samples, self.column), self.is_day_first)
        return parsed.times if parsed else pd.Series(pd.NaT, samples.index, "datetime64[us]")


def _get_cells(samples: pd.DataFrame, column: str) -> pd.Series:
    """Return the column with blank text as missing. An absent column is all missing."""
    if column not in samples:
        return pd.Series(None, samples.index, "str")
    cells = samples[column]
    return cells.where(cells.astype("str").str.strip() != "")
