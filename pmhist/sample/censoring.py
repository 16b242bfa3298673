"""Brackets and censored data in the forms that users hold, as exact rows and intervals."""

import sys
from typing import Any, NamedTuple

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.sample.histograms import Histogram, as_histogram, categories
from pmhist.sample.intake import MOST_MAGNITUDE, as_counts, as_rows
from pmhist.sample.intervals import Closed, Intervals
from pmhist.sample.rows import Sample
from pmhist.sample.ties.curve import NO_SPANS, Spans


class CensoredRows(NamedTuple):
    """The ``exact`` rows, of which there may be none, and the intervals that hold the others."""

    exact: Sample
    intervals: Spans = NO_SPANS
    closed: Closed = "both"

    @property
    def ends(self) -> Array:
        """The least and the greatest finite value."""
        extremes = [self.exact.low, self.exact.high] if self.exact.size else []
        values = np.r_[self.intervals.lows, self.intervals.highs, extremes]
        return np.sort(values[np.isfinite(values)])[[0, -1]]


def as_censored_rows(data: Any, counts: Any = None) -> CensoredRows | None:
    """From `Intervals`, SciPy's ``CensoredData`` or a histogram; None for anything else."""
    if (found := as_intervals(data, counts)) is None:
        return None
    rows, counts = found
    # A row that may lie anywhere says nothing.
    counts = counts * (np.isfinite(rows.low) | np.isfinite(rows.high))
    if not counts.any():
        raise ValueError("No row has both a count above zero and a finite end, so none is usable.")
    sizes = np.abs([rows.low, rows.high])
    if sizes.max(where=np.isfinite(sizes), initial=0) > MOST_MAGNITUDE:
        raise ValueError(f"Ends are limited to {MOST_MAGNITUDE:g} in size. Use np.inf for none.")
    exact = as_rows(rows.low[rows.is_exact], counts=counts[rows.is_exact])
    intervals = Spans(rows.low, rows.high, counts).take(~rows.is_exact & (counts > 0))
    return CensoredRows(exact, intervals, rows.closed)


def as_intervals(data: Any, counts: Any = None) -> tuple[Intervals, Array] | None:
    """The same as one table of intervals, with the count of each."""
    if (histogram := as_histogram(data)) is not None:
        if counts is not None:
            raise ValueError("A histogram has its own counts. Leave out counts.")
        return _from_histogram(data, histogram)
    # Whoever holds one has imported scipy.stats, which is slow to import.
    if "scipy.stats" in sys.modules and isinstance(data, sys.modules["scipy.stats"].CensoredData):
        if counts is not None:
            raise ValueError("CensoredData reorders its rows. Pass counts with pmhist.Intervals.")
        data = _from_scipy(data)
    if not isinstance(data, Intervals):
        return None
    return data, np.ones(len(data)) if counts is None else as_counts(counts, len(data))


def _from_histogram(data: Any, histogram: Histogram) -> tuple[Intervals, Array]:
    sums, edges, variances = histogram
    traits = data.axes[0].traits if hasattr(data, "axes") else None
    if categories(data) is not None:
        values = list(data.axes[0])
        return Intervals(values, values), _effective_counts(sums, variances)
    # Boost's axes also count the rows beyond each end, of which the protocol says nothing.
    flows = [getattr(traits, name, False) for name in ("underflow", "overflow")]
    if any(flows) and not data.axes[0].traits.circular:
        sums, variances = data.values(flow=True), data.variances(flow=True)
        edges = np.r_[[-np.inf] * flows[0], edges, [np.inf] * flows[1]]
    is_bin, counts = edges[:-1] < edges[1:], _effective_counts(sums, variances)
    ends = np.array([edges[:-1], edges[1:]])[:, is_bin]
    if traits is not None and traits.discrete:
        ends = np.where(np.isfinite(ends).all(axis=0), ends[0] + 0.5, ends)
    return Intervals(ends[0], ends[1], "left"), counts[is_bin]


def _effective_counts(sums: Array, variances: Array | None) -> Array:
    """Sums of weights stand for Kish's effective number of rows."""
    if variances is None and (sums % 1).any():
        raise ValueError(
            "The histogram's counts are not whole, which hides how many rows are behind them. "
            "Leave out density=True; or, for weighted rows, pass (counts, edges, variances)."
        )
    if variances is None or np.array_equal(sums, variances):
        return as_counts(sums, sums.size)
    if sums.min() < 0 or not variances.any():
        raise ValueError(
            "The histogram has negative bins, or no variance. Merge bins until none is negative, "
            "and give the sums of the squared weights as variances."
        )
    return sums * (sums.sum() / variances.sum())


def _from_scipy(data: Any) -> Intervals:
    """SciPy has no public way to read the rows. It takes them to lie in ``(low, high]``."""
    exact, left, right, (starts, stops) = (
        data._uncensored,
        data._left,
        data._right,
        data._interval.T,
    )
    low = np.r_[exact, np.full(left.size, -np.inf), right, starts]
    return Intervals(low, np.r_[exact, left, np.full(right.size, np.inf), stops], "right")
