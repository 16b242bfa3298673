"""Normal and Student mixtures, fitted by EM with shrunken covariances.

Points are columns, and their weights add up to the effective sample size.
"""

from dataclasses import dataclass, replace

import numpy as np

from pmhist.core.arrays import Array
from pmhist.core.multivariate.reference import Components
from pmhist.core.multivariate.special import log_sum, squared_lengths

# Nats that a parameter must earn. One would be unbiased; the rest allows for the search.
PENALTY = 1.5
MAX_STEPS = 30
DEGREES_OF_FREEDOM = np.geomspace(0.6, 60, 41)


@dataclass(frozen=True)
class MixtureFit:
    """A mixture, its log-likelihood and its effective number of parameters."""

    components: Components
    log_likelihood: float
    parameters: float

    @property
    def score(self) -> float:
        return self.log_likelihood - PENALTY * self.parameters


def _shrink(scatter: Array, target: Array, sizes: Array) -> tuple[Array, Array]:
    """Pull covariances towards multiples of ``target`` by the share of the gap that is noise."""
    d = len(target)
    whiten = np.linalg.inv(np.linalg.cholesky(target))
    values, vectors = np.linalg.eigh(whiten @ scatter @ whiten.T)
    level = values.mean(axis=1, keepdims=True)
    # On the log scale a thin direction counts as the strong evidence that it is.
    logs = np.log(np.maximum(values / level, 1e-14))
    noise = (d + 1 - 2 / d + 1e-12) / sizes
    pull = np.minimum(noise / np.maximum(logs.var(axis=1), 1e-12), 1.0)
    # Noise moves an eigenvalue only so far; one that stands well apart is left nearly alone.
    apart = logs - np.median(logs, axis=1, keepdims=True)
    reach = -2.5 * np.log1p(-np.sqrt(noise).clip(None, 0.95))[:, None]
    moved = apart * np.minimum(1, reach**2 / np.maximum(apart**2, 1e-300))
    values = np.exp(logs - pull[:, None] * moved)
    values *= level / values.mean(axis=1, keepdims=True)
    colour = np.linalg.inv(whiten) @ vectors
    return (colour * values[:, None]) @ colour.transpose(0, 2, 1), pull


def _maximise(y: Array, shares: Array, pulls: Array, df: float | None) -> tuple[Components, float]:
    """The M step, from each component's shares of the points and their Student weights."""
    d, sizes = len(y), shares.sum(axis=1)
    totals = pulls.sum(axis=1)[:, None]
    means = pulls @ y.T / totals
    centred = y - means[:, :, None]
    scatter = (centred * pulls[:, None]) @ centred.transpose(0, 2, 1) / totals[:, :, None]
    scatter += 1e-12 * np.eye(d)
    shape = d * (d + 1) / 2 - 1
    if len(sizes) == 1:
        variances = np.diag(scatter[0])
        cov, pull = _shrink(scatter, np.diag(variances), sizes)
        rescale = np.sqrt(variances / np.diag(cov[0]))
        cov *= np.outer(rescale, rescale)
        common = (d - 1) * pull[0]
    else:
        pooled = np.tensordot(sizes, scatter, 1)
        levels = np.tensordot(scatter, np.linalg.inv(pooled), 2)
        cov, pull = _shrink(scatter, np.tensordot(sizes / levels, scatter, 1), sizes)
        common = shape * pull.max()
    parameters = len(sizes) * (d + 2) + shape * (1 - pull).sum() + common
    return Components(sizes / sizes.sum(), means, np.linalg.cholesky(cov), df), parameters


def _best_df(components: Components, squares: Array, shares: Array) -> float:
    """The degrees of freedom, among those next to the present ones, that fit best."""
    here = np.searchsorted(DEGREES_OF_FREEDOM, components.df or np.inf)
    nearby = DEGREES_OF_FREEDOM[max(here - 1, 0) : here + 2]
    fits = [np.vdot(shares, replace(components, df=df).log_terms(squares, np)) for df in nearby]
    return float(nearby[np.argmax(fits)])


def improve(y: Array, weights: Array, shares: Array, df: float | None) -> MixtureFit:
    """Run EM from the given shares until it gains almost nothing."""
    d, pulls, previous = len(y), shares, -np.inf
    for _ in range(MAX_STEPS):
        # A component with hardly more rows than coordinates would collapse onto them.
        sizes = shares.sum(axis=1)
        alive = sizes >= min(d + 4, sizes.max())
        components, parameters = _maximise(y, shares[alive], pulls[alive], df)
        z = components.whiten(y, np)
        squares = squared_lengths(z, np)
        log_terms = components.log_terms(squares, np)
        log_density = log_sum(log_terms, np)
        fit = MixtureFit(components, weights @ log_density, parameters)
        if abs(fit.log_likelihood - previous) < 5e-5 * weights.sum() and alive.all():
            break
        previous = fit.log_likelihood
        pulls = shares = weights * np.exp(np.maximum(log_terms - log_density, -200.0))
        if df is not None:
            df = _best_df(components, squares, shares)
            pulls = shares * (df + d) / (df + squares)
    return fit


def _shares(y: Array, weights: Array, components: Components) -> tuple[Array, Array]:
    """The whitened points, and each component's share of their weights."""
    z = components.whiten(y, np)
    log_terms = components.log_terms(squared_lengths(z, np), np)
    return z, weights * np.exp(np.maximum(log_terms - log_sum(log_terms, np), -200.0))


def _split(
    y: Array, weights: Array, parent: Components, count: int, rng: np.random.Generator
) -> Array:
    """Shares for ``count`` components, made by cutting the least normal ones of ``parent``."""
    z, shares = _shares(y, weights, parent)
    cuts = [_best_cut(*pair, rng) for pair in zip(z, shares, strict=True)]
    chosen = np.argsort([-evidence for evidence, _ in cuts])[: count - len(shares)]
    halves = np.array([shares[k] * cuts[k][1] for k in chosen])
    shares[chosen] -= halves
    return np.concatenate([shares, halves])


def _best_cut(z: Array, shares: Array, rng: np.random.Generator) -> tuple[float, np.ndarray]:
    """How far whitened points are from normal, and which of them to move to a new component."""
    d, size = len(z), shares.sum()
    z = np.clip(z, -4, 4)
    squares, p = (z * z).sum(axis=0), shares / size
    # Modes show as low fourth moments, and curves and unequal modes as third moments.
    fourth = np.linalg.eigh((z * (p * squares)) @ z.T)[1].T
    skew = z @ (p * squares)
    directions = np.vstack([fourth, skew, np.eye(d), rng.normal(size=(4, d))])
    t = directions @ z
    t /= np.sqrt((t * t) @ p + 1e-300)[:, None]
    square = t * t
    kurtosis = (square * square) @ p - 3
    evidence = ((square * t) @ p) ** 2 / 6 + np.minimum(kurtosis, 0) ** 2 / 6
    evidence += np.square((square * p) @ z.T).sum(axis=1) / 8
    evidence *= rng.gamma(4.0, 0.25, len(evidence))
    best, spread = evidence.argmax(), (squares**2) @ p / (squares @ p) ** 2 * d / (d + 2) - 1
    if spread > 0 and spread**2 > evidence[best]:
        return float(size * spread**2), squares > squares @ p
    return size * evidence[best], t[best] > 0


def _thinned(y: Array, weights: Array, fit: MixtureFit) -> MixtureFit:
    """Merge the two components that overlap most, for as long as that pays."""
    while len(fit.components.weights) > 2:
        _, shares = _shares(y, weights, fit.components)
        unit = shares / np.linalg.norm(shares, axis=1, keepdims=True)
        kept, merged = np.unravel_index(np.triu(unit @ unit.T, 1).argmax(), (len(unit),) * 2)
        shares[kept] += shares[merged]
        smaller = improve(y, weights, np.delete(shares, merged, axis=0), fit.components.df)
        if smaller.score < fit.score or kept == merged:
            break
        fit = smaller
    return fit


def grow(
    y: Array, weights: Array, start: MixtureFit, most: int, rng: np.random.Generator
) -> MixtureFit:
    """The best of ever larger mixtures, from ``start`` until they stop paying their way."""
    best, last, misses = start, start, 0
    while misses < 2 and (count := len(last.components.weights)) < most:
        shares = _split(y, weights, last.components, min(count + 1 + count // 3, most), rng)
        last = improve(y, weights, shares, last.components.df)
        best, misses = (last, 0) if last.score > best.score else (best, misses + 1)
    return _thinned(y, weights, best)


def overlap(y: Array, weights: Array, fit: MixtureFit) -> float:
    """The share of the weight that falls outside each point's likeliest component."""
    return 1 - _shares(y, weights, fit.components)[1].max(axis=0).sum() / weights.sum()


def scattered(y: Array, weights: Array, fit: MixtureFit, rng: np.random.Generator) -> MixtureFit:
    """Another fit a little larger than ``fit``, whose components lie elsewhere."""
    count = len(fit.components.weights)
    z, shares = _shares(y, weights, fit.components)
    # Each seed gathers the points that are near it in the metric of the seed's own component.
    distances = np.empty((count + 1 + count // 4, y.shape[1]))
    chance = weights
    for row in range(len(distances)):
        seed = rng.choice(y.shape[1], p=chance / chance.sum())
        near = z[shares[:, seed].argmax()]
        distances[row] = ((near - near[:, seed, None]) ** 2).sum(axis=0)
        chance = weights * np.minimum(distances[: row + 1].min(axis=0), 8 * len(y)) + 1e-300
    nearest = distances.argmin(axis=0) == np.arange(len(distances))[:, None]
    return improve(y, weights, weights * nearest, fit.components.df)


def average(fits: list[MixtureFit]) -> Components:
    """The mean of mixtures, with the degrees of freedom of the first."""
    parts = [fit.components for fit in fits]
    return Components(
        np.concatenate([part.weights for part in parts]) / len(parts),
        np.concatenate([part.means for part in parts]),
        np.concatenate([part.roots for part in parts]),
        parts[0].df,
    )
