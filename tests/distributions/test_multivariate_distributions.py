import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.gradient import NullTypeGradError
from scipy import stats

import pmhist
from pmhist import Fitted
from pmhist.density.base import Given
from tests.joint_laws import COV, LAWS, MEAN, POINTS

FAST = "FAST_COMPILE"
X = POINTS.T[:12].clip(None, 2.5) + 0.03


def density_of(law):
    return pmhist.MultivariateDensity(Given(law))


@pytest.mark.parametrize(
    ("name", "mode"),
    [(name, FAST) for name in LAWS] + [("chain", "JAX")],
)
def test_logp_and_gradient_match_numpy(name, mode):
    density, x = density_of(LAWS[name]), pt.matrix()
    logp = pm.logp(Fitted.dist(density, loc=[1, -1], scale=2), x)
    values = 2 * X + [1, -1]
    np.testing.assert_allclose(logp.eval({x: values}, mode=mode), density.logpdf(X) - np.log(4))
    if density.law.has_steps:
        with pytest.raises(NullTypeGradError):
            pytensor.grad(logp.sum(), x)
        return
    slopes = [
        (density.logpdf(X + step) - density.logpdf(X - step)) / 4e-6 for step in np.eye(2) / 1e6
    ]
    gradient = pytensor.grad(logp.sum(), x).eval({x: values}, mode=mode)
    np.testing.assert_allclose(gradient, np.transpose(slopes), atol=1e-5)


def test_sparse_cells_on_tensors():
    sparse = pmhist.rash(np.r_[POINTS.T, [[1e9, 1e9]]], 1.2, smooth=True)
    np.testing.assert_allclose(pmhist.ops.logpdf(sparse, X).eval(mode="JAX"), sparse.logpdf(X))


@pytest.mark.parametrize("name", LAWS)
def test_draws_follow_the_density(name):
    density = density_of(LAWS[name])
    dist = Fitted.dist(density, loc=[[0, 0], [10, 20]], shape=(2000, 2, 2))
    draws = pm.draw(dist, mode=FAST, random_seed=0) - [[0, 0], [10, 20]]
    turn = [[1, 0, 1], [0, 1, 1]]
    assert (
        stats.ks_2samp(draws.reshape(-1, 2) @ turn, density.rvs(4000, 0) @ turn).pvalue.min() > 1e-3
    )


def test_the_thin_distributions_take_several_columns():
    normal = stats.multivariate_normal(MEAN, COV)
    for dist, density in [
        (pmhist.RASH.dist(X, width=(1, 2)), pmhist.rash(X, (1, 2), smooth=True)),
        (pmhist.ModifiedHistogram.dist(X), pmhist.fit(X)),
        (
            pmhist.ModifiedHistogram.dist(X, reference=normal, cells=(2, 3)),
            pmhist.modified_histogram(X, normal, (2, 3), smooth=True),
        ),
    ]:
        np.testing.assert_allclose(pm.logp(dist, X).eval(mode=FAST), density.logpdf(X))


def test_pymc_references():
    for given, expected in [
        (pm.MvNormal.dist(MEAN, COV), stats.multivariate_normal(MEAN, COV)),
        (pm.MvStudentT.dist(4, mu=MEAN, scale=COV), stats.multivariate_t(MEAN, COV, 4)),
    ]:
        np.testing.assert_allclose(pmhist.modified_histogram(X, given, 1).pdf(X), expected.pdf(X))


def test_a_bounded_prior_gets_a_transform():
    # So many copies that their peaks are left as they are.
    with pm.Model(coords={"copy": range(6), "axis": ["a", "b"]}) as model:
        Fitted("x", density_of(LAWS["chain"]), dims=("copy", "axis"))
    logp, transform = model.compile_logp(mode=FAST), model.rvs_to_transforms[model["x"]]
    # The density of the free value (u, v), where x = (-2 + 5 * Phi(u), 3 - exp(-v)).
    x = [-2 + 5 * stats.norm.cdf(0.3), 3 - np.exp(1.2)]
    expected = density_of(LAWS["chain"]).logpdf(x) + np.log(5 * stats.norm.pdf(0.3)) + 1.2
    assert logp({"x_box__": [[0.3, -1.2]] * 6}) == pytest.approx(6 * expected)
    np.testing.assert_allclose(
        transform.forward(pt.as_tensor(x), 0, 1).eval(mode=FAST), [0.3, -1.2]
    )


def test_a_likelihood_with_nuts_and_predictive_draws():
    density = pmhist.modified_histogram(
        POINTS.T, stats.multivariate_normal(MEAN, COV), 3, smooth=True
    )
    observed = density.rvs(300, 0) + np.array([3, -2])
    with pm.Model(coords={"row": range(300), "axis": ["a", "b"]}):
        loc = pm.Normal("loc", 0, 5, dims="axis")
        Fitted("y", density, loc=loc, observed=observed, dims=("row", "axis"))
        idata = pm.sample(
            200, tune=200, chains=1, nuts_sampler="numpyro", random_seed=0, progressbar=False
        )
        options = {"compile_kwargs": {"mode": FAST}, "progressbar": False}
        new = pm.sample_posterior_predictive(idata.sel(draw=slice(5)), random_seed=0, **options)
    np.testing.assert_allclose(idata.posterior["loc"].mean(("chain", "draw")), [3, -2], atol=0.15)
    assert new.posterior_predictive["y"].dims == ("chain", "draw", "row", "axis")


def test_wrong_lengths():
    density = density_of(LAWS["student"])
    with pytest.raises(ValueError, match="last axis"):
        Fitted.dist(density, loc=np.zeros(3))
    with pytest.raises(ValueError, match="last axis"):
        pmhist.ops.logpdf(density, np.zeros((2, 3)))
