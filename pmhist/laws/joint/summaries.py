"""Integrals of a joint law that have no closed form, by seeded quasi-Monte Carlo."""

import numpy as np

from pmhist.laws.joint.flow_mixture import DefensiveMixture, FlowMixture
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.maps import Standardise, back_through
from pmhist.laws.joint.noise import SobolNoise
from pmhist.numerics.arrays import Array, Seed

POINTS = 2**17


def quasi_draws(law: JointLaw, size: int = POINTS, rng: Seed = 0) -> Array:
    """Evenly spread points of the law; ``size`` is a power of two."""
    with np.errstate(over="ignore"):
        return law.draw(SobolNoise(size, np.random.default_rng(rng)), np)


def moments(law: JointLaw) -> tuple[Array, Array]:
    """The mean and covariance: in closed form for a plain mixture, with NaN where none exists."""
    if isinstance(law, DefensiveMixture) and not law.is_bounded:
        (mean, cov), (other, wide) = (
            moments(FlowMixture(law.maps, law.components)),
            moments(law.floor),
        )
        gap, share = other - mean, law.share
        return mean + share * gap, (1 - share) * (cov + share * np.outer(gap, gap)) + share * wide
    if not (isinstance(law, FlowMixture) and all(isinstance(m, Standardise) for m in law.maps)):
        x = quasi_draws(law)
        return x.mean(axis=1), np.cov(x, bias=True)
    parts = law.components
    df = parts.df or np.inf
    mean, cov = parts.moments(1 / (1 - 2 / df) if df > 2 else np.nan)
    scale = np.prod([step.scale for step in law.maps if isinstance(step, Standardise)], axis=0)
    mean = back_through(law.maps, mean[:, None], np)[:, 0]
    return mean if df > 1 else mean * np.nan, cov * np.outer(scale, scale)


def typical_point(law: JointLaw) -> Array:
    """A central point of high density. The mean will not do: it may lie in a hole."""
    x = quasi_draws(law, 512)
    log_density = law.logpdf(x)
    ranks = x.argsort(axis=1).argsort(axis=1) / 511 - 0.5
    distance = np.where(log_density >= np.median(log_density), (ranks**2).sum(axis=0), np.inf)
    return x[:, distance.argmin()]
