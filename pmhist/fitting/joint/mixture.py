"""The moves that change a mixture's size: split, merge, and start afresh elsewhere."""

import numpy as np

from pmhist.fitting.joint.em import MixtureFit, improve
from pmhist.laws.joint.flow_mixture import EllipticalMixture
from pmhist.numerics.arrays import Array


def split(
    y: Array, weights: Array, fit: MixtureFit, count: int, rng: np.random.Generator
) -> MixtureFit:
    """A fit with ``count`` components, made by cutting the least normal ones in two."""
    # EM's last step may have carried a component away from every point.
    parts, alive = fit.components, fit.shares.any(axis=1)
    shares, cuts = fit.shares[alive], []
    for share, mean, inverse in zip(shares, parts.means[alive], parts.inverses[alive], strict=True):
        own = np.flatnonzero(share >= min(0.02, (share / weights).max() / 2) * weights)
        evidence, moved = _best_cut(inverse @ (y[:, own] - mean[:, None]), share[own], rng)
        cuts.append((evidence, own[moved]))
    chosen = np.argsort([-evidence for evidence, _ in cuts])[: count - len(shares)]
    halves = np.zeros((len(chosen), len(weights)))
    for half, k in zip(halves, chosen, strict=True):
        half[cuts[k][1]] = shares[k, cuts[k][1]]
    shares[chosen] -= halves
    return improve(y, weights, np.concatenate([shares, halves]), parts.df)


def _best_cut(z: Array, shares: Array, rng: np.random.Generator) -> tuple[float, np.ndarray]:
    """How far whitened points are from normal, and which of them to move to a new component."""
    d, size = len(z), shares.sum()
    z = np.clip(z, -4, 4)
    squares, p = (z * z).sum(axis=0), shares / size
    # Modes show as low fourth moments, and curves and unequal modes as third moments.
    fourth = np.linalg.eigh((z * (p * squares)) @ z.T)[1].T
    skew = z @ (p * squares)
    directions = np.vstack([fourth, skew, np.eye(d), rng.normal(size=(4, d))])
    variances = (directions @ ((z * p) @ z.T) * directions).sum(axis=1, keepdims=True)
    t = directions / np.sqrt(np.abs(variances) + 1e-300) @ z
    square = t * t
    kurtosis = (square * square) @ p - 3
    evidence = ((square * t) @ p) ** 2 / 6 + np.minimum(kurtosis, 0) ** 2 / 6
    evidence += np.square(square @ (z * p).T).sum(axis=1) / 8
    evidence *= rng.gamma(4.0, 0.25, len(evidence))
    best, spread = evidence.argmax(), (squares**2) @ p / (squares @ p) ** 2 * d / (d + 2) - 1
    if spread > 0 and spread**2 > evidence[best]:
        return float(size * spread**2), squares > squares @ p
    return size * evidence[best], t[best] > 0


def thinned(y: Array, weights: Array, fit: MixtureFit) -> MixtureFit:
    """Merge the two components that overlap most, for as long as that pays."""
    while len(fit.shares) > 2:
        shares, products = fit.shares.copy(), fit.shares @ fit.shares.T
        lengths = np.sqrt(np.diag(products)) + 1e-150
        cosines = np.triu(products / lengths / lengths[:, None] + 1, 1)
        kept, merged = np.unravel_index(cosines.argmax(), cosines.shape)
        shares[kept] += shares[merged]
        smaller = improve(y, weights, np.delete(shares, merged, axis=0), fit.components.df)
        if smaller.score < fit.score:
            break
        fit = smaller
    return fit


def scattered(y: Array, weights: Array, fit: MixtureFit, rng: np.random.Generator) -> MixtureFit:
    """Another fit a little larger than ``fit``, whose components lie elsewhere."""
    count = len(fit.shares) + 1 + len(fit.shares) // 4
    nearest, least, chance = np.zeros(len(weights), int), np.full(len(weights), np.inf), weights
    # Each seed gathers the points that are near it in the metric of the seed's own component.
    for row in range(count):
        seed = np.searchsorted(ends := np.cumsum(chance), rng.random() * ends[-1])
        z = fit.components.inverses[fit.shares[:, seed].argmax()] @ (y - y[:, seed, None])
        distances = np.einsum("dn,dn->n", z, z)
        nearest[distances < least] = row
        least = np.minimum(least, distances)
        chance = weights * np.minimum(least, 8 * len(y))
    return improve(y, weights, weights * (nearest == np.arange(count)[:, None]), fit.components.df)


def average(fits: list[MixtureFit]) -> EllipticalMixture:
    """The mean of mixtures, with the degrees of freedom of the first."""
    parts = [fit.components for fit in fits]
    return EllipticalMixture(
        np.concatenate([part.weights for part in parts]) / len(parts),
        np.concatenate([part.means for part in parts]),
        np.concatenate([part.roots for part in parts]),
        parts[0].df,
    )
