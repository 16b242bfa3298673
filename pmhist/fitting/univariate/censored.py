"""The built-in reference from brackets and censored rows, with or without exact ones."""

from dataclasses import replace

import numpy as np

from pmhist.fitting.univariate.average import average, candidates
from pmhist.fitting.univariate.censored_counts import CensoredCounts
from pmhist.fitting.univariate.grid import lay_grid
from pmhist.fitting.univariate.reference import interpolate, with_spikes
from pmhist.fitting.univariate.sketch import Sketch
from pmhist.laws.base import Law
from pmhist.laws.logspline import LogSpline
from pmhist.numerics.arrays import HUGE, Array
from pmhist.sample.ties.curve import EmpiricalCDF, Spans
from pmhist.sample.ties.reading import PointMasses, Ties
from pmhist.sample.turnbull import most_likely_masses
from pmhist.sample.value_counts import ValueCounts

# The edges of a guessed tail's cells, in units of its scale.
_TAIL = np.linspace(0, 3, 25) ** 2


def fit_intervals(low: Array, high: Array, counts: Array, bounds: tuple[float, float]) -> LogSpline:
    """The law of brackets, whose counts may be zero or fractional."""
    return censored_reference(None, Spans(low, high, counts).take(counts > 0), bounds)[0]


@np.errstate(all="ignore")
def censored_reference(
    exact: Ties | None, intervals: Spans, bounds: tuple[float, float]
) -> tuple[LogSpline, Ties]:
    """The average of the candidates; and all the rows, with the intervals' spread as it expects."""
    if exact is None:
        nothing = EmpiricalCDF(0.0, np.empty(0), np.empty(0))
        exact = Ties(nothing, PointMasses(*np.empty((4, 0))), bounds, 0.0, 0.0, 1.0)
    lows, highs = np.clip(intervals[:2], *bounds) - exact.curve.origin
    intervals = Spans(lows, highs, intervals.counts)
    curve = _first_guess(exact.curve, intervals, np.subtract(bounds, exact.curve.origin))
    # The smooth kinds improve on that guess. All kinds then compete, on a grid laid to suit it.
    for without in ("steps",), ():
        grid = lay_grid(curve, bounds)
        edges = grid.centre - curve.origin + grid.scale * np.sinh(grid.edges)
        censored = CensoredCounts.of(exact.curve, intervals, edges)
        mean = average(candidates(replace(grid, censored=censored), without))
        curve = _completed(exact.curve, edges, censored.imputed(mean.masses))
    completed = replace(exact, curve=curve)
    return with_spikes(interpolate(grid, mean.masses, mean.label, bounds), completed), completed


@np.errstate(all="ignore")
def censored_alike(
    draws: ValueCounts, sketch: Sketch, law: Law, rng: np.random.Generator
) -> tuple[ValueCounts, Spans]:
    """Those of the draws from a law that stay exact, and new counts for the sketch's intervals.

    If rows are coarsened at random, one that lies in an interval is recorded as that interval with
    a chance of its count over its expected rows.
    """
    lows, highs, counts = sketch.intervals
    masses = law.cdf(highs.clip(max=HUGE)) - law.cdf(lows.clip(min=-HUGE))
    chances = np.minimum(counts / ((sketch.exact_size + counts.sum()) * np.abs(masses)), 1)
    changes = np.searchsorted(draws.values, np.append(lows, highs))
    hidden = np.bincount(changes, np.append(chances, -chances), draws.values.size + 1).cumsum()[:-1]
    low, high = sketch.exact_range
    stays = np.clip(1 - hidden, 0, 1) * (low <= draws.values) * (draws.values <= high)
    exact = replace(draws, counts=rng.binomial(draws.counts.astype(int), stays).astype(float))
    size = max(round(draws.total - exact.total), 1)
    redrawn = Spans(lows, highs, rng.multinomial(size, counts / counts.sum()).astype(float))
    return exact.occupied(), redrawn.take(redrawn.counts > 0)


def _first_guess(exact: EmpiricalCDF, intervals: Spans, walls: Array) -> EmpiricalCDF:
    """Turnbull's estimate on cells between the sample's own values, with exponential tails.

    No data correct the guess beyond the last limit, so it must not invent a peak or an edge there.
    """
    ends = np.unique(np.r_[intervals.lows, intervals.highs, exact.x])
    ends = ends[np.isfinite(ends)]
    inner = ends[np.unique(np.linspace(0, ends.size - 1, 200).round().astype(np.intp))]
    span = np.ptp(inner) or max(abs(inner[0]), 1)
    # One more cell on each side holds what lies beyond.
    edges = np.r_[inner[0] - span, inner, inner[-1] + span]
    starts, stops = (np.interp(ends, edges, np.arange(edges.size)) for ends in intervals[:2])
    cells, masses = np.arange(edges.size - 1), np.ones(edges.size - 1)
    first = np.append(cells, starts.clip(max=cells[-1]).astype(np.intp))
    last = np.maximum(np.append(cells, np.ceil(stops).astype(np.intp)), first + 1)
    counts = np.append(np.diff(exact.up_to(edges)), intervals.counts) / exact.dispersion
    masses[[0, -1]] = 1e4  # EM would take long to move rows there from the cells just before.
    masses = counts.sum() * most_likely_masses(first, last, counts, masses, rounds=200)
    below = np.append(0, np.cumsum(masses))
    # Each tail starts at the mean density of the nearer half of the range.
    halves = np.diff(np.interp(inner[0] + span * np.array([0, 0.5, 1]), edges, below))
    scales = span / 2 * np.clip(masses[[0, -1]] / (halves + 1), 0.02, 100)
    reaches = np.minimum(_TAIL[-1] * scales, np.abs(walls - inner[[0, -1]])) / _TAIL[-1]
    shares = -np.diff(np.exp(-_TAIL)) / (1 - np.exp(-_TAIL[-1]))
    edges = np.r_[inner[0] - reaches[0] * _TAIL[:0:-1], inner, inner[-1] + reaches[1] * _TAIL[1:]]
    masses = np.r_[masses[0] * shares[::-1], masses[1:-1], masses[-1] * shares]
    return _completed(exact, edges, masses)


def _completed(exact: EmpiricalCDF, edges: Array, rows: Array) -> EmpiricalCDF:
    """The exact rows and the imputed ones, which end where a sample of their size would."""
    counts = rows * exact.dispersion - np.diff(exact.up_to(edges))
    below = np.append(0, np.cumsum(np.maximum(counts, 0)))
    spare = min(0.5, below[-1] / 10)
    nodes = np.unique(edges.clip(*np.interp([spare, below[-1] - spare], below, edges)))
    counts = np.diff(np.interp(nodes, edges, below))
    return exact.plus(nodes, counts * below[-1] / counts.sum())
