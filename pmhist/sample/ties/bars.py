"""A column as a bar chart: its distinct values, and what their spacing and heights show."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pmhist.numerics.arrays import Array, Indices
from pmhist.sample.value_counts import ValueCounts

# Gaps within this share of each other are one step. Limits on ratios of gaps are odd numbers, which
# no lattice meets exactly, or rounding errors would make the result depend on the units.
SAME_STEP = 0.01013
# The rarest values, with this share of the rows together, decide nothing about the others.
_STRAYS = 0.03
# So many neighbours each way show what a usual gap is.
_NEARBY = 12


@dataclass(frozen=True, eq=False)
class Bars:
    """Distinct values, or for a large sample bins of them, with weighted counts and plain rows.

    Values are measured from ``origin``, since far from zero floats are too coarse to lie between.
    """

    origin: float
    lows: Array
    highs: Array
    counts: Array
    rows: Array

    @classmethod
    def of(cls, summary: ValueCounts) -> "Bars":
        """Values that differ only by the noise of arithmetic are one value."""
        values, counts = summary.values, summary.counts
        rows = counts if summary.rows is None else summary.rows
        lows = values if summary.lows is None else summary.lows
        highs = values if summary.highs is None else summary.highs
        lower, middle, upper = values[np.arange(1, 4) * values.size // 4]
        noise, gaps = np.minimum(1e-10 * np.abs(values), 1e-7 * (upper - lower)), np.diff(values)
        is_noise = gaps <= noise[1:]
        # Single precision and cancellation are noisier, and split a tie into a tight cluster.
        is_tied = np.maximum(rows[1:], rows[:-1]) > 1
        is_slight = gaps < np.minimum(1.013e-5 * np.abs(values[1:]), 1.013e-6 * (upper - lower))
        if (near := np.flatnonzero(is_tied | is_slight)).size:
            windows = sliding_window_view(np.pad(gaps, _NEARBY, mode="reflect"), _NEARBY)
            around = windows[np.stack([near, near + _NEARBY + 1])].max(axis=2).min(axis=0)
            is_noise[near] |= gaps[near] < np.where(is_tied[near], 2.013e-3, 2.013e-5) * around
        origin = middle if abs(middle) > 1e6 * (upper - lower) else 0.0
        firsts = np.flatnonzero(np.append(True, ~is_noise))
        is_bin = np.logical_or.reduceat(highs - lows > 8 * noise, firsts)
        fullest = values[np.lexsort((-rows, np.append(0, np.cumsum(~is_noise))))[firsts]]
        return cls(
            origin,
            np.where(is_bin, lows[firsts], fullest) - origin,
            np.where(is_bin, np.maximum.reduceat(highs, firsts), fullest) - origin,
            np.add.reduceat(counts, firsts),
            np.add.reduceat(rows, firsts),
        )

    @cached_property
    def values(self) -> Array:
        return self.lows + (self.highs - self.lows) / 2

    @cached_property
    def is_tie(self) -> NDArray[np.bool_]:
        """Which bars repeat one value. A bin that stands out does so, with a few strays in it."""
        rows, widths = self.rows, self.highs - self.lows
        is_apart = (widths < 0.3013 * self._nearest_gaps) & (rows > 8)
        beside = np.maximum(np.append(0, rows[:-1]), np.append(rows[1:], 0))
        return (rows > 1.2) & ((widths == 0) | is_apart | (rows > 10 * beside))

    @cached_property
    def is_imputed(self) -> NDArray[np.bool_]:
        """A small tie at the very mean, off the lattice of the others: missing rows filled in."""
        tied, flags = np.flatnonzero(self.is_tie), np.zeros(self.rows.size, bool)
        gaps = np.diff(np.concatenate([[np.nan] * 2, self.values[tied], [np.nan] * 2]))
        is_even = np.abs(np.diff(gaps)) < SAME_STEP * gaps[1:]
        miss = np.abs(self.values[tied] - self.values @ (self.counts / self.counts.sum()))
        flags[tied] = (miss < 1e-3 * np.fmin(gaps[1:-2], gaps[2:-1])) & ~is_even[:-2] & ~is_even[2:]
        return flags & (self.rows < _STRAYS * self.rows.sum())

    @cached_property
    def heights(self) -> Array:
        """The rows on one value. Those in a bin are taken to be as far apart as the bins are.

        Imputed rows show no step, so they stand no taller than a stray.
        """
        gaps = self._nearest_gaps
        shares = gaps / (gaps + np.diff(self.ends, axis=0)[0])
        return np.fmax(self.rows * shares * ~self.is_imputed, np.minimum(self.rows, 1))

    @cached_property
    def ends(self) -> Array:
        """The low and the high end of each bar, which for a tie are its value."""
        return np.where(self.is_tie, self.values, [self.lows, self.highs])

    def rivals(self, at: Indices) -> Array:
        """The tallest bar near each of these. It counts for less, the more rows lie between."""
        # Neither imputed rows nor the first few lone ones, which may be strays, set bars apart.
        is_lone = self.rows <= 1
        lone_weight = max(1 - _STRAYS * self.rows.sum() / max(self.rows[is_lone].sum(), 1), 1e-6)
        rows = self.rows * np.where(self.is_imputed, 1e-6, np.where(is_lone, lone_weight, 1))
        running, shares = np.cumsum(rows), np.linspace(1e-9, 0.08, 33)
        offsets = np.outer([-1, 1], shares * running[-1])[:, None]
        ranks = np.stack([running[at] - rows[at], running[at]])[:, :, None] + offsets
        near = np.searchsorted(running, ranks).clip(max=running.size - 1)
        heights = self.heights[near] * ((ranks > 0) & (ranks < running[-1]))
        heights = heights * np.interp(shares, [0.02, 0.08], [1, 0])
        near, heights = np.concatenate(near, axis=1), np.concatenate(heights, axis=1)
        # One small bar on its own may be an imputed value.
        first = near[np.arange(at.size), heights.argmax(axis=1)]
        is_real = np.interp(self.heights[first] / running[-1], [_STRAYS / 2, _STRAYS], [0, 1])
        return (heights * np.where(near == first[:, None], is_real[:, None], 1)).max(axis=1)

    @cached_property
    def are_few(self) -> float:
        """How surely these are counts or ratings, with real shares: a dozen common values."""
        common = np.minimum(self.rows / (0.025 * self.rows.sum()), 1)
        return ramp(common[~self.is_imputed].sum(), 18, 12)

    @cached_property
    def stray_height(self) -> float:
        """The height up to which bars are strays. The two tallest never are."""
        levels, which = np.unique(self.heights, return_inverse=True)
        is_rare = np.cumsum(np.bincount(which, self.rows)) <= _STRAYS * self.rows.sum()
        return float(levels[is_rare & (levels < np.sort(self.heights)[-2:][0])].max(initial=0))

    @cached_property
    def _nearest_gaps(self) -> Array:
        return np.minimum(*_raw_gaps(self.lows, self.highs))

    def gaps(self, walls: Array) -> Array:
        """To the left and the right of each bar. Ties look past strays.

        A lone row needs no room, unless it is heavy or lies on one of the ``walls``.
        """
        is_spread = (np.maximum(self.rows, self.counts) > 1.2) | np.isin(self.lows, walls)
        gaps, at = np.zeros((2, self.rows.size)), np.flatnonzero(is_spread)
        gaps[:, at] = _without_holes(_raw_gaps(self.lows, self.highs)[:, at])
        solid = np.flatnonzero(self.is_tie.any() and self.heights > self.stray_height)
        if solid.size > 1 and (own := np.flatnonzero(self.is_tie[solid])).size:
            gaps[:, solid[own]] = _without_holes(_raw_gaps(*[self.values[solid]] * 2)[:, own])
        return gaps


def ramp(x: float | np.floating, start: float, stop: float) -> float:
    """From none to all. A sharp threshold would let one row change the whole estimate."""
    return float(np.clip((x - start) / (stop - start), 0, 1))


def _raw_gaps(lows: Array, highs: Array) -> Array:
    """To the left and the right of each bar. An outer bar has its one gap on both sides."""
    gaps = lows[1:] - highs[:-1] if lows.size > 1 else np.zeros(1)
    return np.stack([np.append(gaps[0], gaps), np.append(gaps, gaps[-1])])[:, : lows.size]


def _without_holes(sides: Array) -> Array:
    """A much wider gap than the other is a hole, and a far wider one is as the sample's end."""
    least = np.minimum(*sides)
    return np.fmin(sides, least * np.interp(sides / least, [4, 12], [1.6, 1]))
