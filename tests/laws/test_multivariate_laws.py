"""Every kind of joint law is a density, and its draws follow it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, special, stats

from pmhist.laws.joint.cells import CellCounts
from pmhist.laws.joint.flow_mixture import EllipticalMixture, elliptical
from pmhist.laws.joint.maps import RationalQuadraticSpline
from pmhist.laws.joint.noise import RandomNoise, SobolNoise
from tests.joint_laws import COV, LAWS, MAPS, MEAN

EDGES = np.linspace(-14, 14, 841)


@pytest.mark.parametrize("name", LAWS)
@pytest.mark.parametrize("noise", [RandomNoise, SobolNoise])
def test_draws_follow_the_density(name, noise):
    law = LAWS[name]
    middles = (EDGES[1:] + EDGES[:-1]) / 2
    grid = np.stack(np.meshgrid(middles, middles, indexing="ij")).reshape(2, -1)
    masses = np.exp(law.logpdf(grid)) * np.diff(EDGES)[0] ** 2
    assert masses.sum() == pytest.approx(1, abs=4e-3)
    draws = law.draw(noise(2**17, np.random.default_rng(0)), np)
    seen = np.histogram2d(*draws, bins=[EDGES[::15]] * 2)[0] / 2**17
    assert np.abs(seen - masses.reshape(56, 15, 56, 15).sum(axis=(1, 3))).sum() < 0.04


@pytest.mark.parametrize("name", MAPS)
def test_maps_invert_and_report_their_jacobian(name):
    step, x = MAPS[name], np.random.default_rng(0).uniform(-1.9, 2.9, (2, 200))
    y, log_jacobian = step.forward(x, np)
    np.testing.assert_allclose(step.backward(y, np), x, atol=1e-9)
    slopes = [(step.forward(x + 1e-7 * e[:, None], np)[0] - y) / 1e-7 for e in np.eye(2)]
    np.testing.assert_allclose(np.linalg.slogdet(np.transpose(slopes))[1], log_jacobian, atol=1e-4)


def test_a_warp_inverts_a_piece_whose_slopes_dwarf_its_chord():
    warp = RationalQuadraticSpline(
        1, np.zeros(1, int), (np.array([[0, 1], [0, 1], [1, 1e18]]),), ""
    )
    # The piece is all but flat, and then jumps at its end.
    np.testing.assert_allclose(warp.backward(np.linspace(0.1, 0.9, 9)[None], np), 1)


@pytest.mark.parametrize("df", [None, 3.0])
def test_elliptical_matches_scipy(df):
    law, x = elliptical(MEAN, COV, df), np.random.default_rng(0).normal(size=(2, 50)) * 9
    expected = stats.multivariate_t(MEAN, COV, df or np.inf).logpdf(x.T)
    np.testing.assert_allclose(law.logpdf(x), expected, rtol=1e-10)
    np.testing.assert_allclose(law.components.roots[0], linalg.sqrtm(COV), rtol=1e-12)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(2, 6), st.integers(1, 5), st.sampled_from([None, 0.7, 9.0]), st.integers(0, 99))
def test_the_compiled_mixture_matches_scipy(dim, count, df, seed):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(count, dim, dim)) + 4 * np.eye(dim)
    parts = EllipticalMixture(
        rng.dirichlet(np.ones(count)), rng.normal(size=(count, dim)), roots, df
    )
    y, weights = rng.standard_cauchy((dim, 600)), rng.random(600)
    terms = np.log(parts.weights)[:, None] + [
        stats.multivariate_t(mean, root @ root.T, df or np.inf).logpdf(y.T)
        for mean, root in zip(parts.means, roots, strict=True)
    ]
    log_density, shares, *_ = parts.e_step(y, weights)
    np.testing.assert_allclose(log_density, special.logsumexp(terms, axis=0), rtol=1e-9)
    np.testing.assert_allclose(shares, weights * special.softmax(terms, axis=0), atol=1e-9)


@pytest.mark.parametrize("name", LAWS)
def test_points_that_are_not_finite(name):
    x = np.array([[np.nan, np.inf, 0.0, 1e308], [0.0, 0.0, -np.inf, -1e308]])
    values = LAWS[name].logpdf(x)
    assert np.isnan(values[0])
    assert (values[1:3] == -np.inf).all()
    assert values[3] < -1000


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 10), st.sampled_from([1, 9000, 2**40]), st.integers(0, 99))
def test_cell_counts_match_a_dictionary(axes, spread, seed):
    rng = np.random.default_rng(seed)
    points, queries = rng.integers(-2, 2, (2, axes, 300)) * spread
    weights, expected = rng.random(300), {}
    for point, weight in zip(map(tuple, points.T), weights, strict=True):
        expected[point] = expected.get(point, 0) + weight
    counts = CellCounts.total(CellCounts.of(points[:, k::2], weights[k::2]) for k in (0, 1))
    assert counts.counts.size == len(expected)
    queries = np.c_[queries, points]
    found = counts.read([[(row[None], 1.0)] for row in queries], np)[0]
    np.testing.assert_allclose(found, [expected.get(tuple(query), 0) for query in queries.T])
