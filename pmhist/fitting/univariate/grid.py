"""A few hundred cells that follow the sample, on which every candidate is fitted and scored.

Cells live on the axis ``u = asinh((x - centre) / scale)``, centred where the sample is densest.
That axis is linear through a peak and logarithmic in the tails, so neither a wild value nor an
infinite peak costs more than a few cells.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pmhist.fitting.univariate.censored_counts import CensoredCounts
from pmhist.numerics.arrays import Array
from pmhist.sample.ties.curve import EmpiricalCDF

_MOST_CELLS = 700
# Where the first cut goes. An uneven one keeps later ones off the values of a symmetric lattice.
_CUT = 0.4871
# Each cell is looked at in eight parts.
_PROBES, _TREND = np.linspace(0, 1, 9), (np.arange(8) - 3.5) / np.sqrt(42)
# Edges and counts are rounded. A sample in other units then gives the very same grid, and no
# iteration that follows can blow a difference in the last bit up into a different fit.
_GRAIN = 2.0**-28


@dataclass(frozen=True)
class Grid:
    """Counts between ``edges`` in ``u``. The cells in ``inner`` span the sample.

    ``bounds`` and ``zero`` are in standard units, ``(x - centre) / scale``. If some rows are
    ``censored``, the counts hold a guess at where those lie.
    """

    centre: float
    scale: float
    edges: Array
    counts: Array
    inner: slice
    bounds: tuple[float, float]
    zero: float
    censored: CensoredCounts | None = None

    @cached_property
    def size(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def u(self) -> Array:
        """The middle of each cell."""
        return (self.edges[:-1] + self.edges[1:]) / 2

    @cached_property
    def y(self) -> Array:
        """The middle of each cell in standard units."""
        return np.sinh(self.u)

    @cached_property
    def log_widths(self) -> Array:
        """Of each cell in standard units."""
        return np.log(np.diff(self.edges) * np.cosh(self.u))

    @cached_property
    def ends(self) -> tuple[float, float]:
        """Where the support would end, in standard units, if it ended at the sample."""
        return np.sinh(self.edges[self.inner.start]), np.sinh(self.edges[self.inner.stop])

    @cached_property
    def levels(self) -> Array:
        """The share of the sample below the middle of each cell."""
        return (np.cumsum(self.counts) - self.counts / 2) / self.size

    def quantiles(self, levels: list[float]) -> Array:
        """In standard units."""
        return np.sinh(
            np.interp(levels, np.append(0, np.cumsum(self.counts)) / self.size, self.edges)
        )


def lay_grid(
    curve: EmpiricalCDF, bounds: tuple[float, float], shift: float = 0.0, fineness: float = 1.0
) -> Grid:
    """Bisect the sample's range until each cell is small and even, then add empty cells outside.

    A ``shift`` from 0 to 1 moves all the edges, and ``fineness`` divides the rows in a full cell.
    """
    curve = EmpiricalCDF(curve.origin, curve.x, curve.below / curve.dispersion)
    centre, scale = _densest(curve)
    walls = np.array([bounds[0], 0.0, bounds[1]]) - curve.origin
    low, high = _ends(curve, walls)
    u = np.arcsinh((curve.x - centre) / scale)
    marks = np.arcsinh((np.r_[walls, low, high] - centre) / scale)
    # Rounded away from the centre, so that the sample stays inside.
    floor, zero, ceiling, first, last = np.sign(marks) * np.ceil(np.abs(marks) / _GRAIN) * _GRAIN
    inner = _bisect(
        u,
        curve.below,
        np.array([first, first + _CUT / 2**shift * (last - first), last]),
        curve.size / fineness / min(10 * curve.size**0.3, 150),
    )
    bulk = np.ceil(
        np.arcsinh(np.ptp(curve.at_rank([0.02 * curve.size, 0.98 * curve.size])) / scale)
    )
    before = -_outwards(-first, inner[1] - first, -floor, max(-first, bulk) + 3)[::-1]
    after = _outwards(last, last - inner[-2], ceiling, max(last, bulk) + 3)
    below = np.interp(inner[1:-1], u, curve.below)
    below = np.r_[np.zeros(before.size + 1), below, np.full(after.size + 1, curve.size)]
    return Grid(
        curve.origin + centre,
        scale,
        np.r_[before, inner, after],
        np.diff(np.round(below * 2**14) / 2**14),
        slice(before.size, before.size + inner.size - 1),
        (np.sinh(floor), np.sinh(ceiling)),
        np.sinh(zero),
    )


def _densest(curve: EmpiricalCDF) -> tuple[float, float]:
    """The median and width of the shortest interval that holds a few per cent of the sample."""
    window = min(0.04 + 6 / curve.size, 0.75) * curve.size
    starts = np.linspace(0.003, 0.998, 97) * (curve.size - window)
    lows, highs = curve.at_rank(starts), curve.at_rank(starts + window)
    # The tilt settles exact ties, as on a lattice, the same way in any units.
    best = np.argmin((highs - lows) * (1 + 1e-3 * starts / curve.size))
    # The median finds a pole in the interval, around which floats are then at their finest. It is
    # a mean of two rows, since no row may be saved, and must survive adding the origin back.
    middle = curve.at_rank(starts[best] + window / 2 + np.array([-0.51, 0.51])) @ [0.4871, 0.5129]
    centre = (curve.origin + float(middle)) - curve.origin
    span = curve.x[-1] - curve.x[0]
    return centre, max(highs[best] - lows[best], 1e-13 * abs(centre), 1e-303 * span)


def _ends(curve: EmpiricalCDF, walls: Array) -> tuple[float, float]:
    """One spacing beyond each extreme row, or a bound or zero if that is about as near."""
    rank = min(3.5, curve.size)
    inside, median = curve.at_rank([rank, curve.size - rank]), curve.at_rank(curve.size / 2)
    ends = []
    for side, extreme, inward in zip((-1, 1), curve.x[[0, -1]], inside, strict=True):
        gap = max(abs(extreme - inward) / 3, 1e-9 * abs(extreme - median))
        near = [wall for wall in walls if 0 <= side * (wall - extreme) < 4.01 * gap]
        ends.append(min(near, key=lambda wall: side * wall, default=extreme + side * gap))
    return ends[0], ends[1]


def _outwards(start: float, width: float, bound: float, reach: float) -> Array:
    """Edges of growing cells from ``start`` up to a bound or, without one, past ``reach``."""
    stop = reach if np.isinf(bound) else bound
    if stop <= start:
        return np.empty(0)
    width = min(width, 0.15) / 2
    cells = int(np.log1p(0.4 * (stop - start) / width) / np.log(1.4)) + 1
    growth = np.cumsum(1.4 ** np.arange(cells))
    return stop - (stop - start) * (1 - growth / growth[-1])


def _bisect(u: Array, below: Array, edges: Array, rows_per_cell: float) -> Array:
    """Halve cells, coarsest first, until none asks for it and neighbours differ by one halving."""
    while edges.size <= _MOST_CELLS:
        starts, widths = edges[:-1], np.diff(edges)
        split = _is_coarse(u, below, starts, widths, rows_per_cell)
        split[1:] |= widths[1:] > 2.9 * widths[:-1]
        split[:-1] |= widths[:-1] > 2.9 * widths[1:]
        split &= widths > 1e-11 * (1 + np.abs(starts))
        if not split.any():
            break
        edges = np.sort(np.append(edges, (starts + widths / 2)[split]))
    return edges


def _is_coarse(
    u: Array, below: Array, starts: Array, widths: Array, rows_per_cell: float
) -> NDArray[np.bool_]:
    """Which cells are too full or too wide for their place, or hide more than a gentle slope."""
    ranks = np.interp(starts[:, None] + np.outer(widths, _PROBES), u, below)
    counts, parts = ranks[:, -1] - ranks[:, 0], np.diff(ranks)
    room = np.minimum(rows_per_cell, np.minimum(ranks[:, 0], below[-1] - ranks[:, -1]) / 2)
    is_large = (counts > 2.0001 + room) | (widths > np.where(counts > 0.3, 0.5, 4))
    # Pearson's chi-square of the parts, split into a linear trend and the rest.
    residuals = (parts - counts[:, None] / 8) / np.sqrt(counts[:, None] / 8)
    trend = (residuals @ _TREND) ** 2
    is_rough = (residuals**2).sum(axis=1) - trend > 22.1
    # A cell's middle stands for all of it, so its slope must be slighter the more rows it holds.
    is_steep = trend > np.maximum(9.1, np.minimum(0.02 * counts, np.sqrt(counts) / 2))
    return is_large | ((counts >= 4) & (is_rough | is_steep))
