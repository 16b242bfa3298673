import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytest
import xarray as xr
from scipy import signal, stats

from pmhist import prior_from
from tests.benchmarks.sequential_priors import (
    conjugate_updates,
    exact_posterior,
    posterior_of,
    prior_draws,
    regression,
)

FAST = "FAST_COMPILE"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw(prior, size=2000):
    return dict(zip(prior, prior_draws(list(prior.values()), size), strict=True))


def test_names_shapes_dims_and_correlation_are_kept(rng):
    beta = rng.multivariate_normal([5, -3], [[1, -0.9], [-0.9, 1]], 2000)
    posterior = posterior_of(
        beta=beta, grid=rng.normal(size=(2000, 2, 3)), mu=rng.normal(size=2000)
    )
    posterior = posterior.rename(beta_0="term").assign_coords(term=["a", "b"])
    with pm.Model() as model:
        prior = prior_from(xr.DataTree.from_dict({"posterior": posterior}), ["beta", "grid", "mu"])
    assert {name: v.type.shape for name, v in prior.items()} == {
        "beta": (2,),
        "grid": (2, 3),
        "mu": (),
    }
    assert model.named_vars_to_dims["beta"] == ("term",)
    assert model.coords["term"] == ("a", "b")
    new = draw(prior)["beta"]
    np.testing.assert_allclose(new.mean(axis=0), beta.mean(axis=0), atol=0.08)
    np.testing.assert_allclose(np.cov(new.T), np.cov(beta.T), atol=0.1)


@pytest.mark.parametrize("give_model", [True, False])
def test_supports_are_respected(rng, give_model):
    with pm.Model() as old:
        pm.HalfNormal("sigma")
        pm.Uniform("u", 2, 5)
        pm.Dirichlet("w", np.ones(3))
        pm.ZeroSumNormal("z", shape=3)
    z = rng.normal(size=(2000, 3))
    draws = {
        "sigma": np.abs(rng.normal(size=2000)),
        "u": rng.uniform(2, 5, 2000),
        "w": rng.dirichlet([1, 2, 3], 2000),
        "z": z - z.mean(axis=1, keepdims=True),
    }
    with pm.Model():
        new = draw(
            prior_from(posterior_of(**draws), list(draws), model=old if give_model else None)
        )
    assert new["sigma"].min() > 0
    assert 2 <= new["u"].min() < new["u"].max() <= 5
    assert new["w"].min() > 0
    np.testing.assert_allclose(new["w"].sum(axis=1), 1)
    np.testing.assert_allclose(new["z"].sum(axis=1), 0, atol=1e-12)
    for name, values in draws.items():
        assert np.max(stats.ks_2samp(new[name], values).statistic) < 0.06


def test_a_bound_that_is_a_parameter_survives_two_updates(rng):
    with pm.Model() as model:
        pm.Uniform("x", 0, pm.Gamma("top", 5, 1))
        pm.Normal("mu")
    top = rng.gamma(5, size=1000)
    draws = {"x": top * rng.beta(3, 1, 1000), "top": top, "mu": rng.normal(5, size=1000)}
    for _ in range(2):
        with pm.Model() as new:
            prior = prior_from(posterior_of(**draws), list(draws), model=model)
        model, draws = new, draw(prior, 1000)
        assert ((draws["x"] > 0) & (draws["x"] < draws["top"])).all()
    # The old model says that mu is real, though all its draws are positive.
    assert pm.draw(pm.do(model, {"x_joint": np.full(3, -30.0)})["mu"], mode=FAST) < 0


def test_a_bound_that_is_data_is_frozen(rng):
    with pm.Model() as old:
        pm.Uniform("u", 0, pm.Data("top", 2.0))
    with pm.Model():
        prior = prior_from(posterior_of(u=rng.uniform(0, 2, 1000)), "u", model=old)
    old.set_data("top", 100.0)
    assert 1.9 < draw(prior)["u"].max() < 2


def test_a_selection_of_a_variables_elements_keeps_its_support(rng):
    with pm.Model() as old:
        pm.HalfNormal("s", shape=3)
    with pm.Model():
        new = draw(prior_from(posterior_of(s=rng.exponential(size=(1000, 2))), "s", model=old))
    assert new["s"].shape == (2000, 2)
    assert new["s"].min() > 0


def test_variables_with_named_dimensions(rng):
    with pm.Model(coords={"group": range(3)}) as old:
        pmd.HalfNormal("s", dims="group")
        pmd.Dirichlet("w", pmd.as_xtensor(np.ones(3), dims=("group",)), core_dims="group")
    draws = {"s": rng.gamma([1, 2, 3], size=(1000, 3)), "w": rng.dirichlet([1, 2, 3], 1000)}
    with pm.Model():
        new = draw(prior_from(posterior_of(**draws), list(draws), model=old))
    assert new["s"].min() > 0
    np.testing.assert_allclose(new["w"].sum(axis=1), 1)
    for name, values in draws.items():
        assert np.max(stats.ks_2samp(new[name], values).statistic) < 0.06


def test_a_sticky_chain_gives_a_smooth_prior(rng):
    chain = signal.lfilter([np.sqrt(1 - 0.97**2)], [1, -0.97], rng.normal(size=(8000, 2)), axis=0)
    with pm.Model() as model:
        prior_from(posterior_of(x=chain), "x")
    assert model["x_joint"].owner.op.family.standard.law.label == "multinormal"


def test_curves_and_modes_are_kept(rng):
    a = rng.normal(size=2000)
    b, c = a**2 + 0.2 * rng.normal(size=2000), rng.normal(rng.choice([-4, 4], 2000))
    with pm.Model():
        new = draw(prior_from(posterior_of(b=b, a=a, c=c), ["b", "a", "c"]))
    assert np.std(new["b"] - new["a"] ** 2) == pytest.approx(0.2, rel=0.15)
    assert np.mean(np.abs(new["c"]) < 1) < 0.01


def test_a_slight_funnel_and_skew_are_kept(rng):
    log_scale = -0.5 * np.log(rng.chisquare(40, 4000) / 40)
    beta = np.exp(log_scale)[:, None] * rng.normal(size=(4000, 3))
    with pm.Model():
        new = draw(prior_from(posterior_of(beta=beta, s=log_scale), ["beta", "s"]), 100_000)
    slopes = np.polyfit(new["s"], np.log(np.abs(new["beta"])), 1)[0]
    np.testing.assert_allclose(slopes, 1, atol=0.3)
    assert stats.skew(new["s"]) == pytest.approx(stats.skew(log_scale), abs=0.06)


def test_draws_over_many_decades_are_not_taken_for_ties(rng):
    x = rng.gamma(0.02, size=2000)
    with pm.Model():
        new = draw(prior_from(posterior_of(x=x), "x"))["x"]
    assert stats.ks_2samp(new, x).statistic < 0.06


def test_four_updates_match_the_closed_form():
    mean_error, sd_error = conjugate_updates(seed=0, proposals=10)
    assert mean_error < 0.15
    assert sd_error < 0.1


def test_a_hundred_parameters(rng):
    cov = 0.8 ** np.abs(np.subtract.outer(np.arange(100), np.arange(100)))
    x = rng.multivariate_normal(np.zeros(100), cov, 1000)
    with pm.Model():
        new = draw(prior_from(posterior_of(x=x), "x"), 4000)["x"]
    # The sample covariance of these draws would put the eigenvalues between 0.4 and 1.9.
    spectrum = np.linalg.eigvals(np.linalg.solve(cov, np.cov(new.T))).real
    assert 0.6 < spectrum.min() < spectrum.max() < 1.55


def test_nuts_combines_the_prior_with_new_data(rng):
    posterior = posterior_of(mu=rng.normal(1000, 0.01, 4000), rate=rng.gamma(3, 1 / 2, 4000))
    with pm.Model():
        prior = prior_from(posterior, ["mu", "rate"])
        pm.Normal("y", prior["mu"], 0.01, observed=1000.02)
        pm.Poisson("k", prior["rate"], observed=[1, 3])
        idata = pm.sample(1500, tune=300, chains=1, random_seed=0, progressbar=False)
    assert idata.posterior["mu"].mean() == pytest.approx(1000.01, abs=0.001)
    assert idata.posterior["rate"].mean() == pytest.approx(7 / 4, abs=0.08)
    assert not idata.sample_stats["diverging"].any()


@pytest.mark.parametrize(
    ("names", "error", "message"),
    [
        (["x", "nope"], KeyError, "nope"),
        ([], ValueError, "empty"),
        (["k"], TypeError, "discrete"),
        (["walk"], ValueError, "effective draws: walk"),
        (["x", "twice"], ValueError, "linear functions"),
        (["one"], ValueError, "constant"),
        (["wide"], ValueError, "limit is 256"),
    ],
)
def test_errors(rng, names, error, message):
    x = rng.normal(size=400)
    posterior = posterior_of(
        x=x,
        k=x.astype(int),
        walk=x.cumsum(),
        twice=2 * x,
        one=0 * x,
        wide=rng.normal(size=(400, 300)),
    )
    with pm.Model(), pytest.raises(error, match=message):
        prior_from(posterior, names)


def test_labels_must_agree(rng):
    posterior = posterior_of(x=rng.normal(size=(400, 2))).assign_coords(x_0=["a", "b"])
    with pm.Model(coords={"x_0": ["b", "a"]}), pytest.raises(ValueError, match="labels"):
        prior_from(posterior, "x")


@pytest.mark.parametrize("seed", range(4))
def test_a_scale_widens_every_coefficient_even_with_few_draws(seed):
    design, response, (rows, *_) = regression(seed)
    draws = exact_posterior(design[rows], response[rows], 1000, np.random.default_rng(seed))
    with pm.Model():
        prior = prior_from(posterior_of(beta=draws[:, :3], sigma=draws[:, 3]), ["beta", "sigma"])
    beta, sigma = prior_draws(list(prior.values()), 20_000)
    # Given sigma, the exact coefficients have a covariance in proportion to its square.
    wide = sigma > np.median(sigma)
    volumes = [np.linalg.slogdet(np.cov(beta[half].T))[1] for half in (wide, ~wide)]
    expected = 3 * np.log(np.mean(sigma[wide] ** 2) / np.mean(sigma[~wide] ** 2))
    assert volumes[0] - volumes[1] == pytest.approx(expected, rel=0.35)
