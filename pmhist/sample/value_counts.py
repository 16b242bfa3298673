"""A univariate sample as sorted values with counts, which is all that selection needs."""

from dataclasses import dataclass

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.sample.pilot import count_finely
from pmhist.sample.rows import Sample

MOST_EXACT = 20_000


@dataclass(frozen=True, eq=False)
class ValueCounts:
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
    def of_rows(cls, rows: Array, weights: Array | None = None) -> "ValueCounts":
        """The exact counts of rows in memory."""
        if weights is None:
            values, counts = np.unique(rows, return_counts=True)
            return cls(values, counts.astype(np.float64))
        values, positions, tied = np.unique(rows, return_inverse=True, return_counts=True)
        return cls(values, np.bincount(positions, weights), rows=tied.astype(np.float64))

    @classmethod
    def of_sample(cls, sample: Sample) -> "ValueCounts":
        """The exact counts of a sample, without spelling out the rows of a frequency table."""
        if not sample.stats.has_counts:
            return cls.of_rows(*sample.rows())
        values, counts = zip(*sample.fold(lambda *block: [block]), strict=True)
        distinct, positions = np.unique(np.concatenate(values), axis=0, return_inverse=True)
        return cls(distinct, np.bincount(positions, np.concatenate(counts)))

    @classmethod
    def of_bins(cls, bins: Array, is_weighted: bool) -> "ValueCounts":
        """From the columns that `Binning.count` gives."""
        lows, highs, rows, counts = bins
        return cls(lows + (highs - lows) / 2, counts, lows, highs, rows if is_weighted else None)

    @property
    def total(self) -> float:
        return float(self.counts.sum())

    def occupied(self) -> "ValueCounts":
        """The same rows, without the values that have none."""
        kept = self.counts > 0
        columns = self.lows, self.highs, self.rows
        extras = (None if column is None else column[kept] for column in columns)
        return ValueCounts(self.values[kept], self.counts[kept], *extras)

    def quantile(self, levels: Array | list[float]) -> Array:
        """The least values with at least these shares of the rows at or below them."""
        running = np.cumsum(self.counts)
        ranks = np.searchsorted(running, np.multiply(levels, running[-1]))
        return self.values[np.minimum(ranks, self.values.size - 1)]

    @np.errstate(all="ignore")
    def on_lattice(self, step: float, bounds: tuple[float, float]) -> "ValueCounts":
        """Share each row between the nearest points of the lattice through the commonest value."""
        rows = self.counts if self.rows is None else self.rows
        anchor = self.values[rows.argmax()]
        position = (self.values - anchor) / step
        position = np.where(np.abs(position - position.round()) < 1e-3, position.round(), position)
        lower, upper_share = np.divmod(position, 1)
        points = np.clip(anchor + step * np.append(lower, lower + 1), *bounds)
        points, index = np.unique(points, return_inverse=True)
        shares = np.append(1 - upper_share, upper_share)
        counts, rows = (np.bincount(index, shares * np.tile(n, 2)) for n in (self.counts, rows))
        return ValueCounts(points, counts, rows=rows).occupied()


def summarise(sample: Sample) -> ValueCounts:
    """Summarise a univariate sample: exactly if it is small, and otherwise in fine bins."""
    if sample.size <= MOST_EXACT:
        return ValueCounts.of_sample(sample)
    return ValueCounts.of_bins(count_finely(sample)[1], sample.is_weighted)


def refuse_frequency_table(sample: Sample) -> None:
    """Whole weights on evenly spaced values with no repeats are counts, not relative weights.

    Their effective number is about that of the values, which would smooth far too much.
    """
    if not sample.is_weighted or sample.is_multivariate or not 5 <= sample.size <= MOST_EXACT:
        return
    rows = ValueCounts.of_rows(*sample.rows())
    if rows.values.size < sample.size or np.ptp(rows.counts) == 0:
        return
    gaps, between = np.diff(rows.values), np.minimum(rows.counts[1:], rows.counts[:-1])
    is_even = np.average(np.abs(np.diff(gaps)) < 1e-3 * gaps[1:], weights=between[1:]) > 0.6
    # Shares of a table are whole in units of the least, as long as some value has one row.
    units = (
        rows.counts / rows.counts.max() * sample.stats.heaviest,
        rows.counts / rows.counts.min(),
    )
    if is_even and any(1 < n.max() < 1e12 and np.allclose(n, n.round(), 0, 1e-3) for n in units):
        raise ValueError(
            "The weights look like the counts of a frequency table, but weights are relative: "
            f"they would stand for {sample.effective_size:.0f} rows. Pass the numbers of rows as "
            "counts=, in place of weights=."
        )
