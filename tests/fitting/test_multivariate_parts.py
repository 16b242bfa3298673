"""The parts of the built-in multivariate reference, each against a known answer."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from pmhist.fitting.joint.autoregressive import fit_autoregression, fit_rotation
from pmhist.fitting.joint.defensive import fit_floor
from pmhist.fitting.joint.em import fit_mixture
from pmhist.fitting.joint.flows import starting_flows
from pmhist.fitting.joint.forest import mean_of, stray_weights, tree_partition, trees, window
from pmhist.fitting.joint.margins import fit_margins, spline_knots
from pmhist.fitting.joint.regression import DF, ONE, Regression
from pmhist.fitting.joint.search import fit_posterior
from pmhist.fitting.joint.stacking import stack
from pmhist.fitting.joint.tails import with_light_tails
from pmhist.laws.joint.flow_mixture import EllipticalMixture, FlowMixture
from pmhist.laws.joint.maps import (
    RationalQuadraticSpline,
    Standardise,
    ToUnconstrained,
    back_through,
    through,
)
from pmhist.sample.ties.dequantise import dequantised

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
    fit = fit_mixture(y, weights, weights[None])
    mean, cov = fit.components.moments()
    np.testing.assert_allclose(mean, np.average(y, 1, weights))
    np.testing.assert_allclose(cov, np.cov(y, aweights=weights, bias=True), rtol=1e-3)
    normal = stats.multivariate_normal(mean, cov)
    assert fit.log_density == pytest.approx(normal.logpdf(y.T))


def test_em_reaches_the_maximum_of_a_students_likelihood(rng):
    y = np.ascontiguousarray(stats.multivariate_t([1, 0], [[1, 0.6], [0.6, 2]], 3).rvs(N, rng).T)

    def loss(p):
        root = np.array([[p[2], 0], [p[3], p[4]]])
        return -stats.multivariate_t(p[:2], root @ root.T, p[5]).logpdf(y.T).sum()

    best = optimize.minimize(loss, [1, 0, 1, 0.6, 1.3, 3])
    fit = fit_mixture(y, WEIGHTS, WEIGHTS[None])
    assert fit.log_density.sum() == pytest.approx(-best.fun, abs=0.5)
    assert fit.components.df == pytest.approx(best.x[5], rel=0.05)


def test_the_search_finds_clusters_and_no_more(rng):
    y, labels = clusters(rng)
    law = fit_posterior(y, WEIGHTS, *LINE)
    parts, order = law.components, law.components.means[:, 0].argsort()
    np.testing.assert_allclose(
        back_through(law.maps, parts.means.T, np).T[order], CENTRES, atol=0.15
    )
    np.testing.assert_allclose(parts.weights[order], np.bincount(labels) / N, atol=0.002)


def test_a_trees_leaves_are_equal_and_hardly_move_with_a_few_rows(rng):
    y, weights = clusters(rng)[0], rng.random(N)
    leaves, fewer = tree_partition(y, weights, 11), tree_partition(y[:, 30:], weights[30:], 11)
    np.testing.assert_array_equal(leaves.sum(axis=0), weights)
    np.testing.assert_allclose(leaves.sum(axis=1), weights.sum() / 11, atol=2)
    assert np.mean(leaves.argmax(axis=0)[30:] == fewer.argmax(axis=0)) > 0.97


def test_stacking_finds_the_most_likely_shares_and_drops_a_needless_law(rng):
    y, labels = clusters(rng)
    laws = [stats.multivariate_normal(centre) for centre in [*CENTRES, CENTRES[0] - 3]]
    logs = np.array([law.logpdf(y.T) for law in laws])
    # The laws lie apart, so leaving one out would move the average by twice its share.
    shares = np.bincount(labels, minlength=4) / N - [0.0175, 0.0175, 0.0175, 0]
    np.testing.assert_allclose(stack(logs, np.zeros(4), WEIGHTS), shares / shares.sum(), atol=0.002)
    twins = stack(logs[[0, 0, 1, 2]], np.array([16.0, 0, 0, 0]), WEIGHTS)
    np.testing.assert_allclose(twins, np.r_[0, shares[:3]] / shares.sum(), atol=0.002)


def test_a_forest_is_a_density_and_knows_its_values(rng):
    y = clusters(rng)[0] / 5
    forest = mean_of(list(trees(y, WEIGHTS, 6, 0.0)))
    parts = zip(forest.components.means, forest.components.roots, strict=True)
    densities = [stats.multivariate_normal(mean, root @ root.T).pdf(y.T) for mean, root in parts]
    assert forest.components.weights.sum() == pytest.approx(1)
    np.testing.assert_allclose(np.exp(forest.log_density), forest.components.weights @ densities)


@pytest.mark.parametrize("dim", [2, 6, 20])
def test_a_forests_trees_fade_in_and_out(dim):
    shares = np.zeros((500, 100))
    for row, rows in zip(shares, 1000 * 1.01 ** np.arange(500), strict=True):
        own = window(rows, dim, 11)
        row[list(own)] = list(own.values())
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert np.abs(np.diff(shares, axis=0)).sum(axis=1).max() < 0.05


def test_rows_off_a_thin_ridge_are_strays(rng):
    a, noise = rng.normal(size=(2, N))
    y = np.stack([a, a + 1e-3 * noise])
    y[1, :30] = 0
    strays = stray_weights(y, WEIGHTS)
    assert np.median(strays[:30]) > 0.99
    assert strays[30:].sum() < 1


def test_dequantised_rows_keep_their_places_among_other_rows_and_in_other_units(rng):
    x = np.stack([rng.integers(12, size=N), rng.normal(size=N)])
    spread = dequantised(x, *LINE)
    assert np.abs(dequantised(x[:, 30:], *LINE) - spread[:, 30:]).max() < 0.05
    np.testing.assert_allclose(dequantised(1000 * x, *LINE), 1000 * spread, atol=1e-6)


def test_dequantised_rows_fill_their_cells_in_any_order(rng):
    x = rng.integers(12, size=(2, N)).astype(float)
    spread, order = dequantised(x, *LINE), rng.permutation(N)
    assert np.mean(np.abs(spread - x) < 0.55) > 0.95
    table = np.histogram2d(*((spread + 0.5) % 1), bins=4)[0]
    assert stats.chisquare(table.ravel()).pvalue > 0.01
    again = dequantised(x[:, order], *LINE)
    np.testing.assert_array_equal(again[:, again[0].argsort()], spread[:, spread[0].argsort()])


def test_regression_finds_its_terms_and_their_sizes(rng):
    a, b, idle = rng.normal(size=(3, N))
    target = 1 + 2 * a + 0.5 * a * b + np.exp(0.4 * b - 1) * rng.standard_t(DF, N)
    regression = Regression(np.stack([a, b, idle, target]), WEIGHTS, 3, [0, 1, 2])
    regression.add_terms(penalty=8)
    assert (regression.mean_terms, regression.scale_terms) == ([ONE, (0, 1, 2)], [ONE, (0, 0, 2)])
    np.testing.assert_allclose(regression.pruned(), [2, 0, 0, 1, 0.5], atol=0.03)
    assert not regression.pruned()[1:3].any()
    np.testing.assert_allclose(regression.scale_coefficients, [-1, 0.4], atol=0.05)


def test_an_autoregression_recovers_the_noise_of_a_curved_funnel(rng):
    a, noise = rng.normal(size=(2, N))
    y = np.stack([a**2 + np.exp(0.5 * a - 1) * noise, a])
    bend, _ = fit_autoregression(y, WEIGHTS, funnel=False)
    straight, _ = bend.forward(y, np)
    assert np.corrcoef(straight[0], noise)[0, 1] > 0.998
    np.testing.assert_allclose(bend.backward(straight, np), y, atol=1e-9)
    # Past the last row the curve stops growing.
    beyond, _ = bend.forward(np.array([[0.0, 0.0], [a.max(), 2 * a.max()]]), np)
    assert beyond[0, 0] == pytest.approx(beyond[0, 1], rel=0.02)


def test_independent_normals_get_no_bend_and_no_skew(rng):
    y = rng.permuted(np.tile(SCORES, (4, 1)), axis=1)
    assert not fit_autoregression(y, WEIGHTS, funnel=False)[0].label
    assert fit_margins(y, WEIGHTS, price=4.5) is None


def test_a_rotation_finds_a_skewed_direction(rng):
    sources = np.vstack([rng.exponential(size=N), rng.normal(size=(2, N))])
    y = rng.normal(size=(3, 3)) @ sources
    turned, _ = fit_rotation(y, WEIGHTS).forward(y, np)
    assert np.abs(np.corrcoef(sources[0], turned)[0, 1:]).max() > 0.99
    np.testing.assert_allclose(np.cov(turned, aweights=WEIGHTS), np.eye(3), atol=1e-6)


@pytest.mark.parametrize(
    "curve",
    [lambda z: np.exp(0.3 * z), lambda z: -np.exp(0.3 * z), lambda z: np.sinh(2 * np.arcsinh(z))],
    ids=["right", "left", "heavy"],
)
def test_margins_recover_normal_scores(curve):
    y = np.stack([SCORES, curve(SCORES)])
    spline = fit_margins(y, WEIGHTS, price=4.5)
    assert spline.rows.tolist() == [1]
    # The univariate fit keeps half a row for far tails, which moves the outermost scores.
    scores = spline.forward(y, np)[0][1]
    np.testing.assert_allclose(np.abs(scores[1:-1]), np.abs(SCORES[1:-1]), atol=0.1)
    # Past the last row the curve is a line.
    far = spline.backward(np.array([[0, 0, 0], [4.0, 5.0, 6.0]]), np)[1]
    assert far[2] - far[1] == pytest.approx(far[1] - far[0])


def test_knots_follow_a_curve_to_their_tolerance():
    knots = spline_knots(lambda z: np.stack([np.exp(z), z, np.exp(-z)]), np.linspace(-3, 3, 5))
    np.testing.assert_allclose(knots[1, [0, -1]], [-3, 3])
    x = np.geomspace(*knots[0, [0, -1]], 999)
    (y,), log_slope = RationalQuadraticSpline(1, np.zeros(1, int), (knots,), "").forward(
        x[None], np
    )
    np.testing.assert_allclose([y, log_slope], [np.log(x), -np.log(x)], atol=0.01)


def test_bounded_columns_start_on_a_log_scale_and_on_their_own(rng):
    x = np.stack([np.exp(rng.normal(size=N)), 5 + rng.normal(size=N)])
    logs, own = starting_flows(x, WEIGHTS, np.zeros(2), LINE[1])
    assert np.corrcoef(logs.y[0], np.log(x[0]))[0, 1] > 1 - 1e-6
    assert np.corrcoef(own.y[1], x[1])[0, 1] > 1 - 1e-6
    assert own.log_jacobian == pytest.approx(through(own.maps, x, np)[1])


def test_the_search_finds_the_simplest_true_form(rng):
    a, noise = rng.normal(size=(2, N))
    samples = {
        "multinormal": np.stack([a, a + noise]),
        "bends + multinormal": np.stack([a, a**2 + noise]),
        "mixture of 3 multinormal": clusters(rng)[0],
    }
    for label, x in samples.items():
        assert fit_posterior(x, WEIGHTS, *LINE).label == label


def test_tails_that_the_sample_supports_get_no_fence(rng):
    reference = standard(8.0)
    assert with_light_tails(reference, rng.standard_t(8, (2, N)), WEIGHTS) is reference


@pytest.mark.parametrize(("df", "bounded"), [(1.0, False), (2.5, False), (10.0, True)])
def test_a_fence_bounds_the_variance_and_leaves_the_bulk(rng, df, bounded):
    link = (ToUnconstrained(np.zeros(2), LINE[1]),) * bounded
    reference = standard(df, (*link, UNITS))
    x = back_through(link, rng.standard_t(df, (2, N)), np)
    tamed = with_light_tails(reference, x, WEIGHTS)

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


def test_a_fence_catches_a_tail_too_rare_for_plain_draws_to_show(rng):
    x = rng.standard_t(0.7, (2, 60))
    x[:, :2] = [-1e8, 1e8]
    far = back_through(with_light_tails(standard(0.7), x, np.ones(60)).maps, x[:, :2] * 1e6, np)
    assert np.abs(far).max() < 1e10
