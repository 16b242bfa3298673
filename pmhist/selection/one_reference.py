"""Discrepancies when all candidates are steps on one reference, and so cross only where they jump.

With many cells, each jump passes a large share of the other candidates. Comparing it with all of
them in a vectorised loop is then several times faster than keeping them in order.
"""

import numpy as np

from pmhist.numerics.arrays import Array, Indices, kernel
from pmhist.selection.mesh import TIE

# The sums of every candidate against so many others stay in the processor's cache.
_BLOCK = 64


def sums_over_sets(size: int, movers: Indices, logs: Array, errors: Array) -> Array:
    """For ``i < j``, the error on ``{f_i > f_j}`` at ``[i, j]`` and on their ties at ``[j, i]``.

    At each jump in turn, one of ``size`` candidates moves to a log height, and the judged cdf
    exceeds the empirical one by an error.
    """
    blocks = np.zeros((-(-size // _BLOCK), size, 2, _BLOCK))
    _add_up(movers.astype(np.uintp), logs, errors, blocks)
    over, under = blocks.transpose(2, 1, 0, 3).reshape(2, size, -1)[:, :, :size]
    above = over + under.T
    return np.triu(above) - np.tril(above + above.T)


@kernel
def _add_up(movers: Indices, logs: Array, errors: Array, blocks: Array) -> None:
    """Each jump ends or begins the stretches on which its mover is over, or under, each other."""
    count, _, _, width = blocks.shape
    for block in range(count):
        heights = np.full(count * width, -np.inf)
        others = heights[block * width :]
        for jump in range(movers.size):
            mover, error = movers[jump], errors[jump]
            old, new = heights[mover], logs[jump]
            for j in range(width):
                ends, begins = old - TIE > others[j], new - TIE > others[j]
                blocks[block, mover, 0, j] += (error if ends else 0.0) - (error if begins else 0.0)
            for j in range(width):
                ends, begins = old + TIE < others[j], new + TIE < others[j]
                blocks[block, mover, 1, j] += (error if ends else 0.0) - (error if begins else 0.0)
            heights[mover] = new
