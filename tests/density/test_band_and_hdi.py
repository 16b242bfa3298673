import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import pmhist
from tests.benchmarks.bands import ESTIMATORS, coverage_and_width
from tests.benchmarks.shapes import UNSEEN_SHAPES
from tests.density.test_one_distribution import BUILDERS, build
from tests.storage.saved.make import FOLDER

SAMPLE = np.random.default_rng(0).normal(size=400)


def alone(reference):
    return pmhist.modified_histogram(reference.ppf([0.3, 0.6]), reference, 1)


@pytest.mark.parametrize("prob", [1e-3, 0.5, 0.9, 0.9999])
def test_one_mode_has_the_shortest_interval(prob):
    gamma = stats.gamma(3, loc=-1e3)
    below = optimize.brentq(
        lambda p: gamma.pdf(gamma.ppf(p)) - gamma.pdf(gamma.ppf(p + prob)),
        0,
        1 - prob - 1e-12,
        xtol=1e-15,
    )
    assert_allclose(alone(gamma).hdi(prob), [gamma.ppf([below, below + prob])], atol=1e-3, rtol=0)


def test_an_edge_a_plateau_and_a_needle():
    assert_allclose(alone(stats.gamma(0.5)).hdi(0.9), [[0, stats.gamma(0.5).ppf(0.9)]], atol=1e-7)
    assert_allclose(alone(stats.uniform()).hdi(0.8), [[0.1, 0.9]], atol=1e-3)
    needle = stats.Mixture([stats.Normal(), stats.Normal(mu=50, sigma=1e-6)], weights=[0.99, 0.01])
    bulk, spike = pmhist.modified_histogram(SAMPLE, needle, 1).hdi(0.9)
    assert_allclose(bulk, stats.norm.interval(0.89 / 0.99), atol=1e-5)
    assert 50 - 1e-5 < spike[0] < 50 < spike[1] < 50 + 1e-5


@pytest.mark.parametrize("name", BUILDERS)
@pytest.mark.parametrize("prob", [0.3, 0.95])
def test_the_intervals_hold_prob_and_nothing_outside_is_higher(name, prob):
    density = build(name)
    intervals = density.hdi(prob)
    assert np.all(np.diff(intervals.ravel()) > 0)
    assert np.diff(density.cdf(intervals)).sum() == pytest.approx(prob, abs=1e-7)
    x = density.rvs(3000, rng=0)
    inside = np.searchsorted(intervals.ravel(), x) % 2 == 1
    assert density.pdf(x[~inside]).max() <= density.pdf(x[inside]).min() * (1 + 1e-3)


@pytest.mark.parametrize("name", ["fit", "histogram", "smooth_rash"])
def test_bands_cover(name):
    rng = np.random.default_rng(0)
    shapes = list(UNSEEN_SHAPES.values())[:: 2 if name == "fit" else 1]
    runs = [coverage_and_width(ESTIMATORS[name], shape, 500, rng) for shape in shapes]
    assert 0.82 < np.mean(runs, axis=0)[0] < 0.97


@pytest.mark.parametrize("size", [10_000, 10_000_000])
def test_without_bias_the_band_is_the_binomial_one(size):
    values, counts = (np.arange(50) + 0.5) / 50, np.full(50, size // 50)
    density = pmhist.modified_histogram(values, stats.uniform(), 50, counts=counts)
    lower, upper = density.band(values)
    assert np.mean(upper - lower) == pytest.approx(2 * 1.645 * np.sqrt(49 / size), rel=0.1)


@pytest.mark.parametrize("name", BUILDERS)
def test_a_band_holds_the_estimate_at_any_points(name):
    density = build(name)
    x = np.array([[-np.inf, -50, 0, 0.3], [0.7, 1e300, np.inf, np.nan]])
    (lower, upper), estimate = density.band(x), density.pdf(x)
    assert_array_equal(np.isnan([lower, upper]), [np.isnan(x)] * 2)
    assert not ((lower < 0) | (lower > estimate) | (upper < estimate)).any()
    low, high = density.band(0.3, 0.5)
    assert lower[0, 3] < low < estimate[0, 3] < high < upper[0, 3]


def test_an_empty_cell_may_hold_some_density():
    lower, upper = pmhist.histogram(np.r_[SAMPLE, 20], 0.5).band(10)
    assert lower == 0 < upper < 3 / (400 * 0.5)


@pytest.mark.filterwarnings("ignore:The sample has a point mass")
def test_a_point_mass_leaves_the_band_of_the_other_rows():
    rows = np.r_[np.zeros(400), np.random.default_rng(0).gamma(3, size=1600)]
    x = np.linspace(0.5, 6, 50)
    (lower, upper), truth = pmhist.rash(rows).band(x), 0.8 * stats.gamma(3).pdf(x)
    assert np.mean((lower < truth) & (truth < upper)) > 0.8
    assert np.median(upper / lower) < 1.5


def test_a_band_survives_saving(tmp_path):
    density = pmhist.fit(SAMPLE)
    density.save(tmp_path / "fit")
    assert_array_equal(pmhist.load(tmp_path / "fit").band([0, 1]), density.band([0, 1]))
    lower, upper = pmhist.load(FOLDER / "version1" / "fit.pmhist").band([0.5, 1.5])
    truth = stats.gamma(3, scale=0.5).pdf([0.5, 1.5])
    assert np.all((0.5 * truth < lower) & (lower < truth) & (truth < upper) & (upper < 2 * truth))


def test_the_plot_shades_the_band():
    density = pmhist.rash(SAMPLE, smooth=True)
    ax = density.plot(band=True)
    (shade,) = ax.collections
    assert shade.get_label() == "90% band"
    x, y = shade.get_paths()[0].vertices.T
    assert np.isclose(y, density.band(x)).any(axis=0).all()
    plt.close(ax.figure)


@pytest.mark.parametrize("prob", [0, 1, 90, np.nan, "0.9", [0.5, 0.9]])
def test_a_probability_is_needed(prob):
    density = pmhist.histogram(SAMPLE)
    with pytest.raises((TypeError, ValueError), match="prob"):
        density.hdi(prob)
    with pytest.raises((TypeError, ValueError), match="prob"):
        density.band(0, prob)


def test_a_band_in_several_columns_covers():
    rng, truth = np.random.default_rng(0), stats.multivariate_t(shape=[[1, 0.5], [0.5, 1]], df=5)
    x = truth.rvs(300, rng)
    bands = np.array([pmhist.rash(truth.rvs(500, rng), smooth=True).band(x) for _ in range(4)])
    assert 0.85 < np.mean((bands[:, 0] <= truth.pdf(x)) & (truth.pdf(x) <= bands[:, 1])) < 0.98


def test_some_densities_have_no_band():
    with pytest.raises(TypeError, match="too coarse"):
        pmhist.histogram(SAMPLE.reshape(-1, 2)).band([0, 0])
    with pytest.raises(TypeError, match="no counts"):
        pmhist.fit(SAMPLE).reference.band(0)
