"""The supremum over Yatracos sets, by one sweep along the line.

A set ``{f_i > f_j}`` begins and ends where two candidates swap places in the order of their
densities. The sweep keeps that order by insertion sort, so its work is the number of crossings
rather than the number of pairs times the number of intervals. A candidate's discrepancy on a set
is the signed sum, over the set's end points, of its cdf less the empirical one.
"""

import numpy as np

from pmhist.core.arrays import Array, Indices, inline, kernel
from pmhist.selection.lineup import Trial
from pmhist.selection.mesh import Mesh


def discrepancies(
    trial: Trial, mesh: Mesh, formers: Indices, judged: Indices
) -> tuple[Array, Indices]:
    """Each ``judged`` candidate's largest discrepancy on the sets between pairs of ``formers``.

    Also returns the pair whose set is the worst for each. ``formers`` must be increasing.
    """
    lineup, held_out = trial.lineup, trial.held_out
    masses = trial.polynomials @ [1, 1 / 2, 1 / 3] / lineup.cells[lineup.owner]
    running = np.cumsum(masses) - masses
    # Columns: the weight's three coefficients, the mass before the cell, its edge, its log height.
    table = np.column_stack([
        trial.polynomials,
        running - running[lineup.starts[lineup.owner]],
        lineup.upper_edges,
        np.log(trial.polynomials[:, 0]),
    ])  # fmt: skip
    entries = np.column_stack([lineup.which, lineup.starts[:-1], lineup.cells])
    empirical = np.append(0, np.cumsum(held_out.counts)) / held_out.total
    sums = np.zeros((formers.size, formers.size, judged.size))
    _sweep(
        mesh.nodes, mesh.log_pdf, mesh.cdf, table, entries[formers], entries[judged],
        lineup.smooth, held_out.values, empirical, sums,
    )  # fmt: skip
    scores, pairs = np.zeros(judged.size), np.zeros((judged.size, 2), np.intp)
    _largest(sums, scores, pairs)
    return scores, formers[pairs]


@kernel
def _weight(table: Array, start: int, cells: int, u: float) -> tuple[float, float]:
    """A candidate's ``w(u)`` and its integral up to ``u``."""
    cell = min(max(int(u * cells), 0), cells - 1)
    t, row = u * cells - cell, start + cell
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
    smooth: bool,
    held_out: Array,
    empirical: Array,
    sums: Array,
) -> None:
    """For ``i < j``, add up ``sums[i, j]`` over ``{f_i > f_j}`` and ``sums[j, i]`` over ties."""
    size, lanes = formers.shape[0], judged.shape[0]
    order, columns = np.empty(size, np.uintp), np.empty(size, np.uintp)
    rows, steps, next_edge = np.empty(size, np.intp), np.empty(size), -np.inf
    for i in range(size):
        order[i], columns[i], rows[i] = i, formers[i, 0], formers[i, 1]
    logs, ranked, cubics = np.empty((3, size)), np.empty(size), np.empty((4, lanes))
    begin = end = 0
    for node in range(0, nodes.size - 1, 2):
        left, width = nodes[node], nodes[node + 2] - nodes[node]
        begin = end
        while end < held_out.size and held_out[end] <= nodes[node + 2]:
            end += 1
        jumped = left >= next_edge
        if jumped:
            next_edge = np.inf
            for i in range(size):
                while table[rows[i], 4] <= left:
                    rows[i] += 1
                steps[i], next_edge = table[rows[i], 5], min(next_edge, table[rows[i], 4])
        for side in range(3):
            for i in range(size):
                logs[side, i] = log_pdf[node + side, columns[i]] + steps[i]
            for i in range(size if smooth else 0):
                weight, _ = _weight(table, rows[i], formers[i, 2], cdf[node + side, columns[i]])
                logs[side, i] = log_pdf[node + side, columns[i]] + np.log(weight)
        ready = tied = False
        # Sorting at the left end finds jumps; sorting again at the right end finds crossings.
        for side in range(0 if jumped else 2, 3, 2):
            ranked[0] = logs[side, order[0]]
            for position in range(1, size):
                i = order[position]
                value, slot = logs[side, i], position
                while slot and ranked[slot - 1] >= value:
                    j = order[slot - 1]
                    tied |= ranked[slot - 1] == value
                    if ranked[slot - 1] == value and j < i:
                        break
                    if not ready:
                        _cdf_cubics(node, width, log_pdf, cdf, table, judged, cubics)
                        ready = True
                    sign, a, b = (1.0, i, j) if i < j else (-1.0, j, i)
                    if side:
                        t = _crossing(
                            logs[0, i] - logs[0, j], logs[1, i] - logs[1, j], value - logs[2, j]
                        )
                        observed = empirical[_count_below(held_out, begin, end, left + t * width)]
                        for k in range(lanes):
                            rise = t * (cubics[1, k] + t * (cubics[2, k] + t * cubics[3, k]))
                            sums[a, b, k] += sign * (cubics[0, k] + rise - observed)
                    else:
                        observed = empirical[begin]
                        for k in range(lanes):
                            sums[a, b, k] += sign * (cubics[0, k] - observed)
                    order[slot], ranked[slot] = j, ranked[slot - 1]
                    slot -= 1
                order[slot], ranked[slot] = i, value
        for position in range(1, size if tied else 0):
            slot = position
            while slot and ranked[slot - 1] == ranked[position]:
                slot -= 1
                i, j = order[slot], order[position]
                if logs[0, i] == logs[0, j]:
                    if not ready:
                        _cdf_cubics(node, width, log_pdf, cdf, table, judged, cubics)
                        ready = True
                    observed = empirical[end] - empirical[begin]
                    for k in range(lanes):
                        sums[j, i, k] += cubics[1, k] + cubics[2, k] + cubics[3, k] - observed


@inline
def _count_below(values: Array, low: int, high: int, x: float) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < x else (low, middle)
    return low


@kernel
def _largest(sums: Array, scores: Array, pairs: Indices) -> None:
    for i in range(sums.shape[0]):
        for j in range(i + 1, sums.shape[0]):
            for k in range(sums.shape[2]):
                # {f_j > f_i} is the complement of {f_i > f_j} and the ties together.
                worst = max(abs(sums[i, j, k]), abs(sums[i, j, k] + sums[j, i, k]))
                if worst > scores[k]:
                    scores[k], pairs[k, 0], pairs[k, 1] = worst, i, j
