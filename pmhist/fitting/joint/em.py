"""EM for a normal or Student mixture, with shrunken covariances.

Points are columns, and their weights add up to the effective sample size.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, zeta

from pmhist.laws.joint.flow_mixture import EllipticalMixture
from pmhist.laws.joint.kernels import add_scatter
from pmhist.numerics.arrays import Array

# Nats that a parameter must earn. One would be unbiased; the rest allows for the search.
PENALTY = 1.5
MOST_STEPS = 30
# EM stops at a step that gains fewer nats than this, and as many more for each 4,000 rows.
TOLERANCE = 0.3
# A Student with more degrees of freedom than the most is taken for a normal.
LEAST_DF, MOST_DF = 0.6, 60.0


class MixtureFit(NamedTuple):
    """A mixture, its log-density at the fitted points, and its effective number of parameters."""

    components: EllipticalMixture
    log_density: Array
    parameters: float


def fit_mixture(
    y: Array,
    weights: Array,
    responsibilities: Array,
    df: float | None = None,
    least_variance: float = 0.0,
) -> MixtureFit:
    """Run EM from the given responsibilities and degrees of freedom until it gains almost nothing.

    Normal components go on as Students if heavier tails would pay.
    """
    fit, responsibilities = _iterate(y, weights, responsibilities, df, least_variance)
    if df is None:
        heavier = replace(fit.components, df=MOST_DF / 2)
        if weights @ (heavier.log_density(y) - fit.log_density) > 0:
            student, _ = _iterate(y, weights, responsibilities, MOST_DF / 4, least_variance)
            return max(fit, student, key=lambda f: weights @ f.log_density - PENALTY * f.parameters)
    return fit


def moments(y: Array, weights: Array) -> tuple[Array, Array]:
    """The points' mean and covariance under each row of weights."""
    d, totals = len(y), weights.sum(axis=1)[:, None] + 1e-300
    means, scatter = weights @ y.T / totals, np.zeros((len(weights), d, d))
    add_scatter(y, weights, means, scatter)
    return means, scatter / totals[:, :, None] + 1e-12 * np.eye(d)


def with_least_variance(cov: Array, least: float) -> Array:
    """Covariances, widened in each direction in which they are under ``least``."""
    values, vectors = np.linalg.eigh(cov)
    return (vectors * np.maximum(values, least)[:, None]) @ vectors.transpose(0, 2, 1)


def _iterate(
    y: Array, weights: Array, responsibilities: Array, df: float | None, least_variance: float
) -> tuple[MixtureFit, Array]:
    d, scale_weights, size = len(y), responsibilities, weights.sum()
    previous = -np.inf
    for _ in range(MOST_STEPS):
        # A component with hardly more rows than coordinates would collapse onto them.
        sizes = responsibilities.sum(axis=1)
        if not (alive := sizes >= min(d + 4, sizes.max())).all():
            sizes, scale_weights = sizes[alive], scale_weights[alive]
            previous = -np.inf
        components, parameters = _maximise(y, sizes, scale_weights, df, least_variance)
        log_density, responsibilities, scale_weights, tails = components.e_step(y, weights)
        fit = MixtureFit(components, log_density, parameters + 2 * bool(df))
        gain = (likelihood := float(weights @ log_density)) - previous
        if abs(gain) < TOLERANCE * (1 + size / 4000) or (df is None and alive.size == 1):
            break
        previous = likelihood
        if df is not None:
            df = _better_df(df, d, (tails + scale_weights.sum()) / size)
            scale_weights = responsibilities if df is None else scale_weights
    return fit, responsibilities


def _better_df(df: float, d: int, distance: float) -> float | None:
    """One step of Fisher scoring, given the mean of ``log1p(square / df) + scale weight``."""
    slope = (digamma((df + d) / 2) - digamma(df / 2) + 1 - distance) / 2
    information = (zeta(2, df / 2) - zeta(2, (df + d) / 2)) / 4
    information -= d * (df + d + 4) / (2 * df * (df + d) * (df + d + 2))
    df = max(df * np.exp(np.clip(slope / (df * information), -0.7, 0.7)), LEAST_DF)
    return float(df) if df < MOST_DF else None


def _maximise(
    y: Array, sizes: Array, scale_weights: Array, df: float | None, least_variance: float
) -> tuple[EllipticalMixture, float]:
    """The M step, and the effective number of parameters."""
    d, (means, scatter) = len(y), moments(y, scale_weights)
    shape = d * (d + 1) / 2 - 1
    if len(sizes) == 1:
        variances = np.diag(scatter[0])
        cov, shrinkage = _shrink(scatter, np.diag(variances), sizes)
        rescale = np.sqrt(variances / np.diag(cov[0]))
        cov *= rescale * rescale[:, None]
        common = (d - 1) * shrinkage[0]
    else:
        flat = scatter.reshape(len(sizes), -1)
        levels = flat @ np.linalg.inv((sizes @ flat).reshape(d, d)).ravel()
        cov, shrinkage = _shrink(scatter, (sizes / levels @ flat).reshape(d, d), sizes)
        common = shape * shrinkage.max()
    parameters = len(sizes) * (d + 2) + shape * (1 - shrinkage).sum() + common
    roots = np.linalg.cholesky(with_least_variance(cov, least_variance))
    return EllipticalMixture(sizes / sizes.sum(), means, roots, df), parameters


def _shrink(scatter: Array, target: Array, sizes: Array) -> tuple[Array, Array]:
    """Move covariances towards multiples of ``target`` by the share of the gap that is noise."""
    d, root = len(target), np.linalg.cholesky(target)
    whiten = np.linalg.inv(root)
    values, vectors = np.linalg.eigh(whiten @ scatter @ whiten.T)
    trace = values.sum(axis=1, keepdims=True)
    # On the log scale a thin direction counts as the strong evidence that it is.
    logs = np.log(np.maximum(values / trace, 1e-14 / d))
    noise = (d + 1 - 2 / d + 1e-12) / sizes
    shrinkage = np.minimum(noise / np.maximum(logs.var(axis=1), 1e-12), 1.0)
    # Noise moves an eigenvalue only so far; one that stands well apart is left nearly alone.
    apart = logs - (logs[:, (d - 1) // 2, None] + logs[:, d // 2, None]) / 2
    reach = -2.5 * np.log1p(-np.minimum(np.sqrt(noise), 0.95))[:, None]
    moved = apart * np.minimum(1, reach**2 / np.maximum(apart**2, 1e-300))
    values = np.exp(logs - shrinkage[:, None] * moved)
    values *= trace / values.sum(axis=1, keepdims=True)
    colour = root @ vectors
    return (colour * values[:, None]) @ colour.transpose(0, 2, 1), shrinkage
