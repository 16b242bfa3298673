"""The L2 criterion on the line. Each reference is evaluated once, for all of its candidates."""

from collections.abc import Iterator

import numpy as np

from pmhist.laws.base import Law
from pmhist.laws.reweighted import cell_edges
from pmhist.numerics.arrays import Array, Indices, subdivide
from pmhist.selection.candidate_set import CandidateSet
from pmhist.selection.problem import SelectionProblem

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


def squared_errors(problem: SelectionProblem) -> Iterator[Array]:
    """For each split, every candidate's ``integral(f**2) - 2 * mean(f(held-out rows))``."""
    for candidates, splits, heights in CandidateSet.for_splits(problem):
        scores = np.empty((len(splits), candidates.cells.size))
        for column, reference in enumerate(candidates.references):
            own = np.flatnonzero(candidates.which == column)
            scores[:, own] = _squares(candidates, own, heights)
            for score, split, each in zip(scores, splits, heights, strict=True):
                x, held = split.held_out.values, split.held_out
                masses, u = held.counts * reference.pdf(x) / held.total, reference.cdf(x)
                score[own] -= [2 * masses @ candidates.weight_at(k, each, x, u) for k in own]
        yield from scores


def _squares(candidates: CandidateSet, own: Indices, heights: list[Array]) -> Array:
    """The integral of ``f**2`` for each split's heights, and each candidate on one reference."""
    reference = candidates.references[candidates.which[own[0]]]
    if candidates.smooth:
        cuts = cell_edges(reference, 8 * int(candidates.cells[own].max()))
        x, squares = _quadrature(reference, cuts)
        u = reference.cdf(x)
        weights = (candidates.weight_at(k, each, x, u) for each in heights for k in own)
        return np.reshape([w * w @ squares for w in weights], (-1, own.size))
    cells = np.isin(candidates.owner, own)
    x, squares = _quadrature(reference, candidates.upper_edges[cells])
    below = np.append(0, squares.cumsum())[x.searchsorted(candidates.upper_edges[cells])]
    in_cells = below - np.where(candidates.rank[cells], np.roll(below, 1), 0)
    firsts = np.flatnonzero(candidates.rank[cells] == 0)
    return np.add.reduceat(np.array(heights)[:, cells] ** 2 * in_cells, firsts, axis=1)


def _quadrature(reference: Law, cuts: Array) -> tuple[Array, Array]:
    """Gauss's nodes between the cuts, and what each adds to the integral of the square."""
    knots = np.unique(np.r_[reference.landmarks, reference.breaks, cuts[np.isfinite(cuts)]])
    left, right = subdivide(knots[:-1], knots[1:], 1 + 256 // knots.size)
    half = (right - left)[:, None] / 2
    x = (left[:, None] + half * (_NODES + 1)).ravel()
    g = np.nan_to_num(reference.pdf(x), posinf=0)
    return x, (half * _WEIGHTS).ravel() * g * g
