"""The average over all histograms on the grid, each weighted by its penalised likelihood.

This product partition model is the candidate for jumps, gaps and narrow peaks. Dynamic programming
sums over every way to join the cells into blocks, in time quadratic in the cells.
"""

import math

import numpy as np

from pmhist.fitting.univariate.axes import Axis, Estimate
from pmhist.numerics.arrays import Array, kernel


def average_blocks(axis: Axis, penalty: float) -> Estimate:
    """The mean step function on an axis, at ``penalty`` in log-likelihood for each block."""
    rows, blocks = _average(np.exp(axis.log_widths) + 1e-300, axis.counts, penalty)
    # Censored rows cannot place a jump, so they stay where the smooth fits put them.
    fit = axis.fit(lambda _: rows / rows.sum(), iterate=False)
    # A further block has a height and a place.
    return Estimate("steps", *fit, 2 * (blocks - 1), axis.edges)


@kernel
def _average(widths: Array, counts: Array, penalty: float) -> tuple[Array, float]:
    """The mean rows in each cell, and the mean number of blocks."""
    cells = counts.size
    # Entry [stop, start] concerns the block of cells from start up to, but not including, stop.
    heights, chances = np.empty((cells + 1, cells)), np.empty((cells + 1, cells))
    evidence = np.zeros(cells + 1)
    firsts = np.zeros(cells + 2, dtype=np.intp)
    for stop in range(1, cells + 1):
        first = firsts[stop]
        rows, width, top = 0.0, 0.0, -np.inf
        for start in range(stop - 1, first - 1, -1):
            rows, width = rows + counts[start], width + widths[start]
            heights[stop, start] = (rows + 0.1) / width
            chances[stop, start] = evidence[start] + rows * math.log(heights[stop, start])
            top = max(top, chances[stop, start])
        # A block that is hopeless now stays so, however far it is extended.
        while top - chances[stop, first] > 25 + penalty:
            first += 1
        firsts[stop] = firsts[stop + 1] = first
        total = 0.0
        for start in range(first, stop):
            shortfall = top - chances[stop, start]
            chances[stop, start] = math.exp(-shortfall) if shortfall < 25 else 0.0
            total += chances[stop, start]
        for start in range(first, stop):
            chances[stop, start] /= total
        evidence[stop] = top + math.log(total) - penalty
    cuts, means, blocks = np.zeros(cells + 1), np.zeros(cells), 0.0
    cuts[cells] = 1.0
    for stop in range(cells, 0, -1):
        height = 0.0
        for start in range(firsts[stop], stop):
            chance = cuts[stop] * chances[stop, start]
            cuts[start] += chance
            blocks += chance
            height += chance * heights[stop, start]
            means[start] += height * widths[start]
    return means, blocks
