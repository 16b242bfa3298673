"""The highest density region of a law (Hyndman, 1996)."""

import numpy as np

from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array, subdivide

_NEGLIGIBLE_MASS = 1e-10
_MOST_ROUNDS = 40


@np.errstate(all="ignore")
def highest_density_intervals(law: Law, prob: float) -> Array:
    """The shortest set with mass ``prob``, as rows of increasing intervals.

    Short pieces are taken in order of height, and those at the edges of the set are then cut finer.
    """
    knots = np.clip(np.union1d(law.landmarks, law.breaks), *law.support)
    knots = np.union1d(knots, subdivide(knots[:-1], knots[1:], 1 + 8192 // knots.size)[0])
    for _ in range(_MOST_ROUNDS):
        below = law.cdf(knots)
        chosen = _highest(law, knots, np.diff(below), prob)
        ends = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
        beside = np.clip(np.append(ends - 1, ends), 0, chosen.size - 1)
        coarse = beside[np.diff(below)[beside] > _NEGLIGIBLE_MASS]
        finer = np.union1d(knots, subdivide(knots[coarse], knots[coarse + 1], 32)[0])
        intervals, masses = knots[ends].reshape(-1, 2), np.diff(below[ends])[::2]
        if finer.size == knots.size:
            break
        knots = finer
    return intervals[masses >= min(10 * _NEGLIGIBLE_MASS, masses.max())]


def _highest(law: Law, knots: Array, masses: Array, prob: float) -> np.ndarray:
    """Which of the pieces between the knots are the highest that hold ``prob``."""
    middles = knots[:-1] / 2 + knots[1:] / 2
    heights = law.logpdf(middles)
    order = np.argsort(-heights)
    level = heights[order[np.searchsorted(np.cumsum(masses[order])[:-1], prob)]]
    chosen = heights > level + 1e-9
    # Any part of a plateau at the level would do. The nearest to what is higher makes no new gap.
    tied = np.flatnonzero(~chosen & (heights >= level - 1e-9))
    higher = middles[chosen] if chosen.any() else middles[tied[[0, -1]]].mean(keepdims=True)
    after = np.searchsorted(higher, middles[tied])
    neighbours = higher.take(np.array([after - 1, after]), mode="clip")
    tied = tied[np.argsort(np.abs(neighbours - middles[tied]).min(axis=0))]
    chosen[tied[: 1 + np.searchsorted(np.cumsum(masses[tied]), prob - masses[chosen].sum())]] = True
    return chosen
