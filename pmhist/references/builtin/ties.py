"""What tied values mean: rounding, which is undone, or a heap on one value, which is set aside."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from pmhist.core.arrays import Array, Indices
from pmhist.core.summary import Summary
from pmhist.references.builtin.grid import Curve
from pmhist.references.builtin.lattices import merge_lattices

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
    is_point_mass: np.ndarray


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


class _Runs(NamedTuple):
    """Distinct values, or for a large sample bins of them, with weighted counts and plain rows."""

    lows: Array
    highs: Array
    counts: Array
    rows: Array


def untie(summary: Summary, bounds: tuple[float, float]) -> Untied:
    """Spread each tie over the interval that it was rounded from, less any heap on it."""
    summary = merge_lattices(summary.occupied(), bounds)
    values, counts = summary.values, summary.counts
    spread = np.ptp(values[[values.size // 4, (3 * values.size) // 4]])
    # Values that differ only by the noise of arithmetic are one value.
    noise = np.minimum(1e-10 * np.abs(values), 1e-7 * spread)
    firsts = np.flatnonzero(np.append(True, np.diff(values) > noise[1:]))
    lows = (values if summary.lows is None else summary.lows)[firsts]
    highs = np.maximum.reduceat(values if summary.highs is None else summary.highs, firsts)
    runs = _Runs(
        lows,
        np.where(highs - lows > 8 * noise[firsts], highs, lows),
        np.add.reduceat(counts, firsts),
        np.add.reduceat(counts if summary.rows is None else summary.rows, firsts),
    )
    copies = _copies(runs)
    heaps, rest = _take_heaps(runs, spread, _PROOF * np.sqrt(np.quantile(copies, 0.6)))
    # Heaps explain the ties; failing that, count the most copied rows as if they were typical.
    repeats = 1.0 if heaps.values.size else np.average(copies, weights=rest * copies)
    # Far from zero, floats are too coarse to hold the ends of the intervals.
    middle = values[values.size // 2]
    origin = middle if abs(middle) > 1e6 * spread else 0.0
    runs = _Runs(runs.lows - origin, runs.highs - origin, rest, runs.rows)
    dispersion = max(_heavy_weights(runs), repeats, 1.0)
    curve = Curve(origin, *_spread_out(runs, np.subtract(bounds, origin)), dispersion)
    return Untied(curve, heaps, bounds)


def _heavy_weights(runs: _Runs) -> float:
    """By how much to discount the counts, so that no single row passes for a peak."""
    each = runs.counts / runs.rows
    return np.minimum(np.average(each, weights=runs.counts * each) / 1.25, runs.counts.sum() / 2)


def _copies(runs: _Runs) -> Array:
    """The rows on each value, where no lattice explains ties: they may be copies of one row."""
    gaps = runs.lows[1:] - runs.highs[:-1]
    # The least gap recurs on an even lattice; on a transformed one, adjacent gaps are alike.
    is_lattice = (
        gaps.size < 50
        or np.count_nonzero(gaps < 1.0001 * gaps.min()) > 2
        or np.average(np.abs(np.diff(gaps)) < 0.1 * gaps[1:], weights=runs.rows[1:-1]) > 0.13
    )
    copies = np.where(is_lattice | (runs.lows < runs.highs), 1, runs.rows)
    # Resampling repeats a good share of the values. A few repeats are favourite values instead.
    return copies if np.mean(copies > 1) > 0.33 else np.ones(copies.size)


def _typical_nearby(values: Array, positions: Indices) -> Array:
    """The mean of the middle half of the neighbours of each position."""
    padded = np.pad(values, _NEIGHBOURS[-1], mode="reflect")
    nearby = padded[positions[:, None] + _NEIGHBOURS[-1] + _NEIGHBOURS]
    return np.sort(nearby, axis=1)[:, 2:-2].mean(axis=1)


def _take_heaps(runs: _Runs, spread: float, proof: float) -> tuple[Heaps, Array]:
    """The heaps, and the counts without them."""
    counts, gaps = runs.counts, runs.lows[1:] - runs.highs[:-1]
    size, step = counts.sum(), gaps.min()
    at = np.flatnonzero((runs.lows == runs.highs) & (runs.rows > 3) & (counts > 0.00301 * size))
    # On a lattice a heap must tower over the adjacent values too, the more so if it is coarse.
    touches = gaps < 1.55 * step
    adjacent = np.maximum(np.append(0, counts[:-1] * touches), np.append(counts[1:] * touches, 0))
    usual = np.maximum(_typical_nearby(counts, at), adjacent[at])
    towers = counts[at] > 1.71 * usual * (1 + 10 * adjacent[at] / size)
    # A heavy weight on a few rows is no evidence of a heap.
    evidence = np.minimum(counts[at], runs.rows[at])
    surprise = 2 * np.sqrt(evidence) * (1 - np.sqrt(usual / counts[at])) * towers
    is_heap = (surprise > _LEAST_SURPRISE) & np.any(surprise > proof)
    at, usual, surprise = at[is_heap], usual[is_heap], surprise[is_heap]
    # A heap that barely qualifies is partly luck.
    excess = (counts[at] - usual) * (1 - (_LEAST_SURPRISE / surprise) ** 3)
    rest = counts.copy()
    rest[at] -= excess
    widths = np.maximum(max(step / 6, 1e-6 * spread), 1e-12 * np.abs(runs.lows[at]))
    is_point_mass = (excess > 0.05 * size) & (excess > 9.5 * usual)
    return Heaps(runs.lows[at], excess, widths, is_point_mass), rest


def _spread_out(runs: _Runs, bounds: Array) -> tuple[Array, Array]:
    """The nodes of the curve. Ties reach halfway to their neighbours, unless those are far off."""
    counts, gaps = runs.counts, runs.lows[1:] - runs.highs[:-1]
    before, after = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
    is_tied = np.maximum(runs.rows, counts) > 1.2
    widest = 1.6 * np.minimum(before, after) * is_tied
    points = np.flatnonzero(is_tied & (runs.lows == runs.highs))
    widest[points] = np.minimum(widest[points], 3 * _typical_nearby(before, points))
    lows = np.maximum(runs.lows - np.minimum(before, widest) / 2, bounds[0])
    highs = np.minimum(runs.highs + np.minimum(after, widest) / 2, bounds[1])
    x, shares = np.column_stack([lows, highs]), np.array([0.0, 1.0])
    if is_tied.any() and counts.size < _MOST_SLICES:
        t = np.linspace(0, 1, 2 + min(_MOST_SLICES // counts.size, 15))
        x = lows[:, None] + np.outer(highs - lows, t)
        shares = _smooth_shares(counts, highs - lows, lows[1:] - highs[:-1] < 1e-6 * gaps, t)
    below = (np.cumsum(counts) - counts)[:, None] + counts[:, None] * shares
    return np.maximum.accumulate(x.ravel()), np.maximum.accumulate(below.ravel())


def _smooth_shares(counts: Array, widths: Array, meet: np.ndarray, t: Array) -> Array:
    """The share of each interval's rows below the fractions ``t`` of its width.

    Intervals that meet share a height there, from a cubic through the logarithms of four. So coarse
    rounding leaves no staircase for a large sample to find.
    """
    meet = meet & (widths[1:] > 0) & (widths[:-1] > 0)
    rises = np.where(meet, np.log(counts[1:] / counts[:-1] * (widths[:-1] / widths[1:])), 0)
    bends = meet * (np.append(0, rises[:-1]) - np.append(rises[1:], 0)) / 12
    # Heights up to three times an interval's mean keep the curve monotone.
    joins = np.minimum(rises / 2 + bends, np.log(3) + np.minimum(rises, 0))
    first, last = np.append(1, np.exp(joins - rises)), np.append(np.exp(joins), 1)
    return t + t * (1 - t) * (np.outer(first - 1, 1 - t) - np.outer(last - 1, t))
