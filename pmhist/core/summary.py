"""A univariate sample as sorted values with counts, which is all that selection needs."""

from dataclasses import dataclass

import numpy as np

from pmhist.core.arrays import Array
from pmhist.core.bins import Bins
from pmhist.core.pilot import count_finely
from pmhist.core.sample import Sample

MOST_EXACT = 20_000


@dataclass(frozen=True, eq=False)
class Summary:
    """Increasing ``values`` and the effective number of rows at each, which may be zero.

    In a large sample each value is the middle of a bin, whose least and greatest rows are in
    ``lows`` and ``highs``. With weights, ``rows`` is the plain number of rows behind each count.
    """

    values: Array
    counts: Array
    lows: Array | None = None
    highs: Array | None = None
    rows: Array | None = None

    @classmethod
    def of_rows(cls, rows: Array, weights: Array | None = None) -> "Summary":
        """The exact summary of rows in memory."""
        if weights is None:
            values, counts = np.unique(rows, return_counts=True)
            return cls(values, counts.astype(np.float64))
        values, positions, tied = np.unique(rows, return_inverse=True, return_counts=True)
        return cls(values, np.bincount(positions, weights), rows=tied.astype(np.float64))

    @classmethod
    def of_bins(cls, bins: Bins, is_weighted: bool) -> "Summary":
        """The summary of the occupied bins."""
        lows, highs, rows, counts = bins.occupied()
        return cls(lows + (highs - lows) / 2, counts, lows, highs, rows if is_weighted else None)

    @property
    def total(self) -> float:
        return float(self.counts.sum())

    def occupied(self) -> "Summary":
        """The same rows, without the values that have none."""
        kept = self.counts > 0
        columns = self.lows, self.highs, self.rows
        extras = (None if column is None else column[kept] for column in columns)
        return Summary(self.values[kept], self.counts[kept], *extras)

    def quantile(self, levels: Array | list[float]) -> Array:
        """The least values with at least these shares of the rows at or below them."""
        running = np.cumsum(self.counts)
        ranks = np.searchsorted(running, np.multiply(levels, running[-1]))
        return self.values[np.minimum(ranks, self.values.size - 1)]

    def rounding_step(self) -> float:
        """The step that most neighbouring values are apart, or zero when there is none."""
        gaps, between = np.diff(self.values), np.minimum(self.counts[1:], self.counts[:-1])
        if not gaps.size:
            return 0.0
        step = np.quantile(gaps, 0.5, weights=between, method="inverted_cdf")
        regular = between[np.abs(gaps - step) < 1e-3 * step].sum()
        return float(step) if regular > max(0.6 * between.sum(), 8) else 0.0


def summarise(sample: Sample) -> Summary:
    """Summarise a univariate sample: exactly if it is small, and otherwise in fine bins."""
    if sample.size <= MOST_EXACT:
        return Summary.of_rows(*sample.rows())
    return Summary.of_bins(count_finely(sample)[1], sample.source_weights is not None)
