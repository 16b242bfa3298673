from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import pmhist

SAMPLE = np.random.default_rng(0).normal(size=300)
X = np.random.default_rng(1).uniform(-5, 5, 400)
ESTIMATORS = [pmhist.histogram, pmhist.ash, pmhist.rash, partial(pmhist.rash, smooth=True)]


def mean_of_histograms(sample, x, width, origins):
    same_cell = [
        np.floor((x[:, None] - origin) / width) == np.floor((sample - origin) / width)
        for origin in origins
    ]
    return np.mean(same_cell, axis=(0, 2)) / width


def test_histogram_matches_numpy_with_rows_on_the_edges():
    sample, edges = SAMPLE.round(1), np.arange(-60, 61) * 0.1
    expected = np.histogram(sample, edges, density=True)[0]
    assert_allclose(pmhist.histogram(sample, 0.1).pdf(edges[:-1]), expected)


def test_histogram_defaults_to_scotts_width():
    assert pmhist.histogram(SAMPLE).width == pytest.approx(
        3.5 * SAMPLE.std(ddof=1) / 300 ** (1 / 3)
    )


@given(st.floats(0.01, 5), st.integers(1, 20), st.floats(-30, 30))
def test_ash_is_the_mean_of_its_histograms(width, shifts, origin):
    expected = mean_of_histograms(SAMPLE, X, width, origin + np.arange(shifts) * width / shifts)
    assert_allclose(pmhist.ash(SAMPLE, width, shifts, origin).pdf(X), expected, 1e-9)


@given(st.floats(0.01, 5), st.integers(1, 30), st.integers(0, 2**32), st.booleans())
def test_rash_is_the_mean_of_its_histograms(width, shifts, seed, normal):
    shift = stats.norm(0, 3) if normal else None
    origins = (shift or stats.uniform(0, width)).ppf(np.random.default_rng(seed).random(shifts))
    density = pmhist.rash(SAMPLE, width, shifts, shift=shift, rng=seed)
    assert_allclose(density.pdf(X), mean_of_histograms(SAMPLE, X, width, origins), 1e-9)


def test_a_discrete_shift_repeats_grids():
    density = pmhist.rash(SAMPLE, 1, 9, shift=stats.poisson(3))
    assert_allclose(density.pdf(X), pmhist.histogram(SAMPLE, 1).pdf(X))


def test_rows_far_from_the_bulk_are_counted_alike():
    sample = np.r_[SAMPLE, SAMPLE[:50] + 1e6, -1e9]
    x = np.r_[X, X + 1e6, X - 1e9]
    expected = mean_of_histograms(sample, x, 0.5, np.arange(4) / 8)
    assert_allclose(pmhist.ash(sample, 0.5, 4).pdf(x), expected)
    twins = pmhist.rash(np.r_[SAMPLE, SAMPLE + 2**20, 0], 0.5, smooth=True)
    near = np.linspace(1, 2, 30)
    assert_allclose(twins.pdf(near + 2**20), twins.pdf(near), rtol=1e-6)


def test_smooth_rash_is_the_triangular_kernel_estimate_with_a_guard():
    density = pmhist.rash(SAMPLE, 0.6, smooth=True)
    triangles = np.maximum(1 - np.abs(X[:, None] - SAMPLE) / 0.6, 0).sum(axis=1) / 0.6
    guard = stats.logistic(SAMPLE.mean(), np.sqrt(SAMPLE.var() + 0.6**2 / 6))
    assert_allclose(density.pdf(X), (triangles + guard.pdf(X)) / 301, atol=2e-3)
    far = np.array([-1e6, -50, 10, 1e3])
    assert_allclose(density.logpdf(far), guard.logpdf(far) - np.log(301))
    assert not density.law.has_steps


@pytest.mark.parametrize(
    ("truth", "most"),
    [(stats.norm(), 0.08), (stats.cauchy(), 0.2), (stats.dweibull(4, scale=3), 0.1)],
)
def test_selected_widths_are_accurate(truth, most):
    sample = truth.rvs(2000, random_state=0)
    assert pmhist.l1_distance(pmhist.rash(sample), truth) < most
    assert pmhist.l1_distance(pmhist.ash(sample), truth) < most


@pytest.mark.parametrize("estimator", ESTIMATORS[1:])
def test_hard_samples_with_a_selected_width(estimator):
    rng = np.random.default_rng(0)
    wild = estimator(np.r_[rng.normal(size=999), 1e12])
    assert pmhist.l1_distance(wild, stats.norm()) < 0.14
    assert np.isfinite(wild.logpdf(1e12))
    rounded = estimator(rng.normal(size=100_000).round(1))
    assert pmhist.l1_distance(rounded, stats.norm()) < 0.04
    offset = estimator(1.7e9 + rng.normal(size=1000) * 1e-3)
    assert pmhist.l1_distance(offset, stats.norm(1.7e9, 1e-3)) < 0.14
    for size in (2, 5):
        assert estimator(rng.normal(size=size)).cdf(99) == pytest.approx(1)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("unit", [1e-12, 1e200])
def test_units_do_not_matter(estimator, unit):
    assert_allclose(estimator(SAMPLE * unit).pdf(X * unit) * unit, estimator(SAMPLE).pdf(X), 1e-6)
    assert estimator(SAMPLE * unit).std() / unit == pytest.approx(estimator(SAMPLE).std())


@pytest.mark.parametrize("other_step", [1, 1e-9])
@pytest.mark.parametrize("n", [1200, 50_000])
def test_favourite_values_leave_no_comb(n, other_step):
    rng, truth = np.random.default_rng(0), stats.norm(130, 20)
    steps = rng.choice([5, other_step], n)
    assert pmhist.l1_distance(pmhist.ash((truth.rvs(n, rng) / steps).round() * steps), truth) < 0.12


def test_a_wild_value_takes_no_memory():
    density = pmhist.histogram(np.r_[SAMPLE, 1e12], width=0.1)
    assert density.law.edges.size < 100
    assert_allclose(density.pdf(X), mean_of_histograms(SAMPLE, X, 0.1, [0]) * 300 / 301, 1e-9)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"width": 0}, ValueError, "positive"),
        ({"width": np.nan}, ValueError, "finite"),
        ({"width": "auto"}, TypeError, "real number"),
        ({"width": 1e-20}, ValueError, "limit"),
        ({"width": 1e-9, "shifts": 100_000}, ValueError, "limit of 10,000,000 pieces"),
        ({"shifts": 0}, ValueError, "at least 1"),
        ({"shifts": 10**12}, ValueError, "limit"),
        ({"smooth": True, "shift": stats.norm()}, ValueError, "uniform shifts"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        pmhist.rash(SAMPLE, **options)


@pytest.mark.parametrize("estimator", ESTIMATORS[1:])
@pytest.mark.parametrize(("n", "share", "sign"), [(2500, 0.95, 1), (50_000, 0.4, -1)])
def test_a_point_mass_is_not_smeared_and_leaves_the_width_to_the_others(estimator, n, share, sign):
    others = sign * np.random.default_rng(0).gamma(9, 2, round(n * (1 - share)))
    with pytest.warns(UserWarning, match="point mass"):
        density = estimator(np.r_[np.zeros(round(n * share)), others])
    assert density.width == pytest.approx(estimator(others).width, rel=0.3)
    assert (density.cdf if sign > 0 else density.sf)(0) < 0.02
    assert np.diff(density.cdf([-0.1, 0.1])) == pytest.approx(share, abs=1e-3)
    x = sign * np.linspace(2, 40, 50)
    alone = estimator(others, density.width)
    assert_allclose(density.pdf(x), (1 - share) * alone.pdf(x), rtol=1e-6)
    assert density.mean() == pytest.approx((1 - share) * others.mean(), abs=0.02)
    assert np.isfinite(density.logpdf(0))
    more = density.update(np.zeros(n)).update(others)
    assert np.diff(more.cdf([-0.1, 0.1])) == pytest.approx((1 + share) / (3 - share), abs=1e-3)
