"""Densities outside every built-in family, in arbitrary units.

`fit`'s constants were tuned with `TUNING_SHAPES` in view. `UNSEEN_SHAPES` were kept out of that,
but had a say in which kinds of candidate it keeps.
"""

import numpy as np
from scipy import stats as st

from .yardstick.targets import Part, Target, mixture, single


def tabulated(curve, low, high):
    """The density proportional to `curve` between two limits."""
    grid = np.linspace(low, high, 40_001)
    heights = curve(grid)
    area = np.r_[0, np.cumsum((heights[1:] + heights[:-1]) / 2 * np.diff(grid))]
    return Part(
        lambda x: np.interp(x, grid, heights, left=0, right=0) / area[-1],
        lambda p: np.interp(p * area[-1], area, grid),
    )


def polygon(corners, heights):
    return tabulated(lambda x: np.interp(x, corners, heights), corners[0], corners[-1])


def in_units(shapes, seed):
    """Give each shape a random offset, scale and direction."""

    def moved(part, offset, scale):
        return Part(
            lambda x: part.pdf((x - offset) / scale) / abs(scale),
            lambda p: offset + scale * part.ppf(p),
        )

    rng = np.random.default_rng(seed)
    result = {}
    for name, shape in shapes.items():
        scale = 10 ** rng.uniform(-3, 4) * rng.choice([-1, 1, 1])
        offset = scale * rng.normal(0, 30)
        result[name] = Target(shape.weights, tuple(moved(p, offset, scale) for p in shape.parts))
    return result


_tuning = {
    "skew_normal": single(st.skewnorm(5)),
    "ex_gaussian": single(tabulated(st.exponnorm(3).pdf, -6, 45)),
    "moyal": single(st.moyal()),
    "shoulder": mixture((3, st.logistic(0, 0.6)), (1, st.gumbel_r(2, 0.7))),
    "peak_on_decay": mixture((6, st.expon(0, 3)), (1, st.t(5, 4, 0.15))),
    "peak_on_flat": mixture((3, st.uniform(0, 10)), (1, st.laplace(3, 0.25))),
    "mixed_tails": single(
        tabulated(lambda x: np.where(x < 0, np.exp(-(x**2) / 2), (1 + x**2 / 3) ** -2), -6, 100)
    ),
    "core_and_halo": mixture((4, st.logistic(0, 0.3)), (1, st.t(3, 1, 3))),
    "trapezoid": single(polygon([0, 1, 4, 7], [0, 1, 1, 0])),
    "kinked": single(polygon([0, 1, 2, 5, 6], [0, 3, 1, 0.8, 0])),
    "soft_plateau": single(
        tabulated(lambda x: st.norm.cdf(x, 0, 0.3) * st.logistic.sf(x, 5, 0.5), -2, 13)
    ),
    "terraces": mixture((2, st.uniform(0, 1)), (3, st.uniform(0, 3)), (1, st.uniform(0, 7))),
    "two_gammas": mixture((3, st.gamma(3)), (2, st.gamma(30, 0, 0.35))),
    "two_students": mixture((1, st.t(4, -2)), (1, st.t(4, 2, 0.7))),
    "ripple": single(tabulated(lambda x: st.norm.pdf(x) * (1 + 0.4 * np.sin(4 * x)), -6, 6)),
    "bathtub": mixture((2, st.weibull_min(0.9)), (3, st.weibull_min(6, 0, 8))),
    "cut_normal": single(st.truncnorm(-1, 2.5)),
    "incomes": mixture((9, st.lognorm(0.5)), (1, st.pareto(1.8, 0, 1.5))),
}
_unseen = {
    "inverse_gaussian": single(tabulated(st.invgauss(0.6).pdf, 0, 15)),
    "skew_student": single(st.jf_skew_t(5, 2)),
    "crystal_ball": single(st.crystalball(1.2, 4)),
    "two_shoulders": mixture(
        (5, st.hypsecant(0, 0.6)), (1, st.cosine(-2, 0.6)), (1.5, st.cosine(2.2, 0.8))
    ),
    "lines_on_continuum": mixture(
        (8, st.gamma(2, 0, 3)), (1, st.cauchy(4, 0.1)), (1, st.logistic(9, 0.15))
    ),
    "cusp_on_dome": mixture((2, st.semicircular(0, 4)), (1, st.laplace(1, 0.4))),
    "normal_and_exponential_tails": single(
        tabulated(lambda x: np.exp(np.where(x < 0.7, -(x**2) / 2, 0.245 - 0.7 * x)), -6, 25)
    ),
    "contaminated": mixture((9, st.cosine()), (1, st.laplace(2, 4))),
    "house": single(polygon([0, 2, 3], [1, 2, 0.7])),
    "m_shape": single(polygon([0, 1, 2.5, 4, 4.5], [0, 2, 0.7, 1.5, 0])),
    "plateau_with_tail": single(tabulated(lambda x: np.minimum(1, np.exp(2 - x)), 0, 18)),
    "mesa_on_hill": mixture((2, st.logistic()), (1, st.uniform(0.5, 1.5))),
    "two_lognormals": mixture((1, st.lognorm(0.6)), (1, st.lognorm(0.35, 0, 6))),
    "three_gumbels": mixture(
        (3, st.gumbel_r(0, 1)), (2, st.gumbel_r(5, 0.6)), (1, st.gumbel_l(11, 1.2))
    ),
    "daily_cycle": single(
        tabulated(lambda x: np.exp(np.sin(x - 2) + 0.5 * np.cos(2 * x)), 0, 2 * np.pi)
    ),
    "notch": single(
        tabulated(lambda x: st.logistic.pdf(x) * (1 - 0.8 * np.exp(-8 * (x - 1) ** 2)), -16, 16)
    ),
}

TUNING_SHAPES = in_units(_tuning, seed=1)
UNSEEN_SHAPES = in_units(_unseen, seed=2)
