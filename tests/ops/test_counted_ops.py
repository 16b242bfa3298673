"""The estimators with a tensor for a sample, against the NumPy ones and the papers' formulas."""

import jax
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc.sampling.jax import get_jaxified_graph
from pytensor.graph import vectorize_graph
from pytensor.graph.traversal import ancestors
from scipy import stats

import pmhist
from pmhist import ops
from tests.distributions.cases import ERRORS, PYTHON, evaluate

REFERENCE = pmhist.modified_histogram(ERRORS, stats.logistic(), cells=2, smooth=True)
ESTIMATORS = {
    "modified": (ops.modified_histogram_logpdf, pmhist.modified_histogram, (REFERENCE, 9)),
    "rash": (ops.rash_logpdf, pmhist.rash, (0.7,)),
}
X = np.concatenate([np.linspace(-5.003, 9, 300), [-200, 1e9 + 0.2, 1e12]])

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(params=ESTIMATORS)
def forms(request):
    op, estimator, args = ESTIMATORS[request.param]
    return (
        lambda x, sample, smooth=True: op(x, sample, *args, smooth=smooth),
        lambda sample, smooth=True: estimator(sample, *args, smooth=smooth),
    )


@pytest.mark.parametrize("smooth", [True, False])
def test_set_data_swaps_the_sample_with_no_recompilation(forms, smooth):
    op, estimator = forms
    with pm.Model():
        logpdf = pytensor.function([], op(X, pm.Data("rows", ERRORS), smooth), mode=PYTHON)
        for rows in (ERRORS, ERRORS[:3], np.append(2 * ERRORS[:90], -1e9), ERRORS.round(1) + 1e-3):
            pm.set_data({"rows": rows})
            assert_allclose(logpdf(), estimator(rows, smooth).logpdf(X), atol=1e-6, rtol=1e-7)


def test_equation_one():
    cells, x = 6, np.array([-1.0, 0.0, 0.3, 2.5])
    rows = np.append(ERRORS, 0.0)  # On an edge, and so in the cell to its left.
    cell = np.ceil(stats.logistic.cdf(np.append(x, rows)) * cells)
    counts = (cell[:4, None] == cell[4:]).sum(axis=1)
    graph = ops.modified_histogram_logpdf(x, pt.as_tensor(rows), stats.logistic(), cells, False)
    expected = stats.logistic.pdf(x) * (counts + 1) / (rows.size / cells + 1)
    assert_allclose(np.exp(evaluate(graph)), expected)


def test_one_shift_is_one_histogram():
    x, origin = np.array([-0.6, 0.1, 2.2]), 0.25
    shift = stats.uniform(origin, 1e-12)
    graph = ops.rash_logpdf(x, pt.as_tensor(ERRORS), 0.5, 1, shift=shift, smooth=False)
    heights, edges = np.histogram(ERRORS, origin + 0.5 * np.arange(-20, 40), density=True)
    assert_allclose(np.exp(evaluate(graph)), heights[np.searchsorted(edges, x) - 1])


def test_gradients_in_the_sample_and_the_points(forms):
    op, estimator = forms
    x, rows, inputs = np.array([-1.1, 0.33, 2.4, 30.0]), ERRORS[:40], pt.dvectors("x", "rows")
    total = op(*inputs).sum()
    slopes = pytensor.function(inputs, pt.grad(total, inputs), mode=PYTHON)(x, rows)
    jaxified = get_jaxified_graph(inputs, [total])
    in_jax = jax.jit(jax.grad(lambda *args: jaxified(*args)[0], argnums=(0, 1)))(x, rows)

    step = 1e-6 * np.random.default_rng(0).normal(size=rows.size)
    along = (estimator(rows + step).logpdf(x) - estimator(rows - step).logpdf(x)).sum() / 2
    across = (estimator(rows).logpdf(x + 1e-6) - estimator(rows).logpdf(x - 1e-6)) / 2e-6
    for of_x, of_rows in (slopes, in_jax):
        assert_allclose(of_x, across, rtol=1e-4, atol=1e-5)
        assert_allclose(of_rows @ step, along, rtol=1e-3)


def test_the_gradient_in_the_width():
    width, x = pt.dscalar(), np.array([-1.1, 0.33, 2.4])
    slope = pt.grad(ops.rash_logpdf(x, ERRORS, width).sum(), width).eval({width: 0.7}, mode=PYTHON)
    above, below = (pmhist.rash(ERRORS, 0.7 + h, smooth=True).logpdf(x) for h in (1e-6, -1e-6))
    assert_allclose(slope, (above - below).sum() / 2e-6, rtol=1e-4)


def test_steps_refuse_both_gradients(forms):
    inputs = pt.dvectors("x", "rows")
    for variable in inputs:
        with pytest.raises(pytensor.gradient.NullTypeGradError, match="smooth=True"):
            pt.grad(forms[0](*inputs, False).sum(), variable)


@pytest.mark.parametrize("wrap", [np.asarray, pt.constant])
def test_a_constant_sample_is_counted_once(forms, wrap):
    x = pt.dvector()
    graph = pytensor.graph.rewrite_graph(forms[0](x, wrap(ERRORS)), clone=False)
    for variable in ancestors([graph]):
        assert variable.owner is None or x in ancestors([variable])
    assert_allclose(graph.eval({x: X}, mode=PYTHON), forms[1](ERRORS).logpdf(X), atol=1e-6)


def test_vectorize_over_samples(forms):
    rows, batch, x = pt.dvector(), ERRORS.reshape(2, -1), np.array([[0.1, 1.2], [-1.0, 3.0]])
    results = evaluate(vectorize_graph(forms[0](x, rows), {rows: pt.as_tensor(batch)}))
    assert_allclose(results, [forms[1](sample).logpdf(x) for sample in batch], atol=1e-6)


@pytest.mark.parametrize("smooth", [True, False])
def test_a_missing_row_is_not_counted_in_silence(forms, smooth):
    assert np.isnan(evaluate(forms[0](0.3, pt.as_tensor([0.1, np.nan, 0.5]), smooth)))


def test_bad_arguments():
    with pytest.raises(ValueError, match="must be a vector"):
        ops.rash_logpdf(0.0, pt.dmatrix(), 1.0)
    with pytest.raises(ValueError, match="width must be finite and positive"):
        ops.rash_logpdf(0.0, pt.dvector(), -1.0)
    with pytest.raises(ValueError, match="cells must be"):
        ops.modified_histogram_logpdf(0.0, pt.dvector(), REFERENCE, 0)
