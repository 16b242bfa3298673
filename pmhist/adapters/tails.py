"""Far tail probabilities from a log-density alone, for references whose own underflow."""

from collections.abc import Callable

import numpy as np

from pmhist.numerics.arrays import Array

# A double-exponential rule on (0, inf), for integrands that decay over a length near one.
_STEPS = np.arange(-3.6, 4.5, 0.08)
_NODES = np.exp(np.pi / 2 * np.sinh(_STEPS))
_WEIGHTS = 0.08 * np.pi / 2 * np.cosh(_STEPS) * _NODES


def log_mass_beyond(logpdf: Callable[[Array], Array], x: Array, end: float, centre: float) -> Array:
    """The log of the mass between each point and the ``end`` of the support.

    The integral runs along ``v``, where the distance to a finite end shrinks, or the distance from
    the ``centre`` grows, as ``exp(v)``. Along it power tails decay exponentially too.
    """
    anchor, direction = (end, -1) if np.isfinite(end) else (centre, 1)
    distance = (x - anchor)[:, None]

    def log_integrand(v: Array) -> Array:
        points = anchor + distance * np.exp(direction * v)
        logs = logpdf(points.ravel()).reshape(points.shape) + direction * v
        return np.where(np.isfinite(logs), logs, -np.inf)

    start, nearby = log_integrand(np.array([0, -1e-4])).T
    length = np.clip(np.nan_to_num(1e-4 / (nearby - start), nan=1), 1e-300, 100)
    drops = log_integrand(length[:, None] * _NODES) - start[:, None]
    # Where the density's formula overflows, carry on at the rate of decay that it started with.
    ratios = np.exp(np.where(drops > -np.inf, np.minimum(drops, 0), -_NODES))
    logs = start + np.log(length) + np.log(np.abs(distance[:, 0])) + np.log(ratios @ _WEIGHTS)
    return np.where(np.isnan(logs), -np.inf, logs)
