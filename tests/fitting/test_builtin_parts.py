"""The parts of the built-in reference, each against an independent calculation."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from pmhist.fitting.univariate.axes import make_axes
from pmhist.fitting.univariate.blocks import _average
from pmhist.fitting.univariate.families import FAMILIES, fit_parametric, normal_mixtures
from pmhist.fitting.univariate.grid import lay_grid
from pmhist.fitting.univariate.reference import builtin_references
from pmhist.fitting.univariate.smoother import _kalman
from pmhist.laws.logspline import LogSpline
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import ValueCounts

LINE = (-np.inf, np.inf)


MEMBERS = {
    "normal": stats.norm(3, 2),
    "truncated normal": stats.truncnorm(-1, 2),
    "skew normal": stats.skewnorm(-5),
    "lognormal": stats.lognorm(0.7),
    "logistic": stats.logistic(3, 2),
    "Laplace": stats.laplace(),
    "Cauchy": stats.cauchy(),
    "Student": stats.t(2.5),
    "Gumbel": stats.gumbel_l(),
    "Frechet": stats.invweibull(2),
    "exponential": stats.expon(5),
    "gamma": stats.gamma(2.5),
    "Weibull": stats.weibull_min(1.7),
    "Pareto": stats.pareto(1.5),
    "uniform": stats.uniform(-2, 7),
    "beta": stats.beta(0.8, 1.3),
}


def grid_of(sample):
    with np.errstate(all="ignore"):
        return lay_grid(read_ties(ValueCounts.of_rows(sample)).curve, LINE)


def edges_of(grid):
    return grid.centre + grid.scale * np.sinh(grid.edges)


def test_the_grid_counts_every_row():
    sample = np.r_[np.random.default_rng(0).standard_cauchy(3000), 1e30]
    grid = grid_of(sample)
    assert_allclose(grid.counts, np.histogram(sample, edges_of(grid))[0])
    assert grid.counts.max() < 0.01 * sample.size


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_each_family_recovers_its_member(family):
    truth = MEMBERS[family.name]
    grid = grid_of(truth.ppf((np.arange(5000) + 0.5) / 5000))
    axes, masses = make_axes(grid), np.diff(truth.cdf(edges_of(grid)))
    fits = [fit_parametric(family, axes[name]) for name in family.axes if name in axes]
    assert min(np.abs(fit.masses - masses).sum() for fit in fits) < 0.01


def test_a_mixture_recovers_its_parts():
    truth = stats.Mixture([stats.Normal(), stats.Normal(mu=1, sigma=0.1)], weights=[0.8, 0.2])
    grid = grid_of(truth.icdf((np.arange(2000) + 0.5) / 2000))
    (two,) = normal_mixtures(make_axes(grid)["linear"], most=2)
    assert np.abs(two.masses - np.diff(truth.cdf(edges_of(grid)))).sum() < 0.01


def test_each_kind_is_a_reference_of_its_own():
    truth = stats.gamma(4)
    laws = builtin_references(read_ties(ValueCounts.of_rows(truth.rvs(2000, random_state=0))))
    x = truth.ppf([0.1, 0.5, 0.9])
    assert len({law.cdf(x)[0] for law in laws.values()}) >= 7
    for law in laws.values():
        assert_allclose(law.cdf(x), [0.1, 0.5, 0.9], atol=0.03)


def test_blocks_match_the_sum_over_every_partition():
    base, counts, price = np.array([3, 1, 2, 2, 1, 4]) / 13, np.array([5.0, 0, 9, 8, 1, 2]), 1.5
    total = np.zeros(6)
    for cuts in itertools.product([0, 1], repeat=5):
        block = np.cumsum([0, *cuts])
        heights = (np.bincount(block, counts) + 0.1) / np.bincount(block, base)
        total += heights[block] * base * np.exp(counts @ np.log(heights[block]) - price * sum(cuts))
    masses, _ = _average(base, counts, price)
    assert_allclose(masses / masses.sum(), total / total.sum())


@pytest.mark.parametrize("order", [2, 3])
def test_the_kalman_smoother_matches_gaussian_regression(order):
    rng = np.random.default_rng(0)
    t, targets = np.sort(rng.uniform(0, 3, 15)), rng.normal(size=15)
    noises, variances = rng.uniform(0.1, 2, (2, 15))
    start = np.column_stack([(t - t[0]) ** k / max(k, 1) for k in range(order)])
    kicks = np.tril((t[:, None] - t) ** (order - 1), -1) / max(order - 1, 1)
    prior = 1e4 * start @ start.T + kicks * variances @ kicks.T
    hat = prior @ np.linalg.inv(prior + np.diag(noises))
    smoothed, observed, expected = np.empty((3, 15))
    freedom = _kalman(t, targets, noises, variances, order, smoothed, observed, expected)
    assert_allclose(smoothed, hat @ targets, atol=1e-7)
    assert freedom == pytest.approx(np.trace(hat))


@pytest.mark.parametrize("bounds", [LINE, (1 + 2 * np.sinh(-3), np.inf)])
def test_a_log_spline_follows_its_points_and_integrates_exactly(bounds):
    knots, truth = np.linspace(-3, 4, 120), stats.t(4, 1, 2)
    law = LogSpline.through(1, 2, knots, truth.logpdf(1 + 2 * np.sinh(knots)) + 7, bounds, "")
    x = np.array([-15.0, -2, 0.9, 5, 40, 1e3, 1e9])
    assert_allclose(law.pdf(x[:5]), truth.pdf(x[:5]), rtol=2e-3)

    def pdf_of_u(u):
        return law.pdf(np.array([1 + 2 * np.sinh(u)]))[0] * 2 * np.cosh(u)

    for u, logsf in zip(np.arcsinh((x - 1) / 2), law.logsf(x), strict=True):
        points = np.r_[knots[knots > u], u + 9]
        above = integrate.quad(pdf_of_u, u, u + 20, points=points, limit=300, epsabs=0)[0]
        assert logsf == pytest.approx(np.log(above), abs=1e-9)
    assert_allclose(law.isf(law.sf(x)), x, rtol=1e-9)
    assert_allclose(law.ppf(law.cdf(x[:5])), x[:5], rtol=1e-9)
