"""A prior with separate peaks is sampled in coordinates where it is nearly standard normal."""

import warnings
from functools import cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pmhist
from pmhist.distributions.transforms import transform_for
from tests.benchmarks.sequential_priors import posterior_of
from tests.distributions.cases import PYTHON


def draws(seed=0, share=0.7):
    rng = np.random.default_rng(seed)
    return rng.normal(np.where(rng.random(2000) < share, 3, -3), 0.5)


@cache
def peaked(bounds=None):
    return pmhist.fit(draws(), bounds=bounds)


def evaluate(model, outputs, **point):
    return model.compile_fn(outputs, inputs=model.value_vars, mode=PYTHON)(point)


def test_every_chain_weighs_the_modes_as_the_prior_does():
    with pm.Model():
        t = pmhist.Fitted("t", peaked())
        pm.Normal("y", t**2, 8, observed=9)
        idata = pm.sample(2000, tune=300, chains=3, cores=1, quiet=True, random_seed=0)
    assert_allclose((idata.posterior["t"] > 0).mean("draw"), 0.7, atol=0.08)


@pytest.mark.parametrize("bounds", [None, (-6, None), (-6, 5.5)])
def test_the_scores_are_normal_and_their_jacobian_is_exact(bounds):
    with pm.Model() as model:
        t = pmhist.Fitted("t", peaked(bounds), loc=1, scale=2, shape=5)
    z = np.array([-2.5, -1, 0.3, 0.3 + 1e-6, 2])
    outputs = [*model.replace_rvs_by_values([t]), *model.logp(sum=False)]
    x, logp = evaluate(model, outputs, t_scores__=z)
    assert_allclose(peaked(bounds).cdf((x - 1) / 2), stats.norm.cdf(z), atol=1e-3)
    assert_allclose(logp, stats.norm.logpdf(z), atol=0.05)
    slope = (x[3] - x[2]) / 1e-6
    assert_allclose(np.exp(logp[2]), peaked(bounds).pdf((x[2] - 1) / 2) / 2 * slope, rtol=1e-4)


def test_a_value_in_an_empty_valley_keeps_its_digits():
    far = pmhist.fit(draws() + 100 * np.sign(draws()))
    with pm.Model() as model:
        t = pmhist.Fitted("t", far, initval=0.123)
    [x] = evaluate(model, model.replace_rvs_by_values([t]), **model.initial_point())
    assert_allclose(x, 0.123, atol=1e-6)


def test_a_posterior_with_four_modes_has_no_valley_left():
    a, b = draws(1), draws(2, share=0.5)
    noise = np.random.default_rng(3).normal(size=a.size)
    with pm.Model() as model:
        prior = pmhist.prior_from(posterior_of(c=a + b + noise, a=a, b=b), ["c", "a", "b"])
    outputs = [model.logp(), *model.replace_rvs_by_values([prior["a"], prior["b"]])]
    function = model.compile_fn(outputs, inputs=model.value_vars, mode=PYTHON)
    z = np.random.default_rng(4).normal(size=(400, 3))
    logp, *new = np.transpose([function({"c_joint_scores__": point}) for point in z])
    assert np.quantile(np.abs(logp - stats.norm.logpdf(z).sum(axis=1)), 0.9) < 0.5
    assert_allclose(np.mean(np.greater(new, 0), axis=1), [0.7, 0.5], atol=0.07)


def test_many_effects_and_components_of_a_mixture_keep_plain_coordinates():
    with pm.Model() as model, warnings.catch_warnings(action="error"):
        pmhist.Fitted("effects", peaked(), shape=40)
        pm.Mixture("mixed", [0.5, 0.5], pmhist.Fitted.dist(peaked(), loc=[0, 1]))
    assert [value.name for value in model.value_vars] == ["effects", "mixed"]


@pytest.mark.filterwarnings("ignore:.*point mass")
def test_the_scores_of_many_peaks_have_a_smooth_normal_density():
    """With errors ten times as large, NUTS diverges and gets a fifth of the effective draws."""
    rng = np.random.default_rng(0)
    density = pmhist.fit(rng.normal(size=5000) + 12 * rng.integers(10, size=5000))
    warp, z = transform_for(density.law, pt.as_tensor([1])).warp, np.linspace(-3, 3, 2001)
    x = warp.backward(z[None], np)
    errors = density.logpdf(x[0]) - warp.forward(x, np)[1] - stats.norm.logpdf(z)
    assert np.quantile(np.abs(errors), 0.9) < 0.01
