"""Mixtures of growing size, each from its own fixed start, and their stacked average.

Greedy growth and random seeds let a few rows decide which optimum EM finds. Here the starts and
the weights of the average are continuous in the sample, so the result is nearly so.
"""

from dataclasses import replace

import numpy as np

from pmhist.fitting.joint.em import MixtureFit, fit_mixture
from pmhist.laws.joint.flow_mixture import EllipticalMixture
from pmhist.numerics.arrays import Array, Indices

SIZES = (1, 2, 3, 4, 6, 8, 11, 14, 18, 23, 30)
# Components times coordinates, in one mixture and in the average. They bound the time to fit and
# to evaluate.
MOST_SIZE = 160
MOST_STACKED = 480
# Nats a parameter. Mixtures that overfit in different places flatter their average, so this is
# more than a single mixture pays.
STACKING_PENALTY = 1.75
# Taken off each weight of the average, so that a mixture that adds little costs no time.
LEAST_WEIGHT = 0.05
# Growth stops when the last so many sizes gained too little.
PATIENCE = 3


def grow_mixtures(y: Array, weights: Array, rival: float, least: int = 1) -> list[MixtureFit]:
    """Mixtures of ``least`` components and more, while they promise to gain and to pass a score."""
    d = len(y)
    most = max(min(max(MOST_SIZE // d, 4), int(weights.sum() // (3 * d + 8))), 1)
    fits: list[MixtureFit] = []
    scores: list[float] = []
    for size in np.unique(np.clip(SIZES, least, most)):
        df = best_of(fits).components.df if fits else None
        fits.append(fit_mixture(y, weights, tree_partition(y, weights, size), df))
        scores.append(best_of(fits).score)
        # The gains of growing shrink about geometrically.
        gain = scores[-1] - scores[-1 - PATIENCE] if len(scores) > PATIENCE else np.inf
        if 2 * gain <= max(rival - scores[-1], 0):
            break
    return fits


def best_of(fits: list[MixtureFit]) -> MixtureFit:
    """The fit with the highest penalised likelihood."""
    return max(fits, key=lambda fit: fit.score)


def tree_partition(y: Array, weights: Array, size: int) -> Array:
    """Each point's weight in one of ``size`` equal leaves of a random projection tree.

    The directions are drawn without regard to the sample, which sets only their metric.
    """
    rng = np.random.default_rng(size)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(y, aweights=weights, bias=True)))
    z = (axes / np.sqrt(np.maximum(variances, 1e-12))) @ axes.T @ y

    def leaves(points: Indices, count: int) -> list[Indices]:
        if count == 1:
            return [points]
        points = points[np.argsort(rng.normal(size=len(z)) @ z[:, points])]
        running, half = np.cumsum(weights[points]), count // 2
        cut = np.searchsorted(running, weights[points].sum() * half / count)
        return leaves(points[:cut], half) + leaves(points[cut:], count - half)

    responsibilities = np.zeros((size, len(weights)))
    for row, points in zip(responsibilities, leaves(np.arange(len(weights)), size), strict=True):
        row[points] = weights[points]
    return responsibilities


def stack(y: Array, weights: Array, fits: list[MixtureFit]) -> EllipticalMixture:
    """The average of mixtures with the highest penalised likelihood (Smyth and Wolpert, 1999).

    A mixture's density, less its penalty a row, stands in for its density at held-out rows.
    """
    best, size = best_of(fits), weights.sum()
    # A few distinct clusters have one good fit, to which others would only add cost.
    responsibilities = best.components.e_step(y, weights)[1]
    if len(responsibilities) <= 6 and responsibilities.max(axis=0).sum() > 0.9 * size:
        return best.components
    parts = [replace(fit.components, df=best.components.df) for fit in fits]
    parameters = np.array([fit.parameters for fit in fits])
    logs = np.array([part.log_density(y) for part in parts])
    densities = np.exp(logs - logs.max(axis=0) - STACKING_PENALTY * parameters[:, None] / size)
    shares = np.full(len(fits), 1 / len(fits))
    for _ in range(200):
        shares *= densities @ (weights / (shares @ densities)) / size
    order = np.argsort(-shares)[: np.count_nonzero(shares > LEAST_WEIGHT)]
    kept = order[np.cumsum([parts[k].means.size for k in order]) <= MOST_STACKED]
    if len(kept) < 2:
        return best.components
    shares = (shares[kept] - LEAST_WEIGHT) / (shares[kept] - LEAST_WEIGHT).sum()
    average = EllipticalMixture(
        np.concatenate([share * parts[k].weights for share, k in zip(shares, kept, strict=True)]),
        np.concatenate([parts[k].means for k in kept]),
        np.concatenate([parts[k].roots for k in kept]),
        best.components.df,
    )
    log_likelihood = float(weights @ average.log_density(y))
    return best_of(
        [best, MixtureFit(average, log_likelihood, shares @ parameters[kept])]
    ).components
