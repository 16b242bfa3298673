"""Holding a reference's tails to what its sample supports.

A likelihood sees a density only at the rows. It is blind to a little mass that a chain of powers,
exponentials and Students carries millions of standard deviations away.
"""

from dataclasses import replace

import numpy as np

from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.laws.joint.maps import RationalQuadraticSpline, Standardise, back_through, through
from pmhist.laws.joint.noise import RandomNoise
from pmhist.numerics.arrays import Array

# A tail's second and fourth moments may exceed the sample's by these multiples of the whole
# column's. The first keeps an sd within sqrt(2) of the sample's; the second rules out a variance
# that rests on draws too rare to be seen.
ALLOWANCES = np.array([0.5, 20.0])
# Beyond a fence, distances grow as their logarithm, in steps of this share of the fence's own.
STEP = 0.25
# Where a fence may stand, as multiples of the distance from the mean to the farthest row.
PLACES = 8 * 0.85 ** np.arange(40)
PROBES = 2**14


def with_light_tails(
    reference: FlowMixture, x: Array, weights: Array, share: float = 1.0
) -> FlowMixture:
    """The reference, with each tail that is too heavy for the points ``x`` drawn in.

    Each fence stands as far out as the allowances let it, and changes nothing inside it.
    ``share`` is the reference's part of the whole density's mass.
    """
    maps = reference.maps
    # Fences go after the maps that remove bounds and units, which treat each column by itself.
    count = 1 + [isinstance(step, Standardise) for step in maps].index(True)
    head, rest = maps[:count], maps[count:]
    probes, masses = _probes(replace(reference, maps=rest))
    masses, p = share * masses, weights / weights.sum()
    mean = x @ p
    reach = np.abs(x - mean[:, None]).max(axis=1)

    def tail_moments(points: Array, masses: Array, side: int) -> Array:
        distances = np.maximum(side * (points - mean[:, None]) / reach[:, None], 0)
        squares = np.minimum(distances, 1e50) ** 2
        return np.stack([squares @ masses, squares**2 @ masses], axis=1)

    whole = tail_moments(x, p, -1) + tail_moments(x, p, 1)
    fences: dict[int, list[Array]] = {}
    for side in (-1, 1):
        allowed = tail_moments(x, p, side) + ALLOWANCES * whole
        with np.errstate(over="ignore"):
            heavy = (tail_moments(back_through(head, probes, np), masses, side) > allowed).any(1)
        for place in PLACES:
            if not heavy.any():
                break
            ends = mean[:, None] + side * place * reach[:, None] * np.array([1, 1 + STEP])
            with np.errstate(all="ignore"):
                start, end = through(head, ends, np)[0].T[:, :, None]
                step = end - start
                beyond = np.maximum((probes - start) / step, 0)
                drawn_in = np.where(beyond > 0, start + step * np.arcsinh(beyond), probes)
                moments = tail_moments(back_through(head, drawn_in, np), masses, side)
            low, high = reference.support
            inside = (low < ends[:, 1]) & (ends[:, 1] < high)
            for row in np.flatnonzero(heavy & inside & (moments <= allowed).all(axis=1)).tolist():
                fences.setdefault(row, []).append(_knots(start[row, 0], step[row, 0]))
                heavy[row] = False
    if not fences:
        return reference
    rows = sorted(fences)
    spline = RationalQuadraticSpline(
        len(x), np.array(rows), tuple(np.hstack(fences[row]) for row in rows), ""
    )
    return replace(reference, maps=(*head, spline, *rest))


def _knots(start: float, step: float) -> Array:
    """Knots of ``start + step * sinh((y - start) / step)`` on the side that ``step`` points to."""
    t = np.r_[0:4:0.5, 4:60:2.0][:: int(np.sign(step))]
    return np.stack([start + step * t, start + step * np.sinh(t), np.cosh(t)])


def _probes(reference: FlowMixture) -> tuple[Array, Array]:
    """Points and masses that stand for the reference, by importance sampling from heavier tails."""
    parts = reference.components
    heavy = replace(parts, df=min((parts.df or 2.0) / 2, 1.0))
    y = FlowMixture((), heavy).draw(RandomNoise(PROBES, np.random.default_rng(0)), np)
    masses = np.exp(parts.log_density(y) - heavy.log_density(y)) / PROBES
    # Mass that no run of draws would ever meet needs no fence.
    seen = masses > 1e-11
    return back_through(reference.maps, y[:, seen], np), masses[seen]
