"""A forest of mixtures: the mean of several short runs of EM, each from a random projection tree.

A large mixture has many optima that fit equally well, and a few rows decide which one EM finds.
Here each run is a continuous function of the sample: its start moves little with the rows, its
steps are counted, and no component can collapse. The mean dilutes a run that is touchy even so.
`python -m tests.benchmarks.fit_edits constants joint/forest` measures the constants.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pmhist.fitting.joint.em import (
    MixtureFit,
    moments,
    with_least_variance,
)
from pmhist.laws.joint.flow_mixture import EllipticalMixture
from pmhist.laws.joint.special import log_sum
from pmhist.numerics.arrays import Array, Indices

# Tree number k has GROWTH**k leaves. A forest is so many trees in a row.
GROWTH, TREES = 1.06, 8
# The most leaves, and leaves times coordinates in one tree and in all. They bound the time to fit
# and to evaluate.
MOST_LEAVES, MOST_IN_A_TREE, MOST_IN_ALL = 28, 160, 700
# A sample too small for so many leaves gets no forest, which would find modes in its noise.
LEAST_LEAVES = 3
# EM takes a step for each leaf and so many more.
MORE_STEPS, MOMENTUM = 9, 0.7
# Each covariance is that of its own rows and of so many more with the pooled covariance.
PRIOR_ROWS = 10.0
# A component that is over so many times smaller in all directions takes only the pooled shape.
SMALL = 3.0
# Components are fitted as Students, so that a few rows between clusters do not stretch them.
DF = 12.0
# The first share of the background: a standard component, for rows that are off a thin ridge.
BACKGROUND = 0.02


def trees(
    y: Array, weights: Array, leaves: float, least_variance: float
) -> Iterator[tuple[float, MixtureFit]]:
    """Each tree's share and mixture. At 1,000 rows a tree has about so many ``leaves``."""
    strays = stray_weights(y, weights)
    for number, share in window(weights.sum(), len(y), leaves).items():
        start = tree_partition(y, weights - strays, round(GROWTH**number), number)
        yield share, _run(y, weights, np.vstack([start, strays]), least_variance)


def window(rows: float, dim: int, leaves: float) -> dict[int, float]:
    """The numbers of a forest's trees, and their shares. With more rows, larger ones fade in."""
    most = min(MOST_LEAVES, max(MOST_IN_A_TREE / dim, 4), rows / (4 * dim + 10))
    if most < LEAST_LEAVES:
        return {}
    leaves = min(leaves * (rows / 1000) ** (1 / 3), most)
    width = np.clip(MOST_IN_ALL / max(dim, 6) / leaves, 2, TREES)
    numbers = np.flatnonzero(GROWTH ** np.arange(100) > 1.5)
    shares = np.clip((width + 1) / 2 - np.abs(numbers - np.log(leaves) / np.log(GROWTH)), 0, 1)
    return {int(k): s / shares.sum() for k, s in zip(numbers, shares, strict=True) if s}


def tree_partition(y: Array, weights: Array, size: int, seed: int = 0) -> Array:
    """Each point's weight in one of ``size`` equal leaves of a random projection tree.

    The directions are drawn without regard to the points, which should be standardised.
    """
    # Squashing keeps one long-tailed coordinate from deciding every cut.
    rng, z = np.random.default_rng([size, seed]), np.tanh(y / 2)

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


def stray_weights(y: Array, weights: Array) -> Array:
    """The part of each point's weight that the background wins from one component for the bulk."""
    sizes, scale_weights = np.array([1 - BACKGROUND, BACKGROUND]) * weights.sum(), weights[None]
    for _ in range(8):
        bulk = _maximise(y, sizes, scale_weights[:1], 0.0)
        _, (_, strays), scale_weights, _ = bulk.e_step(y, weights)
    return strays


def mean_of(forest: list[tuple[float, MixtureFit]]) -> MixtureFit:
    """The trees as one mixture, with one background for all."""
    shares, fits = zip(*forest, strict=True)
    parts, logs, parameters = zip(*fits, strict=True)
    weights = [share * part.weights for share, part in zip(shares, parts, strict=True)]
    components = EllipticalMixture(
        np.r_[*(own[:-1] for own in weights), sum(own[-1] for own in weights)],
        np.r_[*(part.means[:-1] for part in parts), parts[0].means[-1:]],
        np.r_[*(part.roots[:-1] for part in parts), parts[0].roots[-1:]],
    )
    log_density = log_sum(np.log(shares)[:, None] + logs, np)
    return MixtureFit(components, log_density, np.dot(shares, parameters))


def _run(y: Array, weights: Array, responsibilities: Array, least_variance: float) -> MixtureFit:
    """EM with momentum, from responsibilities whose last row is the background's."""
    d, scale_weights, steps = len(y), responsibilities, []
    for count in range(len(responsibilities) + MORE_STEPS):
        sizes = responsibilities.sum(axis=1) + 1e-9
        steps.append(_maximise(y, sizes, scale_weights[:-1], least_variance))
        students = _extrapolate(steps[-2], steps[-1]) if count > 2 else steps[-1]
        _, responsibilities, scale_weights, _ = students.e_step(y, weights)
    # A Student that is fitted to normal rows has a smaller scale than theirs, by about this much.
    normals = replace(students, roots=students.roots * np.sqrt(1 + 2 / (DF + d)), df=None)
    own = sizes[:-1] / (sizes[:-1] + PRIOR_ROWS)
    parameters = own.size * (d + 1) + own.sum() * d * (d + 1) / 2
    # Short runs overfit less than their parameters suggest, unless they have many ways to go.
    return MixtureFit(normals, normals.log_density(y), parameters * min(0.52 + 0.055 * d, 1.1))


def _maximise(
    y: Array, sizes: Array, scale_weights: Array, least_variance: float
) -> EllipticalMixture:
    """The M step. The last size is that of the background, which has nothing else to fit."""
    means, scatter = moments(y, scale_weights)
    cov = _towards_pooled(scatter, sizes[:-1])
    roots = np.linalg.cholesky(with_least_variance(cov, least_variance))
    means, roots = np.vstack([means, np.zeros(len(y))]), np.vstack([roots, np.eye(len(y))[None]])
    return EllipticalMixture(sizes / sizes.sum(), means, roots, DF)


def _towards_pooled(cov: Array, sizes: Array) -> Array:
    """The covariances of components of these sizes, if each had more rows with the pooled one."""
    own = sizes[:, None, None]
    pooled = (own * cov).sum(axis=0) / own.sum()
    levels = (np.linalg.inv(pooled) * cov).sum(axis=(1, 2), keepdims=True) / len(pooled)
    return (own * cov + PRIOR_ROWS * np.minimum(SMALL * levels, 1) * pooled) / (own + PRIOR_ROWS)


def _extrapolate(before: EllipticalMixture, now: EllipticalMixture) -> EllipticalMixture:
    """The mixture that continues the step from one to another, by a share of its length."""
    weights = now.weights * (now.weights / before.weights) ** MOMENTUM
    # A component that shrank fast gets no push, which could make it singular.
    steady = (2 * now.roots - before.roots).diagonal(axis1=1, axis2=2).min(axis=1) > 0
    roots = now.roots + (MOMENTUM * steady)[:, None, None] * (now.roots - before.roots)
    means = now.means + MOMENTUM * (now.means - before.means)
    return EllipticalMixture(weights / weights.sum(), means, roots, now.df)
