"""Chains start in the basin of the true mode, an intercept of 10 and a scale of 1."""

from functools import cache

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc.initial_point import make_initial_point_fn
from pymc.model.fgraph import clone_model
from pymc.model.transform.optimization import freeze_dims_and_data, freeze_model
from pytensor.compile.ops import wrap_py
from scipy import stats

import pmhist
from pmhist import Fitted

pytestmark = pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")


def two_peaks(size, seed=0):
    rng = np.random.default_rng(seed)
    return 0.5 * rng.normal(size=size) + rng.choice([-2, 2], size)


ERRORS = two_peaks(2000, seed=1)
X = np.random.default_rng(2).normal(size=200)
Y = 10 + 2 * X + two_peaks(200)


@cache
def peaked():
    return pmhist.fit(ERRORS)


def vague(x=X):
    return {"loc": pm.Normal("a", 0, 100) + 2 * x, "scale": pm.HalfNormal("s", 100)}


def regression(y=Y, known=False):
    with pm.Model() as model:
        Fitted("y", peaked(), **vague(), known=known, observed=pm.Data("rows", y))
    return model


def starts(model):
    return make_initial_point_fn(
        model=model, jitter_rvs=set(model.free_RVs), return_transformed=False
    )


def assert_true_mode(start):
    assert_allclose(start["a"], 10, atol=0.4)
    assert_allclose(start.get("s", start.get("inner::s")), 1, atol=0.15)


def nested():
    a = pm.Normal("a", 0, 100)
    with pm.Model("inner"):
        Fitted("y", peaked(), loc=a + 2 * X, scale=pm.HalfNormal("s", 100), observed=Y)


def censored():
    pm.Censored("y", Fitted.dist(peaked(), **vague()), None, 10, observed=np.minimum(Y, 10))


def truncated():
    pm.Truncated("y", Fitted.dist(peaked(), **vague(X[Y < 14])), None, 14, observed=Y[Y < 14])


def exponentiated():
    def dist(loc, scale, size):
        return pt.exp(Fitted.dist(peaked(), loc=loc, scale=scale, size=size))

    pm.CustomDist("y", *vague().values(), dist=dist, observed=np.exp(Y))


def minibatched():
    x, y = pm.Minibatch(X, Y, batch_size=150)
    Fitted("y", peaked(), **vague(x), observed=y, total_size=Y.size)


def named_dimensions():
    pm.modelcontext(None).add_coords({"row": range(100), "group": range(2)})
    pm.Normal("unrelated")
    loc, scale = pmd.Normal("a", 0, 100, dims="group"), pmd.HalfNormal("s", 100, dims="group")
    observed = pmd.as_xtensor((Y - 2 * X).reshape(-1, 2), dims=("row", "group"))
    Fitted("y", peaked(), loc=loc, scale=scale, observed=observed)


def steps():
    Fitted("y", pmhist.modified_histogram(ERRORS, stats.norm(0, 2), 30), **vague(), observed=Y)


def bounded():
    errors = stats.beta(0.3, 0.3, -2, 4).rvs(2200, random_state=0)
    density = pmhist.fit(errors[200:], bounds=(-2, 2))
    Fitted("y", density, **vague(), observed=10 + 2 * X + errors[:200])


def several_columns():
    rows = np.column_stack([ERRORS, np.random.default_rng(3).normal(ERRORS)])
    loc, scale = pm.Normal("a", 0, 100, shape=2), pm.HalfNormal("s", 100, shape=2)
    Fitted("y", pmhist.fit(rows[500:]), loc=loc, scale=scale, observed=10 + rows[:500])


def no_gradient():
    loc = wrap_py([pt.dscalar], [pt.dscalar])(np.copy)(pm.Normal("a", 0, 100)) + 2 * X
    Fitted("y", peaked(), loc=loc, scale=pm.HalfNormal("s", 100), observed=Y)


def reweighted():
    pmhist.Reweighted("y", peaked(), pm.Dirichlet("w", np.full(5, 20)), **vague(), observed=Y)


def awkward_units():
    x = np.column_stack([1e6 * X, 1e-6 * X**2])
    loc = pm.Flat("a") + x @ pm.Flat("b", shape=2)
    density, scale = pmhist.fit(1e-100 * ERRORS), 1e100 * pm.HalfFlat("s")
    Fitted("y", density, loc=loc, scale=scale, observed=Y + 3 * X**2)


@pytest.mark.parametrize(
    "build",
    [
        nested,
        censored,
        truncated,
        exponentiated,
        minibatched,
        named_dimensions,
        steps,
        bounded,
        several_columns,
        no_gradient,
        reweighted,
        awkward_units,
    ],
)
def test_however_the_likelihood_is_written(build):
    with pm.Model() as model:
        build()
    assert_true_mode(starts(model)(0))


@pytest.mark.parametrize("copy", [clone_model, freeze_model])
def test_a_copy_follows_its_own_new_data(copy):
    model = copy(regression(Y - 50))
    assert_allclose(model.initial_point()["a"], -40, atol=0.4)
    model.set_data("rows", Y)
    assert_allclose(model.initial_point()["a"], 10, atol=0.4)


def test_data_observed_later_and_frozen():
    with pm.Model() as model:
        Fitted("y", peaked(), **vague())
    assert_true_mode(starts(freeze_dims_and_data(pm.observe(model, {"y": Y})))(0))


def test_imputed_rows_start_from_the_true_mode():
    with pm.Model() as model:
        Fitted("y", peaked(), **vague(), observed=np.where(X > 1, np.nan, Y))
    start = starts(model)(0)
    assert_true_mode(start)
    assert_allclose(start["y_unobserved"], 10 + 2 * X[X > 1], atol=3.5)


def test_a_hierarchy_moves_to_the_data_and_does_not_collapse():
    group = np.arange(200) % 10
    with pm.Model() as model:
        effects = pm.Normal("b", pm.Normal("a", 0, 1000), pm.HalfNormal("tau", 2), shape=10)
        scale, observed = pm.HalfNormal("s", 100), 500 + two_peaks(200)
        Fitted("y", peaked(), loc=effects[group], scale=scale, observed=observed)
    start = starts(model)(0)
    assert_allclose(start["b"], 500, atol=1.5)
    assert_allclose(start["s"], 1, atol=0.15)
    assert start["tau"] > 0.5


def test_a_latent_value_for_each_row_does_not_take_the_scale_to_zero():
    with pm.Model() as model:
        Fitted("y", peaked(), **vague(pm.Normal("x", X, 0.1)), observed=Y)
    assert starts(model)(0)["s"] > 0.8


def test_the_search_leaves_a_frozen_models_own_density_alone():
    model = freeze_model(regression(known=True))
    model.initial_point()
    [logp] = model.logp(model.basic_RVs, sum=False)[-1:]
    values = logp.eval({"a": 10.0, "s_log__": 0.0}, mode="FAST_COMPILE")
    assert_allclose(values, peaked().logpdf(Y - 10 - 2 * X), atol=1e-6)


def test_a_sampler_that_freezes_the_model_finds_the_true_mode():
    with regression():
        idata = pm.sample(20, tune=100, chains=2, cores=1, backend="jax", quiet=True, random_seed=0)
    assert_true_mode(idata.posterior.mean("draw").to_dataset())
