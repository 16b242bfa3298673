"""Curved, skewed, bounded, heavy-tailed and multimodal densities in any dimension."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats


@dataclass
class Target:
    sample: Callable
    logpdf: Callable
    bounds: list | None = None

    def l1(self, logpdf, size=4000):
        """2 E[(1 - estimate / truth)+] over draws from the truth: bounded, so it converges fast."""
        x = self.sample(size, np.random.default_rng(12345))
        return 2 * np.mean(-np.expm1(np.minimum(logpdf(x) - self.logpdf(x), 0)))


def frozen(distribution, bounds=None):
    return Target(lambda n, rng: distribution.rvs(n, random_state=rng), distribution.logpdf, bounds)


def chain(d, rho):
    return rho ** np.abs(np.subtract.outer(np.arange(d), np.arange(d)))


def rotated(target, d):
    turn = stats.ortho_group.rvs(d, random_state=d)
    return Target(lambda n, rng: target.sample(n, rng) @ turn, lambda x: target.logpdf(x @ turn.T))


def conditional(d, mean, log_scale):
    """Odd coordinates are normal given the even coordinate before them."""

    def sample(n, rng):
        x = rng.normal(size=(n, d))
        parent = x[:, 0 : d - 1 : 2]
        x[:, 1::2] = mean(parent) + np.exp(log_scale(parent)) * x[:, 1::2]
        return x[:, ::-1]

    def logpdf(x):
        x = x[:, ::-1]
        parent = x[:, 0 : d - 1 : 2]
        children = stats.norm.logpdf(x[:, 1::2], mean(parent), np.exp(log_scale(parent)))
        return stats.norm.logpdf(x[:, ::2]).sum(axis=1) + children.sum(axis=1)

    return Target(sample, logpdf)


def ring(d):
    radius = stats.gamma(64, scale=1 / 32)

    def sample(n, rng):
        x = rng.normal(size=(n, d))
        x[:, :2] *= (radius.rvs(n, random_state=rng) / np.hypot(*x[:, :2].T))[:, None]
        return x

    def logpdf(x):
        r = np.hypot(*x[:, :2].T)
        return radius.logpdf(r) - np.log(2 * np.pi * r) + stats.norm.logpdf(x[:, 2:]).sum(axis=1)

    return Target(sample, logpdf)


def with_margins(d, margins, copula_sample, copula_logpdf):
    margins = [margins[j % len(margins)] for j in range(d)]

    def sample(n, rng):
        return np.stack(
            [m.ppf(u) for m, u in zip(margins, copula_sample(n, rng).T, strict=True)], 1
        )

    def logpdf(x):
        pairs = list(zip(margins, x.T, strict=True))
        u = np.stack([m.cdf(column) for m, column in pairs], axis=1)
        return copula_logpdf(u) + sum(m.logpdf(column) for m, column in pairs)

    return sample, logpdf


def gaussian_copula(d, rho):
    normal = stats.multivariate_normal(cov=chain(d, rho))
    return (
        lambda n, rng: special.ndtr(normal.rvs(n, random_state=rng)),
        lambda u: normal.logpdf(z := special.ndtri(u)) - stats.norm.logpdf(z).sum(axis=1),
    )


def clayton(d, theta):
    def logpdf(u):
        constant = np.log1p(theta * np.arange(d)).sum()
        inner = np.log((u**-theta).sum(axis=1) - d + 1)
        return constant - (1 + theta) * np.log(u).sum(axis=1) - (d + 1 / theta) * inner

    def sample(n, rng):
        return (1 + rng.exponential(size=(n, d)) / rng.gamma(1 / theta, size=(n, 1))) ** (
            -1 / theta
        )

    return sample, logpdf


def skew_normal(d):
    """Azzalini's skew normal, slanted along the diagonal."""
    slant = np.full(d, 6 / np.sqrt(d))

    def sample(n, rng):
        x = rng.normal(size=(n, d))
        return x * np.where(rng.normal(size=n) < x @ slant, 1, -1)[:, None]

    return Target(
        sample, lambda x: np.log(2) + stats.norm.logpdf(x).sum(axis=1) + special.log_ndtr(x @ slant)
    )


def dirichlet(d):
    full = stats.dirichlet(np.resize([2.0, 1.0, 4.0], d + 1))
    return Target(
        lambda n, rng: full.rvs(n, random_state=rng)[:, :d],
        lambda x: full.logpdf(np.c_[x, 1 - x.sum(axis=1)].T),
        [(0, 1)] * d,
    )


def clusters(d, count, df=np.inf):
    rng = np.random.default_rng(d + count)
    weights = rng.dirichlet(np.full(count, 5.0))
    parts = [
        stats.multivariate_t(
            rng.normal(size=d) * 5 / np.sqrt(d),
            stats.wishart.rvs(d + 4, np.eye(d) / (d + 4), random_state=rng) * rng.uniform(0.2, 1),
            df=df,
        )
        for _ in range(count)
    ]

    def sample(n, rng):
        sizes = rng.multinomial(n, weights)
        draws = [p.rvs(k, random_state=rng) for p, k in zip(parts, sizes, strict=True)]
        return rng.permutation(np.vstack(draws))

    return Target(
        sample, lambda x: special.logsumexp([p.logpdf(x) for p in parts], 0, weights[:, None])
    )


def targets(d):
    banana = conditional(d, lambda x: 0.7 * x**2, lambda x: -0.7)
    skewed = [stats.gamma(2), stats.lognorm(0.7), stats.gumbel_r()]
    bounded = [stats.beta(1, 3), stats.beta(2, 2), stats.uniform()]
    return {
        "banana": banana,
        "rotated banana": rotated(banana, d),
        "wave": conditional(d, lambda x: np.sin(2.5 * x), lambda x: -0.9),
        "ring": ring(d),
        "funnel": conditional(d, lambda x: 0.0, lambda x: 0.8 * x),
        "skewed margins": Target(*with_margins(d, skewed, *gaussian_copula(d, 0.6))),
        "skew normal": skew_normal(d),
        "Clayton": Target(*with_margins(d, [stats.norm(), stats.gamma(3)], *clayton(d, 1.5))),
        "box": Target(*with_margins(d, bounded, *gaussian_copula(d, -0.4)), [(0, 1)] * d),
        "Dirichlet": dirichlet(d),
        "Student 3": frozen(stats.multivariate_t(shape=chain(d, 0.5), df=3)),
        "normal clusters": clusters(d, 4),
        "Student clusters": clusters(d, 3, df=4),
    }
