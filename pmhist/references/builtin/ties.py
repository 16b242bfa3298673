"""What tied values mean: rounding, which is undone, or a heap on one value, which is set aside."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pmhist.core.arrays import Array, Indices
from pmhist.core.summary import Summary
from pmhist.references.builtin.grid import Curve

_NEIGHBOURS = np.array([-4, -3, -2, -1, 1, 2, 3, 4])
_MOST_SLICES = 600
# In standard errors above the neighbours: what shows that a sample has heaps at all, which rounding
# alone must never reach, and what then counts as one.
_PROOF, _LEAST_SURPRISE = 4.5, 2.7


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

    def summary(self, points: int) -> Summary:
        """Quantiles that stand for the rows, no more of them than ``points`` apart from heaps."""
        curve, heaps = self.curve, self.heaps
        points = min(points, round(curve.size))
        share = curve.size / points
        quantiles = curve.origin + curve.at_rank((np.arange(points) + 0.5) * share)
        sizes = np.ceil(np.minimum(heaps.counts / share, 4 * points)).astype(int)
        levels = np.concatenate([[], *((np.arange(size) + 0.5) / size for size in sizes)])
        bumps = np.repeat(heaps.values, sizes) + np.repeat(heaps.widths, sizes) * ndtri(levels)
        mirrored = 2 * np.clip(bumps, *self.bounds) - bumps
        return Summary.of_rows(
            np.clip(np.append(quantiles, mirrored), *self.bounds),
            np.append(np.full(points, share), np.repeat(heaps.counts / sizes, sizes)),
        )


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
    # Far from zero, floats are too coarse to hold the ends of the intervals.
    middle = values[values.size // 2]
    origin = middle if abs(middle) > 1e6 * spread else 0.0
    x, below = _spread_out(values - origin, rest, tied, np.subtract(bounds, origin))
    return Untied(Curve(origin, x, below), heaps, bounds)


def _typical_nearby(values: Array, positions: Indices) -> Array:
    """The mean of the middle half of the neighbours of each position."""
    padded = np.pad(values, _NEIGHBOURS[-1], mode="reflect")
    nearby = padded[positions[:, None] + _NEIGHBOURS[-1] + _NEIGHBOURS]
    return np.sort(nearby, axis=1)[:, 2:-2].mean(axis=1)


def _take_heaps(values: Array, counts: Array, tied: Indices, spread: float) -> tuple[Heaps, Array]:
    """The heaps, and the counts without them."""
    size, gaps = counts.sum(), np.diff(values)
    step = gaps.min()
    at = tied[counts[tied] > 0.00301 * size]
    # On a lattice a heap must tower over the adjacent values too, the more so if it is coarse.
    touches = gaps < 1.55 * step
    adjacent = np.maximum(np.append(0, counts[:-1] * touches), np.append(counts[1:] * touches, 0))
    usual = np.maximum(_typical_nearby(counts, at), adjacent[at])
    surprise = 2 * (np.sqrt(counts[at]) - np.sqrt(usual))
    towers = counts[at] > 1.71 * usual * (1 + 10 * adjacent[at] / size)
    # Repeats from a Metropolis sampler or a bootstrap vary more than Poisson counts do.
    dispersion = np.clip(2.1 * np.median(np.abs(np.diff(np.sqrt(counts)))), 1, 2) if at.size else 1
    is_heaped = np.any(towers & (surprise > _PROOF * dispersion))
    is_heap = towers & (surprise > _LEAST_SURPRISE) & is_heaped
    at, usual, surprise = at[is_heap], usual[is_heap], surprise[is_heap]
    # A heap that barely qualifies is partly luck.
    excess = (counts[at] - usual) * (1 - (_LEAST_SURPRISE / surprise) ** 3)
    rest = counts.copy()
    rest[at] -= excess
    widths = np.maximum(max(step / 6, 1e-6 * spread), 1e-12 * np.abs(values[at]))
    return Heaps(values[at], excess, widths, (excess > 0.05 * size) & (excess > 9.5 * usual)), rest


def _spread_out(values: Array, counts: Array, tied: Indices, bounds: Array) -> tuple[Array, Array]:
    """Ties reach halfway to their neighbours, unless those are unusually far."""
    below = np.cumsum(counts) - counts
    if not tied.size:
        return np.repeat(values, 2), np.append(np.repeat(below, 2)[1:], counts.sum())
    gaps = np.diff(values)
    before, after = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
    widest = np.zeros(values.size)
    widest[tied] = np.minimum(
        3 * _typical_nearby(before, tied), 1.6 * np.minimum(before, after)[tied]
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
    return np.maximum.accumulate(x.ravel()), np.maximum.accumulate(below.ravel())
