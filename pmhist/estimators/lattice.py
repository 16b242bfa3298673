"""The fine grid that all shifted histograms of one width share, and counting on it."""

from dataclasses import dataclass

import numpy as np

from pmhist.estimators.window import Window
from pmhist.laws.joint.cells import CellCounts, Taps
from pmhist.laws.reweighted import share_rows
from pmhist.numerics import spline
from pmhist.numerics.arrays import Array, Indices
from pmhist.sample.rows import Sample
from pmhist.sample.stats import without

MOST_SHIFTS = 100_000
_WINDOW = 1 << 17


@dataclass(frozen=True, eq=False)
class Lattice:
    """The union of grids with one ``width``, moved by increasing ``offsets`` in [0, 1) widths.

    Piece ``key`` is ``[edges(key), edges(key + 1))``, and any ``shifts`` consecutive pieces make
    one cell of one grid.
    """

    record = "lattice"
    origin: float
    width: float
    offsets: Array

    @property
    def shifts(self) -> int:
        return self.offsets.size

    def edges(self, keys: Indices) -> Array:
        """The left edges of these pieces."""
        cell, shift = np.divmod(keys, self.shifts)
        return self.origin + (cell + self.offsets[shift]) * self.width

    def keys(self, x: Array) -> Indices:
        """The pieces that hold these points."""
        position = (x - self.origin) / self.width
        cell = np.floor(position)
        keys = cell.astype(np.intp) * self.shifts - 1
        keys += np.searchsorted(self.offsets, position - cell, side="right")
        # Rounding can misplace a point at an edge; the edges themselves have the last word.
        while (step := (x >= self.edges(keys + 1)).astype(np.intp) - (x < self.edges(keys))).any():
            keys += step
        return keys

    def count(self, sample: Sample, *, smooth: bool) -> CellCounts:
        """The rows in each occupied piece; ``smooth`` shares each among three equal pieces.

        Rows in a window over the bulk go to an array, and the few beyond it to sorted keys.
        """
        limit = min(2.0**48, 2.0**61 / self.shifts)
        if max(-sample.low, sample.high, abs(self.origin)) > limit * self.width:
            raise ValueError(
                f"The sample reaches past the limit of {limit:.1e} widths of {self.width:g} from "
                "zero. Use a larger width, subtract an offset, remove wild values, or use "
                "pmhist.fit."
            )
        first, last = self.keys(np.array([sample.low, sample.high]))
        if spills := last - first > _WINDOW:
            (middle,) = self.keys(np.median(sample.rows(about=1000)[0], keepdims=True))
            first, last = middle - _WINDOW // 2, middle + _WINDOW // 2
        low, high = self.edges(np.array([first, last + 1]))
        cells = first // self.shifts - 2, last // self.shifts + 3
        keys = np.arange(cells[0] * self.shifts, cells[1] * self.shifts + 1)
        edges = self.edges(keys)
        window = Window.of(edges, self.offsets, self.width, self.origin)
        nothing = CellCounts(keys[None, :0], np.empty(0))

        def count_block(values: Array, weights: Array | None) -> tuple[Array, CellCounts]:
            far = nothing
            if spills:
                is_far = (values < low) | (values >= high)
                far = self._count_far(*without(~is_far, values, weights), smooth)
                values, weights = without(is_far, values, weights)
            if smooth:
                return share_rows((values - edges[0]) / np.ptp(edges), weights, keys.size - 1), far
            return window.count(values, weights), far

        bulk, far = sample.fold(count_block, lambda a, b: (a[0] + b[0], a[1] + b[1]))
        return CellCounts(keys[None, :-1], bulk) + far

    def _count_far(self, values: Array, weights: Array | None, smooth: bool) -> CellCounts:
        keys = self.keys(values)
        taps: Taps = [(keys, 1.0)]
        if smooth:
            t = np.minimum((values - self.edges(keys)) * self.shifts / self.width, 1)
            taps = list(zip((keys - 1, keys, keys + 1), spline.basis(t), strict=True))
        return CellCounts.shared([taps], np.ones(keys.size) if weights is None else weights)
