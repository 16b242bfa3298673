"""Many modified histograms on the line, side by side in flat arrays.

Building hundreds of them one `Law` at a time would take longer than all the rest of a selection.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any, Self

import numpy as np

from pmhist.density.base import Tally
from pmhist.laws.base import Law
from pmhist.laws.reweighted import cell_heights, share_rows
from pmhist.laws.weight import Weight
from pmhist.numerics import spline
from pmhist.numerics.arrays import Array, Indices
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.problem import SelectionProblem, Split


@dataclass(frozen=True, eq=False)
class CandidateSet:
    """Candidate ``k`` has ``cells[k]`` cells on ``references[which[k]]``.

    Arrays over cells hold those of all candidates end to end, each candidate's from ``starts[k]``.
    """

    references: tuple[Law, ...]
    which: Indices
    cells: Indices
    smooth: bool

    @classmethod
    def of(cls, fitted: Sequence[Any], cells: Sequence[Any], smooth: bool) -> Self:
        """A finished estimate takes part as a reference with one cell."""
        laws = [one.law if isinstance(one, Tally) else one for one in fitted]
        position = {law: index for index, law in enumerate(dict.fromkeys(laws))}
        which, counts = np.array([position[law] for law in laws]), [n or 1 for n in cells]
        return cls(tuple(position), which, np.array(counts), smooth)

    @classmethod
    def for_splits(
        cls, problem: SelectionProblem
    ) -> Iterator[tuple[Self, list[Split], list[Array]]]:
        """Each run of splits with the same references: its candidates, and their heights."""
        for fitted, group in groupby(problem.splits(), attrgetter("fitted")):
            splits = list(group)
            candidates = cls.of(fitted, splits[0].cells, problem.smooth)
            rows = [split.training.counts for split in splits]
            counts = candidates.counts(splits[0].training.values, rows)
            yield candidates, splits, [*map(candidates.heights, counts, map(np.sum, rows))]

    @cached_property
    def starts(self) -> Indices:
        return np.append(0, np.cumsum(self.cells))

    @cached_property
    def owner(self) -> Indices:
        """The candidate that each cell belongs to."""
        return np.repeat(np.arange(self.cells.size), self.cells)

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

    def heights(self, counts: Array, total: float) -> Array:
        """The height of every cell, from its count among so many rows."""
        cells = self.cells[self.owner]
        return np.where(cells > 1, cell_heights(counts, total, cells), 1)

    def table(self, heights: Array) -> Array:
        """A row a cell: ``w``'s coefficients of 1, t and t**2, the mass before it, and log w(0)."""
        # All candidates at once. A `Weight` for each number of cells makes `fit` a fifth slower.
        cells, first = self.cells[self.owner], self.starts[self.owner]
        around = (heights[first + i] for i in spline.neighbours(self.rank, cells, np))
        a, b, c = spline.power_form(*around) if self.smooth else (heights, 0 * cells, 0 * cells)
        masses = (a + b / 2 + c / 3) / cells
        before = np.cumsum(masses) - masses
        return np.column_stack([a, b, c, before - before[first], np.log(a)])

    def weight_at(self, candidate: np.integer, heights: Array, x: Array, u: Array) -> Array:
        """A candidate's ``w`` at points ``x``, where its reference's cdf is ``u``."""
        own = self.span(candidate)
        if self.smooth:
            return Weight(heights[None, own], True).pdf(u)
        return heights[own][self.upper_edges[own].searchsorted(x)]

    def leave_one_out(self, rows: ValueCounts) -> Array:
        """Each candidate's mean of ``-log f(x_i)``, with row ``i`` taken out of the counts."""
        (counts,) = self.counts(rows.values, [rows.counts])
        one_row = np.minimum(rows.counts, 1) if rows.rows is None else rows.counts / rows.rows
        scores = np.empty(self.cells.size)
        for column, reference in enumerate(self.references):
            log_g, u = reference.logpdf(rows.values), reference.cdf(rows.values)
            for k in np.flatnonzero(self.which == column):
                own = _self_overlap(u, self.cells[k]) if self.smooth else 1
                others = self.weight_at(k, counts, rows.values, u) - own * one_row
                heights = cell_heights(others, rows.total - one_row, self.cells[k])
                scores[k] = -(rows.counts @ (log_g + np.log(heights))) / rows.total
        return scores

    def span(self, candidate: np.integer) -> slice:
        """Where a candidate lies in arrays over cells."""
        return slice(self.starts[candidate], self.starts[candidate + 1])


def _self_overlap(u: Array, cells: int) -> Array:
    """How much of its own smooth count a row reads back; at an end, two of its cells are one."""
    cell, t = spline.cell_position(u, cells, np)
    before, _, after = spline.basis(t)
    before, after = before * (cell > 0), after * (cell < cells - 1)
    return before**2 + (1 - before - after) ** 2 + after**2
