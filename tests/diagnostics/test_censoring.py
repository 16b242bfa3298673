"""Checks and curves of censored rows."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytensor
import pytest
from pymc.backends.arviz import find_observations
from scipy import integrate, stats

import pmhist
from pmhist.diagnostics import check, conditional, plot_ppc, plot_survival
from pmhist.sample.turnbull import turnbull
from tests.benchmarks.diagnostics import censored_exponential


@pytest.fixture(autouse=True)
def interpreted():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield
    plt.close("all")


def test_limits_known_only_for_censored_rows_pass_a_right_model_and_fail_a_wrong_one():
    report = check(*censored_exponential(np.random.default_rng(0), 400))
    assert not report.warnings
    lines = {line.get_label(): line for line in plot_ppc(report).lines}
    times, shares = lines["Kaplan-Meier"].get_data()
    np.testing.assert_allclose(shares[times < 1.5], np.exp(-times[times < 1.5]), atol=0.08)
    wrong = check(*censored_exponential(np.random.default_rng(0), 400, weibull_shape=2))
    assert wrong["calibration"].status == "warning"


def test_turnbull_is_kaplan_meier_under_right_censoring_and_the_shares_of_brackets():
    rng = np.random.default_rng(0)
    times, event = rng.integers(1, 20, 200), rng.random(200) < 0.6
    points, shares = turnbull(pmhist.Intervals.from_events(times, event))
    curve = stats.ecdf(stats.CensoredData.right_censored(times, ~event)).sf
    np.testing.assert_allclose(shares, curve.evaluate(points), atol=1e-4)
    brackets = pmhist.Intervals.from_edges([0, 1, 3, np.inf])[[0, 1, 1, 2]]
    np.testing.assert_allclose(turnbull(brackets), [[1, 3], [0.75, 0.25]], atol=1e-9)
    # With both ends included, the bracket from 2 to 3 may hold another 2.
    steps = pmhist.Intervals([0, 2, 2, 4], [1, 2, 3, 5])
    np.testing.assert_allclose(turnbull(steps), [[1, 2, 3, 5], [0.75, 0.25, 0.25, 0]], atol=1e-4)


@pytest.mark.parametrize("resolution", [None, 1])
def test_the_hazard_accumulates_to_the_survival_curve(resolution):
    rng = np.random.default_rng(0)
    arm, times = np.arange(40) % 2, rng.permutation(40) + 1
    with pm.Model() as model:
        loc, rows = (
            10 + 10 * pm.Data("arm", arm),
            pmhist.Intervals.from_events(times, arm + times % 3 > 0),
        )
        pmhist.Learned("y", loc=loc, bounds=(0, None), resolution=resolution, observed=rows)
    draws = {rv.name: rng.uniform(0.2, 0.5, (1, 3, *rv.shape.eval())) for rv in model.free_RVs}
    idata = az.from_dict({"posterior": draws, "observed_data": find_observations(model)})
    law, grid = conditional(idata, model, at=[0, 1]), np.arange(0, 20, resolution or 0.01)
    hazard = law.hazard(grid)["draws"].values
    expected = (
        np.cumprod(1 - hazard, axis=-1)
        if resolution
        else np.exp(-integrate.cumulative_trapezoid(hazard, grid, initial=0))
    )
    np.testing.assert_allclose(law.survival(grid)["draws"], expected, atol=1e-3)
    ax = plot_survival(idata, model, at={"arm": [0, 1]}, times=grid)
    assert [line.get_label() for line in ax.lines] == ["arm = 0", "arm = 1"]
    np.testing.assert_allclose(ax.lines[1].get_ydata(), expected[0, :, 1].mean(axis=0), atol=1e-3)


def test_intervals_are_read_from_the_model_where_a_trace_lacks_them():
    rng = np.random.default_rng(0)
    times, limits = rng.lognormal(0, 0.3, 150), rng.uniform(0.5, 2, 150)
    rows = pmhist.Intervals.from_events(np.minimum(times, limits), times < limits)
    with pm.Model() as model:
        pmhist.Learned("y", loc=1, center="median", bounds=(0, None), observed=rows)
    idata = pm.sample_prior_predictive(100, model, random_seed=0)
    truth = {"y_skew": 0.03, "y_tail": 0.1, "y_shape": 0, "y_scale": 0.3}
    prior = idata.prior.to_dataset()
    idata["posterior"] = prior.assign({key: 0 * prior[key] + truth[key] for key in truth})
    # Not every version of PyMC stores the ends.
    constants = idata["constant_data"].to_dataset()
    idata["constant_data"] = constants.drop_vars(["y_low", "y_high"], errors="ignore")
    report = check(idata, model)
    assert report["calibration"].status == "ok"
    assert "Kaplan-Meier" in [line.get_label() for line in plot_ppc(report).lines]
    idata["posterior_predictive"] = report.idata["posterior_predictive"]
    with pytest.raises(ValueError, match="in its model"):
        plot_ppc(idata)


def test_rows_with_an_effect_each_are_not_called_miscalibrated():
    rng = np.random.default_rng(0)
    y = rng.normal(0, 5, 100)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("effect", 0, 5, shape=100), 0.5, observed=y)
    draws = rng.normal(y * 100 / 101, (1 / 25 + 4) ** -0.5, (2, 500, 100))
    idata = az.from_dict({"posterior": {"effect": draws}, "observed_data": {"y": y}})
    assert check(idata, model)["calibration"].status == "skipped"
