"""Samples that break density estimators, through `fit`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pmhist
from tests.sample.test_inputs import (  # noqa: F401  Run again here, on the fixture below.
    test_arguments_are_left_alone_and_not_kept,
    test_bad_weights_are_refused,
    test_containers_give_the_clean_result,
    test_missing_rows_can_be_omitted,
    test_unusable_samples_are_refused,
    test_weights_are_relative_and_zero_drops_a_row,
)

pytestmark = pytest.mark.filterwarnings("error")
LEVELS = (np.arange(4000) + 0.5) / 4000
NORMAL = stats.norm()


@pytest.fixture
def estimator():
    return pmhist.fit


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def total_variation(density, truth):
    x = truth.ppf(LEVELS)
    return np.maximum(1 - density.pdf(x) / truth.pdf(x), 0).mean()


def mass_near(density, centre, radius):
    return density.cdf(centre + radius) - density.cdf(centre - radius)


@pytest.mark.parametrize("wild", [1e3, 1e12, 9.97e36, -1e299])
def test_one_wild_value(rng, wild):
    density = pmhist.fit(np.r_[rng.normal(size=999), wild])
    assert total_variation(density, NORMAL) < 0.05
    assert np.isfinite(density.logpdf(wild))
    assert density.law.breaks.size < 500


def test_heavy_tails(rng):
    assert (
        total_variation(pmhist.fit(stats.cauchy.rvs(size=5000, random_state=rng)), stats.cauchy)
        < 0.05
    )


@pytest.mark.parametrize("truth", [stats.lognorm(3), stats.lognorm(10)])
def test_rows_over_many_decades_are_fitted_and_warned_of(rng, truth):
    sample = truth.rvs(2000, rng)
    with pytest.warns(UserWarning, match="rows pile up.*logarithms") as caught:
        density = pmhist.fit(sample)
    assert caught[0].filename == __file__
    assert total_variation(density, truth) < 0.05
    # Both remedies leave nothing to warn of.
    assert total_variation(pmhist.fit(sample, bounds=(0, None)), truth) < 0.05
    pmhist.fit(np.log(sample))


def test_two_scales(rng):
    density = pmhist.fit(np.r_[rng.normal(size=500) * 1e-3, rng.normal(size=500)])
    assert mass_near(density, 0, 5e-3) == pytest.approx(0.5, abs=0.03)


def test_a_cluster_as_tight_as_a_point_mass_is_kept_and_warned_of(rng):
    sample = np.r_[rng.normal(size=500) * 1e-9, rng.normal(size=500)]
    for estimate in pmhist.fit, pmhist.fit(sample[-5:]).update:
        with pytest.warns(UserWarning, match=r"pile up at \S+e-(09|1\d),"):
            density = estimate(sample)
        assert mass_near(density, 0, 5e-9) == pytest.approx(0.5, abs=0.03)


def test_a_faint_narrow_line_in_a_large_sample(rng):
    density = pmhist.fit(np.r_[rng.normal(size=100_000), rng.normal(1, 3e-4, 200)])
    assert mass_near(density, 1, 1e-3) == pytest.approx(0.002 + 2e-3 * NORMAL.pdf(1), rel=0.2)


@pytest.mark.parametrize(("n", "decimals"), [(100_000, 0), (100_000, 1), (300_000, 3), (5000, 2)])
def test_rounding_leaves_no_comb(rng, n, decimals):
    assert total_variation(pmhist.fit(rng.normal(size=n).round(decimals)), NORMAL) < 0.02


def test_chance_ties_make_no_spikes(rng):
    x = np.linspace(-3, 3, 601)
    for _ in range(10):
        for sample in rng.normal(size=1000).round(2), rng.choice(rng.normal(size=1000), 1000):
            assert pmhist.fit(sample).pdf(np.r_[x, sample]).max() < 0.7


@pytest.mark.parametrize(
    "truth",
    [
        stats.poisson(2),
        stats.poisson(0.3),
        stats.bernoulli(0.5),
        stats.randint(1, 7),
        stats.zipf(2),
    ],
)
def test_counts_keep_their_shares(rng, truth):
    sample, k = truth.rvs(10_000, random_state=rng), np.arange(20)
    shares = (sample[:, None] == k).mean(axis=0)
    assert_allclose(mass_near(pmhist.fit(sample), k, 0.5), shares, atol=0.02)


@pytest.mark.parametrize("bounds", [None, (0, None)])
@pytest.mark.parametrize("n", [1000, 100_000])
def test_a_point_mass(rng, bounds, n):
    sample = np.r_[np.zeros(4 * n // 5), rng.gamma(3, 1, n // 5)]
    with pytest.warns(UserWarning, match="80% at 0.*hurdle"):
        density = pmhist.fit(sample, bounds=bounds)
    assert mass_near(density, 0, 0.05) == pytest.approx(0.8, abs=0.01)
    x = np.array([1, 2, 3, 5])
    assert_allclose(density.sf(x) / 0.2, stats.gamma(3).sf(x), atol=0.07)


def test_ties_up_to_rounding_noise_are_a_point_mass(rng):
    sample = np.r_[0.3 + rng.integers(0, 3, 900) * np.spacing(0.3), rng.normal(size=100)]
    with pytest.warns(UserWarning, match=r"90% at 0\.3\."):
        assert mass_near(pmhist.fit(sample), 0.3, 0.01) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("n", [1200, 50_000])
def test_a_resolution_spreads_favourite_values(rng, n):
    truth, steps = stats.norm(130, 20), rng.choice([5, 1], n)
    sample = (truth.rvs(n, rng) / steps).round() * steps
    assert total_variation(pmhist.fit(sample, resolution=5), truth) < 0.04
    with pytest.raises(ValueError, match="resolution must be"):
        pmhist.fit(sample, resolution=0)


def test_mistaken_samples_are_named(rng):
    with pytest.raises(TypeError, match="a distribution, not rows"):
        pmhist.fit(NORMAL)
    with pytest.raises(TypeError, match="column 'species'"):
        pmhist.fit(pd.DataFrame({"wing": [1.0, 2, 4], "species": ["a", "b", "c"]}))


def test_bounds_leak_nothing_and_leave_no_dip(rng):
    density = pmhist.fit(np.r_[0, rng.exponential(size=2000)], bounds=(0, None))
    assert density.cdf(0) == density.pdf(-1e-9) == 0
    assert density.pdf([0, 0.02]).min() > 0.85
    flat = pmhist.fit(rng.uniform(2, 3, 2000), bounds=(2, 3))
    assert flat.support() == (2, 3)
    assert_allclose(flat.pdf([2, 2.5, 3]), 1, atol=0.12)


def test_far_bounds_change_little(rng):
    density = pmhist.fit(rng.normal(size=1000), bounds=(-1e200, 1e6))
    assert total_variation(density, NORMAL) < 0.05
    assert density.std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("bounds", "error", "message"),
    [
        ((1.5, None), ValueError, "2 row"),
        ((3, 0), ValueError, "low < high"),
        ((np.nan, 9), ValueError, "low < high"),
        (0, TypeError, "pair"),
        (("a", None), TypeError, "pair"),
    ],
)
def test_bad_bounds(bounds, error, message):
    with pytest.raises(error, match=message):
        pmhist.fit([0, 1, 2, 3], bounds=bounds)


@pytest.mark.parametrize(("spread", "n"), [(1e-3, 1000), (1e-4, 100_000)])
def test_a_large_offset(rng, spread, n):
    truth = stats.norm(1.7e9, spread)
    assert total_variation(pmhist.fit(truth.rvs(n, rng)), truth) < 2 / np.sqrt(n)


def test_the_order_of_rows_does_not_matter(rng):
    sample = rng.normal(size=1000)
    assert_array_equal(pmhist.fit(np.sort(sample)).pdf(sample), pmhist.fit(sample).pdf(sample))


@pytest.mark.parametrize("n", [2, 3, 5])
def test_tiny_samples(rng, n):
    sample = rng.normal(size=n)
    density = pmhist.fit(sample)
    assert np.isfinite(density.logpdf([-1e6, -10, 10, 1e6])).all()
    assert 0.2 < density.cdf(sample.max()) - density.cdf(sample.min()) < 0.95


def test_importance_weights_give_the_target(rng):
    sample = rng.normal(0, 2, 5000)
    density = pmhist.fit(sample, weights=np.exp(-3 * sample**2 / 8))
    assert total_variation(density, NORMAL) < 0.03


def test_uneven_weights_are_smoothed_as_fewer_rows(rng):
    sample = rng.normal(size=5000)
    density = pmhist.fit(sample, weights=rng.lognormal(0, 2, 5000))
    assert total_variation(density, NORMAL) < 0.12
    assert density.pdf(sample).max() < 0.8


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize("groups", [2, 3, 10])
def test_residuals_of_rounded_data_leave_no_comb(rng, groups, bounded):
    means = rng.normal(0, 5, groups).repeat(3000 // groups)
    residuals = (means + rng.normal(size=means.size)).round(1) - means
    density = pmhist.fit(residuals, bounds=(residuals.min(), None) if bounded else None)
    assert total_variation(density, NORMAL) < 0.03


@pytest.mark.parametrize("truth", [stats.poisson(20), stats.nbinom(3, 0.1)])
def test_logs_of_counts_keep_their_shares(rng, truth):
    # Doubling a count lands on another, as a rounding step of log 2 would.
    k = np.arange(2, 60)
    for _ in range(10):
        density = pmhist.fit(np.log1p(truth.rvs(3000, random_state=rng)))
        assert_allclose(density.cdf(np.log1p(k + 0.5)), truth.cdf(k), atol=0.03)


def test_copies_of_rows_are_smoothed_as_one(rng):
    sample = np.repeat(rng.normal(size=500), rng.geometric(0.25, 500))
    assert total_variation(pmhist.fit(sample), NORMAL) < 0.08


def test_a_count_with_uneven_values_does_not_leak_below_zero():
    with pytest.warns(UserWarning, match="point mass"):
        density = pmhist.fit([0, 1, 2, 3, 7, 12], counts=[451, 34, 17, 19, 42, 38])
    assert density.cdf(-0.5) < 0.01
