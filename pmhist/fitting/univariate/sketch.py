"""What a fit keeps of its rows, so that it can be fitted again with more."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.sample.ties.bars import Bars
from pmhist.sample.ties.curve import NO_SPANS, Spans, accumulate
from pmhist.sample.value_counts import MOST_EXACT, ValueCounts

_MOST_BINS, _MOST_TIES = 2000, 2000
# A lone row is kept to within about so many neighbours.
_NEIGHBOURS = 4
_LEAST_IN_A_TAIL = 5
# However wide, a bracket counts for enough rows to fix its own share to about a fifth.
_LEAST_IN_A_BRACKET = 25


@dataclass(frozen=True, eq=False)
class Sketch:
    """Tied values with their counts, the other exact rows in narrow bins, and the intervals.

    Copies or uneven weights made the counts vary ``dispersion`` times as much as plain rows do.
    """

    record = "sketch"
    ties: Spans = NO_SPANS
    bins: Spans = NO_SPANS
    intervals: Spans = NO_SPANS
    dispersion: float = 1.0

    @property
    def exact_size(self) -> float:
        return float(self.ties.counts.sum() + self.bins.counts.sum())

    @property
    def resolved_share(self) -> float:
        """The share of the rows with two finite ends that still tell about the density's height.

        From n rows a smooth estimate resolves about ``2 * n**(1/5)`` cells. Once brackets are
        coarser than that, the error lies in what they hide, and more rows do not lessen it.
        """
        lows, highs, counts = self.intervals
        total, closed = self.exact_size + counts.sum(), counts[np.isfinite(highs - lows)]
        if not (rows := closed.sum()):
            return 1.0
        typical_share = closed @ closed / rows / total
        useful = rows / total * (2 * typical_share) ** -5
        kept = np.clip(useful, np.minimum(closed, _LEAST_IN_A_BRACKET).sum(), rows)
        return float((self.exact_size + kept) / (self.exact_size + rows))

    @property
    def exact_range(self) -> tuple[float, float]:
        lows, highs, _ = _joined(self.ties, self.bins)
        return lows.min(initial=np.inf), highs.max(initial=-np.inf)

    @np.errstate(all="ignore")
    def plus_rows(self, rows: ValueCounts, bounds: tuple[float, float]) -> Self:
        """With these exact rows too."""
        bars = Bars.of(rows.occupied())
        new = Spans(bars.origin + bars.ends[0], bars.origin + bars.ends[1], bars.counts)
        is_tie = bars.is_tie | np.isin(new.lows, self.ties.lows)
        ties = _merged(self.ties, new.take(is_tie))
        is_kept = np.argsort(np.argsort(-ties.counts)) < _MOST_TIES
        lone = _joined(new.take(~is_tie), ties.take(~is_kept))
        bins = _merged(self.bins, _blurred(lone, _joined(self.ties, self.bins, new), bounds))
        return replace(
            self,
            ties=ties.take(is_kept),
            bins=bins if bins.counts.size <= _MOST_BINS else _coarsened(bins),
            dispersion=1 + (self.dispersion - 1) * self.exact_size / (self.exact_size + rows.total),
        )

    def plus_intervals(self, intervals: Spans) -> Self:
        """With these too."""
        return replace(self, intervals=_merged(self.intervals, intervals))

    def stand_ins(self) -> ValueCounts:
        """Values that stand for the exact rows: the ties, and quantiles of the bins."""
        values, counts, unit = self.ties.lows, self.ties.counts, 1.0
        if size := self.bins.counts.sum():
            ranks = np.unique(_ranks(max(round(size), 1), MOST_EXACT).round())
            ranks *= size / ranks[-1]
            x, below = accumulate(self.bins)
            values = np.append(values, np.interp((ranks[1:] + ranks[:-1]) / 2, below, x))
            # No stand-in may pass for a tie.
            counts, unit = np.append(counts, np.diff(ranks)), max(np.diff(ranks).max(), 1)
        values, which = np.unique(values, return_inverse=True)
        counts = np.bincount(which, counts)
        return ValueCounts(values, counts, rows=counts / unit)

    @property
    def known_range(self) -> tuple[float, float]:
        """Beyond these values, censoring has left nothing but a share of the rows."""
        lows, highs, counts = _joined(self.ties, self.intervals)
        # Beside exact rows a full outer interval is a tail too, as non-detects from zero are.
        is_full = (lows < highs) & (counts >= _LEAST_IN_A_TAIL) & (self.exact_size > 0)

        def end(starts: Array, stops: Array, rows: Array) -> float:
            limit = starts[np.isinf(stops) | is_full].max(initial=-np.inf)
            return float(limit) if limit >= np.append(starts, rows).max() > -np.inf else np.inf

        # The lower tail is the upper one of the mirror image.
        return -end(-highs, -lows, -self.bins.highs), end(lows, highs, self.bins.lows)

    def to_record(self) -> tuple[Any, ...]:
        tables = self.ties, self.bins, self.intervals
        return *(
            np.array(table) if table.counts.size else None for table in tables
        ), self.dispersion

    @classmethod
    def from_record(cls, *fields: Any) -> Self:
        ties, bins, intervals = (
            NO_SPANS if table is None else Spans(*table) for table in fields[:3]
        )
        return cls(ties, bins, intervals, fields[3])


def _joined(*tables: Spans) -> Spans:
    return Spans(*map(np.concatenate, zip(*tables, strict=True)))


def _merged(*tables: Spans) -> Spans:
    """With one entry for each distinct span."""
    lows, highs, counts = _joined(*tables)
    order = np.lexsort((highs, lows))
    lows, highs = lows[order], highs[order]
    is_new = np.append(True, (lows[1:] != lows[:-1]) | (highs[1:] != highs[:-1]))[: lows.size]
    sums = np.bincount(np.cumsum(is_new) - 1, counts[order]).astype(np.float64)
    return Spans(lows[is_new], highs[is_new], sums)


def _blurred(lone: Spans, everything: Spans, bounds: tuple[float, float]) -> Spans:
    """Round the ends outwards to a power of two near the distance to a few neighbours.

    Such bins nest and are never moved again, so many small updates blur no more than one.
    """
    order = np.argsort(everything.lows, kind="stable")
    values, ranks = everything.lows[order], np.cumsum(everything.counts[order])
    own = np.interp(lone.lows, values, ranks)
    distances = np.abs(np.interp([own - _NEIGHBOURS, own + _NEIGHBOURS], ranks, values) - lone.lows)
    least = np.maximum(4 * np.spacing(np.maximum(np.abs(lone.lows), np.abs(lone.highs))), 1e-300)
    nearest = np.fmin.reduce(np.where(distances > least, distances, np.nan))
    grain = 2 ** np.floor(np.log2(np.fmax(nearest, least)))
    lows, highs = np.floor(lone.lows / grain) * grain, (np.floor(lone.highs / grain) + 1) * grain
    return Spans(
        np.minimum(lows, bounds[1] - grain).clip(*bounds), highs.clip(*bounds), lone.counts
    )


def _coarsened(bins: Spans) -> Spans:
    """Keep some of the edges, for bins of about equal counts that grow finer in the tails."""
    x, below = accumulate(bins)
    ranks = _ranks(below[-1], _MOST_BINS // 4)
    # The edges on both sides of each rank keep a gap in the sample empty.
    after = np.searchsorted(below, ranks)
    kept = np.unique(np.clip([after - 1, after], 0, x.size - 1))
    coarse = Spans(x[kept[:-1]], x[kept[1:]], np.diff(below[kept]))
    return coarse.take(coarse.counts > 0)


def _ranks(size: float, parts: int) -> Array:
    return size * np.sin(np.linspace(0, np.pi / 2, parts + 1)) ** 2
