"""PyTensor's rewrites and backends must leave the values of pmhist's graphs as NumPy has them."""

import pickle
import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode, get_mode
from scipy import stats

import pmhist
from pmhist.laws.joint.maps import RationalQuadraticSpline, ToUnconstrained, back_through
from tests.benchmarks.sequential_priors import posterior_of

BACKENDS = ["NUMBA", "CVM", "JAX"]
SUPPORTS = {
    "real": (-np.inf, np.inf),
    "positive": (0, np.inf),
    "negative": (-np.inf, 0),
    "unit": (0, 1),
}
KNOTS = np.array([[-1, 0, 2], [-2, 0, 1], [1, 2, 0.7]])
COLUMNS = st.lists(
    st.tuples(st.sampled_from(list(SUPPORTS)), st.booleans()), min_size=2, max_size=4
)


def rewritten_for(backend):
    """A backend's rewrites, with the result run in Python so that nothing is compiled."""
    return Mode("py", get_mode(backend).provided_optimizer.excluding("fusion", "inplace"))


def assert_columns_match_numpy(columns, mode):
    """Each column has a support and may be warped; they are read singly, as variables are."""
    supports, warped = zip(*columns, strict=True)
    maps, rows = (
        [ToUnconstrained(*np.transpose([SUPPORTS[name] for name in supports]))],
        np.where(warped)[0],
    )
    if rows.size:
        maps.append(RationalQuadraticSpline(len(columns), rows, (KNOTS,) * rows.size, ""))
    y, point = pt.tensor(shape=(len(columns),)), np.linspace(-0.9, 0.7, len(columns))
    x = back_through(maps, y[:, None], pt)[:, 0]
    singly = [x[i : i + 1].reshape(()) for i in range(len(columns))]
    expected = back_through(maps, point[:, None], np)[:, 0]
    assert_allclose(pytensor.function([y], singly, mode=mode)(point), expected)


@settings(max_examples=8)
@given(COLUMNS, st.sampled_from(BACKENDS))
@example([("real", True), ("real", False)], "NUMBA")
def test_rewrites_keep_any_columns_in_any_order(columns, backend):
    assert_columns_match_numpy(columns, rewritten_for(backend))


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_backend_keeps_a_bounded_first_column(backend):
    assert_columns_match_numpy([("positive", False), ("real", False)], backend)


@pytest.mark.parametrize("names", [["sigma", "mu"], ["mu", "sigma"]])
def test_a_compiled_prior_follows_the_draws_in_either_order(names):
    rng = np.random.default_rng(0)
    draws = {"sigma": rng.lognormal(0, 0.5, 1000), "mu": rng.normal(size=1000)}
    with pm.Model():
        prior = pmhist.prior_from(posterior_of(**draws), names)
    new = pm.draw(list(prior.values()), 300, mode=rewritten_for("NUMBA"), random_seed=0)
    for name, values in zip(names, new, strict=True):
        assert stats.ks_2samp(values, draws[name]).pvalue > 1e-3


def test_a_function_compiled_for_jax_runs_in_a_new_process():
    x = pt.dvector()
    function = pytensor.function([x], pmhist.ops.logpdf(stats.norm(), x), mode="JAX")
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)([1.0])[0])"
    worker = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(function), stdout=subprocess.PIPE
    )
    assert_allclose(float(worker.stdout), stats.norm.logpdf(1.0))
