"""NUTS on a location and a scale under vague priors, with a fitted error density."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from pymc.initial_point import make_initial_point_fn

import pmhist


def two_peaks(rng, n):
    return np.where(rng.random(n) < 0.7, rng.normal(-0.6, 0.35, n), rng.normal(1.4, 0.6, n))


ERRORS = {
    "skewed": lambda rng, n: rng.gamma(3, size=n),
    "heavy": lambda rng, n: rng.standard_t(2, n),
    "bimodal": two_peaks,
}


def location_scale_model(errors, unit=1.0):
    rng = np.random.default_rng(0)
    density = pmhist.fit(errors(rng, 1000))
    with pm.Model() as model:
        loc, scale = pm.Normal("loc", 0, 100), pm.HalfNormal("scale", 100)
        observed = 20 + 3 * unit * errors(rng, 300)
        pmhist.Fitted("y", density, loc=loc, scale=scale, observed=observed)
    return model


def jittered_start(model, seed=0, **options):
    start = make_initial_point_fn(
        model=model, jitter_rvs=set(model.free_RVs), return_transformed=False, **options
    )
    return dict(zip((rv.name for rv in model.free_RVs), start(seed).values(), strict=True))


@pytest.mark.parametrize("shape", ERRORS)
def test_nuts_finds_a_far_location_without_divergences(shape):
    with location_scale_model(ERRORS[shape]):
        idata = pm.sample(400, tune=400, chains=4, cores=1, progressbar=False, random_seed=0)
    assert not idata.sample_stats.diverging.any()
    assert az.summary(idata, round_to="none").r_hat.max() < 1.03
    assert idata.posterior["loc"].mean() == pytest.approx(20, abs=1.2)
    assert idata.posterior["scale"].mean() == pytest.approx(3, rel=0.2)


@pytest.mark.parametrize("unit", [1e-4, 1, 10])
def test_separate_peaks_start_chains_near_the_data_in_any_units(unit):
    start = jittered_start(location_scale_model(two_peaks, unit))
    assert start["loc"] == pytest.approx(20, abs=unit)
    assert start["scale"] == pytest.approx(3 * unit, rel=0.2)


def test_a_single_peak_leaves_the_start_to_pymc():
    assert location_scale_model(ERRORS["skewed"]).initial_point()["loc"] == 0


def test_the_start_gives_way_to_initvals_and_prior_draws_and_spares_other_variables():
    with location_scale_model(two_peaks) as model:
        pm.Normal("other")
    assert jittered_start(model, overrides={"loc": -5.0})["loc"] == pytest.approx(-5, abs=1)
    assert jittered_start(model, 1)["other"] != jittered_start(model, 2)["other"]
    draws = [jittered_start(model, seed, default_strategy="prior")["loc"] for seed in range(5)]
    assert np.std(draws) > 10


def test_an_impossible_start_keeps_its_jitter():
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        density = pmhist.fit(two_peaks(rng, 1000))
        pmhist.Fitted("y", density, scale=pm.Normal("scale"), observed=two_peaks(rng, 50))
    assert jittered_start(model)["scale"] != 0


def test_the_start_survives_model_transformations():
    model = pm.do(location_scale_model(two_peaks), {"scale": 3.0})
    assert jittered_start(model)["loc"] == pytest.approx(20, abs=1)


@pytest.mark.filterwarnings("error")
def test_the_start_of_a_vector_of_fixed_length():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2))
    with pm.Model() as model:
        loc, y = x @ pm.Normal("b", 0, 100, shape=2), x @ [5, -7] + two_peaks(rng, 200)
        pmhist.Fitted("y", pmhist.fit(two_peaks(rng, 1000)), loc=loc, observed=y)
    np.testing.assert_allclose(jittered_start(model)["b"], [5, -7], atol=0.3)


def test_the_start_fits_a_resized_variable():
    rng = np.random.default_rng(0)
    with pm.Model(coords={"group": range(2)}) as model:
        loc = pm.Normal("loc", 0, 100, dims="group")
        observed = two_peaks(rng, (100, 2)) + np.array([20, 40])
        pmhist.Fitted("y", pmhist.fit(two_peaks(rng, 1000)), loc=loc, observed=observed)
    np.testing.assert_allclose(model.initial_point()["loc"], [20, 40], atol=0.5)
    model.set_dim("group", 3, coord_values=range(3))
    assert model.initial_point()["loc"].shape == (3,)
