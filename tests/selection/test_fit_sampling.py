"""NUTS on a location and a scale under vague priors, with a fitted error density."""

import arviz as az
import numpy as np
import pymc as pm
import pytest

import pmhist

ERRORS = {
    "skewed": lambda rng, n: rng.gamma(3, size=n),
    "heavy": lambda rng, n: rng.standard_t(2, n),
    "bimodal": lambda rng, n: rng.normal(size=n) + rng.choice([-2, 2], n),
}


@pytest.mark.parametrize("shape", ERRORS)
def test_nuts_finds_a_far_location_without_divergences(shape):
    rng = np.random.default_rng(0)
    density = pmhist.fit(ERRORS[shape](rng, 1000))
    with pm.Model():
        loc, scale = pm.Normal("loc", 0, 100), pm.HalfNormal("scale", 100)
        observed = 20 + 3 * ERRORS[shape](rng, 300)
        pmhist.Fitted("y", density, loc=loc, scale=scale, observed=observed)
        # From PyMC's default start a chain may squeeze two peaks into one; see docs/fit.md.
        start = {"loc": observed.mean(), "scale": 1.5} if shape == "bimodal" else None
        idata = pm.sample(
            400, initvals=start, tune=400, chains=4, cores=1, progressbar=False, random_seed=0
        )
    assert not idata.sample_stats.diverging.any()
    assert az.summary(idata, round_to="none").r_hat.max() < 1.03
    assert idata.posterior["loc"].mean() == pytest.approx(20, abs=1.2)
    assert idata.posterior["scale"].mean() == pytest.approx(3, rel=0.2)
