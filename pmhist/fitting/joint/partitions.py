"""The search for the cells that a reference still needs."""

import itertools

import numpy as np

from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.laws.joint.reweighted import Partition
from pmhist.numerics.arrays import Array
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.monte_carlo import leave_one_out
from pmhist.selection.problem import Candidate

CELLS = (2, 3, 4, 6, 9, 13, 19, 28, 42)
# Cells cost time in every evaluation, so they must earn this many nats for each component.
PRICE = 6.0
# A larger mixture is as flexible as its cells would be.
MOST_COMPONENTS = 12
# The chi-square of a 5 by 5 table that a right reference exceeds once in a thousand times.
NOISE = 51.0


def best_cells(
    reference: FlowMixture, smooth: bool, rows: ValueCounts, rival: float
) -> tuple[float, tuple[int, ...]]:
    """The partition of a reference with the best leave-one-out likelihood, and that likelihood.

    No cells are tried if the rows are too evenly spread for any to lift it past ``rival``.
    """

    def likelihood(cells: tuple[int, ...]) -> float:
        return -rows.total * leave_one_out(Candidate("", reference, cells), rows, smooth)

    whole = (1,) * reference.dim
    best = likelihood(whole), whole
    components = len(reference.components.weights)
    if components > MOST_COMPONENTS:
        return best
    unevenness = _chi_squares(reference, rows.values.T, rows.counts)
    pair, *others = sorted(unevenness, key=lambda pair: -unevenness[pair])
    # Finer cells may gain a few times the table's own half a chi-square.
    if 2 * (unevenness[pair] - NOISE) < max(rival - best[0], 0):
        return best
    triples = [{*pair, *other} for other in others if {*pair} & {*other}]
    for axes in [{*pair}, *triples[:1]]:
        merits: list[float] = []
        for count in CELLS:
            cells = tuple(count if axis in axes else 1 for axis in range(reference.dim))
            merits.append(likelihood(cells) - PRICE * components)
            best = max(best, (merits[-1], cells), key=lambda pair: pair[0])
            if len(merits) - np.argmax(merits) > 2:
                break
    return best


def _chi_squares(reference: FlowMixture, x: Array, weights: Array) -> dict[tuple[int, int], float]:
    """How far the rows are from uniform on each pair of whitened axes."""
    axes, shares = Partition(reference, (5,) * len(x), smooth=False).memberships(x)
    cell, counts = [taps[0][0].ravel() for taps in axes[1:]], (shares * weights).ravel()
    return {
        (a, b): 25**2 * np.var(np.bincount(5 * cell[a] + cell[b], counts, 25)) / weights.sum()
        for a, b in itertools.combinations(range(len(x)), 2)
    }
