"""The L2 criterion on the line. Each reference is evaluated once, for all of its candidates."""

from collections.abc import Callable, Iterator

import numpy as np

from pmhist.laws.base import Law
from pmhist.laws.reweighted import cell_edges, cell_heights
from pmhist.laws.weight import Weight
from pmhist.numerics.arrays import Array, Indices, subdivide
from pmhist.selection.candidate_set import CandidateSet
from pmhist.selection.problem import SelectionProblem

# From a candidate, its heights and the held-out rows: the integral of f**2, and w at the rows.
type Scorer = Callable[[np.integer, Array, Array], tuple[float, Array]]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


def squared_errors(problem: SelectionProblem) -> Iterator[Array]:
    """For each split, every candidate's ``integral(f**2) - 2 * mean(f(held-out rows))``."""
    for candidates, splits, counts in CandidateSet.for_splits(problem):
        scores = np.empty((len(splits), candidates.cells.size))
        for column, reference in enumerate(candidates.references):
            own = np.flatnonzero(candidates.which == column)
            scorer = (_smooth_scorer if candidates.smooth else _step_scorer)(candidates, own)
            for score, split, counted in zip(scores, splits, counts, strict=True):
                held, total = split.held_out, split.training.total
                masses = held.counts * reference.pdf(held.values) / held.total
                at = reference.cdf(held.values) if candidates.smooth else held.values
                for k in own:
                    heights = cell_heights(counted[candidates.span(k)], total, candidates.cells[k])
                    square, weights = scorer(k, heights, at)
                    score[k] = square - 2 * masses @ weights
        yield from scores


def _smooth_scorer(candidates: CandidateSet, own: Indices) -> Scorer:
    reference = candidates.references[candidates.which[own[0]]]
    cuts = cell_edges(reference, 8 * int(candidates.cells[own].max()))
    x, squares = _quadrature(reference, cuts)
    u = reference.cdf(x)

    def score(_: np.integer, heights: Array, levels: Array) -> tuple[float, Array]:
        weight = Weight(heights[None], True)
        return weight.pdf(u) ** 2 @ squares, weight.pdf(levels)

    return score


def _step_scorer(candidates: CandidateSet, own: Indices) -> Scorer:
    reference = candidates.references[candidates.which[own[0]]]
    x, squares = _quadrature(reference, candidates.upper_edges[np.isin(candidates.owner, own)])
    running = np.append(0, squares.cumsum())

    def score(k: np.integer, heights: Array, values: Array) -> tuple[float, Array]:
        edges = candidates.upper_edges[candidates.span(k)]
        in_cells = np.diff(running[x.searchsorted(edges)], prepend=0)
        return float(heights**2 @ in_cells), heights[edges.searchsorted(values)]

    return score


def _quadrature(reference: Law, cuts: Array) -> tuple[Array, Array]:
    """Gauss's nodes between the cuts, and what each adds to the integral of the square."""
    knots = np.unique(np.r_[reference.landmarks, reference.breaks, cuts[np.isfinite(cuts)]])
    left, right = subdivide(knots[:-1], knots[1:], 1 + 256 // knots.size)
    half = (right - left)[:, None] / 2
    x = (left[:, None] + half * (_NODES + 1)).ravel()
    g = np.nan_to_num(reference.pdf(x), posinf=0)
    return x, (half * _WEIGHTS).ravel() * g * g
