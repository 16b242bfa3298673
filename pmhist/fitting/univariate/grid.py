"""A few hundred cells that follow the sample, on which every candidate is fitted and scored.

Cells live on the axis ``u = asinh((x - centre) / scale)``, centred where the sample is densest.
That axis is linear through a peak and logarithmic in the tails, so neither a wild value nor an
infinite peak costs more than a few cells.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmhist.numerics.arrays import Array, kernel
from pmhist.sample.ties.curve import Curve

_MOST_CELLS = 700
_PROBES = 8
# Edges and counts are rounded. A sample in other units then gives the very same grid, and no
# iteration that follows can blow a difference in the last bit up into a different fit.
_GRAIN = 2.0**-28


@dataclass(frozen=True)
class Grid:
    """Counts between ``edges`` in ``u``. The cells in ``inner`` span the sample.

    ``bounds`` and ``zero`` are in standard units, ``(x - centre) / scale``.
    """

    centre: float
    scale: float
    edges: Array
    counts: Array
    inner: slice
    bounds: tuple[float, float]
    zero: float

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


def lay_grid(curve: Curve, bounds: tuple[float, float]) -> Grid:
    """Bisect the sample's range until each cell is small and even, then add empty cells outside."""
    curve = Curve(curve.origin, curve.x, curve.below / curve.dispersion)
    centre, scale = _densest(curve)
    walls = np.array([bounds[0], 0.0, bounds[1]]) - curve.origin
    low, high = _ends(curve, walls)
    u = np.arcsinh((curve.x - centre) / scale)
    marks = np.arcsinh((np.r_[walls, low, high] - centre) / scale)
    # Rounded away from the centre, so that the sample stays inside.
    floor, zero, ceiling, first, last = np.sign(marks) * np.ceil(np.abs(marks) / _GRAIN) * _GRAIN
    inner = _bisect(u, curve.below, first, last, curve.size / min(10 * curve.size**0.3, 150))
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


def _densest(curve: Curve) -> tuple[float, float]:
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


def _ends(curve: Curve, walls: Array) -> tuple[float, float]:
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


@kernel
def _bisect(u: Array, below: Array, low: float, high: float, rows_per_cell: float) -> Array:
    """Halve cells, coarsest first, until none asks for it and neighbours differ by one halving."""
    edges, spare = np.empty(2 * _MOST_CELLS + 1), np.empty(2 * _MOST_CELLS + 1)
    settled, spare_settled = np.zeros(edges.size), np.zeros(edges.size)
    # An uneven first cut keeps later ones off the values of a symmetric lattice.
    edges[0], edges[1], edges[2] = low, low + 0.4871 * (high - low), high
    cells = 2
    for _ in range(60):
        made = 0
        for k in range(cells):
            start, width = edges[k], edges[k + 1] - edges[k]
            split = (k > 0 and width > 2.9 * (start - edges[k - 1])) or (
                k + 1 < cells and width > 2.9 * (edges[k + 2] - edges[k + 1])
            )
            if not (split or settled[k]):
                split = _is_coarse(u, below, start, width, rows_per_cell)
            split = split and width > 1e-11 * (1 + abs(start))
            spare[made], spare_settled[made] = start, not split
            made += 1
            if split:
                spare[made], spare_settled[made] = start + width / 2, 0
                made += 1
        spare[made] = high
        edges, spare, settled, spare_settled = spare, edges, spare_settled, settled
        done, cells = made == cells or made > _MOST_CELLS, made
        if done:
            break
    return edges[: cells + 1]


@kernel
def _is_coarse(u: Array, below: Array, start: float, width: float, rows_per_cell: float) -> bool:
    """Whether a cell is too full or too wide for its place, or hides more than a gentle slope."""
    first = _rows_below(u, below, start)
    last = _rows_below(u, below, start + width)
    count = last - first
    room = min(rows_per_cell, 0.5 * min(first, below[-1] - last))
    if count > 2.0001 + room or (count > 0.3 and width > 0.5) or width > 4:
        return True
    if count < 4:
        return False
    mean, squares, slope = count / _PROBES, 0.0, 0.0
    for probe in range(_PROBES):
        upto = _rows_below(u, below, start + width * (probe + 1) / _PROBES)
        squares += (upto - first - mean) ** 2
        slope += (upto - first - mean) * (probe - (_PROBES - 1) / 2)
        first = upto
    trend = slope**2 * 12 / (_PROBES**3 - _PROBES)
    # A cell's middle stands for all of it, so its slope must be slighter the more rows it holds.
    return squares - trend > 22.1 * mean or trend > mean * max(
        9.1, min(0.02 * count, 0.5 * count**0.5)
    )


@kernel
def _rows_below(u: Array, below: Array, point: float) -> float:
    left, right = 0, u.size - 1
    if point <= u[left] or point >= u[right]:
        return 0.0 if point <= u[left] else below[right]
    while right - left > 1:
        middle = (left + right) // 2
        if u[middle] < point:
            left = middle
        else:
            right = middle
    return below[left] + (below[right] - below[left]) * (point - u[left]) / (u[right] - u[left])
