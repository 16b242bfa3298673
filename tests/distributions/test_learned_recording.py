"""`Learned` with bounds, steps and intervals, and as random effects, inside a model."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from pymc.pytensorf import find_rng_nodes, reseed_rngs
from pymc.sampling.jax import get_jaxified_logp
from scipy import stats

import pmhist
from pmhist import Intervals
from pmhist.distributions.learned.recording import read_support
from tests.distributions.test_learned import evaluate

RNG = np.random.default_rng(0)
X = RNG.normal(size=60)
COSTS = RNG.gamma(2, np.exp(X / 2)) * (RNG.random(60) < 0.7)
COUNTS = RNG.poisson(2 * np.exp(X / 2))


@pytest.fixture(autouse=True)
def interpreted():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def row_logps(model):
    """The observed rows' at the shape that `evaluate` uses."""
    rng, plain = np.random.default_rng(1), remove_value_transforms(model)
    point = {rv.name: rng.uniform(0.2, 0.9, tuple(rv.shape.eval())) for rv in model.free_RVs}
    [logp] = plain.logp(plain["y"], sum=False)
    return logp.eval(
        {value: point[value.name] for value in plain.value_vars}, on_unused_input="ignore"
    )


@pytest.mark.parametrize(
    ("observed", "options"),
    [
        (COSTS, {"bounds": (0, None)}),
        (-COSTS, {"bounds": (None, 0)}),
        (np.clip(COSTS, 0, 3), {"bounds": (0, 3)}),
        (COUNTS, {"bounds": (0, None), "resolution": 1}),
        (1 + np.minimum(COUNTS, 4), {"bounds": (0.5, 5.5), "resolution": 1}),
        (np.float32(COUNTS / 10), {"bounds": (0, None), "resolution": 0.1}),
    ],
)
def test_draws_keep_to_the_support_and_have_the_mean_loc(observed, options):
    with pm.Model() as model:
        y = pmhist.Learned("y", loc=observed.mean(), by=X, observed=observed, **options)
        assert np.isfinite(list(model.point_logps().values())).all()
    many = pm.distributions.shape_utils.change_dist_size(y, 200, expand=True)
    reseed_rngs(find_rng_nodes([many]), 0)
    # Under a heavier tail, a sample's mean and its standard error both say little.
    draws = evaluate(model, many, y_skew=0.1, y_tail=0.2, y_spread=np.array([0.3, 0.1]))
    assert abs(draws.mean() - observed.mean()) < 4 * stats.sem(draws, axis=None)
    low, high = options["bounds"]
    assert low is None or draws.min() == pytest.approx(observed.min())
    assert high is None or draws.max() == observed.max()
    if step := options.get("resolution"):
        np.testing.assert_allclose(draws / step, np.round(draws / step), atol=1e-9)
        assert (draws.dtype.kind == "i") == (step == 1)


@pytest.mark.parametrize("closed", ["both", "left", "right"])
def test_a_range_of_counts_has_the_sum_of_its_steps(closed):
    options = {"loc": 2.5, "bounds": (0, None), "resolution": 1}
    rows = Intervals([0, 3, 2, 0, 4], [0, 3, 5, 2, np.inf], closed)
    with pm.Model() as model:
        pmhist.Learned("y", observed=rows, **options)
    with pm.Model() as plain:
        y = pmhist.Learned("y", observed=[0, 3, 3, 1, 4], **options)
    mass = np.exp(evaluate(plain, pm.logp(y, np.arange(6)[:, None], warn_rvs=False)))[:, 0]
    a, b = int(closed == "right"), int(closed != "left")
    expected = (
        mass[0],
        mass[3],
        mass[2 + a : 5 + b].sum(),
        mass[a : 2 + b].sum(),
        1 - mass[: 4 + a].sum(),
    )
    np.testing.assert_allclose(np.exp(row_logps(model)), expected, rtol=1e-7)


@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_intervals_agree_with_censoring_limits(bounds):
    y = np.clip(COSTS, 0.5, 3)
    rows = Intervals(np.where(y == 0.5, -np.inf, y), np.where(y == 3, np.inf, y))
    with pm.Model() as limits:
        pmhist.Learned("y", loc=np.exp(X), bounds=bounds, lower=0.5, upper=3, observed=y)
    with pm.Model() as intervals:
        pmhist.Learned("y", loc=np.exp(X), bounds=bounds, observed=rows)
    np.testing.assert_allclose(row_logps(intervals), row_logps(limits), rtol=1e-7)


def test_censored_rows_predict_uncensored_new_rows():
    rows = Intervals.from_events(pd.Series(0.1 + COSTS + X**2), X < 0.5)
    with pm.Model():
        x = pm.Data("x", X)
        pmhist.Learned("y", loc=pm.math.exp(x), bounds=(0, None), shape=x.shape, observed=rows)
        idata = pm.sample_prior_predictive(20, random_seed=0)
        idata["posterior"] = idata.prior
        pm.set_data({"x": [-9.0, 9.0]})
        new = pm.sample_posterior_predictive(idata, predictions=True, random_seed=0).predictions
    low, high = new["y"].median(("chain", "draw"))
    assert 0 < low < 1e-3 < 100 < high
    np.testing.assert_array_equal(idata.observed_data["y"], rows.low)


def test_a_scale_under_a_bound_is_in_the_units_of_the_outcome():
    with pm.Model() as model:
        y = pmhist.Learned(
            "y",
            loc=[50, 500],
            scale=5,
            by=None,
            bounds=(0, None),
            observed=np.full((4000, 2), np.arange(1, 4001)[:, None]),
        )
    draws = evaluate(model, y, y_shape=np.zeros(22), y_skew=0, y_tail=0.1)
    np.testing.assert_allclose(draws.std(axis=0), 5, rtol=0.05)


def test_chains_start_inside_the_bounds_near_the_rows():
    with pm.Model() as model:
        pmhist.Learned("y", loc=pm.Normal("a", 0, 1e4), bounds=(0, None), observed=500 * COSTS)
    for seed in range(2):
        start = pm.initial_point.make_initial_point_fn(model=model, jitter_rvs=model.free_RVs)(seed)
        assert start["a"] == pytest.approx(500 * COSTS.mean(), rel=0.25)


@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_random_effects_are_standard_normal_to_the_sampler(bounds):
    with pm.Model() as model:
        u = pmhist.Learned("u", loc=2, bounds=bounds, shape=5)
    point = model.initial_point()
    scores = np.linspace(-3, 3, 5)
    point |= {
        "u_scores__": scores,
        "u_skew_whitened__": np.array(2.0),
        "u_scale_log__": np.array(-1.0),
    }
    [values] = model.replace_rvs_by_values([u])
    outputs = [
        values,
        model.logp(u, sum=False)[0],
        *model.replace_rvs_by_values([pm.logcdf(u, u, warn_rvs=False)]),
    ]
    values, logp, logcdf = model.compile_fn(outputs, inputs=model.value_vars)(point)
    np.testing.assert_allclose(logp, stats.norm.logpdf(scores))
    np.testing.assert_allclose(logcdf, stats.norm.logcdf(scores), rtol=1e-7)
    assert (np.diff(values) > 0).all()


def test_new_groups_share_the_learned_law():
    with pm.Model() as model:
        u = pmhist.Learned("u", loc=0, shape=7)
        before = list(model.free_RVs)
        new = pmhist.Learned("new", loc=10, same_as=u, shape=7)
    assert model.free_RVs == [*before, new]
    old, shifted = (pm.logp(rv, X[:7] + loc, warn_rvs=False) for rv, loc in ((u, 0), (new, 10)))
    np.testing.assert_allclose(evaluate(model, shifted), evaluate(model, old))
    with model, pytest.raises(ValueError, match="only loc and scale"):
        pmhist.Learned("other", same_as=u, center="median")
    with pm.Model(), pytest.raises(ValueError, match="pass scale="):
        pmhist.Learned("new", same_as=pmhist.Learned("u", loc=9, scale=1, bounds=(0, None)))
    with pm.Model(), pytest.raises(ValueError, match="differs between rows"):
        pmhist.Learned("new", same_as=pmhist.Learned("u", by=X))


@pytest.mark.parametrize(
    ("observed", "options", "message"),
    [
        (COSTS, {}, r"point mass.*bounds=\(0, None\)"),
        (np.minimum(X, 0.5), {}, r"point mass.*upper="),
        (np.r_[X, [0.25] * 30], {}, "point mass.*Intervals"),
        (np.resize([0, 1, 1, 2, 2, 3], 60), {}, "resolution=1"),
        (np.resize([0, 1], 60), {}, "resolution=1"),
        (np.resize([0, 1], 60), {"bounds": (0, 1)}, "Bernoulli"),
        (np.zeros(60), {"bounds": (0, None), "resolution": 1}, "Every row lies on a bound"),
        (np.r_[np.arange(20, 60), [40] * 30], {"resolution": 1}, "31 rows are 40.*Intervals"),
        (np.r_[np.arange(20, 60), [0] * 12], {"resolution": 1}, r"bounds=\(0, None\)"),
        (COSTS, {"bounds": (0, None), "lower": 0}, "both a bound and a censoring limit"),
        (COSTS - 1, {"bounds": (0, None)}, "outside the bounds"),
        (COSTS, {"bounds": (1, 0)}, "low < high"),
        (COSTS, {"bounds": (0, None), "center": "median"}, "lie on a bound"),
        (COSTS, {"bounds": (0, None), "sample": X}, "Pass one only"),
        (COSTS, {"bounds": (0, None), "cells": 20}, "at least 60"),
        (np.r_[COSTS, np.nan], {"bounds": (0, None)}, "cannot impute"),
        (np.r_[COUNTS, 0.5], {"resolution": 1}, "such as 0.5"),
        (COUNTS, {"resolution": 0}, "positive"),
        (X, {"scale": -1}, "scale must be positive"),
        (Intervals(X, np.inf), {}, "Every row is censored"),
        (Intervals([1, -3], [1, 0]), {"bounds": (0, None)}, "outside the bounds"),
        (Intervals([1, 2.2], [1, 2.8]), {"resolution": 1}, "no possible value"),
        (Intervals(X, X + 1), {"upper": 9}, "drop lower= and upper="),
    ],
)
def test_what_the_call_does_not_describe_is_refused(observed, options, message):
    with pm.Model() as model, pytest.raises(ValueError, match=message):
        pmhist.Learned("y", loc=1, observed=observed, **options)
    assert not model.named_vars


@pytest.mark.parametrize(
    ("observed", "bounds", "step", "expected"),
    [
        (RNG.poisson(0.1, 1000), (0, None), 1, (0, np.inf, 0)),
        (np.resize([1, 2, 2, 2, 3], 100), (1, 3), 1, (1, 3, 0)),
        ([0, 0.1, 0.3, 0.7], (0, 0.7), 0.1, (0, 0.7, 0)),
        ([7, 4, 1, 10], (0, None), 3, (1, np.inf, 1)),
    ],
)
def test_steps_are_read_exactly(observed, bounds, step, expected):
    support = read_support(bounds, step, np.array(observed, float), None, "mean")
    assert (support.low, support.high, support.origin) == expected


@pytest.mark.parametrize(
    "wrap", [np.array, pd.Series, lambda y: pm.Data("r", y), lambda y: Intervals(y, y)]
)
def test_counts_with_rounding_error_are_not_truncated(wrap):
    counts = np.arange(1, 101)
    with pm.Model() as model:
        y = pmhist.Learned(
            "y", loc=50, bounds=(0, None), resolution=1, observed=wrap(counts / 100 * 100)
        )
    np.testing.assert_array_equal(model.rvs_to_values[y].eval(), counts)


def test_reversed_ends_set_later_have_no_likelihood():
    with pm.Model() as model:
        pmhist.Learned("y", observed=Intervals([1, 2], [1, 3]))
        pm.set_data({"y_low": [3.0, 2.0]})
    assert model.point_logps()["y"] == -np.inf


def test_far_normal_scores_map_smoothly_and_back():
    with pm.Model() as model:
        u = pmhist.Learned("u", loc=2, shape=6)
    transform, inputs = model.rvs_to_transforms[u], u.owner.inputs
    scores = pt.as_tensor(np.array([-20, -1, 3, 5.4, 8.5, 20]))
    values = transform.backward(scores, *inputs)
    slopes = (transform.backward(scores + 1e-5, *inputs) - values) / 1e-5
    log_slopes, back = transform.log_jac_det(scores, *inputs), transform.forward(values, *inputs)
    slopes, log_slopes, back = evaluate(model, pt.stack([slopes, log_slopes, back]))
    np.testing.assert_allclose(slopes, np.exp(log_slopes), rtol=1e-3)
    np.testing.assert_allclose(back, scores.data, rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"observed": Intervals.from_events(COSTS, (X < 0.5) | (COSTS == 0))},
        {"observed": np.minimum(COUNTS, 4), "resolution": 1, "bounds": (0, 4)},
        {"shape": 5},
    ],
)
def test_jaxs_own_gradient_as_numpyro_takes_it(options):
    import jax

    with pm.Model() as model:
        pmhist.Learned("y", loc=1 + pm.Beta("a", 2, 2), **{"bounds": (0, None)} | options)
    rng, names = np.random.default_rng(0), [value.name for value in model.value_vars]
    point = {name: rng.normal(0, 0.3, np.shape(v)) for name, v in model.initial_point().items()}
    ours = jax.jit(jax.grad(get_jaxified_logp(model)))([point[name] for name in names])
    flat = np.concatenate([np.ravel(each) for each in ours])
    np.testing.assert_allclose(flat, model.compile_dlogp()(point), rtol=1e-5, atol=1e-6)
