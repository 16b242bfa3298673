"""What tied values mean: rounding, which is undone, or a heap on one value, which is set aside."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pmhist.core.arrays import Array, Indices
from pmhist.core.summary import Summary
from pmhist.references.builtin.grid import Curve

_NEIGHBOURS = np.array([-4, -3, -2, -1, 1, 2, 3, 4])
_MOST_SLICES = 600
_HEAP_POINTS = ndtri((np.arange(32) + 0.5) / 32)
# The standard errors by which a heap must top its neighbours.
_LEAST_SURPRISE = 2.7


@dataclass(frozen=True)
class Heaps:
    """Values with far more rows than their neighbours: the rows in excess, and a width for each."""

    values: Array
    counts: Array
    widths: Array
    is_point_mass: Array


@dataclass(frozen=True)
class Untied:
    """A sample as continuous data within ``bounds``: a curve, and heaps on top of it."""

    curve: Curve
    heaps: Heaps
    bounds: tuple[float, float]

    def summary(self) -> Summary:
        """Points that stand for the rows, spread as the curve and the heaps spread them."""
        curve, heaps = self.curve, self.heaps
        middles = curve.x[:-1] + np.diff(curve.x) / 2
        bumps = heaps.values[:, None] + np.outer(heaps.widths, _HEAP_POINTS)
        mirrored = 2 * np.clip(bumps, *self.bounds) - bumps
        values = np.append(middles, mirrored)
        shares = np.repeat(heaps.counts / _HEAP_POINTS.size, _HEAP_POINTS.size)
        counts = np.append(np.diff(curve.below), shares)
        return Summary.of_rows(values[counts > 1e-9], counts[counts > 1e-9])


def untie(rows: Summary, bounds: tuple[float, float]) -> Untied:
    """Spread each tie over the interval that it was rounded from, less any heap on it."""
    rows = rows.occupied()
    values = rows.values
    spread = np.ptp(values[[values.size // 4, (3 * values.size) // 4]])
    noise = np.minimum(1e-10 * np.abs(values[1:]), 1e-7 * spread)
    firsts = np.flatnonzero(np.append(True, np.diff(values) > noise))
    values, counts = values[firsts], np.add.reduceat(rows.counts, firsts)
    tied = np.flatnonzero(counts > 1)
    heaps, rest = _take_heaps(values, counts, tied, spread)
    return Untied(_spread_out(values, rest, tied, bounds), heaps, bounds)


def _nearby_median(values: Array, positions: Indices) -> Array:
    padded = np.pad(values, _NEIGHBOURS[-1], mode="reflect")
    nearby = padded[positions[:, None] + _NEIGHBOURS[-1] + _NEIGHBOURS]
    return np.sort(nearby, axis=1)[:, _NEIGHBOURS.size // 2 - 1]


def _take_heaps(values: Array, counts: Array, tied: Indices, spread: float) -> tuple[Heaps, Array]:
    """The heaps, and the counts without them."""
    size, gaps = counts.sum(), np.diff(values)
    step = gaps.min()
    at = tied[counts[tied] > 0.00301 * size]
    # On a lattice a heap must tower over the adjacent values too, the more so if it is coarse.
    touches = gaps < 1.55 * step
    adjacent = np.maximum(np.append(0, counts[:-1] * touches), np.append(counts[1:] * touches, 0))
    usual = np.maximum(_nearby_median(counts, at), adjacent[at])
    surprise = 2 * (np.sqrt(counts[at]) - np.sqrt(usual))
    towers = counts[at] > 1.71 * usual * (1 + 10 * adjacent[at] / size)
    is_heap = towers & (surprise > _LEAST_SURPRISE)
    at, usual, surprise = at[is_heap], usual[is_heap], surprise[is_heap]
    # A heap that barely qualifies is partly luck.
    excess = (counts[at] - usual) * (1 - (_LEAST_SURPRISE / surprise) ** 3)
    rest = counts.copy()
    rest[at] -= excess
    widths = np.maximum(max(step / 6, 1e-6 * spread), 1e-12 * np.abs(values[at]))
    return Heaps(values[at], excess, widths, (excess > 0.05 * size) & (excess > 9.5 * usual)), rest


def _spread_out(values: Array, counts: Array, tied: Indices, bounds: tuple[float, float]) -> Curve:
    """Ties reach halfway to their neighbours, unless those are unusually far."""
    below = np.cumsum(counts) - counts
    if not tied.size:
        return Curve(np.repeat(values, 2), np.append(np.repeat(below, 2)[1:], counts.sum()))
    gaps = np.diff(values)
    before, after = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
    widest = np.zeros(values.size)
    widest[tied] = np.minimum(
        3 * _nearby_median(before, tied), 1.6 * np.minimum(before, after)[tied]
    )
    lows = np.maximum(values - np.minimum(before, widest) / 2, bounds[0])
    highs = np.minimum(values + np.minimum(after, widest) / 2, bounds[1])

    # Where intervals meet they share a height, from a cubic through the logarithms of four. So
    # coarse rounding leaves no staircase for a large sample to find.
    widths = highs - lows
    meet = (lows[1:] - highs[:-1] < 1e-6 * gaps) & (widths[1:] > 0) & (widths[:-1] > 0)
    rises = np.where(meet, np.log(counts[1:] / counts[:-1] * (widths[:-1] / widths[1:])), 0)
    bends = meet * (np.append(0, rises[:-1]) - np.append(rises[1:], 0)) / 12
    # Heights up to three times an interval's mean keep the curve monotone.
    joins = np.minimum(rises / 2 + bends, np.log(3) + np.minimum(rises, 0))
    first, last = np.append(1, np.exp(joins - rises)), np.append(np.exp(joins), 1)
    t = np.linspace(0, 1, 2 + min(_MOST_SLICES // values.size, 15))
    shares = t + t * (1 - t) * (np.outer(first - 1, 1 - t) - np.outer(last - 1, t))
    x, below = lows[:, None] + np.outer(widths, t), below[:, None] + counts[:, None] * shares
    return Curve(np.maximum.accumulate(x.ravel()), np.maximum.accumulate(below.ravel()))
