"""logpdf, cdf and ppf on tensors, against SciPy's closed forms and the NumPy methods."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph import vectorize_graph
from pytensor.graph.traversal import ancestors
from scipy import stats

import pmhist
from pmhist import ops
from pmhist.ops.total import LookupTotal
from tests.distributions.cases import BOUNDED, ERRORS, PYTHON, case, evaluate


def derivatives(density, order):
    x = pt.dvector("x")
    outputs = [ops.logpdf(density, x)]
    for _ in range(order):
        outputs.append(pt.grad(outputs[-1].sum(), x))
    return pytensor.function([x], outputs, mode=PYTHON)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (67,), (3, 5), (2, 0, 3)])
def test_any_shape(shape):
    density = case("Fitted").oracle
    q = np.random.default_rng(0).random(shape)
    logpdf, cdf, ppf = evaluate(ops.logpdf(density, q), ops.cdf(density, q), ops.ppf(density, q))
    assert logpdf.shape == cdf.shape == ppf.shape == shape
    assert_allclose(logpdf, density.logpdf(q), atol=1e-7)
    assert_allclose(cdf, density.cdf(q), atol=1e-7)
    assert_allclose(ppf, density.ppf(q), atol=1e-7)


def test_whole_numbers_nan_and_infinities():
    density, odd = case("RASH").oracle, [np.nan, -np.inf, np.inf] * 3
    assert_allclose(evaluate(ops.logpdf(density, [0, 2])), density.logpdf([0, 2]), atol=1e-7)
    assert_array_equal(evaluate(ops.logpdf(density, odd)), density.logpdf(odd))
    assert_array_equal(evaluate(ops.cdf(density, odd)), density.cdf(odd))
    assert np.isnan(evaluate(ops.ppf(density, odd))).all()


def test_three_derivatives_of_a_closed_form():
    x = np.linspace(-30, 30, 1201)
    p = stats.logistic.cdf(x)
    value, first, second, third = derivatives(stats.logistic(), 3)(x)
    assert_allclose(value, stats.logistic.logpdf(x), atol=1e-7)
    assert_allclose(first, 1 - 2 * p, atol=1e-5)
    assert_allclose(second, -2 * p * (1 - p), atol=1e-4)
    assert_allclose(third, -2 * p * (1 - p) * (1 - 2 * p), atol=1e-2)


def test_cdf_and_ppf_differentiate_to_the_density():
    density, x = case("ModifiedHistogram, steps").oracle, pt.dvector()
    points = np.array([0.03, 0.4, 0.9])
    slopes = [pt.grad(op(density, x).sum(), x) for op in (ops.cdf, ops.ppf)]
    of_cdf, of_ppf = pytensor.function([x], slopes, mode=PYTHON)(points)
    assert_allclose(of_cdf, density.pdf(points), rtol=1e-4)
    assert_allclose(of_ppf, 1 / density.pdf(density.ppf(points)), rtol=1e-4)


@pytest.mark.parametrize("name", ["Fitted", "ModifiedHistogram", "RASH"])
def test_the_slope_is_right_on_the_very_knots(name):
    density = case(name).oracle
    x = np.concatenate([density.law.landmarks, np.arange(-20, 60) / 20])
    x = x[np.abs(x) < 4]
    expected = (density.logpdf(x + 1e-7) - density.logpdf(x - 1e-7)) / 2e-7
    assert_allclose(derivatives(density, 1)(x)[1], expected, rtol=1e-3, atol=1e-3)


def test_the_slope_is_right_on_a_bound():
    _, slope = derivatives(stats.expon(0, 2), 1)([0, 1e-300, 1e-20, 1e-9, 1.0])
    assert_allclose(slope, -0.5, rtol=1e-4)


def test_a_tail_that_overflows_is_flat_minus_infinity():
    assert_array_equal(derivatives(stats.gumbel_r(), 1)([-5000.0]), [[-np.inf], [0]])


@pytest.mark.parametrize("name", ["Fitted", "RASH", BOUNDED[0]])
def test_gradients_are_finite_wherever_the_density_is(name):
    density = case(name).oracle
    far = 10.0 ** np.arange(-300, 301, 7)
    x = np.concatenate([far, -far, 1 - far])
    value, slope = derivatives(density, 1)(x)
    assert_array_equal(np.isfinite(value), np.isfinite(density.logpdf(x)))
    assert np.isfinite(slope).all()


@given(
    unit=st.integers(-12, 12),
    offset=st.sampled_from([0, 1e3, -1e7]),
    width=st.floats(0.02, 2),
    smooth=st.booleans(),
)
def test_the_cubics_agree_with_the_density_in_any_units(unit, offset, width, smooth):
    unit = 10.0**unit
    density = pmhist.rash((ERRORS[:50] + offset) * unit, width * unit, shifts=3, smooth=smooth)
    x = (np.random.default_rng(0).gumbel(size=2000) + offset) * unit
    assert_allclose(
        evaluate(ops.logpdf(density, x)), density.logpdf(x), atol=1e-6 + abs(offset) / 1e10
    )


@pytest.mark.parametrize("name", ["Fitted", "RASH, steps"])
def test_vectorize_graph(name):
    density, x = case(name).oracle, pt.dvector()
    batch = np.linspace(0.11, 0.92, 12).reshape(4, 3)
    graphs = [op(density, x).sum() for op in (ops.logpdf, ops.cdf, ops.ppf)]
    results = evaluate(*vectorize_graph(graphs, {x: pt.as_tensor(batch)}))
    for result, method in zip(results, (density.logpdf, density.cdf, density.ppf), strict=True):
        assert_allclose(result, method(batch).sum(axis=1), atol=1e-6)


@pytest.mark.filterwarnings("error:Numba will use object mode")
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_numba_takes_strided_input_of_either_precision(dtype):
    density, x = case("RASH, steps").oracle, pt.matrix(dtype=dtype)
    points = np.random.default_rng(0).gumbel(size=(9, 30)).astype(dtype)[:, ::2].T
    result = pytensor.function([x], ops.logpdf(density, x), mode="NUMBA")(points)
    assert result.dtype == dtype
    assert_allclose(result, density.logpdf(points), atol=1e-6)


@pytest.mark.parametrize("mode", [PYTHON, "NUMBA", "JAX"])
def test_the_fused_sum_of_a_likelihood_and_two_of_its_derivatives(mode):
    # More rows than a block, and some too far out for the cubics.
    y, point = np.r_[np.random.default_rng(0).logistic(size=1100), -90, 1e4], pt.dvector()
    dist = pmhist.Fitted.dist(stats.logistic(), loc=point[0], scale=point[1], shape=y.size)
    total = rewrite_pregrad(pm.logp(dist, pytensor.shared(y)).sum())
    assert any(each.owner and isinstance(each.owner.op, LookupTotal) for each in ancestors([total]))
    slopes = pt.grad(total, point)
    function = pm.compile([point], [total, slopes, pt.grad(slopes[1], point)], mode=mode)
    z = (y - 0.3) / 1.7
    first, second = -np.tanh(z / 2), -2 * stats.logistic.pdf(z)
    value, gradient, curvature = function([0.3, 1.7])
    assert_allclose(value, stats.logistic.logpdf(y, 0.3, 1.7).sum())
    assert_allclose(gradient, -np.sum([first, 1 + z * first], axis=1) / 1.7, rtol=1e-4)
    expected = [first + z * second, 1 + 2 * z * first + z * z * second]
    assert_allclose(curvature, np.sum(expected, axis=1) / 1.7**2, rtol=1e-3)
    if mode == "NUMBA":
        assert function([0.3, -1.0])[0] == function([0.3, 0.0])[0] == -np.inf
