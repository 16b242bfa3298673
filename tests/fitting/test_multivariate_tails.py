"""A fit of several columns is neither wilder nor bolder than its sample."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pmhist
from pmhist.fitting.joint.cleaning import Points
from pmhist.fitting.joint.defensive import with_floor
from pmhist.laws.joint.flow_mixture import DefensiveMixture, FlowMixture
from tests.benchmarks.multivariate_targets import Target, targets
from tests.benchmarks.sequential_priors import posterior_of, prior_draws


def sizes(rng, n=400):
    """Skewed columns that grow together, as the pupils, teachers and computers of districts do."""
    size = np.exp(1.3 * rng.normal(size=n))
    return size[:, None] * np.exp([0.01, 0.1, 0.4] * rng.standard_t(3, (n, 3)).clip(-6, 6))


def powers(rng, n=80):
    x = rng.gamma(1.0, size=n)
    return np.c_[x, x**2, x**3, np.exp(x)] * np.exp(0.05 * rng.normal(size=(n, 4)))


def with_wild_rows(rng):
    x = np.exp(0.2 * rng.normal(size=(1000, 2)))
    x[:6, 0] = 1e3, 2e3, 3e3, 4e3, 5e3, 1e7
    return x


SAMPLES = {
    "sizes": sizes,
    "powers": powers,
    "few": lambda rng: np.exp(3 * rng.normal(size=(24, 2))),
    "wild": with_wild_rows,
}


def assert_near(mean, sd, x):
    assert (np.abs(mean - x.mean(axis=0)) < 0.5 * x.std(axis=0)).all()
    assert (sd < 1.6 * x.std(axis=0)).all()


@pytest.mark.parametrize("bounds", [None, (0, None)])
@pytest.mark.parametrize("name", SAMPLES)
def test_moments_marginals_and_draws_stay_near_the_samples(name, bounds):
    x = SAMPLES[name](np.random.default_rng(0))
    density = pmhist.fit(x, bounds=bounds)
    draws = density.rvs(100_000, 0)
    assert_near(density.mean(), np.sqrt(np.diag(density.cov())), x)
    assert_near(draws.mean(axis=0), draws.std(axis=0), x)
    assert_near(*np.transpose([(m.mean(), m.std()) for m in density.marginals]), x)


def test_a_prior_stays_near_its_draws():
    x = powers(np.random.default_rng(0), 400) - 1
    with pm.Model():
        (draws,) = prior_draws([pmhist.prior_from(posterior_of(x=x), "x")["x"]], 50_000)
    assert_near(draws.mean(axis=0), draws.std(axis=0), x)


@pytest.mark.parametrize("bounds", [None, (0, None)])
@pytest.mark.parametrize("seed", range(3))
def test_a_new_row_is_never_much_less_likely_than_under_a_normal(seed, bounds):
    rng = np.random.default_rng(seed)
    x, new = powers(rng, 45), powers(rng, 500) * rng.uniform(0.7, 1.3, (500, 4))
    normal = stats.multivariate_normal(x.mean(axis=0), np.cov(x.T))
    # One row's share of the mass, and the most by which a Student falls short of a normal.
    gains = pmhist.fit(x, bounds=bounds).logpdf(new) - normal.logpdf(new)
    assert gains.min() > -np.log(46) - 0.6


@pytest.mark.parametrize("df", [3, 100])
def test_a_row_on_a_bound_is_neither_impossible_nor_certain(df):
    x = np.exp(stats.multivariate_t([0, 0], 0.3, df).rvs(1000, random_state=0))
    assert -25 < pmhist.fit(x, bounds=(0, None)).logpdf([0, 1]) < 0


def test_rows_rounded_to_a_bound_get_the_density_next_to_it():
    rng = np.random.default_rng(0)
    x = np.c_[rng.exponential(size=3000).round(1), rng.normal(size=3000)]
    density = pmhist.fit(x, bounds=[(0, None), None])
    assert density.pdf([0, 0]) == pytest.approx(stats.norm.pdf(0), rel=0.25)


def test_a_few_rows_get_a_skew_but_no_bends():
    rng = np.random.default_rng(0)
    skewed = pmhist.fit(np.exp(1.5 * rng.normal(size=(22, 2))))
    assert (skewed.rvs(4000, 0) < 0).mean() < 0.1
    assert not any("bends" in pmhist.fit(x).law.label for x in rng.random((20, 32, 2)))


def test_the_moments_of_a_plain_fit_are_those_of_its_draws():
    density = pmhist.fit(np.random.default_rng(0).normal(size=(8, 2)) * [1, 5] + [3, 0])
    draws = density.rvs(1_000_000, 0)
    np.testing.assert_allclose(density.mean(), draws.mean(axis=0), atol=0.02)
    np.testing.assert_allclose(density.cov(), np.cov(draws.T), rtol=0.01, atol=0.02)


def test_a_column_computed_from_rounded_ones_is_not_blurred():
    rng = np.random.default_rng(0)
    atoms = rng.poisson([6, 14], (600, 2))
    x = np.c_[atoms, atoms @ [12.011, 1.008] + 0.02 * rng.normal(size=600)]
    normal = stats.multivariate_normal(x[:300].mean(axis=0), np.cov(x[:300].T))
    assert np.mean(pmhist.fit(x[:300]).logpdf(x[300:]) - normal.logpdf(x[300:])) > -0.3


def test_whole_weights_on_a_rounded_column_are_no_frequency_table():
    rng = np.random.default_rng(0)
    x = np.c_[rng.poisson(3, 1000), rng.normal(size=1000)]
    density = pmhist.fit(x, weights=rng.integers(1, 4, 1000))
    np.testing.assert_allclose(density.mean(), [3, 0], atol=0.2)


def test_bounds_keep_a_linear_relation_between_skewed_columns():
    rng = np.random.default_rng(0)
    ends = np.exp(0.6 * rng.normal(size=(240, 1)) + [0, 0.3] + 0.2 * rng.normal(size=(240, 2)))
    x = np.c_[ends, ends.mean(axis=1) + 0.002 * rng.normal(size=240)]
    normal = stats.multivariate_normal(x[:40].mean(axis=0), np.cov(x[:40].T))
    gains = pmhist.fit(x[:40], bounds=(0, None)).logpdf(x[40:]) - normal.logpdf(x[40:])
    assert np.median(gains) > -0.3


@pytest.mark.parametrize("name", ["ring", "Clayton"])
def test_dropping_a_few_rounded_rows_hardly_moves_a_mixture(name):
    x = targets(2)[name].sample(2000, np.random.default_rng(0)).round(1)
    density = pmhist.fit(x)
    assert Target(density.rvs, density.logpdf).l1(pmhist.fit(x[20:]).logpdf) < 0.1


def grouped(rng):
    """Pupils, with a score of their own and two traits of their schools."""
    traits = rng.normal(size=(40, 2))[rng.integers(40, size=2000)]
    return np.c_[traits + 0.1 * rng.normal(size=(2000, 2)), traits[:, 0] + rng.normal(size=2000)]


def walk(rng):
    return rng.normal(size=(2000, 2)).cumsum(axis=0)[rng.permutation(2000)]


def zeros_together(rng):
    return rng.gamma(2, size=(2000, 3)) * (rng.random((2000, 1)) < [0.4, 0.5, 1])


@pytest.mark.filterwarnings("ignore:.* has a point mass")
@pytest.mark.parametrize("sample", [grouped, walk, zeros_together])
def test_changing_a_few_rows_hardly_moves_a_rugged_fit(sample):
    x = sample(np.random.default_rng(0))
    density, imputed = pmhist.fit(x), x.copy()
    imputed[:20, 1] = x[:, 1].mean()
    for changed in x[20:], imputed:
        assert Target(density.rvs, density.logpdf).l1(pmhist.fit(changed).logpdf) < 0.1


@pytest.mark.parametrize("bounds", [None, (-4, None)])
def test_an_average_of_flows_is_one_distribution(bounds, tmp_path):
    density = pmhist.fit(
        targets(2)["Clayton"].sample(1000, np.random.default_rng(2)), bounds=bounds
    )
    assert " and " in density.law.label
    density.save(tmp_path / "average.pmhist")
    axis = np.arange(-12, 30, 0.04) + 0.02
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    masses = pmhist.load(tmp_path / "average.pmhist").pdf(grid) * 0.04**2
    assert masses.sum() == pytest.approx(1, abs=0.002)
    np.testing.assert_allclose(density.mean(), masses @ grid, atol=0.01)
    np.testing.assert_allclose(density.rvs(200_000, 0).mean(axis=0), masses @ grid, atol=0.02)


@pytest.mark.parametrize("last", [1e-5, 0.3])
def test_the_floor_of_a_bounded_fit_never_outweighs_a_slight_part(last):
    x = np.random.default_rng(0).beta(0.7, 0.7, (3, 40))
    law = pmhist.fit(x.T, bounds=(0, 1)).reference.law
    part = FlowMixture(law.maps, law.components)
    _, defend = with_floor(Points(x, np.ones(40), np.zeros(3), np.ones(3)))
    link = defend([part, part], [1 - last, last])
    np.testing.assert_allclose(link.logpdf(x), defend([part]).logpdf(x), rtol=1e-9)
    while isinstance(link, DefensiveMixture):
        assert 0 < link.share < 1
        link = link.floor
