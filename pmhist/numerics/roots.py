"""The one root finder: Newton's method in a bracket, for many targets at once.

SciPy's ``elementwise.find_root`` takes no slope, and makes a density's ``ppf`` three times as slow.
"""

from collections.abc import Callable

import numpy as np

from pmhist.numerics.arrays import Array


@np.errstate(all="ignore")
def find_roots(
    function: Callable[[Array], Array],
    slope: Callable[[Array, Array], Array],
    targets: Array,
    nodes: Array,
) -> Array:
    """Where a rising ``function(x)`` reaches each target, to 1e-13 of the target's size.

    ``slope(x, function(x))`` is its derivative. The sorted ``nodes`` span the roots, and the closer
    they lie the fewer steps it takes. Wherever a step stalls or is NaN, bisection takes over.
    """
    levels = np.fmax.accumulate(np.nan_to_num(function(nodes), nan=-np.inf))
    upper = np.clip(np.searchsorted(levels, targets), 1, nodes.size - 1)
    low, high = nodes[upper - 1], nodes[upper]
    x = low + (high - low) * ((targets - levels[upper - 1]) / (levels[upper] - levels[upper - 1]))
    roots, pending, previous = high.copy(), np.arange(targets.size), np.inf
    while pending.size:
        if not (inside := (x > low) & (x < high)).all():
            x = np.where(inside, x, _halfway(low, high))
        values = function(x)
        excess = values - targets
        error, proposal = np.abs(excess), x - excess / slope(x, values)
        # Where floats are too coarse to come nearer, a step of no length ends the search too.
        size = np.abs(targets)
        solved = error <= np.where(proposal == x, 1e-2 * np.minimum(size, 1), 1e-13 * size)
        closed = (x <= low) | (x >= high)
        roots[pending] = np.where(closed, high, x)
        low, high = np.where(excess >= 0, low, x), np.where(excess >= 0, x, high)
        x = np.where(error < 0.5 * previous, proposal, np.nan)
        going = ~(solved | closed)
        pending, targets, previous = pending[going], targets[going], error[going]
        x, low, high = x[going], low[going], high[going]
    return roots


def _halfway(low: Array, high: Array) -> Array:
    """The middle one of the floats between, so that any bracket closes in 64 halvings."""
    ranks = [np.abs(end).view(np.int64) * np.sign(end).astype(np.int64) for end in (low, high)]
    middle = (ranks[0] >> 1) + (ranks[1] >> 1) + (ranks[0] & ranks[1] & 1)
    return np.abs(middle).view(np.float64) * np.sign(middle)
