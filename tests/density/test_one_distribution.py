"""One battery for every kind of density: its methods must describe one distribution."""

import copy
import dataclasses
import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pmhist

RNG = np.random.default_rng(0)
NORMAL, UNIT, POSITIVE = RNG.normal(size=300), RNG.beta(2, 3, 300), RNG.gamma(2, size=300)
TWO_NORMALS = stats.Mixture([stats.Normal(mu=-1, sigma=0.1), stats.Normal()], weights=[0.3, 0.7])
BUILDERS = {
    "step": lambda: pmhist.modified_histogram(NORMAL, stats.gumbel_r(-0.5), 8),
    "smooth": lambda: pmhist.modified_histogram(NORMAL, stats.norm(0.3, 1.2), 8, smooth=True),
    "heavy": lambda: pmhist.modified_histogram(NORMAL, stats.t(5), 11, smooth=True),
    "bounded": lambda: pmhist.modified_histogram(UNIT, stats.triang(0.3), 6, smooth=True),
    "uniform": lambda: pmhist.modified_histogram(UNIT, stats.Uniform(a=0, b=1), 5),
    "peaked": lambda: pmhist.modified_histogram(POSITIVE, stats.gamma(0.6), 7, smooth=True),
    "mixture": lambda: pmhist.modified_histogram(NORMAL, TWO_NORMALS, 9, smooth=True),
    "nested": lambda: pmhist.modified_histogram(NORMAL, build("smooth_rash"), 4),
    "histogram": lambda: pmhist.histogram(np.r_[NORMAL, 9], 0.4),
    "ash": lambda: pmhist.ash(POSITIVE, shifts=5),
    "rash": lambda: pmhist.rash(NORMAL, shifts=7),
    "smooth_rash": lambda: pmhist.rash(np.r_[NORMAL, 9], smooth=True),
}
METHODS = ["pdf", "logpdf", "cdf", "logcdf", "sf", "logsf"]


@functools.cache
def build(name):
    return BUILDERS[name]()


@pytest.fixture(params=BUILDERS)
def density(request):
    return build(request.param)


def quadrature(density):
    """Gauss nodes and weights on short intervals that never straddle a jump."""
    tail = np.geomspace(1e-14, 0.01, 200)
    levels = np.r_[tail, np.linspace(0.01, 0.99, 1000), 1 - tail]
    knots = np.unique(np.r_[density.ppf(levels), density.law.breaks])
    nodes, weights = np.polynomial.legendre.leggauss(10)
    half = np.diff(knots)[:, None] / 2
    x = knots[:-1, None] + half * (nodes + 1)
    return knots, x, half * weights * density.pdf(x)


def test_pdf_integrates_to_cdf_and_to_one(density):
    knots, _, mass = quadrature(density)
    assert_allclose(mass.sum(), 1, atol=1e-7)
    assert_allclose(density.cdf(knots[1:]), mass.sum(axis=1).cumsum(), atol=1e-7)
    assert_allclose(density.cdf(knots) + density.sf(knots), 1, atol=1e-12)


def test_moments_match_quadrature(density):
    _, x, mass = quadrature(density)
    mean = (x * mass).sum()
    assert_allclose(density.mean(), mean, atol=1e-6)
    assert_allclose(density.var(), ((x - mean) ** 2 * mass).sum(), rtol=1e-6)


def test_quantiles_invert_both_tails(density):
    q = np.r_[1e-9, 1e-4, np.linspace(0.01, 0.99, 57), 1 - 1e-9]
    assert_allclose(density.cdf(density.ppf(q)), q, rtol=1e-9, atol=1e-15)
    assert_allclose(density.sf(density.isf(q)), q, rtol=1e-9, atol=1e-15)
    assert_allclose(density.cdf(density.interval(0.9)), [0.05, 0.95])
    assert_allclose(density.cdf(density.median()), 0.5)


def test_logarithms_match(density):
    x = density.ppf(np.linspace(0.001, 0.999, 101))
    for name in ("pdf", "cdf", "sf"):
        assert_allclose(np.exp(getattr(density, f"log{name}")(x)), getattr(density, name)(x), 1e-9)


def test_draws_follow_the_cdf(density):
    assert stats.kstest(density.rvs(3000, rng=1), density.cdf).pvalue > 0.001
    assert density.rvs((2, 3), rng=1).shape == (2, 3)
    assert_array_equal(density.rvs(5, rng=2), density.rvs(5, rng=np.random.default_rng(2)))


def test_large_arrays_get_the_values_of_small_ones(density):
    q = np.r_[1e-14, 1 - 1e-14, np.random.default_rng(1).random(200_000)]
    x = np.r_[-1e9, 1e9, density.ppf(q)]
    for name in METHODS:
        method = getattr(density, name)
        assert_allclose(method(x)[:3000], method(x[:3000]), rtol=1e-7, atol=1e-8, err_msg=name)
    assert_allclose(density.cdf(density.ppf(q)[:3000]), q[:3000], rtol=1e-7, atol=1e-13)
    assert_allclose(density.sf(density.isf(q)[:3000]), q[:3000], rtol=1e-7, atol=1e-13)


def test_tables_hold_over_the_whole_line(density):
    far = np.geomspace(1e-3, 1e100, 500)
    x = np.r_[-far, far, 1 / far, density.rvs(2000, rng=3), density.law.breaks, 0, 1]
    x = x[(np.abs(x) > 1e-300) | (x == 0)]
    for name in ("logpdf", "logcdf", "logsf"):
        exact = getattr(density, name)(x)
        # A tail probability this close to a step's end is decided by the last bit of x.
        clear = (name == "logpdf") | (exact > -25) | ~np.isin(x, density.law.breaks)
        table = getattr(density.law.tables, name)(x)
        assert_allclose(table[clear], exact[clear], rtol=1e-7, atol=1e-7, err_msg=name)
    q = np.geomspace(1e-100, 0.5, 300)
    assert_allclose(density.law.tables.quantile(q), density.ppf(q), rtol=1e-6, atol=1e-7)
    assert_allclose(density.law.tables.quantile(-q), density.isf(q), rtol=1e-6, atol=1e-7)


@pytest.mark.filterwarnings("error")
def test_odd_arguments_behave_as_in_scipy(density):
    odd = [np.nan, -np.inf, np.inf]
    for name in METHODS:
        assert_array_equal(getattr(density, name)(odd), getattr(stats.norm, name)(odd))
        assert getattr(density, name)(np.empty((0, 2))).shape == (0, 2)
        assert np.isscalar(getattr(density, name)(0.5))
    low, high = density.support()
    assert_array_equal(density.ppf([-0.1, 0, 1, 1.1, np.nan]), [np.nan, low, high, np.nan, np.nan])
    assert_array_equal(density.isf([0, 1]), [high, low])


def test_is_immutable_and_picklable(density):
    with pytest.raises(dataclasses.FrozenInstanceError):
        density.tally = None
    x = np.linspace(-2, 2, 9)
    for twin in (pickle.loads(pickle.dumps(density)), copy.deepcopy(density)):
        assert_array_equal(twin.logpdf(x), density.logpdf(x))
        assert repr(twin) == repr(density)


@pytest.mark.parametrize(
    ("reference", "mean", "var"),
    [
        (stats.cauchy(), np.nan, np.nan),
        (stats.t(2), 0, np.inf),
        (stats.lomax(0.5, -9), np.inf, np.inf),
    ],
)
def test_moments_that_do_not_exist(reference, mean, var):
    density = pmhist.modified_histogram(NORMAL, reference, 1)
    assert_allclose([density.mean(), density.var()], [mean, var], atol=1e-6)
