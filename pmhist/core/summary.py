"""A univariate sample as sorted values with counts, which is all that selection needs."""

from dataclasses import dataclass

import numpy as np

from pmhist.core.arrays import Array
from pmhist.core.sample import Sample


@dataclass(frozen=True, eq=False)
class Summary:
    """Increasing ``values`` and the effective number of rows at each, which may be zero."""

    values: Array
    counts: Array

    @classmethod
    def of_rows(cls, rows: Array, weights: Array | None = None) -> "Summary":
        """The exact summary of rows in memory."""
        if weights is None:
            values, counts = np.unique(rows, return_counts=True)
            return cls(values, counts.astype(np.float64))
        values, positions = np.unique(rows, return_inverse=True)
        return cls(values, np.bincount(positions, weights))

    @property
    def total(self) -> float:
        return float(self.counts.sum())

    def occupied(self) -> "Summary":
        """The same rows, without the values that have none."""
        return Summary(self.values[self.counts > 0], self.counts[self.counts > 0])

    def quantile(self, levels: Array | list[float]) -> Array:
        """The least values with at least these shares of the rows at or below them."""
        running = np.cumsum(self.counts)
        ranks = np.searchsorted(running, np.multiply(levels, running[-1]))
        return self.values[np.minimum(ranks, self.values.size - 1)]


def summarise(sample: Sample) -> Summary:
    """Summarise a univariate sample."""
    return Summary.of_rows(*sample.rows())
