"""From a column's bars and their layers to continuous rows, point masses and a rounding step."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtr, ndtri

from pmhist.core.arrays import Array, Indices
from pmhist.core.ties.bars import Bars
from pmhist.core.ties.curve import Curve, Spans, spread_out
from pmhist.core.ties.layers import SAME_STEP, cut_layers

if TYPE_CHECKING:
    from pmhist.core.summary import Summary

# The most lattices that may interleave, as in the residuals of rounded data about group means.
_MOST_LATTICES = 24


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

    curve: Curve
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

    def in_whole_steps(self, width: float) -> float:
        """The nearest cell width that leaves no comb."""
        return max(round(width / self.step), 1) * self.step if self.step else width

    def warn_of_point_masses(self, subject: str = "The sample") -> None:
        """Name the point masses, if there are any."""
        masses = zip(self.point_masses.shares, self.point_masses.values, strict=True)
        if listed := ", ".join(f"{share:.0%} at {value:.10g}" for share, value in masses):
            warnings.warn(
                f"{subject} has a point mass: {listed}. No density describes that, and the peak "
                "that it gets makes a poor likelihood. Consider a hurdle model, such as "
                "pm.HurdleGamma, or fit the other rows.",
                skip_file_prefixes=(str(Path(__file__).parents[2]),),
            )


class _Layers(NamedTuple):
    """The bar and the rows of each layer, and its step on both sides; then every bar's top."""

    bars: Indices
    rows: Array
    steps: Array


@np.errstate(all="ignore")
def read_ties(summary: "Summary", bounds: tuple[float, float] = (-np.inf, np.inf)) -> Ties:
    """Spread each tied row over the interval that it was rounded from, less any point mass."""
    bars = Bars.of(summary.occupied())
    walls, total = np.subtract(bounds, bars.origin), bars.rows.sum()
    # Up to a dozen common values are counts or ratings, whose uneven shares are real.
    few = _ramp(bars.common_values, 15, 11)
    layers, spiked = _layers_and_spikes(bars, walls, few)
    at, kept = np.flatnonzero(spiked), bars.rows * (1 - spiked)
    masses = PointMasses(
        bars.origin + bars.values[at],
        bars.counts[at] / bars.counts.sum(),
        (spiked * bars.counts)[at],
        np.array([_spike_width(bars, k) for k in at.tolist()]),
    )

    # Nothing but rounding moves a row further than a quarter of the interquartile range, which
    # adds 2% to a normal's variance. Averaged quartiles do not jump from one tie to the next.
    ranks = np.cumsum(kept) - kept / 2
    quantiles = bars.values[np.searchsorted(np.cumsum(kept), kept.sum() * _levels(500))]
    reach = np.mean(quantiles[325:425] - quantiles[75:175]) / 4
    spans = _spans(bars, layers, ranks, reach, walls)
    steps = _main_steps(layers)
    is_clean = (np.abs(layers.steps - steps[layers.bars]) <= SAME_STEP * steps[layers.bars]).all(axis=0)
    clean = np.bincount(layers.bars, layers.rows * is_clean) * bars.is_tie
    # One even step tiles the line. Uneven or mixed ones leave ripples, several ties long.
    messy = np.minimum(4 * (kept - clean), kept) * bars.is_tie
    lattices, copies = _lattices_and_copies(bars, kept)
    blur = max(8, 3 * lattices) * (messy @ np.maximum(messy - 1, 0)) / total / kept.sum()
    dispersion = max(copies, _heavy_weights(bars), 1.0)
    curve = Curve(bars.origin, *spread_out(spans, walls, min(blur, 0.125) * (1 - few), reach), dispersion)
    step, fullest = _commonest_step(steps, clean, kept.sum())
    return Ties(curve, masses, bounds, step, bars.origin + bars.values[fullest], copies)


def _levels(size: int) -> Array:
    return (np.arange(size) + 0.5) / size


def _ramp(x: float | np.floating, start: float, stop: float) -> float:
    """From none to all. A sharp threshold would let one row change the whole estimate."""
    return float(np.clip((x - start) / (stop - start), 0, 1))


def _layers_and_spikes(bars: Bars, walls: Array, few: float) -> tuple[_Layers, Array]:
    """The layers, and the share of each bar that is a point mass instead.

    The top of a bar, above all its peers, takes a mean of the steps of its thickest layers.
    """
    heights, rows, size = bars.heights, bars.rows, bars.rows.size
    cut = cut_layers(bars.ends, heights, np.flatnonzero(bars.is_tie), rows.sum(), few).T
    owners, thickness, steps, levels = cut[0].astype(np.intp), cut[1], cut[2:4], cut[4]
    gaps = bars.gaps() * ((np.maximum(rows, bars.counts) > 1.2) | np.isin(bars.lows, walls))
    is_firm = (levels > bars.stray_height) | (heights[owners] <= bars.stray_height)
    votes = is_firm * thickness**2
    ballots = np.bincount(owners, votes, size)
    means = np.exp([np.bincount(owners, votes * np.log(side), size) for side in steps] / ballots)
    gaps = np.where(ballots > 0, means, gaps)

    # A point mass has 5% of the rows, ten times a neighbour's and four times those of any peers.
    spiked = np.zeros(size)
    large = np.flatnonzero(bars.is_tie & (rows > 0.04 * rows.sum()) & (size > 1))
    for k, rival in zip(large, bars.rivals(large), strict=True):
        level = levels[owners == k].max(initial=0)
        is_large = _ramp((rows[k] - rival) / rows.sum(), 0.04, 0.05)
        towers = _ramp(rows[k] / max(10 * rival, 4 * level), 1, 2)
        spiked[k] = is_large * towers * (1 - rival / rows[k])
    everyone = np.append(owners, np.arange(size))
    tops = np.maximum(rows - np.bincount(owners, thickness, size), 0)
    left = np.append(thickness, tops) * (1 - spiked[everyone])
    return _Layers(everyone, left, np.hstack([steps, gaps])), spiked


def _spans(bars: Bars, layers: _Layers, ranks: Array, reach: float, walls: Array) -> Spans:
    """Each layer reaches halfway to its peers, but not below zero in a positive column."""
    values, owners = bars.values, layers.bars
    lows, highs = bars.ends[:, owners] + layers.steps * [[-0.5], [0.5]]
    # A favourite value without peers is spread until it adds a quarter to the density.
    lone = np.flatnonzero(bars.is_tie & (layers.rows[-values.size :] > 0))
    tops = lone - values.size
    ends = np.interp(ranks[lone] + np.outer([-2.5, 2.5], layers.rows[tops]), ranks, values)
    # Beside values with 2% of the rows each, the step is too coarse to make a needle.
    is_fine = np.clip(2 - 100 * bars.rivals(lone) / bars.rows.sum(), 0, 1)
    radii = is_fine * np.minimum(ends[1] - ends[0], reach) / 2
    lows[tops] = np.minimum(lows[tops], np.maximum(values[lone] - radii, values[0]))
    highs[tops] = np.maximum(highs[tops], np.minimum(values[lone] + radii, values[-1]))
    floor = max(walls[0], -bars.origin if bars.lows[0] > -bars.origin else -np.inf)
    counts = layers.rows * (bars.counts / bars.rows)[owners]
    return Spans(np.maximum(lows, floor), np.minimum(highs, walls[1]), counts).take(counts > 0)


def _main_steps(layers: _Layers) -> Array:
    """The step of each bar's thickest layer."""
    order = np.lexsort((layers.rows, layers.bars))
    return layers.steps[0, order[np.cumsum(np.bincount(layers.bars)) - 1]]


def _spike_width(bars: Bars, at: int) -> float:
    """A thousandth of the mean distance to the other rows, which a few rows hardly change."""
    distances = np.abs(np.delete(bars.values, at) - bars.values[at])
    shares = np.delete(bars.counts, at) / bars.counts.sum()
    farthest = np.quantile(distances, 0.9, weights=shares, method="inverted_cdf")
    least = 1e-12 * abs(bars.origin + bars.values[at])
    return float(max(1e-3 * np.minimum(distances, farthest) @ shares, least))


def _commonest_step(steps: Array, rows: Array, total: float) -> tuple[float, int]:
    """The step of a third of the rows or more, or zero; and the fullest bar that has it."""
    if rows.sum() < 8:
        return 0.0, 0
    step = np.quantile(steps, 0.5, weights=rows, method="inverted_cdf")
    rows = rows * (np.abs(steps - step) < SAME_STEP * step)
    return float(step * (rows.sum() >= total / 3)), int(rows.argmax())


def _lattices_and_copies(bars: Bars, kept: Array) -> tuple[float, float]:
    """How many lattices interleave; and the copies of a typical row, if no lattice explains ties.

    Gaps recur on lattices, and adjacent ones are alike on a transformed one. Resampling shows
    neither, and repeats a good share of many values.
    """
    is_exact = bars.lows == bars.highs
    tied = np.flatnonzero(is_exact & (bars.heights > bars.stray_height))
    if tied.size < _MOST_LATTICES + 3 or not bars.is_tie[tied[1:-1]].any():
        return 1, 1.0
    gaps, repeats = np.diff(bars.values[tied]), np.minimum(bars.rows[tied], 0.002 * kept.sum() + 10)
    runs = sliding_window_view(gaps, _MOST_LATTICES + 1)
    recur = np.abs(runs[:, 1:] - runs[:, :1]) < 1e-3 * runs[:, :1]
    by_lag = np.average(recur, axis=0, weights=repeats[: len(runs)])
    lattices = (1 + np.argmax(by_lag >= 0.8 * by_lag.max())) * _ramp(by_lag.max() - np.median(by_lag), 0.1, 0.2)
    alike = np.average(np.abs(np.diff(gaps)) < 0.1 * gaps[1:], weights=repeats[1:-1])
    typical = np.minimum(kept[tied], 6 * np.median(kept[tied]))
    copies = np.average(typical, weights=typical)
    evidence = (
        _ramp(max(by_lag.max(), alike), 0.4, 0.2)
        * _ramp(np.mean(typical > 1), 0.2, 0.35)
        * _ramp(typical.sum() / copies, 20, 50)
    )
    return float(lattices), float(copies**evidence)


def _heavy_weights(bars: Bars) -> float:
    """By how much to discount the counts, so that no single row passes for a peak."""
    each = bars.counts / bars.rows
    return float(min(np.average(each, weights=bars.counts * each) / 1.25, bars.counts.sum() / 2))
