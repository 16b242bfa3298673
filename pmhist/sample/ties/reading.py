"""From a column's bars and their layers to continuous rows, point masses and a rounding step."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from pmhist.numerics.arrays import Array
from pmhist.sample.arguments import warn_caller
from pmhist.sample.ties.bars import SAME_STEP, Bars, ramp
from pmhist.sample.ties.copies import regularity_and_copies
from pmhist.sample.ties.curve import EmpiricalCDF, Spans, spread_out
from pmhist.sample.ties.layers import Layers
from pmhist.sample.value_counts import ValueCounts

# Between these shares, rows go from being strays to being part of the sample.
_BEYOND_STRAYS = 0.015, 0.05


class PointMasses(NamedTuple):
    """Values that no rounding explains, their shares, and the rows and width of each spike."""

    values: Array
    shares: Array
    counts: Array
    widths: Array


@dataclass(frozen=True, eq=False)
class Ties:
    """A column as continuous data within ``bounds``: a curve, and point masses on top of it.

    ``step`` is the commonest rounding step or zero, and ``lattice_point`` a value rounded to it.
    A typical row has been repeated, as by resampling, until there are ``copies`` of it.
    """

    curve: EmpiricalCDF
    point_masses: PointMasses
    bounds: tuple[float, float]
    step: float
    lattice_point: float
    copies: float

    @property
    def size(self) -> float:
        return self.curve.size + float(self.point_masses.counts.sum())

    def quantiles(self, points: int) -> Array:
        """So many increasing values that each stand for an equal share of the rows."""
        curve, spikes = self.curve, self.point_masses
        sizes = (spikes.counts / self.size * points + 1e-6).astype(np.intp)
        parts = [curve.origin + curve.at_rank(_levels(points - int(sizes.sum())) * curve.size)]
        for value, width, size in zip(spikes.values, spikes.widths, sizes, strict=True):
            # A spike on a bound is the half of its normal bump that lies inside.
            low, high = ndtr((np.array(self.bounds) - value) / width)
            parts.append(value + width * ndtri(low + (high - low) * _levels(size)))
        return np.sort(np.clip(np.concatenate(parts), *self.bounds))

    def value_counts(self, points: int) -> ValueCounts:
        """Quantiles that stand for the rows, no more of them than ``points``."""
        points = min(points, max(round(self.size), 1))
        return ValueCounts.of_rows(self.quantiles(points), np.full(points, self.size / points))

    def in_whole_steps(self, width: float) -> float:
        """The nearest cell width that leaves no comb."""
        return max(round(width / self.step), 1) * self.step if self.step else width

    def warn_of_point_masses(self, subject: str = "The sample") -> None:
        """Name the point masses, if there are any."""
        masses = zip(self.point_masses.shares, self.point_masses.values, strict=True)
        if listed := ", ".join(f"{share:.0%} at {value:.10g}" for share, value in masses):
            warn_caller(
                f"{subject} has a point mass: {listed}. No density describes that, and the peak "
                "that it gets makes a poor likelihood. Consider a hurdle model, such as "
                "pm.HurdleGamma, or fit the other rows."
            )


@np.errstate(all="ignore")
def read_ties(summary: ValueCounts, bounds: tuple[float, float] = (-np.inf, np.inf)) -> Ties:
    """Spread each tied row over the interval that it was rounded from, less any point mass."""
    bars = Bars.of(summary.occupied())
    walls = np.subtract(bounds, bars.origin)
    # Among thousands of continuous rows, a pair or two coincide by chance.
    if bars.rows[bars.is_tie].sum() <= min(bars.rows.sum() / 1000, 6):
        lows, highs = (bars.ends + bars.gaps(walls) * [[-0.5], [0.5]]).clip(*walls)
        nodes = spread_out(Spans(lows, highs, bars.counts), walls, 0, 0)
        curve = EmpiricalCDF(bars.origin, *nodes, _heavy_weights(bars))
        return Ties(curve, PointMasses(*np.empty((4, 0))), bounds, 0.0, 0.0, 1.0)
    layers = Layers.of(bars, walls)
    spiked = _spiked_shares(bars, layers)
    at, kept = np.flatnonzero(spiked), bars.rows * (1 - spiked)
    masses = PointMasses(
        bars.origin + bars.values[at],
        bars.counts[at] / bars.counts.sum(),
        (spiked * bars.counts)[at],
        np.array([_spike_width(bars, k) for k in at.tolist()]),
    )
    layers = layers._replace(rows=layers.rows * (1 - spiked[layers.bars]))
    steps, even = layers.main_steps()
    regularity, copies = regularity_and_copies(bars, kept)

    # One even step tiles the line. Uneven or mixed ones leave ripples, several ties long.
    uneven = np.minimum((4 - 3 * bars.are_few) * (kept - even), kept) * bars.is_tie
    # On one lattice they are slight: too slight to see in ties of a few dozen rows.
    pairs = uneven * np.maximum(uneven - 1 - 40 * regularity, 0)
    # One small tie on its own may be an imputed value, which says nothing about the others.
    imputed = min(pairs.max(), (0.01 * bars.rows.sum()) ** 2)
    blur = 8 * (pairs.sum() - imputed) / bars.rows.sum()
    # Only its own step moves a row further than a quarter of the interquartile range, which adds
    # 2% to a normal's variance. Averaged quartiles do not jump from one tie to the next.
    quantiles = bars.values[np.searchsorted(np.cumsum(kept), kept.sum() * _levels(500))]
    reach = np.mean(quantiles[325:425] - quantiles[75:175]) / 4
    spans = _spans(bars, layers, kept, reach, walls)
    nodes = spread_out(spans, walls, min(blur / kept.sum(), 0.125), reach)

    curve = EmpiricalCDF(bars.origin, *nodes, max(copies, _heavy_weights(bars)))
    step, fullest = _commonest_step(steps, even * bars.is_tie, kept.sum())
    return Ties(curve, masses, bounds, step, bars.origin + bars.values[fullest], copies)


def rounding_step(rows: Array) -> float:
    """The step to which a third of the rows or more were rounded, or zero if there is none."""
    return read_ties(ValueCounts.of_rows(rows)).step if rows.size else 0.0


def _levels(size: int) -> Array:
    return (np.arange(size) + 0.5) / size


def _spiked_shares(bars: Bars, layers: Layers) -> Array:
    """A point mass has 5% of the rows, ten times a neighbour's and four times its peers'."""
    rows, shares = bars.rows, np.zeros(bars.rows.size)
    large = np.flatnonzero(bars.is_tie & (rows > 0.04 * rows.sum()))
    for k, rival in zip(large, bars.rivals(large), strict=True):
        # Some rows stay behind, so that the value leaves no hole and the curve is never empty.
        rival, level = max(rival, 1), layers.levels[layers.bars == k].max()
        is_large = ramp((rows[k] - rival) / rows.sum(), 0.04, 0.05)
        towers = ramp(rows[k] / max(10 * rival, 4 * level), 1, 2)
        shares[k] = is_large * towers * (1 - rival / rows[k]) * (rows.size > 1)
    return shares


def _spans(bars: Bars, layers: Layers, kept: Array, reach: float, walls: Array) -> Spans:
    """Each layer reaches halfway to its peers, but not below zero in a positive column."""
    values, owners, ranks = bars.values, layers.bars, np.cumsum(kept) - kept / 2
    lows, highs = bars.ends[:, owners] + layers.steps * [[-0.5], [0.5]]
    # A favourite value without peers is spread until it adds a quarter to the density. An even
    # step beside values with 2% of the rows each is too coarse to make a needle.
    lone = np.flatnonzero(bars.is_tie & (layers.rows[-values.size :] > 0))
    tops = lone - values.size
    ends = np.interp(ranks[lone] + np.outer([-2.5, 2.5], layers.rows[tops]), ranks, values)
    is_fine = np.interp(bars.rivals(lone) / bars.rows.sum(), [0.01, 0.02], [1, 0])
    with_peers = np.bincount(owners, layers.rows * (layers.levels > bars.stray_height))[lone]
    is_fine = np.maximum(is_fine, 1 - 10 * with_peers / layers.rows[tops])
    radii = is_fine * np.minimum(ends[1] - ends[0], reach) / 2
    lows[tops] = np.minimum(lows[tops], np.maximum(values[lone] - radii, values[0]))
    highs[tops] = np.maximum(highs[tops], np.minimum(values[lone] + radii, values[-1]))
    lows = np.maximum(_kept_positive(bars, lows, values[owners]), walls[0])
    counts = layers.rows * (bars.counts / bars.rows)[owners]
    return Spans(lows, np.minimum(highs, walls[1]), counts).take(counts > 0)


def _kept_positive(bars: Bars, lows: Array, values: Array) -> Array:
    """Low ends, raised to zero if only strays lie below. Zeros, as in a count, keep half a step."""
    zero, shares = -bars.origin, np.cumsum(bars.rows) / bars.rows.sum()
    below, up_to = (shares[side].max(initial=0) for side in (bars.lows < zero, bars.lows <= zero))
    # That step is the mean of the first rows that are neither zeros nor strays.
    first = np.searchsorted(shares[:-1], up_to + np.linspace(*_BEYOND_STRAYS))
    floors = zero - (values == zero) * np.mean(np.abs(bars.values[first] - zero)) / 2
    raised = np.where(values < zero, lows, np.maximum(lows, floors))
    return raised + (lows - raised) * ramp(below, *_BEYOND_STRAYS)


def _spike_width(bars: Bars, at: int) -> float:
    """A thousandth of the mean distance to the other rows, which a few rows hardly change."""
    distances = np.abs(np.delete(bars.values, at) - bars.values[at])
    shares, rows = np.delete(bars.counts, at) / bars.counts.sum(), np.delete(bars.rows, at)
    # The farthest are drawn in. If the others are few, strays must not decide how many those are.
    ranks = np.linspace(1, 3, 50) * max(0.1 * (rows.sum() - 0.02 * bars.rows.sum()), 3)
    levels = np.maximum(1 - ranks / rows.sum(), 0)
    drawn = np.quantile(distances, levels, weights=rows, method="inverted_cdf")
    farthest = np.exp(np.log(drawn).mean())
    least = 1e-12 * abs(bars.origin + bars.values[at])
    return float(max(1e-3 * np.minimum(distances, farthest) @ shares, least))


def _commonest_step(steps: Array, rows: Array, total: float) -> tuple[float, int]:
    """The step of a third of the rows or more, or zero; and the fullest bar that has it."""
    if rows.sum() < 8:
        return 0.0, 0
    step = np.quantile(steps, 0.5, weights=rows, method="inverted_cdf")
    rows = rows * (np.abs(steps - step) < SAME_STEP * step)
    return float(step * (rows.sum() >= total / 3)), int(rows.argmax())


def _heavy_weights(bars: Bars) -> float:
    """By how much to discount the counts, so that no single row passes for a peak."""
    each = bars.counts / bars.rows
    typical = (bars.counts * each) @ each / (bars.counts @ each)
    return max(min(float(typical) / 1.25, float(bars.counts.sum()) / 2), 1.0)
