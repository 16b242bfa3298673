"""The L1 distance between densities."""

from collections.abc import Callable

import numpy as np

from pmhist.adapters.adapt import as_law
from pmhist.density.univariate import UnivariateDensity
from pmhist.laws.base import Law
from pmhist.numerics.arrays import Array, subdivide

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)
_TOLERANCE = 1e-11
_MOST_ROUNDS = 24
_MOST_FAILURES = 200_000


@np.errstate(all="ignore")
def l1_distance(density: UnivariateDensity, other: object) -> float:
    """The integral of ``|f - g|``: 0 for equal densities and 2 for disjoint ones.

    Half of it is the total variation distance, the most by which the two disagree on the
    probability of any event. It is computed by adaptive quadrature, to about 1e-7.

    Parameters
    ----------
    density : Density
        A univariate density.
    other : Density, distribution or callable
        Anything that can be a reference, or a function or object with a ``pdf`` (such as
        ``stats.gaussian_kde``) that takes arrays and integrates to one.

    Examples
    --------
    >>> import pmhist
    >>> from scipy import stats
    >>> density = pmhist.histogram([0.5, 1.5, 1.7, 1.9], width=1)
    >>> round(pmhist.l1_distance(density, stats.uniform(0, 2)), 6)
    0.5
    """
    laws = [as_law(density)]
    if hasattr(other, "support") or hasattr(other, "owner") or hasattr(other, "law"):
        laws.append(as_law(other))
    pdf = laws[1].pdf if laws[1:] else getattr(other, "pdf", other)
    if not callable(pdf):
        raise TypeError(
            f"other must be a distribution or a density function, not a {type(other).__name__}. "
            "Estimate a sample's density first, with pmhist.fit."
        )
    knots = np.unique(np.concatenate([np.append(law.landmarks, law.breaks) for law in laws]))
    left, right = subdivide(knots[:-1], knots[1:], 1 + 2048 // knots.size)
    # Scheffe's identity: both integrate to one, so the distance is twice their lack of overlap.
    overlap = 0.0
    for attempt in range(1, _MOST_ROUNDS + 1):
        middle = left / 2 + right / 2
        whole = _overlaps(laws[0], pdf, left, right)
        halves = _overlaps(laws[0], pdf, left, middle) + _overlaps(laws[0], pdf, middle, right)
        rough = np.abs(whole - halves) > _TOLERANCE
        if attempt == _MOST_ROUNDS or not 0 < np.count_nonzero(rough) <= _MOST_FAILURES:
            break
        overlap += halves[~rough].sum()
        left, right = subdivide(left[rough], right[rough], 4)
    return float(np.clip(2 - 2 * (overlap + halves.sum()), 0, 2))


def _overlaps(law: Law, pdf: Callable[[Array], Array], left: Array, right: Array) -> Array:
    """The integral of the lesser density over each interval, by Gauss's rule."""
    half = (right - left) / 2
    x = (left[:, None] + half[:, None] * (_NODES + 1)).ravel()
    lesser = np.nan_to_num(np.minimum(law.pdf(x), pdf(x)), posinf=0)
    return lesser.reshape(-1, _NODES.size) @ _WEIGHTS * half
