"""Models with draws from their exact posteriors, so that checks can be tried without a sampler."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import softmax

import pmhist

DRAWS = (2, 500)


def as_idata(posterior, y, loc, scale, errors, rng):
    """All the groups that `check` reads, for ``y = loc + scale * errors``."""
    draws = errors.ppf(rng.random((*DRAWS, y.size)))
    return az.from_dict(
        {
            "posterior": posterior,
            "observed_data": {"y": y},
            "log_likelihood": {"y": errors.logpdf((y - loc) / scale) - np.log(scale)},
            "posterior_predictive": {"y": loc + scale * draws},
        }
    )


def normal_regression(x, y, rng):
    """A line with normal errors, under flat priors on the coefficients and the log scale."""
    with pm.Model() as model:
        line = pm.Flat("a") + pm.Flat("b") * pm.Data("x", x)
        pm.Normal("y", line, pm.HalfFlat("sigma"), observed=y)
    design = np.column_stack([np.ones(x.size), x])
    estimate, (squares,), *_ = np.linalg.lstsq(design, y)
    sigma = np.sqrt(squares / rng.chisquare(x.size - 2, (*DRAWS, 1)))
    beta = estimate + sigma * rng.multivariate_normal(
        [0, 0], np.linalg.inv(design.T @ design), DRAWS
    )
    posterior = {"a": beta[..., 0], "b": beta[..., 1], "sigma": sigma[..., 0]}
    return as_idata(posterior, y, beta @ design.T, sigma, stats.norm, rng), model


def group_means(group, y, rng):
    """Standard normal group effects under standard normal errors."""
    rows = np.bincount(group)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("effect", shape=rows.size)[group], 1, observed=y)
    effect = rng.normal(np.bincount(group, y) / (rows + 1), (rows + 1) ** -0.5, (*DRAWS, rows.size))
    return as_idata({"effect": effect}, y, effect[..., group], 1, stats.norm, rng), model


def fitted_slope(x, y, density, rng):
    """A line through the origin with a fitted error density; the posterior is on a fine grid."""
    with pm.Model() as model:
        pmhist.Fitted("y", density, loc=pm.Flat("b") * pm.Data("x", x), known=True, observed=y)
    estimate = x @ y / (x @ x)
    grid = estimate + np.std(y - estimate * x) / np.sqrt(x @ x) * np.linspace(-10, 10, 1001)
    chances = softmax(density.logpdf(y - grid[:, None] * x).sum(axis=1))
    b = rng.choice(grid, DRAWS, p=chances) + (grid[1] - grid[0]) * (rng.random(DRAWS) - 0.5)
    return as_idata({"b": b}, y, b[..., None] * x, 1, density, rng), model


def poisson_rate(exposure, y, rng):
    """Counts at a common rate, under a flat prior."""
    with pm.Model() as model:
        pm.Poisson("y", pm.HalfFlat("rate") * pm.Data("exposure", exposure), observed=y)
    rate = rng.gamma(y.sum() + 1, 1 / exposure.sum(), (*DRAWS, 1))
    groups = {
        "posterior": {"rate": rate[..., 0]},
        "observed_data": {"y": y},
        "log_likelihood": {"y": stats.poisson.logpmf(y, rate * exposure)},
        "posterior_predictive": {"y": rng.poisson(rate * exposure)},
    }
    return az.from_dict(groups), model


def exponential_rate(time, event, rng):
    """Survival times whose limit is known only for the rows that reached it."""
    with pm.Model() as model:
        upper = np.where(event, np.inf, time)
        pm.Censored("y", pm.Exponential.dist(pm.HalfFlat("rate")), upper=upper, observed=time)
    rate = rng.gamma(event.sum() + 1, 1 / time.sum(), (*DRAWS, 1))
    groups = {
        "posterior": {"rate": rate[..., 0]},
        "observed_data": {"y": time},
        "log_likelihood": {"y": event * np.log(rate) - rate * time},
    }
    return az.from_dict(groups), model
