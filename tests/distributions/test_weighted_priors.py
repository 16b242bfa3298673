import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import signal, stats

from pmhist import prior_from
from pmhist.distributions.prior_draws import effective_weights
from tests.benchmarks.sequential_priors import prior_draws


def chains(count=1, **draws):
    return xr.Dataset({k: (("chain", "draw"), v.reshape(count, -1)) for k, v in draws.items()})


def draws_of(posterior, **options):
    with pm.Model():
        prior = prior_from(posterior, list(posterior), **options)
    return prior_draws(list(prior.values()), 4000)


def test_importance_weights_give_the_target_within_its_support():
    proposal = np.random.default_rng(0).normal(1, 4, 8000)
    weights = stats.gamma(3).pdf(proposal) / stats.norm(1, 4).pdf(proposal)
    (new,) = draws_of(chains(sigma=proposal), weights=1e-200 * weights)
    assert new.min() > 0
    assert stats.kstest(new, stats.gamma(3).cdf).statistic < 0.04


def test_a_nested_run_gives_its_posterior():
    # Shells of a wide disc shrink by 1 / 400 a step; the likelihood is a standard normal.
    rng = np.random.default_rng(0)
    areas = np.exp(-np.cumsum(rng.exponential(1 / 400, 8000)))
    radii, angles = 1000 * np.sqrt(areas), rng.uniform(0, 2 * np.pi, areas.size)
    u, v = radii * np.cos(angles), radii * np.sin(angles)
    weights = areas * np.exp(-(radii**2) / 2)
    new = np.array(draws_of(chains(a=5 + u, b=u + 0.5 * v), weights=weights))
    np.testing.assert_allclose(new.mean(axis=1), [5, 0], atol=0.1)
    np.testing.assert_allclose(np.cov(new), [[1, 1], [1, 1.25]], atol=0.15)


def test_sticky_chains_count_for_less():
    rng = np.random.default_rng(0)
    posterior = chains(4, a=signal.lfilter([1], [1, -0.8], rng.normal(size=8000)))
    weights = xr.DataArray(np.ones((2000, 4)), dims=("draw", "chain"))
    assert effective_weights(weights, posterior).sum() == pytest.approx(8000 / 9, rel=0.15)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones(999), "shape"),
        (-np.ones(1000), "logarithms"),
        (np.zeros(1000), "not all zero"),
        (np.full(1000, np.nan), "finite"),
        (0.5 ** np.arange(1000), "Too few effective draws"),
    ],
)
def test_unusable_weights(weights, message):
    posterior = chains(a=np.random.default_rng(0).normal(size=1000))
    with pm.Model() as model, pytest.raises(ValueError, match=message):
        prior_from(posterior, "a", weights=weights)
    assert not model.named_vars
