"""The one root finder on arrays: Newton's method in a bracket, for many targets at once.

SciPy's ``elementwise.find_root`` takes no slope, and makes a density's ``ppf`` far slower.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pmhist.numerics.arrays import Array, inline, kernel

# In shares of a target: the miss that is good enough, and one that a last step makes good enough.
_SOLVED, _ALMOST = 1e-13, 1e-9


def find_roots(
    function: Callable[[Array, Any], tuple[Array, Array]],
    arguments: Any,
    targets: Array,
    nodes: Array,
    levels: Array,
) -> Array:
    """Where a rising function reaches each target.

    ``function(x, arguments)`` gives its values and slopes. The sorted ``nodes``, at which it has
    these ``levels``, span the roots. Wherever a step stalls or is NaN, bisection takes over.
    """
    roots, searches = np.empty(targets.size), _start(targets, nodes, levels)
    while len(searches):
        values, slopes = function(searches[:, 0].copy(), arguments)
        searches = searches[: _step(searches, values, slopes, roots)]
    return roots


#: The same inside a kernel, for a ``function`` that is one too.
find_roots_in_kernel = inline(find_roots)


@kernel
def _start(targets: Array, nodes: Array, levels: Array) -> Array:
    """A row for each target: the point to try, its bracket, its last miss, and which it is."""
    searches = np.empty((targets.size, 6))
    for i, target in enumerate(targets):
        k = np.searchsorted(levels[1:-1], target)
        low, high = nodes[k], nodes[k + 1]
        x = low + (high - low) * ((target - levels[k]) / (levels[k + 1] - levels[k]))
        searches[i] = _inside(x, low, high), low, high, np.inf, target, float(i)
    return searches


@kernel
def _step(searches: Array, values: Array, slopes: Array, roots: Array) -> int:
    """Fill in the roots that are found. Move the other searches on, to the top; count them."""
    going = 0
    for i in range(len(searches)):
        x, low, high, previous, target, which = searches[i]
        excess, size = values[i] - target, abs(target)
        miss, proposal = abs(excess), x - excess / slopes[i]
        if not low < x < high:
            roots[int(which)] = high
        elif miss <= _ALMOST * size and low < proposal < high:
            roots[int(which)] = proposal
        # Where floats are too coarse to come nearer, a step of no length ends the search too.
        elif miss <= (1e-2 * min(size, 1) if proposal == x else _SOLVED * size):
            roots[int(which)] = x
        else:
            low, high = (low, x) if excess >= 0 else (x, high)
            x = _inside(proposal if miss < previous / 2 else np.nan, low, high)
            searches[going] = x, low, high, miss, target, which
            going += 1
    return going


@kernel
def _inside(x: float, low: float, high: float) -> float:
    """``x``, or else the middle one of the floats between: any bracket closes in 64 halvings."""
    if low < x < high:
        return x
    first = np.float64(abs(low)).view(np.int64) * int(np.sign(low))
    last = np.float64(abs(high)).view(np.int64) * int(np.sign(high))
    middle = (first >> 1) + (last >> 1) + (first & last & 1)
    return np.int64(abs(middle)).view(np.float64) * np.sign(middle)
