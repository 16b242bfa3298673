"""The search for the cells that a reference still needs."""

import itertools
from dataclasses import replace

import numpy as np

from pmhist.core.arrays import Array
from pmhist.core.multivariate.reference import Reference
from pmhist.core.multivariate.reweighted import Partition
from pmhist.selection.multivariate.candidates import Candidate

CELLS = (2, 3, 4, 6, 9, 13, 19, 28, 42)
# Cells cost time in every evaluation, so they must earn this many nats for each component.
PRICE = 6.0
# A larger mixture is as flexible as its cells would be.
MOST_COMPONENTS = 12


def best_cells(whole: Candidate, x: Array, weights: Array) -> tuple[float, Candidate]:
    """The partition of a reference with the best leave-one-out likelihood, and that likelihood."""
    assert isinstance(whole.source, Reference)
    best = whole.leave_one_out(x, weights), whole
    components = len(whole.source.components.weights)
    if components > MOST_COMPONENTS:
        return best
    for axes in _axes_to_split(whole.source, x, weights):
        merits: list[float] = []
        for count in CELLS:
            cells = tuple(count if axis in axes else 1 for axis in range(len(x)))
            candidate = replace(whole, cells=cells)
            merits.append(candidate.leave_one_out(x, weights) - PRICE * components)
            best = max(best, (merits[-1], candidate), key=lambda pair: pair[0])
            if len(merits) - np.argmax(merits) > 2:
                break
    return best


def _axes_to_split(reference: Reference, x: Array, weights: Array) -> list[tuple[int, ...]]:
    """The two and the three whitened axes on which the rows are least uniform."""
    axes, shares = Partition(reference, (5,) * len(x), smooth=False).memberships(x)
    cell = [taps[0][0].ravel() for taps in axes[1:]]
    unevenness = {
        (a, b): np.var(np.bincount(5 * cell[a] + cell[b], (shares * weights).ravel(), 25))
        for a, b in itertools.combinations(range(len(x)), 2)
    }
    ranked = sorted(unevenness, key=lambda pair: -unevenness[pair])
    triples = (set(ranked[0]) | set(pair) for pair in ranked[1:])
    return [ranked[0], *itertools.islice((tuple(t) for t in triples if len(t) == 3), 1)]
