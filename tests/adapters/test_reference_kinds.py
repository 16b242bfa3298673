import pickle

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import pmhist

SAMPLE = np.random.default_rng(0).uniform(0.6, 2.9, 200)
X = np.linspace(0.1, 6, 50)
TWINS = {
    "new": (lambda: stats.Normal(mu=1, sigma=2), stats.norm(1, 2)),
    "transformed": (lambda: stats.exp(stats.Normal(mu=0, sigma=0.5)), stats.lognorm(0.5)),
    "normal": (lambda: pm.Normal.dist(1, 2), stats.norm(1, 2)),
    "gumbel": (lambda: pm.Gumbel.dist(1, 2), stats.gumbel_r(1, 2)),
    "gamma": (lambda: pm.Gamma.dist(3, 2), stats.gamma(3, scale=0.5)),
    "uniform": (lambda: pm.Uniform.dist(0.5, 3), stats.uniform(0.5, 2.5)),
    "pareto": (lambda: pm.Pareto.dist(2, 0.5), stats.pareto(2, scale=0.5)),
    "truncated": (
        lambda: pm.Truncated.dist(pm.Logistic.dist(), 0.5),
        stats.truncate(stats.make_distribution(stats.logistic)(), 0.5),
    ),
    "mixture": (
        lambda: pm.NormalMixture.dist([0.3, 0.7], [0, 2], [1, 0.5]),
        stats.Mixture([stats.Normal(), stats.Normal(mu=2, sigma=0.5)], weights=[0.3, 0.7]),
    ),
    "density": (lambda: pmhist.histogram([0.5, 1.5, 2.5], 1), stats.uniform(0, 3)),
    "binned": (lambda: stats.rv_histogram(([1, 1], [0, 1.5, 3])), stats.uniform(0, 3)),
}


@pytest.mark.parametrize("kind", TWINS)
def test_every_kind_gives_the_density_of_its_twin(kind):
    make, twin = TWINS[kind]
    density = pickle.loads(pickle.dumps(pmhist.modified_histogram(SAMPLE, make(), 6, smooth=True)))
    expected = pmhist.modified_histogram(SAMPLE, twin, 6, smooth=True)
    assert density.support() == expected.support()
    for name in ("logpdf", "logcdf", "logsf"):
        assert_allclose(getattr(density, name)(X), getattr(expected, name)(X), 1e-6, 1e-9)
    q = [1e-6, 0.3, 0.9, 1 - 1e-6]
    assert_allclose(density.ppf(q), expected.ppf(q), rtol=1e-6)


@pytest.mark.parametrize(
    ("reference", "method", "x", "expected"),
    [
        (stats.norm(), "logsf", 1e4, special.log_ndtr(-1e4)),
        (stats.norm(), "logcdf", -50, special.log_ndtr(-50)),
        (stats.norm(), "logcdf", 20, -special.ndtr(-20)),
        (stats.gamma(2), "logsf", 2000, np.log(2001) - 2000),
        (stats.gamma(2), "logcdf", 1e-200, -400 * np.log(10) - np.log(2)),
        (stats.pareto(3, scale=0.5), "logsf", 1e70, 3 * np.log(0.5e-70)),
        (pm.Laplace.dist(0, 1), "logsf", 900, np.log(0.5) - 900),
        (pm.Cauchy.dist(0, 1), "logsf", 1e20, -np.log(np.pi * 1e20)),
    ],
)
def test_far_tails_match_closed_forms(reference, method, x, expected):
    density = pmhist.modified_histogram(SAMPLE, reference, 4)
    height = density.law.heights[-1 if x > 1 else 0]
    expected = expected * height if expected > -1e-9 else expected + np.log(height)
    assert getattr(density, method)(x) == pytest.approx(expected, rel=1e-8, abs=0)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: stats.poisson(2), TypeError, "discrete"),
        (lambda: stats.poisson, TypeError, "discrete"),
        (lambda: stats.Binomial(n=3, p=0.5), TypeError, "discrete"),
        (lambda: pm.Poisson.dist(2), TypeError, "discrete"),
        (lambda: stats.gamma, TypeError, "Freeze"),
        (lambda: stats.norm(0, -1), ValueError, "invalid"),
        (lambda: stats.norm([0, 1]), ValueError, "scalar"),
        (lambda: pm.Normal.dist(0, -1), ValueError, "invalid"),
        (lambda: pm.Normal.dist(pm.Normal.dist()), ValueError, "Reweighted"),
        (lambda: pm.VonMises.dist(0, 1), TypeError, "no logcdf"),
        (lambda: "normal", TypeError, "not a univariate reference"),
    ],
)
def test_unusable_references(make, error, message):
    with pytest.raises(error, match=message):
        pmhist.modified_histogram(SAMPLE, make(), 4)
