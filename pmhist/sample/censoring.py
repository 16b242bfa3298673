"""Brackets and censored data in the forms that users hold, as exact rows and intervals."""

import sys
from typing import Any, NamedTuple

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.sample.histograms import Histogram, as_histogram
from pmhist.sample.intake import MOST_MAGNITUDE, as_counts, as_rows
from pmhist.sample.intervals import Intervals
from pmhist.sample.rows import Sample
from pmhist.sample.ties.curve import Spans
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import summarise


class CensoredRows(NamedTuple):
    """The ``exact`` rows, of which there may be none, and the intervals that hold the others."""

    exact: Sample
    intervals: Spans

    @property
    def ends(self) -> Array:
        """The least and the greatest finite value."""
        extremes = [self.exact.low, self.exact.high] if self.exact.size else []
        values = np.r_[self.intervals.lows, self.intervals.highs, extremes]
        return np.sort(values[np.isfinite(values)])[[0, -1]]


def as_censored_rows(data: Any, counts: Any = None) -> CensoredRows | None:
    """From `Intervals`, SciPy's ``CensoredData`` or a histogram; None for anything else."""
    if (found := _as_intervals(data, counts)) is None:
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
    if exact.size > 1 and intervals.counts.size:
        intervals = _unrounded(intervals, rows.closed, exact)
    return CensoredRows(exact, intervals)


def _as_intervals(data: Any, counts: Any) -> tuple[Intervals, Array] | None:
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
    if traits is not None and traits.discrete:
        values = list(data.axes[0])
        return Intervals(values, values), _effective_counts(sums, variances)
    # Boost's axes also count the rows beyond each end, of which the protocol says nothing.
    flows = [getattr(traits, name, False) for name in ("underflow", "overflow")]
    if any(flows) and not data.axes[0].traits.circular:
        sums, variances = data.values(flow=True), data.variances(flow=True)
        edges = np.r_[[-np.inf] * flows[0], edges, [np.inf] * flows[1]]
    is_bin, counts = edges[:-1] < edges[1:], _effective_counts(sums, variances)
    return Intervals(edges[:-1][is_bin], edges[1:][is_bin], "left"), counts[is_bin]


def _effective_counts(sums: Array, variances: Array | None) -> Array:
    """Sums of weights stand for Kish's effective number of rows."""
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


def _unrounded(intervals: Spans, closed: str, exact: Sample) -> Spans:
    """Where times are whole days, "after day 3" means after 3.5, and "from day 3" after 2.5."""
    ties = read_ties(summarise(exact))
    if not ties.step:
        return intervals
    ends = np.array(intervals[:2])
    with np.errstate(invalid="ignore"):
        steps = (ends - ties.lattice_point) / ties.step
        is_rounded = np.abs(steps - steps.round()) < 1e-3
    shifts = [[0.5 if closed == "right" else -0.5], [-0.5 if closed == "left" else 0.5]]
    lows, highs = ends + is_rounded * ties.step * np.array(shifts)
    lows, highs = np.where(lows < highs, [lows, highs], ends)
    return Spans(lows, highs, intervals.counts)
