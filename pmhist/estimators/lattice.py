"""The fine grid that all shifted histograms of one width share, and counting on it."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pmhist.estimators.window import Window
from pmhist.laws.reweighted import share_rows
from pmhist.numerics import spline
from pmhist.numerics.arrays import Array, Indices
from pmhist.sample.rows import Sample

MOST_SHIFTS = 100_000
MOST_PIECES = 10_000_000
_WINDOW = 1 << 17


class Counts(NamedTuple):
    """The occupied pieces of a lattice, in order, and the rows in each."""

    keys: Indices
    rows: Array

    @classmethod
    def gather(cls, *parts: tuple[Indices, Array]) -> "Counts":
        """Add up rows by key."""
        keys, rows = map(np.concatenate, zip(*parts, strict=True))
        distinct, position = np.unique(keys[rows > 0], return_inverse=True)
        check_pieces(distinct.size)
        return cls(distinct, np.bincount(position, rows[rows > 0]).astype(np.float64))


NO_COUNTS = Counts(np.empty(0, np.intp), np.empty(0))


def check_pieces(pieces: float) -> None:
    """Refuse an estimate too large to hold."""
    if pieces > MOST_PIECES:
        raise ValueError(
            f"The estimate needs more than the limit of {MOST_PIECES:,} pieces (occupied cells "
            "times shifts). Use a larger width or fewer shifts."
        )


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

    def check_reach(self, low: float, high: float) -> None:
        """Refuse rows so far out that floats cannot tell one cell from the next."""
        limit = min(2.0**48, 2.0**61 / self.shifts)
        if max(-low, high, abs(self.origin)) > limit * self.width:
            raise ValueError(
                f"The sample reaches past the limit of {limit:.1e} widths of {self.width:g} from "
                "zero. Use a larger width, subtract an offset, remove wild values, or use "
                "pmhist.fit."
            )

    def count(self, sample: Sample, *, smooth: bool) -> Counts:
        """Count in one pass; ``smooth`` shares each row among three equal pieces.

        Rows in a window over the bulk go to an array, and the few beyond it to sorted keys.
        """
        self.check_reach(sample.low, sample.high)
        first, last = self.keys(np.array([sample.low, sample.high]))
        spills = last - first > _WINDOW
        if spills:
            (middle,) = self.keys(np.median(sample.rows(about=1000)[0], keepdims=True))
            first, last = middle - _WINDOW // 2, middle + _WINDOW // 2
        ends = np.array([first, last + 1])
        cells = first // self.shifts - 2, last // self.shifts + 3
        keys = np.arange(cells[0] * self.shifts, cells[1] * self.shifts + 1)
        window = Window.of(self.edges(keys), self.offsets, self.width, self.origin)
        inside = self.edges(ends) if spills else None
        dense, sparse = sample.fold(partial(self._count_block, window, inside, smooth), _merge)
        return Counts.gather((keys[:-1], dense), sparse)

    def _count_block(
        self,
        window: Window,
        inside: Array | None,
        smooth: bool,
        values: Array,
        weights: Array | None,
    ) -> tuple[Array, Counts]:
        sparse = NO_COUNTS
        if inside is not None:
            far = (values < inside[0]) | (values >= inside[1])
            rows = np.ones(np.count_nonzero(far)) if weights is None else weights[far]
            sparse = self._count_far(values[far], rows, smooth)
            values, weights = values[~far], None if weights is None else weights[~far]
        if not smooth:
            return window.count(values, weights), sparse
        low, high = window.edges[[0, -1]]
        weights = np.ones(values.size) if weights is None else weights
        return share_rows((values - low) / (high - low), weights, window.edges.size - 1), sparse

    def _count_far(self, values: Array, rows: Array, smooth: bool) -> Counts:
        keys = self.keys(values)
        if not smooth:
            return Counts.gather((keys, rows))
        shares = spline.basis(np.minimum((values - self.edges(keys)) * self.shifts / self.width, 1))
        return Counts.gather(
            *((keys + step - 1, rows * share) for step, share in enumerate(shares))
        )


def _merge(one: tuple[Array, Counts], other: tuple[Array, Counts]) -> tuple[Array, Counts]:
    return one[0] + other[0], Counts.gather(one[1], other[1]) if other[1].keys.size else one[1]
