"""The cells and bands of `Learned`: everything about them that no parameter moves.

They lie along the normal score ``t``. Positions are counted in cells from the left end. The inner
cells are equally wide, and the two outer ones each hold a whole exponential tail.
"""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from numpy.polynomial import laguerre, legendre

from pmhist.numerics import spline
from pmhist.numerics.arrays import Array

#: The number of coarse weights through which predictors change the shape.
BANDS = 14
# In normal scores: the cells reach one row in three million, and the bands one in 4,000.
_CELLS_REACH, _BANDS_REACH = 5.0, 3.5
# The tails fall by a factor e over one cell's width. Wider cells could make the mean infinite.
_WIDEST_CELL = 1 / 3


@dataclass(frozen=True)
class Lattice:
    """An even number of cells, and ``bands`` runs of them about the centre."""

    cells: int
    bands: int

    @property
    def step(self) -> float:
        """The width of an inner cell, in normal scores."""
        return min(2 * _CELLS_REACH / self.cells, _WIDEST_CELL)

    @property
    def span(self) -> int:
        """The number of cells in a band."""
        return round(2 * _BANDS_REACH / BANDS / self.step)

    @property
    def first(self) -> int:
        """The cell at which the bands begin. Their spline is flat outside them."""
        return (self.cells - self.span * self.bands) // 2

    @property
    def cell_scores(self) -> Array:
        return self.step * (np.arange(self.cells) - (self.cells - 1) / 2)

    @property
    def band_scores(self) -> Array:
        return self.step * self.span * (np.arange(self.bands) - (self.bands - 1) / 2)

    def band_position(self, cell: Any, xp: ModuleType) -> tuple[Any, Any, Any]:
        """The band of a cell, the fraction of it at which the cell begins, and its share of it."""
        past = cell - self.first
        band = xp.clip(past // self.span, 0, self.bands - 1)
        inside = (past >= 0) & (past < self.span * self.bands)
        return band, xp.clip(past / self.span - band, 0, 1), inside / self.span

    @cached_property
    def quadrature(self) -> tuple[Array, Array, Array]:
        """The scores of the nodes, and matrices from masses to nodes and from nodes to bands.

        ``(masses @ to_nodes * h(scores)) @ to_bands`` integrates ``h`` against each band.
        """
        cell, fraction, weight, position = self._nodes
        band, start, share = self.band_position(cell, np)
        to_nodes = weight * _shares(cell, fraction, self.cells).T
        to_bands = _shares(band, start + share * fraction, self.bands)
        return self.step * (position - self.cells / 2), np.ascontiguousarray(to_nodes), to_bands

    @cached_property
    def to_totals(self) -> Array:
        """The matrix from masses to the mass under each band."""
        return self.quadrature[1] @ self.quadrature[2]

    @cached_property
    def to_cumulative(self) -> Array:
        """The matrix from masses to the mass left of each cell under each band, flattened."""
        _, to_nodes, to_bands = self.quadrature
        before = self._nodes[0][:, None] < np.arange(self.cells)
        return to_nodes @ (before[..., None] * to_bands[:, None]).reshape(len(before), -1)

    @cached_property
    def node_table(self) -> Array:
        """`quadrature` in little room: scores, cells, three shares of masses, and the bands'."""
        (cell, fraction, weight, _), (scores, _, to_bands) = self._nodes, self.quadrature
        table = np.vstack([scores, cell, weight * np.array(spline.basis(fraction)), to_bands.T])
        return np.ascontiguousarray(table)

    @cached_property
    def _nodes(self) -> tuple[Any, Array, Array, Array]:
        """Cells, fractions of them, weights and positions: Gauss's rules, Laguerre's for tails."""
        points, weights = legendre.leggauss(3)
        depths, tail_weights = laguerre.laggauss(24)
        inner, last = np.repeat(np.arange(1, self.cells - 1), 3), self.cells - 1
        fraction = np.resize((points + 1) / 2, inner.size)
        return (
            np.r_[[0] * depths.size, inner, [last] * depths.size],
            np.r_[np.exp(-depths), fraction, -np.expm1(-depths)],
            np.r_[tail_weights, np.resize(weights / 2, inner.size), tail_weights],
            np.r_[1 - depths, inner + fraction, last + depths],
        )


def _shares(index: Any, fraction: Array, count: int) -> Array:
    """A row for each point, with the share of each of ``count`` heights in their spline."""
    pairs = zip(spline.neighbours(index, count, np), spline.basis(fraction), strict=True)
    return np.sum([np.eye(count)[each] * share[:, None] for each, share in pairs], axis=0)
