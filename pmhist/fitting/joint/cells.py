"""The search for the cells that a user's reference needs."""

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


def best_cells(
    reference: FlowMixture, smooth: bool, rows: ValueCounts
) -> tuple[tuple[int, ...], float]:
    """Cells on the two or three least even axes, by leave-one-out likelihood; and its value."""

    def merit(cells: tuple[int, ...]) -> float:
        price = PRICE * len(reference.components.weights) * (max(cells) > 1)
        return -price - rows.total * leave_one_out(Candidate("", reference, cells), rows, smooth)

    pair, *others = _uneven_pairs(reference, rows.values.T, rows.counts)
    triples = [{*pair, *other} for other in others if {*pair} & {*other}]
    whole = (1,) * reference.dim
    merits = {whole: merit(whole)}
    for axes in [{*pair}, *triples[:1]]:
        ladder: list[float] = []
        for count in CELLS:
            cells = tuple(count if axis in axes else 1 for axis in range(reference.dim))
            merits[cells] = merit(cells)
            ladder.append(merits[cells])
            if len(ladder) - np.argmax(ladder) > 2:
                break
    return max(merits.items(), key=lambda item: item[1])


def _uneven_pairs(reference: FlowMixture, x: Array, weights: Array) -> list[tuple[int, int]]:
    """The pairs of whitened axes, by falling chi-square of the rows in a 5 by 5 table."""
    axes, shares = Partition(reference, (5,) * len(x), smooth=False).memberships(x)
    cell, counts = [taps[0][0].ravel() for taps in axes[1:]], (shares * weights).ravel()
    return sorted(
        itertools.combinations(range(len(x)), 2),
        key=lambda pair: -np.var(np.bincount(5 * cell[pair[0]] + cell[pair[1]], counts, 25)),
    )
