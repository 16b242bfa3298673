"""Many modified histograms side by side in flat arrays, so that criteria score them at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmhist.laws.base import Law
from pmhist.laws.reweighted import cell_heights, share_rows
from pmhist.numerics import spline
from pmhist.numerics.arrays import Array, Indices
from pmhist.sample.value_counts import ValueCounts


@dataclass(frozen=True, eq=False)
class CandidateSet:
    """Candidate ``k`` has ``cells[k]`` cells on ``references[which[k]]``.

    Any finished estimate takes part as a reference with one cell. Arrays over cells hold those of
    all candidates end to end, each candidate's from ``starts[k]``.
    """

    references: tuple[Law, ...]
    which: Indices
    cells: Indices
    smooth: bool

    @classmethod
    def of(cls, pairs: Sequence[tuple[Law, int]], smooth: bool) -> "CandidateSet":
        """Line up ``(reference, cells)`` pairs."""
        references = tuple(dict.fromkeys(law for law, _ in pairs))
        position = {law: index for index, law in enumerate(references)}
        which = np.array([position[law] for law, _ in pairs], dtype=np.intp)
        return cls(references, which, np.array([cells for _, cells in pairs], np.intp), smooth)

    @property
    def size(self) -> int:
        return self.cells.size

    @cached_property
    def starts(self) -> Indices:
        return np.append(0, np.cumsum(self.cells))

    @cached_property
    def owner(self) -> Indices:
        """The candidate that each cell belongs to."""
        return np.repeat(np.arange(self.size), self.cells)

    @cached_property
    def rank(self) -> Indices:
        """The position of each cell within its candidate."""
        return np.arange(self.owner.size) - self.starts[self.owner]

    @cached_property
    def upper_edges(self) -> Array:
        """The right end of each cell; infinite for a candidate's last, and for smooth ones."""
        edges = np.full(self.owner.size, np.inf)
        levels = (self.rank + 1) / self.cells[self.owner]
        for index, reference in enumerate(() if self.smooth else self.references):
            inner = (self.which[self.owner] == index) & (levels < 1)
            distinct, position = np.unique(levels[inner], return_inverse=True)
            edges[inner] = reference.ppf(distinct)[position]
        return edges

    @cached_property
    def jumps(self) -> tuple[Array, Indices]:
        """The left ends of the cells in increasing order, and the cell that begins at each."""
        left_ends = np.where(self.rank, np.roll(self.upper_edges, 1), -np.inf)
        cells = np.argsort(left_ends, kind="stable")
        return left_ends[cells], cells

    def counts(self, values: Array, rows: Sequence[Array]) -> list[Array]:
        """The counts in every cell, for each of several ways to put rows on the same values."""
        if not self.smooth:
            below = np.searchsorted(values, self.upper_edges, side="right")
            totals = [np.append(0, np.cumsum(weights))[below] for weights in rows]
            return [total - np.where(self.rank, np.roll(total, 1), 0) for total in totals]
        counts = [np.full(self.owner.size, weights.sum()) for weights in rows]
        for index, reference in enumerate(self.references):
            divided = np.flatnonzero((self.which == index) & (self.cells > 1))
            u = reference.cdf(values) if divided.size else values
            for k in divided:
                for found, weights in zip(counts, rows, strict=True):
                    found[self.span(k)] = share_rows(u, weights, self.cells[k])
        return counts

    def span(self, candidate: int | np.integer) -> slice:
        """Where a candidate's cells lie in the arrays over cells."""
        return slice(self.starts[candidate], self.starts[candidate + 1])

    def polynomials(self, counts: Array, total: float) -> Array:
        """Each cell's weight as coefficients of 1, ``t`` and ``t**2``, one cell a row."""
        cells = self.cells[self.owner]
        heights = np.where(cells > 1, cell_heights(counts, total, cells), 1)
        if not self.smooth:
            return np.column_stack([heights, np.zeros((heights.size, 2))])
        around = (
            heights[self.starts[self.owner] + i] for i in spline.neighbours(self.rank, cells, np)
        )
        return np.column_stack(spline.power_form(*around))

    def locate(self, candidate: int | np.integer, x: Array, u: Array) -> tuple[Indices, Array]:
        """The candidate's cell at points ``x`` with ``u = G(x)``, and the fraction of it below."""
        if self.smooth:
            return spline.cell_position(u, self.cells[candidate], np)
        return np.searchsorted(self.upper_edges[self.span(candidate)], x), np.zeros(x.size)


@dataclass(frozen=True, eq=False)
class Trial:
    """A lineup fitted to the training rows of one split, and the rows held out from it."""

    lineup: CandidateSet
    polynomials: Array
    held_out: ValueCounts

    def weight(self, candidate: int | np.integer, x: Array, u: Array) -> Array:
        """The candidate's ``w`` at points ``x`` with ``u = G(x)``."""
        cell, t = self.lineup.locate(candidate, x, u)
        a, b, c = self.polynomials[self.lineup.span(candidate)].T
        return a[cell] + t * (b[cell] + t * c[cell])
