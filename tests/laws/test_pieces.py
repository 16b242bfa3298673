import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import PPoly

from pmhist.laws.polynomial import PolynomialLaw
from pmhist.numerics.locator import Locator
from pmhist.numerics.roots import find_roots

FLOATS = st.floats(-1e300, 1e300)


@given(st.lists(FLOATS, max_size=60), st.lists(st.floats(allow_nan=False), max_size=60))
def test_lookup_is_searchsorted(edges, points):
    edges, x = np.sort(edges), np.array(points + edges, dtype=float)
    expected = np.searchsorted(edges, x)
    assert_array_equal(Locator(edges).locate(x), expected)
    assert_array_equal(Locator(edges).count(x), np.bincount(expected, minlength=edges.size + 1))


@given(st.integers(0, 2**32), st.integers(1, 30), st.sampled_from([1, 3]))
def test_polynomial_law_matches_scipy(seed, pieces, terms):
    rng = np.random.default_rng(seed)
    edges, coefficients = np.cumsum(rng.random(pieces + 1) + 0.01), rng.random((pieces, terms))
    in_x = coefficients / np.diff(edges)[:, None] ** np.arange(terms)
    expected = PPoly(in_x.T[::-1], edges)
    total = expected.integrate(edges[0], edges[-1])
    law, x = PolynomialLaw(edges, coefficients / total), rng.uniform(edges[0], edges[-1], 50)
    q = expected.antiderivative()(x) / total
    assert_allclose(law.pdf(x), expected(x) / total)
    assert_allclose(law.cdf(x), q)
    assert_allclose(law.sf(x), 1 - q, atol=1e-14)
    assert_allclose(law.ppf(q), x)
    assert_allclose(law.isf(1 - q), x)


def test_roots_of_a_function_with_a_flat_stretch_a_jump_and_no_usable_slope():
    def function(x):
        return np.cbrt(np.minimum(x, 1)) + (x >= 2) * x

    def with_slopes(x, has_slope):
        slopes = np.where(x < 1, np.cbrt(x) ** -2 / 3, x >= 2)
        return function(x), slopes if has_slope else np.full(x.size, np.nan)

    targets, nodes = np.array([-1e50, -1e-40, 0.5, 2, 7]), np.array([-1e300, 1e300])
    for has_slope in True, False:
        with np.errstate(divide="ignore"):
            roots = find_roots(with_slopes, has_slope, targets, nodes, function(nodes))
        assert_allclose(roots, [-1e150, -1e-120, 0.125, 2, 6], rtol=1e-12)
