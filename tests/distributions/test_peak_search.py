"""Chains start among a prior's peaks as the posterior weighs them. Truths are by quadrature."""

from unittest.mock import patch

import arviz as az
import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from pymc.initial_point import make_initial_point_fns_per_chain
from pymc.model.transform.optimization import freeze_model
from scipy import stats

import pmhist
from pmhist import Fitted
from pmhist.diagnostics.modes import unvisited_peaks
from pmhist.distributions.start.search import ModeSearch
from tests.benchmarks.sequential_priors import posterior_of
from tests.distributions.test_peaked_priors import draws, peaked
from tests.distributions.test_start import starts

GRID = np.linspace(-7, 7, 28_001)
GROUP = np.arange(400) % 40
EFFECTS = draws(5)[:40]


def upper_mass(log_likelihood):
    logs = peaked().logpdf(GRID) + log_likelihood
    masses = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return masses[..., GRID > 0].sum(axis=-1) / masses.sum(axis=-1)


def started(model, name="t", chains=24):
    start = starts(model)
    return np.array([start(seed)[name] for seed in range(chains)])


def squared(observed=9, **options):
    with pm.Model() as model:
        t = Fitted("t", peaked(), **options)
        pm.Normal("y", t**2, 0.1, observed=pm.Data("rows", observed))
    return model


def test_a_sharp_likelihood_gets_chains_in_proportion_and_two_disagree():
    t = started(squared())
    assert_allclose(np.mean(t > 0), upper_mass(stats.norm.logpdf(9, GRID**2, 0.1)), atol=0.05)
    assert_allclose(np.abs(t), 3, atol=0.05)
    assert t[0] > 0 > t[1]


@pytest.mark.parametrize("lower", [-5, 0, 3.1])
def test_a_truncated_prior_shares_chains_among_the_peaks_that_are_left(lower):
    with pm.Model() as model:
        t = pm.Truncated("t", Fitted.dist(peaked()), lower=lower)
        pm.Normal("y", t**2, 0.5, observed=10)
    t = started(model)
    exact = upper_mass(np.where(lower < GRID, stats.norm.logpdf(10, GRID**2, 0.5), -np.inf))
    assert_allclose(np.mean(t > 0), exact, atol=0.05)
    assert (t > lower).all()


def test_truncated_effects_start_in_the_peak_that_is_left():
    with pm.Model() as model:
        t = pm.Truncated("t", Fitted.dist(peaked()), lower=0, shape=8)
        pm.Normal("y", t**2, 0.3, observed=np.full(8, 9))
    assert_allclose(started(model, chains=2), 3, atol=0.3)


@pytest.mark.parametrize("copied", [lambda model: model, freeze_model])
def test_each_run_is_shared_out_afresh_even_with_initial_values_for_each_chain(copied):
    with squared() as model:
        pm.Normal("other")
    model = copied(model)
    for run, overrides in enumerate([None, None, [{"other": 0.0}, {"other": 1.0}]]):
        model.initial_point()
        functions = make_initial_point_fns_per_chain(
            model=model, overrides=overrides, jitter_rvs={model["t"]}, chains=2
        )
        first, second = (f(2 * run + i + 1)["t_scores__"] for i, f in enumerate(functions))
        assert first > 0 > second


def test_chains_in_one_mode_start_apart_but_a_plain_start_repeats():
    with pm.Model() as model:
        pm.Normal("y", Fitted("t", peaked(), default_transform=None), 0.3, observed=3)
        Fitted("effects", peaked(), shape=8)
    t = started(model, chains=8)
    assert t.std() > 0.05
    assert_allclose(t, 3, atol=1.6)  # Two nats for each of nine coordinates, at an sd of 0.26.
    assert_allclose(*(model.initial_point()["effects"] for _ in range(2)))


def test_a_modes_width_counts_as_well_as_its_height():
    with pm.Model() as model:
        t = Fitted("t", peaked())
        pm.Normal("y", pm.math.where(t > 0, 7 * (t - 3), t + 3), 0.05, observed=0)
    exact = upper_mass(stats.norm.logpdf(np.where(GRID > 0, 7 * (GRID - 3), GRID + 3), 0, 0.05))
    assert exact < 0.3
    assert_allclose(np.mean(started(model) > 0), exact, atol=0.05)


def test_an_intercept_moves_with_the_peak():
    y = np.random.default_rng(0).normal(50, 1, 100)
    with pm.Model() as model:
        mean = pm.Normal("a", 50, 100) + Fitted("t", peaked())
        pm.Normal("y", mean, pm.HalfNormal("s", 10), observed=y)
    t = started(model)
    assert_allclose(np.mean(t > 0), 0.7, atol=0.1)
    assert_allclose(t + started(model, "a"), y.mean(), atol=0.3)


def test_a_peak_that_the_data_rule_out_gets_no_chain_even_in_a_frozen_copy_with_new_data():
    with pm.Model() as model:
        pm.Normal("y", Fitted("t", peaked(), default_transform=None), 1, observed=pm.Data("d", 3.0))
    model = freeze_model(model)
    assert model.initial_point()["t"] > 2
    model.set_data("d", -3.0)
    assert model.initial_point()["t"] < -2
    assert (started(model, chains=4) < -2).all()


def test_initial_values_come_first():
    assert_allclose(squared(initval=-2.5).initial_point()["t_scores__"], -0.65, atol=0.15)


@pytest.mark.parametrize("kind", ["alone", "among many", "two", "tilted"])
def test_a_posterior_with_separate_modes(kind):
    t, noise = draws(), np.random.default_rng(1).normal(size=(12, 2000))
    others = {
        "alone": [],
        "among many": noise,
        "two": [draws(2, share=0.5)],
        "tilted": [noise[0] * (t > 0) + 0.2 * noise[1] - t],
    }[kind]
    columns = {f"v{i}": column for i, column in enumerate(others)} | {"t": t}
    with pm.Model() as model:
        prior = pmhist.prior_from(posterior_of(**columns), list(columns))
        pm.Normal("y", prior["t"] ** 2, 0.1, observed=9)
    [value] = model.replace_rvs_by_values([prior["t"]])
    start = pm.initial_point.make_initial_point_fn(model=model, jitter_rvs=set(model.free_RVs))
    found = np.array([value.eval(start(seed), mode="FAST_COMPILE") for seed in range(20)])
    assert_allclose(np.abs(found), 3, atol=0.1)
    assert_allclose(np.mean(found > 0), 0.7, atol=0.11)


def test_many_elements_each_follow_their_own_posterior():
    y = np.linspace(-2, 2, 21)
    with pm.Model() as model:
        pm.Normal("y", Fitted("t", peaked(), shape=21), 2, observed=y)
    exact = upper_mass(stats.norm.logpdf(y[:, None], GRID, 2))
    shares = np.mean(started(model, chains=40) > 0, axis=0)
    assert np.all(np.abs(shares - exact) < 4 * np.sqrt(exact * (1 - exact) / 40) + 0.01)
    assert_allclose(shares.mean(), exact.mean(), atol=0.04)


@pytest.mark.parametrize("is_centred", [False, True])
def test_random_effects_start_in_their_own_peaks_from_vague_priors(is_centred):
    y = 500 + 10 * EFFECTS[GROUP] + np.random.default_rng(0).normal(0, 10, 400)
    with pm.Model() as model:
        a, tau = pm.Normal("a", 0, 1000), pm.HalfNormal("tau", 100)
        t = Fitted("t", peaked(), loc=a if is_centred else 0, scale=tau, shape=40)
        pm.Normal("y", t[GROUP] + (0 if is_centred else a), pm.HalfNormal("s", 100), observed=y)
    start = starts(model)(0)
    assert np.array_equal(start["t"] - is_centred * start["a"] > 0, EFFECTS > 0)
    assert_allclose([start["a"], start["tau"], start["s"]], [500, 10, 10], rtol=0.15)


def test_coefficients_that_share_their_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 10))
    with pm.Model() as model:
        mean = x @ Fitted("t", peaked(), shape=10)
        pm.Normal("y", mean, pm.HalfNormal("s", 10), observed=rng.normal(x @ EFFECTS[:10], 3))
    assert np.array_equal(started(model, chains=2) > 0, [EFFECTS[:10] > 0] * 2)


@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
def test_trapped_chains_never_look_healthy(sampler):
    with squared():
        options = {"chains": 4, "cores": 1, "quiet": True, "random_seed": 0}
        idata = pm.sample(200, tune=200, nuts_sampler=sampler, **options)
        report = pmhist.diagnostics.check(idata)
    assert az.rhat(idata)["t"] > 1.2
    assert "do not cross" in report["peaks"].message


@pytest.mark.parametrize("size", [1, 8])
def test_check_finds_the_peak_that_every_chain_missed(size):
    model, rng = squared(np.full(size, 9.0), shape=size), np.random.default_rng(0)
    t = rng.normal(3, 0.017, (4, 200, size))
    finding = unvisited_peaks(az.from_dict({"posterior": {"t": t}}), model)
    assert finding.status == "warning"
    assert "4 of 4 chains" in finding.message
    assert_allclose(finding.value, 1 - upper_mass(stats.norm.logpdf(9, GRID**2, 0.1)), atol=0.02)
    mixed = az.from_dict({"posterior": {"t": t * rng.choice([-1, 1], t.shape, p=[0.3, 0.7])}})
    assert unvisited_peaks(mixed, model).status == "ok"


def test_a_prior_alone_a_discrete_parent_and_steps():
    steps = pmhist.histogram(draws())
    with pm.Model() as alone:
        Fitted("t", peaked(), shape=200)
    with pm.Model() as model:
        pm.Normal("y", Fitted("t", steps) ** 2 + pm.Poisson("k", 0.1), 0.3, observed=9)
    assert_allclose(np.mean(started(alone, chains=4) > 0), 0.7, atol=0.06)
    start = pm.initial_point.make_initial_point_fn(model=model, return_transformed=False)
    assert_allclose(sorted(start(seed)["t"] for seed in range(2)), [-3, 3], atol=0.3)


def test_a_peaked_likelihood_too_is_searched_once_for_each_start():
    with pm.Model() as model:
        Fitted("y", peaked(), loc=Fitted("t", peaked()), known=True, observed=draws()[:50] + 3)
    with patch.object(
        ModeSearch, "improved", autospec=True, side_effect=ModeSearch.improved
    ) as spy:
        assert_allclose(started(model, chains=5), 3, atol=1)
    # One for each chain's jittered start; the first chain's seed is that of the plain start.
    assert spy.call_count == 5
