"""The built-in reference from brackets and censored rows, with or without exact ones."""

from dataclasses import replace

import numpy as np

from pmhist.fitting.univariate.average import average, candidates
from pmhist.fitting.univariate.grid import lay_grid
from pmhist.fitting.univariate.reference import interpolate, with_spikes
from pmhist.fitting.univariate.turnbull import CensoredCounts
from pmhist.laws.logspline import LogSpline
from pmhist.numerics.arrays import Array
from pmhist.sample.ties.curve import EmpiricalCDF, Spans
from pmhist.sample.ties.reading import PointMasses, Ties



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
    for without in ("rough spline", "steps"), ():
        grid = lay_grid(curve, bounds)
        edges = grid.centre - curve.origin + grid.scale * np.sinh(grid.edges)
        censored = _counted(exact.curve, intervals, edges)
        mean = average(candidates(replace(grid, censored=censored), without), grid.size)
        curve = _completed(exact.curve, edges, censored, mean.masses)
    completed = replace(exact, curve=curve)
    return with_spikes(interpolate(grid, mean.masses, mean.label, bounds), completed), completed


def _first_guess(exact: EmpiricalCDF, intervals: Spans, walls: Array) -> EmpiricalCDF:
    """A few steps towards Turnbull's estimate, on cells between the sample's own values."""
    ends = np.unique(np.r_[intervals.lows, intervals.highs, exact.x])
    ends = ends[np.isfinite(ends)]
    edges = ends[np.unique(np.linspace(0, ends.size - 1, 200).round().astype(np.intp))]
    reach = np.ptp(edges) / 2 * np.array([-1, 1])
    is_open = np.isinf([intervals.lows.min(), intervals.highs.max()])
    edges = np.union1d(edges, np.clip(edges[[0, -1]] + reach * is_open, *walls))
    censored, masses = _counted(exact, intervals, edges), np.ones(edges.size - 1)
    for _ in range(10):
        masses = censored.imputed(masses)
    return _completed(exact, edges, censored, masses)


def _counted(exact: EmpiricalCDF, intervals: Spans, edges: Array) -> CensoredCounts:
    starts, stops = np.interp(intervals[:2], edges, np.arange(edges.size))
    counts = np.diff(exact.up_to(edges)) / exact.dispersion
    return CensoredCounts.of(counts, starts, stops, intervals.counts / exact.dispersion)


def _completed(
    exact: EmpiricalCDF, edges: Array, censored: CensoredCounts, masses: Array
) -> EmpiricalCDF:
    """The exact rows and the imputed ones, which end where a sample of their size would."""
    counts = censored.imputed(masses) * exact.dispersion - np.diff(exact.up_to(edges))
    below = np.append(0, np.cumsum(np.maximum(counts, 0)))
    spare = min(0.5, below[-1] / 10)
    nodes = np.unique(edges.clip(*np.interp([spare, below[-1] - spare], below, edges)))
    counts = np.diff(np.interp(nodes, edges, below))
    return exact.plus(nodes, counts * below[-1] / counts.sum())
