"""The parts of the built-in multivariate reference, each against a known answer."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from pmhist.fitting.joint.bends import fit_bend, fit_turn
from pmhist.fitting.joint.em import MixtureFit, improve
from pmhist.fitting.joint.floor import fit_floor
from pmhist.fitting.joint.knots import seen_scores, spline_knots
from pmhist.fitting.joint.mixture import average, scattered, split, thinned
from pmhist.fitting.joint.regression import DF, ONE, Regression
from pmhist.fitting.joint.route import FlowFit, posterior_plans
from pmhist.fitting.joint.search import search
from pmhist.fitting.joint.skews import fit_skews
from pmhist.fitting.joint.tails import fenced
from pmhist.laws.joint.flow_mixture import EllipticalMixture, FlowMixture
from pmhist.laws.joint.maps import (
    RationalQuadraticSpline,
    Standardise,
    ToUnconstrained,
    back_through,
    through,
)

N = 3000
WEIGHTS = np.ones(N)
SCORES = special.ndtri((np.arange(N) + 0.5) / N)
LINE = np.full(2, -np.inf), np.full(2, np.inf)
CENTRES = np.array([[-6.0, 0.0], [0.0, 5.0], [6.0, 0.0]])
UNITS = Standardise(np.zeros(2), np.ones(2))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def clusters(rng):
    labels = rng.choice(3, N, p=[0.2, 0.3, 0.5])
    return np.ascontiguousarray(CENTRES[labels].T + rng.normal(size=(2, N))), labels


def standard(df=None, maps=(UNITS,)):
    return FlowMixture(maps, EllipticalMixture(np.ones(1), np.zeros((1, 2)), np.eye(2)[None], df))


def test_one_component_has_the_weighted_moments(rng):
    y, weights = np.array([[2.0, 0], [1.5, 0.5]]) @ rng.normal(size=(2, N)) + 3, 2 * rng.random(N)
    fit = improve(y, weights, weights[None], None)
    mean, cov = fit.components.moments()
    np.testing.assert_allclose(mean, np.average(y, 1, weights))
    np.testing.assert_allclose(cov, np.cov(y, aweights=weights, bias=True), rtol=1e-3)
    normal = stats.multivariate_normal(mean, cov)
    assert fit.log_likelihood == pytest.approx(weights @ normal.logpdf(y.T))


def test_em_reaches_the_maximum_of_a_students_likelihood(rng):
    y = np.ascontiguousarray(stats.multivariate_t([1, 0], [[1, 0.6], [0.6, 2]], 3).rvs(N, rng).T)

    def loss(p):
        root = np.array([[p[2], 0], [p[3], p[4]]])
        return -stats.multivariate_t(p[:2], root @ root.T, p[5]).logpdf(y.T).sum()

    best = optimize.minimize(loss, [1, 0, 1, 0.6, 1.3, 3])
    fit = improve(y, WEIGHTS, WEIGHTS[None], None)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=0.5)
    assert fit.components.df == pytest.approx(best.x[5], rel=0.05)


def test_splitting_finds_clusters(rng):
    y, labels = clusters(rng)
    fit = improve(y, WEIGHTS, WEIGHTS[None], None)
    parts = split(y, WEIGHTS, split(y, WEIGHTS, fit, 2, rng), 3, rng).components
    order = parts.means[:, 0].argsort()
    np.testing.assert_allclose(parts.means[order], CENTRES, atol=0.15)
    np.testing.assert_allclose(parts.weights[order], np.bincount(labels) / N, atol=0.002)


def test_splitting_passes_over_a_component_with_no_rows(rng):
    y, _ = clusters(rng)
    parts = EllipticalMixture(
        np.array([0.9, 0.1]), np.array([[0.0, 0], [99, 99]]), np.stack([np.eye(2)] * 2)
    )
    fit = MixtureFit(parts, np.stack([WEIGHTS, 0 * WEIGHTS]), 0.0, 0.0)
    assert np.abs(split(y, WEIGHTS, fit, 3, rng).components.means).max() < 7


def test_thinning_merges_only_what_is_one_cluster(rng):
    y, labels = clusters(rng)
    halves = 2 * labels + rng.integers(2, size=N)
    fit = improve(y, WEIGHTS, 1.0 * (halves == np.arange(6)[:, None]), None)
    assert [len(each.shares) for each in (fit, thinned(y, WEIGHTS, fit))] == [6, 3]


def test_an_average_of_mixtures_has_their_mean_density(rng):
    y, labels = clusters(rng)
    fit = improve(y, WEIGHTS, 1.0 * (labels == np.arange(3)[:, None]), None)
    fits = [fit, scattered(y, WEIGHTS, fit, rng)]
    assert len(fits[1].shares) == 4
    expected = np.mean([np.exp(each.components.log_density(y)) for each in fits], axis=0)
    np.testing.assert_allclose(np.exp(average(fits).log_density(y)), expected)


def test_regression_finds_its_terms_and_their_sizes(rng):
    a, b, idle = rng.normal(size=(3, N))
    target = 1 + 2 * a + 0.5 * a * b + np.exp(0.4 * b - 1) * rng.standard_t(DF, N)
    regression = Regression(np.stack([a, b, idle, target]), WEIGHTS, 3, [0, 1, 2])
    regression.add_terms(penalty=8)
    assert (regression.mean_terms, regression.scale_terms) == ([ONE, (0, 1, 2)], [ONE, (0, 0, 2)])
    np.testing.assert_allclose(regression.pruned(), [2, 0, 0, 1, 0.5], atol=0.03)
    assert not regression.pruned()[1:3].any()
    np.testing.assert_allclose(regression.scale_coefficients, [-1, 0.4], atol=0.05)


def test_a_bend_recovers_the_noise_of_a_curved_funnel(rng):
    a, noise = rng.normal(size=(2, N))
    y = np.stack([a**2 + np.exp(0.5 * a - 1) * noise, a])
    bend, _ = fit_bend(y, WEIGHTS, funnel=False)
    straight, _ = bend.forward(y, np)
    assert np.corrcoef(straight[0], noise)[0, 1] > 0.998
    np.testing.assert_allclose(bend.backward(straight, np), y, atol=1e-9)
    # Past the last row the curve stops growing.
    beyond, _ = bend.forward(np.array([[0.0, 0.0], [a.max(), 2 * a.max()]]), np)
    assert beyond[0, 0] == pytest.approx(beyond[0, 1], rel=0.02)


def test_independent_normals_get_no_bend_and_no_skew(rng):
    y = rng.permuted(np.tile(SCORES, (4, 1)), axis=1)
    assert not fit_bend(y, WEIGHTS, funnel=False)[0].label
    assert fit_skews(y, WEIGHTS) is None


def test_a_turn_finds_a_skewed_direction(rng):
    sources = np.vstack([rng.exponential(size=N), rng.normal(size=(2, N))])
    y = rng.normal(size=(3, 3)) @ sources
    turned, _ = fit_turn(y, WEIGHTS).forward(y, np)
    assert np.abs(np.corrcoef(sources[0], turned)[0, 1:]).max() > 0.99
    np.testing.assert_allclose(np.cov(turned, aweights=WEIGHTS), np.eye(3), atol=1e-6)


@pytest.mark.parametrize(
    "curve",
    [lambda z: np.exp(0.3 * z), lambda z: -np.exp(0.3 * z), lambda z: np.sinh(2 * np.arcsinh(z))],
    ids=["right", "left", "heavy"],
)
def test_skews_recover_normal_scores(curve):
    y = np.stack([SCORES, curve(SCORES)])
    warp, _ = fit_skews(y, WEIGHTS)
    assert warp.rows.tolist() == [1]
    np.testing.assert_allclose(np.abs(warp.forward(y, np)[0][1]), np.abs(SCORES), atol=0.1)
    # Past the last row the curve is a line.
    far = warp.backward(np.array([[0, 0, 0], [4.0, 5.0, 6.0]]), np)[1]
    assert far[2] - far[1] == pytest.approx(far[1] - far[0])


def test_knots_follow_a_curve_to_their_tolerance():
    knots = spline_knots(lambda z: np.stack([np.exp(z), z, np.exp(-z)]), seen_scores(1000)[::10])
    np.testing.assert_allclose(special.ndtr(knots[1, [0, -1]]), [0.0005, 0.9995])
    x = np.geomspace(*knots[0, [0, -1]], 999)
    (y,), log_slope = RationalQuadraticSpline(1, np.zeros(1, int), (knots,), "").forward(
        x[None], np
    )
    np.testing.assert_allclose([y, log_slope], [np.log(x), -np.log(x)], atol=0.01)


def test_a_bound_bends_only_the_column_that_comes_near_it(rng):
    x = np.stack([np.exp(rng.normal(size=N)), 5 + rng.normal(size=N)])
    (plain,) = posterior_plans(np.zeros(2), LINE[1])[0]
    route = plain(FlowFit.at(x, WEIGHTS))
    assert np.corrcoef(route.y[0], np.log(x[0]))[0, 1] > 1 - 1e-6
    assert np.corrcoef(route.y[1], x[1])[0, 1] > 1 - 1e-6
    assert route.log_jacobian == pytest.approx(through(route.maps, x, np)[1].sum())


def test_the_search_finds_the_simplest_true_form(rng):
    a, noise = rng.normal(size=(2, N))
    samples = {
        "multinormal": np.stack([a, a + noise]),
        "bends + multinormal": np.stack([a, a**2 + noise]),
        "mixture of 3 multinormal": clusters(rng)[0],
    }
    for label, x in samples.items():
        assert search(x, WEIGHTS, posterior_plans(*LINE), rng)[0].reference.label == label


def test_tails_that_the_sample_supports_get_no_fence(rng):
    reference = standard(8.0)
    assert fenced(reference, rng.standard_t(8, (2, N)), WEIGHTS) is reference


@pytest.mark.parametrize(("df", "bounded"), [(1.0, False), (2.5, False), (10.0, True)])
def test_a_fence_bounds_the_variance_and_leaves_the_bulk(rng, df, bounded):
    link = (ToUnconstrained(np.zeros(2), LINE[1]),) * bounded
    reference = standard(df, (*link, UNITS))
    x = back_through(link, rng.standard_t(df, (2, N)), np)
    tamed = fenced(reference, x, WEIGHTS)

    def square(angle):
        y = np.sinh(angle)
        value = back_through(tamed.maps, np.full((2, len(y)), y), np)
        return (value - x.mean(axis=1, keepdims=True)) ** 2 * stats.t.pdf(y, df) * np.cosh(angle)

    angles = np.linspace(-60, 60, 24_001)
    ratios = integrate.trapezoid(square(angles), angles) / x.var(axis=1)
    assert (ratios < 2.1).all()
    unchanged = np.isclose(tamed.logpdf(x), reference.logpdf(x))
    assert unchanged.mean() > 0.995


def test_the_floor_is_one_row_of_a_student_and_reaches_wild_rows(rng):
    x, wild = np.array([[2.0, 0], [1, 3]]) @ rng.normal(size=(2, N)), np.zeros(N, bool)
    floor, share, inside = fit_floor(x, WEIGHTS, wild, np.array([1, -np.inf]), LINE[1])
    student = stats.multivariate_t(x.mean(axis=1), np.cov(x, bias=True), 5)
    np.testing.assert_allclose(floor.logpdf(50 * x), student.logpdf(50 * x.T))
    assert share == pytest.approx(1 / (N + 1))
    assert inside == pytest.approx(stats.t.sf(1, 5, x[0].mean(), x[0].std()), abs=0.002)
    x[0, 0], wild[0] = 1e12, True
    floor, share, _ = fit_floor(x, WEIGHTS, wild, *LINE)
    assert floor.logpdf(x[:, :1]) > -np.log(1e12) - 10
    assert share == pytest.approx(2 / (N + 1))
