"""A sample's cumulative counts, with each tie spread over the interval that it stands for."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pmhist.numerics.arrays import Array, subdivide

# A span is cut into slices of about this share of the rows, so that its density can slope.
# Among more than so many rows a slope is significant, whatever their share.
_SLICE, _MOST_IN_A_SLICE, _MOST_SLICES = 0.001, 1000, 16


class Spans(NamedTuple):
    """Intervals over which rows are spread. They may overlap, and a lone row's has no width."""

    lows: Array
    highs: Array
    counts: Array

    def take(self, chosen: np.ndarray) -> "Spans":
        return Spans(*(column[chosen] for column in self))


NO_SPANS = Spans(*np.empty((3, 0)))


@dataclass(frozen=True)
class EmpiricalCDF:
    """The number of rows up to ``origin + x``, linear between nodes. A lone row is a step.

    Counts vary ``dispersion`` times as much as those of independent rows of equal weight.
    """

    origin: float
    x: Array
    below: Array
    dispersion: float = 1.0

    @property
    def size(self) -> float:
        return float(self.below[-1])

    def at_rank(self, rank: Array | float | list[float]) -> Array:
        return np.asarray(np.interp(rank, self.below, self.x))

    def up_to(self, x: Array) -> Array:
        """The rows up to these distances from the origin."""
        return np.interp(x, self.x, self.below, left=0) if self.x.size else np.zeros(x.size)

    def plus(self, edges: Array, counts: Array) -> "EmpiricalCDF":
        """With more rows, spread evenly between these distances from the origin."""
        own, more = (self.x[:-1], self.x[1:], np.diff(self.below)), (edges[:-1], edges[1:], counts)
        spans = Spans(*map(np.append, own, more))
        return EmpiricalCDF(self.origin, *accumulate(spans.take(spans.counts > 0)), self.dispersion)


def spread_out(spans: Spans, bounds: Array, blur: float, reach: float) -> tuple[Array, Array]:
    """The nodes of a curve through these spans, and the rows below each.

    Ripples are averaged out over the share ``blur`` of the rows each way, within ``reach``.
    """
    size, is_wide = spans.counts.sum(), spans.lows < spans.highs
    if not is_wide.any():
        return spans.lows.repeat(2), np.append(0, np.cumsum(spans.counts).repeat(2)[:-1])
    wide, lone = spans.take(is_wide), spans.take(~is_wide)
    x, below = accumulate(wide)
    in_a_slice = min(_SLICE * size, _MOST_IN_A_SLICE)
    if (full := wide.counts > 4 * in_a_slice).any():
        lows, highs, counts = wide.take(full)
        ends = np.ones((2, full.size))
        ends[:, full] = _end_heights(lows, highs, x, below, bounds)
        slices = np.minimum(counts / in_a_slice, _MOST_SLICES).astype(np.intp)
        x, below = accumulate(wide, ends, subdivide(lows, highs, slices)[0])
    x, below = x[::2], below[::2]
    if blur * size > 1:
        x, below = _blurred(x, below, blur * below[-1], reach)
    return accumulate(Spans(*map(np.append, (x[:-1], x[1:], np.diff(below)), lone)))


def accumulate(
    spans: Spans, ends: Array | None = None, cuts: Array | tuple[()] = ()
) -> tuple[Array, Array]:
    """Add up spans whose densities are flat, or parabolas with these heights at their ``ends``."""
    nodes, places = np.unique(np.r_[spans.lows, spans.highs, cuts], return_inverse=True)
    first, last = places[: 2 * spans.lows.size].reshape(2, -1)
    parts = last - first
    span = np.repeat(np.arange(parts.size), parts)
    gap = np.arange(span.size) + (last - np.cumsum(parts))[span]
    t = (nodes[np.stack([gap, gap + 1])] - spans.lows[span]) / (spans.highs - spans.lows)[span]
    if ends is not None:
        t = t + t * (1 - t) * ((ends[0, span] - 1) * (1 - t) - (ends[1, span] - 1) * t)
    between = np.bincount(gap, spans.counts[span] * np.maximum(t[1] - t[0], 0), nodes.size)
    on = np.bincount(first, spans.counts * (parts == 0), nodes.size)
    return nodes.repeat(2), np.append(0, np.cumsum(np.column_stack([on, between]))[:-1])


def _end_heights(lows: Array, highs: Array, x: Array, below: Array, bounds: Array) -> Array:
    """The density at both ends of each span over its mean, from two more such widths each way.

    Spans that meet get one height there, from a cubic through the logarithms of four. So coarse
    rounding leaves no staircase for a large sample to find.
    """
    edges = np.clip(lows + np.outer(np.arange(-2, 4), highs - lows), *bounds)
    # What a bound leaves of a width may be only a rounding error, which must count as empty.
    widths = np.maximum(np.diff(edges, axis=0), 1e-3 * (highs - lows))
    heights = np.diff(np.interp(edges, x, below), axis=0) / widths
    rises = np.clip(np.nan_to_num(np.log(heights[1:] / heights[:-1])), -9, 9)
    # A hundredfold drop is an edge of the sample, towards which the density need not fall.
    meet = np.clip(5.5 - np.abs(rises), 0, 1)
    rises = rises * meet
    joins = rises[1:3] / 2 + meet[1:3] * (rises[:2] - rises[2:]) / 12
    # Heights up to three times an interval's mean keep the curve monotone.
    joins = np.minimum(joins, np.log(3) + np.minimum(rises[1:3], 0))
    return np.exp([joins[0] - rises[1], joins[1]])


def _blurred(x: Array, below: Array, rows: float, reach: float) -> tuple[Array, Array]:
    """Average a curve over a window that follows its density, and vanishes at its ends."""
    ranks = np.linspace(0.001, 0.999, 200) * below[-1]
    lower, middle, upper = np.interp(ranks + np.array([[-rows], [0], [rows]]), below, x)
    # Beside a hole in the sample, the window on the near side sets the width.
    radii = np.minimum((upper - lower) / 2, 3 * np.minimum(middle - lower, upper - middle))
    # A window whose width changed abruptly would leave a dent.
    radii = np.convolve(np.pad(np.minimum(radii, reach), 6, "edge"), np.hanning(13) / 6, "valid")
    nodes = np.union1d(x, np.clip(np.r_[middle - radii, middle + radii], x[0], x[-1]))
    x, below = nodes, np.interp(nodes, x, below)
    radii = np.minimum(np.interp(x, middle, radii), np.minimum(x - x[0], x[-1] - x))
    # Two moving averages make a triangular kernel.
    shares = _moving_average(x, _moving_average(x, below / below[-1], radii / 2), radii / 2)
    return x, below[-1] * np.maximum.accumulate(shares)


def _moving_average(x: Array, y: Array, radii: Array) -> Array:
    """Of a rising broken line. Its integral starts in the middle, safe from wild nodes."""
    areas, middle = np.diff(x) * (y[1:] + y[:-1]) / 2, np.searchsorted(y, 0.5)
    integral = np.r_[-np.cumsum(areas[:middle][::-1])[::-1], 0, np.cumsum(areas[middle:])]
    ends = x + np.outer([-1, 1], radii)
    at, heights = np.maximum(np.searchsorted(x, ends) - 1, 0), np.interp(ends, x, y)
    upto = integral[at] + (ends - x[at]) * (y[at] + heights) / 2
    return np.fmin(np.fmax((upto[1] - upto[0]) / (ends[1] - ends[0]), heights[0]), heights[1])
