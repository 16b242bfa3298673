"""Quantiles of a law that has no formula for them."""

from typing import TYPE_CHECKING

import numpy as np

from pmhist.numerics.arrays import HUGE, Array

if TYPE_CHECKING:
    from pmhist.laws.base import Law


def invert(law: "Law", lower: Array, upper: Array, hints: Array) -> Array:
    """The points with mass ``lower`` below and ``upper`` above; ``hints`` narrow the search.

    Each point is solved from its smaller tail, which is the one known to full precision.
    """
    low, high = np.clip(law.support, -HUGE, HUGE)
    ladder = np.concatenate([[low], hints[(hints > low) & (hints < high)], [high]])
    points = np.empty(lower.size)
    left = lower <= upper
    if left.any():
        points[left] = _solve(law, np.log(lower[left]), ladder, 1)
    if not left.all():
        points[~left] = -_solve(law, np.log(upper[~left]), -ladder[::-1], -1)
    return points


def _solve(law: "Law", targets: Array, ladder: Array, sign: int) -> Array:
    """Newton's method on the log tail at ``sign * x``, with bisection wherever it stalls."""
    log_tail = law.logcdf if sign > 0 else law.logsf
    rungs = np.fmax.accumulate(np.nan_to_num(log_tail(sign * ladder), nan=-np.inf))
    rung = np.clip(np.searchsorted(rungs, targets), 1, ladder.size - 1)
    low, high = ladder[rung - 1], ladder[rung]
    x = low + (high - low) * ((targets - rungs[rung - 1]) / (rungs[rung] - rungs[rung - 1]))
    roots, pending, previous = high.copy(), np.arange(targets.size), np.inf
    while pending.size:
        x = np.where((x > low) & (x < high), x, _halfway(low, high))
        logs = log_tail(sign * x)
        excess = logs - targets
        proposal = x - excess * np.exp(logs - law.logpdf(sign * x))
        solved = (np.abs(excess) <= 1e-13 * np.abs(targets)) | (
            (proposal == x) & (np.abs(excess) < 1e-2)
        )
        closed = (x <= low) | (x >= high)
        roots[pending] = np.where(closed, high, x)
        low, high = np.where(excess >= 0, low, x), np.where(excess >= 0, x, high)
        x = np.where(np.abs(excess) < 0.5 * previous, proposal, np.nan)
        going = ~(solved | closed)
        pending, targets, previous = pending[going], targets[going], np.abs(excess[going])
        x, low, high = x[going], low[going], high[going]
    return roots


def _halfway(low: Array, high: Array) -> Array:
    """The middle one of the floats between, so that any bracket closes in 64 halvings."""
    ranks = [np.abs(end).view(np.int64) * np.sign(end).astype(np.int64) for end in (low, high)]
    middle = (ranks[0] >> 1) + (ranks[1] >> 1) + (ranks[0] & ranks[1] & 1)
    return np.abs(middle).view(np.float64) * np.sign(middle)
