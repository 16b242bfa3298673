"""Backends and samplers. tests/benchmarks/sampler_matrix.py runs every pairing; this samples it."""

import subprocess
import sys

import arviz as az
import jax
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc.sampling.jax import get_jaxified_graph, get_jaxified_logp, sample_numpyro_nuts

from tests.distributions.cases import BOUNDED, PYTHON, SMOOTH, STEPS, case

Y = 1 + np.random.default_rng(5).gumbel(size=25)
QUIET = {"progressbar": False, "random_seed": 1}
SHORT = QUIET | {"chains": 2, "cores": 1, "tune": 300, "draws": 600}

pytestmark = pytest.mark.filterwarnings("error:Numba will use object mode")


def location_model(name):
    with pm.Model() as model:
        case(name)("y", loc=pm.Normal("mu", 1, 2), observed=Y)
    return model


def exact_posterior(name):
    """The mean, standard deviation and mode of mu, by quadrature."""
    mu = np.linspace(-1, 3, 8001)
    logs = case(name).oracle.logpdf(Y - mu[:, None]).sum(axis=1) - (mu - 1) ** 2 / 8
    mass = np.exp(logs - logs.max())
    mean = np.average(mu, weights=mass)
    return mean, np.sqrt(np.average((mu - mean) ** 2, weights=mass)), mu[mass.argmax()]


def assert_matches_quadrature(draws, name, tolerance=0.2):
    mean, sd, _ = exact_posterior(name)
    assert abs(float(draws.mean()) - mean) < tolerance * sd
    assert abs(float(draws.std()) / sd - 1) < tolerance


def assert_backend_is_right(name, value_and_gradient):
    def exact(mu):
        return case(name).oracle.logpdf(Y - mu).sum() - (mu - 1) ** 2 / 8 - np.log(8 * np.pi) / 2

    value, gradient = value_and_gradient(-1.2)
    assert_allclose(value, exact(-1.2), atol=1e-5)
    assert_allclose(gradient, (exact(-1.2 + 1e-5) - exact(-1.2 - 1e-5)) / 2e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "mode"),
    [("RASH", "NUMBA"), ("Reweighted", "NUMBA"), ("Fitted", "CVM"), ("RASH", "JAX")],
)
def test_pytensors_gradient_on_each_backend(name, mode):
    model = location_model(name)
    function = model.compile_fn([model.logp(), model.dlogp()], mode=mode)
    assert_backend_is_right(name, lambda mu: function({"mu": mu}))


@pytest.mark.parametrize("name", [*SMOOTH, BOUNDED[1]])
def test_jaxs_own_gradient(name):
    logp = get_jaxified_logp(location_model(name))
    assert_backend_is_right(name, jax.jit(jax.value_and_grad(lambda mu: logp([mu]))))


@pytest.mark.parametrize("name", [*SMOOTH[:3], BOUNDED[0]])
def test_jaxs_gradient_is_finite_wherever_the_density_is(name):
    x, far = pt.dvector(), 10.0 ** np.arange(-300, 301, 7)
    points = np.concatenate([far, -far, 1 - far, [0, 1]])
    logp = get_jaxified_graph([x], [pm.logp(case(name).dist(), x)])
    slopes, values = jax.jit(jax.grad(lambda x: (logp(x)[0].sum(), logp(x)[0]), has_aux=True))(
        points
    )
    assert_allclose(values, case(name).oracle.logpdf(points), atol=1e-6)
    assert np.isfinite(slopes).all()


@pytest.mark.parametrize("name", ["Fitted", "Reweighted"])
def test_draws_in_jax(name):
    draws = pm.draw(case(name).dist(shape=4000), mode="JAX", random_seed=0)
    assert abs(draws.mean() - case(name).oracle.mean()) < 0.1


def test_the_whole_workflow_under_the_defaults():
    with location_model("Fitted"):
        idata = pm.sample(**SHORT)
        pm.compute_log_likelihood(idata, progressbar=False)
        pm.sample_posterior_predictive(idata, extend_inferencedata=True, **QUIET)
    assert idata.posterior.attrs["inference_library"] == "nutpie"
    assert_matches_quadrature(idata.posterior["mu"], "Fitted")
    assert 0.5 < az.loo(idata).p < 2
    assert abs(float(idata.posterior_predictive["y"].mean()) - Y.mean()) < 0.3


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_pymcs_nuts_in_several_processes(start):
    with location_model("Fitted"):
        idata = pm.sample(nuts_sampler="pymc", mp_ctx=start, **SHORT | {"cores": 2})
    assert_matches_quadrature(idata.posterior["mu"], "Fitted")


def test_numpyro():
    with location_model("Reweighted"):
        idata = pm.sample(nuts_sampler="numpyro", **SHORT | {"chains": 1, "draws": 1500})
    assert_matches_quadrature(idata.posterior["mu"], "Reweighted")


def test_map_advi_and_smc():
    name = "ModifiedHistogram"
    with location_model(name), pytensor.config.change_flags(mode=PYTHON):
        assert abs(pm.find_MAP(progressbar=False)["mu"] - exact_posterior(name)[2]) < 1e-3
        fitted = pm.fit(1500, obj_optimizer=pm.adam(learning_rate=0.01), **QUIET)
        assert_matches_quadrature(fitted.sample(2000, random_seed=1).posterior["mu"], name, 0.4)
        particles = pm.sample_smc(400, chains=1, cores=1, **QUIET)
        assert_matches_quadrature(particles.posterior["mu"], name, 0.3)


def test_steps_get_a_gradient_free_sampler_and_the_right_posterior():
    with location_model(STEPS[0]):
        idata = pm.sample(**SHORT)
    assert "nstep_in" in idata.sample_stats
    assert_matches_quadrature(idata.posterior["mu"], STEPS[0])


@pytest.mark.parametrize("name", STEPS)
def test_forcing_nuts_through_steps_fails_loudly(name):
    with location_model(name):
        with pytest.raises(pytensor.gradient.NullTypeGradError, match="smooth=True"):
            pm.NUTS()
        for sampler in ("nutpie", "numpyro"):
            with pytest.raises(ValueError, match=r"differentiable|NUTS"):
                pm.sample(nuts_sampler=sampler, **SHORT)
        with pytest.raises(NotImplementedError, match="smooth=True"):
            sample_numpyro_nuts(chains=1, jitter=False, **QUIET)


def test_jax_in_single_precision():
    # JAX fixes its precision on import, hence the process.
    code = """
import pytensor
pytensor.config.floatX = "float32"
from tests.distributions.test_samplers import *
for name in ("Fitted", "Reweighted"):
    logp = get_jaxified_logp(location_model(name))
    function = jax.jit(jax.value_and_grad(lambda mu: logp([mu])))
    value, gradient = function(np.float32(0.5))
    exact = [case(name).oracle.logpdf(Y - mu).sum() - (mu - 1) ** 2 / 8 for mu in (0.499, 0.501)]
    assert value.dtype == gradient.dtype == "float32"
    assert_allclose(gradient, np.diff(exact) / 0.002, rtol=1e-3)

import pmhist
from scipy import stats
for low, high in (0, 1), (0.7, 1.1):
    x = pt.fvector()
    logpdf = pmhist.ops.logpdf(stats.uniform(low, high - low), x)
    values = logpdf.eval({x: np.float32([low, high, low - 1e-6, high + 1e-6])}, mode="JAX")
    assert_allclose(values, [-np.log(high - low)] * 2 + [-np.inf] * 2, atol=1e-6)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
