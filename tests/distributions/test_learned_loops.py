"""The compiled loops of `Learned` in whole models, against the formulas that they stand for."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile import optdb
from pytensor.graph import FunctionGraph, clone_replace, vectorize_graph
from pytensor.graph.traversal import ancestors

import pmhist
from pmhist.distributions.learned.family import LearnedFamily
from pmhist.distributions.learned.kernels.tilts import Tilts
from pmhist.distributions.learned.lattice import BANDS, Lattice
from pmhist.ops.fused import Fused

ROWS = 300  # More than a block.
PLAIN = pytensor.compile.Mode("py", None)
FAMILY = LearnedFamily(Lattice(30, BANDS), None)
PARAMETERS = np.exp(-(FAMILY.lattice.cell_scores**2) / 2), np.array(0.4), np.array(0.5)


def regression(**options):
    """A skewed column, a plain one, a binary one, a factor and groups."""
    rng = np.random.default_rng(0)
    x = np.c_[rng.lognormal(size=ROWS), rng.normal(size=ROWS), rng.random(ROWS) < 0.3]
    with pm.Model() as model:
        line = pm.Data("x", x) @ pm.Normal("b", shape=3)
        line += pm.Normal("a", shape=4)[pm.Data("level", rng.integers(4, size=ROWS))]
        group, y = rng.integers(3, size=ROWS), rng.gamma(2, size=ROWS)
        pmhist.Learned("y", loc=pt.exp(line / 20), group=group, observed=y, **options)
    start = pm.initial_point.make_initial_point_fn.__wrapped__(model=model)(0)  # With no search.
    point = {name: rng.normal(0, 0.5, each.shape) for name, each in start.items()}
    return model, {value: point[value.name] for value in model.value_vars}


def evaluate(outputs, point):
    return pytensor.function([*point], outputs, mode=PLAIN)(*point.values())


def fused_ops(outputs):
    return [v.owner.op for v in ancestors(outputs) if v.owner and isinstance(v.owner.op, Fused)]


@pytest.mark.parametrize("options", [{"center": 0.7}, {"bounds": (0, None)}])
def test_loops_give_the_formulas_logp_and_gradient_even_in_the_data(options):
    model, point = regression(**options)
    logp, data = model.logp(), model["x"].type()
    point[data] = 1.01 * model["x"].get_value()
    logp = clone_replace(logp, {model["x"]: data})
    graph = FunctionGraph(outputs=[logp], copy_inputs=False)
    optdb["pmhist_use_formulas"].rewrite(graph)
    assert fused_ops([logp])
    assert not fused_ops(graph.outputs)
    ours, plain = (evaluate([f, *pt.grad(f, [*point])], point) for f in (logp, *graph.outputs))
    for mine, theirs in zip(ours, plain, strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-6, atol=1e-6)


def test_sampling_never_holds_all_tilts_and_refuses_rows_without_predictors():
    model, point = regression()
    function = model.compile_fn([model.logp(), model.dlogp()], mode="FAST_COMPILE")
    assert not any(isinstance(node.op, Tilts) for node in function.f.maker.fgraph.apply_nodes)
    pm.set_data({"x": np.ones((7, 3))}, model)
    with pytest.raises(ValueError, match=r"number of rows|broadcast"):
        function({value.name: each for value, each in point.items()})


def test_quantiles_match_numpy_at_the_ends_and_in_batches():
    q, tilts = np.array([0, 1e-200, 1e-9, 0.3, 0.5, 1 - 1e-9, 1]), np.cos(np.arange(BANDS))
    with np.errstate(divide="ignore"):
        expected = FAMILY.law(*PARAMETERS, tilts).ppf(q)
    chance, law = pt.scalar(), FAMILY.law(*map(pt.as_tensor, (*PARAMETERS, tilts)))
    batched = vectorize_graph(law.ppf(chance), {chance: pt.as_tensor(q)})
    for result in evaluate([law.ppf(pt.as_tensor(q)), batched], {}):
        np.testing.assert_allclose(result, expected, rtol=1e-6)


def test_a_compiled_graph_passes_on_the_error_of_a_loop():
    inputs = pt.matrix(), pt.matrix(shape=(1, None)), pt.lmatrix(shape=(1, None))
    function = pytensor.function(inputs, Tilts(1)(*inputs), mode="NUMBA")
    table = np.arange(6.0).reshape(2, 3).T
    np.testing.assert_array_equal(function(table, [[2, 0]], [[1, 2]]), [[1, 10], [2, 5]])
    with pytest.raises(ValueError, match="another number of rows"):
        function(table, [[2, 0]], [[1, 2, 1]])
