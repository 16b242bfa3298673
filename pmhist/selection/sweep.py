"""The supremum over Yatracos sets, by one sweep along the line.

A set ``{f_i > f_j}`` begins and ends where two candidates swap places in the order of their
densities. The sweep keeps that order by insertion sort, so its work is the number of crossings
rather than the number of pairs times the number of intervals. A candidate's discrepancy on a set
is the signed sum, over the set's end points, of its cdf less the empirical one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pmhist.laws.weight import Weight
from pmhist.numerics.arrays import Array, Indices, inline, kernel
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.candidate_set import CandidateSet
from pmhist.selection.mesh import TIE, Mesh
from pmhist.selection.one_reference import sums_over_sets

# With so many of the worst sets, a bound on a similar candidate is nearly always its score.
_WITNESSES = 32
# For few judged candidates among many on one reference, `sums_over_sets` beats the sweep.
_FEW, _MANY = 8, 64


@dataclass(frozen=True, eq=False)
class Sweep:
    """Candidates with their `CandidateSet.table` on one split, and the rows held out from it."""

    candidates: CandidateSet
    mesh: Mesh
    table: Array
    held_out: ValueCounts

    def discrepancies(self, formers: Indices, judged: Indices) -> tuple[Array, Indices]:
        """Each ``judged`` candidate's largest discrepancy on the sets between two ``formers``.

        Also returns the pairs whose sets are the worst for them. ``formers`` must be increasing.
        """
        candidates, mesh, held_out = self.candidates, self.mesh, self.held_out
        entries = np.column_stack([candidates.which, candidates.starts[:-1], candidates.cells])
        points, cells = candidates.jumps
        own = np.isin(candidates.owner[cells], formers)
        jumps = np.column_stack([formers.searchsorted(candidates.owner[cells[own]]), cells[own]])
        empirical = np.append(0, np.cumsum(held_out.counts)) / held_out.total
        if judged.size <= _FEW and formers.size > _MANY and self._cross_only_at_jumps:
            entered = cells[own]
            u = candidates.rank[entered] / candidates.cells[candidates.owner[entered]]
            observed = empirical[np.searchsorted(held_out.values, points[own], side="right")]
            weights = (Weight(self.table[None, candidates.span(k), 0], False) for k in judged)
            errors = (weight.cdf(u) - observed for weight in weights)
            logs = self.table[entered, 4]
            sums = np.dstack([sums_over_sets(formers.size, jumps[:, 0], logs, e) for e in errors])
        else:
            sums = np.zeros((formers.size, formers.size, judged.size))
            _sweep(
                mesh.nodes, mesh.log_pdf.T, mesh.cdf.T, self.table, entries[formers],
                entries[judged], points[own], jumps, candidates.smooth, held_out.values, empirical,
                sums,
            )  # fmt: skip
        worst, partners = _largest(sums)
        first = np.argsort(-worst, axis=0)[: max(_WITNESSES // judged.size, 1)]
        return worst.max(axis=0), formers[np.append(first, np.take_along_axis(partners, first, 0))]

    @property
    def _cross_only_at_jumps(self) -> bool:
        """Not so where the reference is zero at a held-out row, since all are tied there."""
        reference, *others = self.candidates.references
        if others or self.candidates.smooth:
            return False
        return bool(np.all(reference.logpdf(self.held_out.values) > -np.inf))


@inline
def _weight(table: Array, start: int, cells: int, u: float) -> tuple[float, float]:
    """A candidate's ``w(u)`` and its integral up to ``u``."""
    cell = min(max(int(u * cells), 0), cells - 1)
    t, row = u * cells - cell, np.uintp(start + cell)
    a, b, c = table[row, 0], table[row, 1], table[row, 2]
    return a + t * (b + t * c), table[row, 3] + t * (a + t * (b / 2 + t * c * (1 / 3))) / cells


@inline
def _crossing(first: float, middle: float, last: float) -> float:
    """Where in [0, 1] the parabola through three values, whose ends differ in sign, is zero."""
    a, b = 2 * (first - 2 * middle + last), 4 * middle - 3 * first - last
    root = np.sqrt(max(b * b - 4 * a * first, 0.0))
    t = -2 * first / (b + root if last > first else b - root)
    return min(max(t, 0.0), 1.0) if t == t else 0.5


@kernel
def _cdf_cubics(
    node: int, width: float, log_pdf: Array, cdf: Array, table: Array, judged: Indices, out: Array
) -> None:
    """Each judged cdf on an interval, as a cubic in its fraction, one power a row."""
    column, twist = -1, 0.0
    for k in range(judged.shape[0]):
        start, cells = judged[k, 1], judged[k, 2]
        if judged[k, 0] != column:
            column = judged[k, 0]
            twist = np.exp(log_pdf[node, column]) + np.exp(log_pdf[node + 2, column])
            twist = (twist - 2 * np.exp(log_pdf[node + 1, column])) * width * (2 / 3)
            if not abs(twist) < cdf[node + 2, column] - cdf[node, column]:
                twist = 0.0
        _, first = _weight(table, start, cells, cdf[node, column])
        height, middle = _weight(table, start, cells, cdf[node + 1, column])
        _, last = _weight(table, start, cells, cdf[node + 2, column])
        cubic = twist * height
        out[0, k] = first
        out[1, k] = 4 * middle - 3 * first - last + 0.5 * cubic
        out[2, k] = 2 * (first - 2 * middle + last) - 1.5 * cubic
        out[3, k] = cubic


@kernel
def _sweep(
    nodes: Array,
    log_pdf: Array,
    cdf: Array,
    table: Array,
    formers: Indices,
    judged: Indices,
    jump_points: Array,
    jumps: Indices,
    smooth: bool,
    held_out: Array,
    empirical: Array,
    sums: Array,
) -> None:
    """For ``i < j``, add up ``sums[i, j]`` over ``{f_i > f_j}`` and ``sums[j, i]`` over ties.

    Each of the ``jump_points`` has a row of ``jumps``: a former, and the cell that it enters there.
    """
    size, lanes = formers.shape[0], judged.shape[0]
    # Unsigned indices spare Numba its check for negative ones.
    order, columns = np.arange(size).astype(np.uintp), formers[:, 0].astype(np.uintp)
    steps, first, last = np.zeros(size), np.full(size, -np.inf), np.full(size, -np.inf)
    cubics, errors = np.empty((4, lanes)), np.empty(lanes)

    def log_density(node: int, i: Any) -> float:
        step = steps[i]
        if smooth:
            step = np.log(_weight(table, formers[i, 1], formers[i, 2], cdf[node, columns[i]])[0])
        return log_pdf[node, columns[i]] + step

    end = jump = 0
    for node in range(0, nodes.size - 1, 2):
        left, width = nodes[node], nodes[node + 2] - nodes[node]
        first, last, begin = last, first, end
        while end < held_out.size and held_out[end] <= nodes[node + 2]:
            end += 1
        ready = tied = False

        while jump < jump_points.size and jump_points[jump] <= left:
            if not ready:
                _cdf_cubics(node, width, log_pdf, cdf, table, judged, cubics)
                for k in range(lanes):
                    errors[k] = cubics[0, k] - empirical[begin]
                ready = True
            one = np.uintp(jumps[jump, 0])
            steps[one] = table[jumps[jump, 1], 4]
            first[one] = log_density(node, one)
            _move(one, order, first, errors, sums)
            jump += 1

        # Sorting at the right end finds the crossings inside the interval.
        top = -np.inf
        for position in range(size):
            one, slot = order[position], position
            last[one] = height = log_density(node + 2, one)
            if height - TIE > top:
                top = height
                continue
            while slot:
                other = order[slot - 1]
                tied |= _equal(last[other], height)
                if not _tops(other, one, last):
                    break
                if not ready:
                    _cdf_cubics(node, width, log_pdf, cdf, table, judged, cubics)
                    ready = True
                middle = log_density(node + 1, one) - log_density(node + 1, other)
                t = _crossing(first[one] - first[other], middle, height - last[other])
                below = begin if begin == end else np.searchsorted(held_out, left + t * width)
                observed = empirical[min(max(below, begin), end)]
                sign, a, b = _entry(one, other)
                for k in range(lanes):
                    rise = t * (cubics[1, k] + t * (cubics[2, k] + t * cubics[3, k]))
                    sums[a, b, k] += sign * (cubics[0, k] + rise - observed)
                order[slot], order[slot - 1] = other, one
                slot -= 1
            top = last[order[position]]

        for position in range(1, size if tied else 0):
            other, slot = order[position], position
            while slot and _equal(last[order[slot - 1]], last[other]):
                slot -= 1
                one = order[slot]
                if _equal(first[one], first[other]):
                    if not ready:
                        _cdf_cubics(node, width, log_pdf, cdf, table, judged, cubics)
                        ready = True
                    observed = empirical[end] - empirical[begin]
                    for k in range(lanes):
                        sums[other, one, k] += cubics[1, k] + cubics[2, k] + cubics[3, k] - observed


@kernel
def _move(mover: Any, order: Any, logs: Array, errors: Array, sums: Array) -> None:
    """Restore the order after one candidate's jump, and record each candidate that it passes."""
    slot = 0
    while order[slot] != mover:
        slot += 1
    while slot and _tops(order[slot - 1], mover, logs):
        order[slot] = order[slot - 1]
        sign, a, b = _entry(mover, order[slot])
        for k in range(errors.size):
            sums[a, b, k] += sign * errors[k]
        slot -= 1
    while slot + 1 < order.size and _tops(mover, order[slot + 1], logs):
        order[slot] = order[slot + 1]
        sign, a, b = _entry(order[slot], mover)
        for k in range(errors.size):
            sums[a, b, k] += sign * errors[k]
        slot += 1
    order[slot] = mover


@inline
def _entry(falling: Any, rising: Any) -> tuple[float, Any, Any]:
    """Whether a swap ends the pair's set (1) or begins it (-1), and where the pair's sums are."""
    return (1.0 if falling < rising else -1.0), min(falling, rising), max(falling, rising)


@inline
def _tops(one: Any, other: Any, logs: Array) -> bool:
    """Whether one candidate comes after another in the order; equal ones go by their numbers."""
    return logs[one] > logs[other] + TIE or (logs[one] >= logs[other] - TIE and one > other)


@inline
def _equal(one: float, other: float) -> bool:
    return other - TIE <= one <= other + TIE


@kernel
def _largest(sums: Array) -> tuple[Array, Indices]:
    """For each former and judged candidate, the worst set with a later former, and that former."""
    worst, partners = np.zeros(sums.shape[1:]), np.zeros(sums.shape[1:], np.intp)
    for i in range(sums.shape[0]):
        for j in range(i + 1, sums.shape[0]):
            for k in range(sums.shape[2]):
                # {f_j > f_i} is the complement of {f_i > f_j} and the ties together.
                error = max(abs(sums[i, j, k]), abs(sums[i, j, k] + sums[j, i, k]))
                if error > worst[i, k]:
                    worst[i, k], partners[i, k] = error, j
    return worst, partners
