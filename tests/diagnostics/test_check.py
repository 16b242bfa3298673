import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytest
import xarray as xr
from pymc.backends.arviz import find_observations
from scipy import stats

import pmhist
from pmhist.diagnostics import check, compare
from pmhist.diagnostics.placement import placements
from tests.benchmarks.diagnostics import RIGHT, WRONG
from tests.simulated_fits import DRAWS, fitted_slope, normal_regression

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def no_compilation():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def line(rng):
    x = rng.uniform(-1, 1, 100)
    return normal_regression(x, x + rng.normal(size=100), rng)


def warned(report):
    return {finding.name for finding in report.warnings}


def bare(idata):
    return xr.DataTree.from_dict({name: idata[name] for name in ("posterior", "observed_data")})


def around(model, rng, sd, **means):
    """Normal draws about the true values, in place of a posterior."""
    draws = {name: rng.normal(mean, sd, (*DRAWS, *np.shape(mean))) for name, mean in means.items()}
    return az.from_dict({"posterior": draws, "observed_data": find_observations(model)})


@pytest.mark.parametrize("case", RIGHT)
def test_right_models_pass_every_test(case, rng):
    assert warned(check(*RIGHT[case](rng, 200))) <= {"loo"}


@pytest.mark.parametrize(
    ("case", "finding"),
    [
        ("Fitted, errors shifted 0.3 sd", "calibration"),
        ("Fitted, errors 1.3 times as wide", "tails"),
        ("Normal, Student 3 errors", "calibration"),
        ("Normal, bimodal errors", "l1"),
        ("Normal, sd = exp(x / 2)", "spread"),
        ("Normal, mean misses x**2", "trend"),
    ],
)
def test_wrong_models_are_caught_and_told_what_to_do(case, finding, rng):
    report = check(*WRONG[case](rng, 300))
    assert not report.ok
    assert report[finding].status == "warning"
    assert all(warning.advice for warning in report.warnings)


def test_pit_matches_the_exact_leave_one_out_student_t(line, rng):
    idata, model = line
    y, design = idata.observed_data.y.values, np.vander(model["x"].get_value(), 2)
    hat = design @ np.linalg.pinv(design)
    residuals, free = y - hat @ y, 1 - hat.diagonal()
    variances = (residuals @ residuals - residuals**2 / free) / (y.size - 3)
    exact = stats.t(y.size - 3).cdf(residuals / np.sqrt(variances * free))
    [placed] = placements(idata, "y", az.loo(idata, pointwise=True), rng)
    np.testing.assert_allclose(placed.pit, exact, atol=0.06)


def test_missing_groups_are_computed_on_a_copy(line):
    full, model = line
    idata = bare(full)
    before = idata.copy(deep=True)
    with model:
        report = check(idata)
    assert idata.identical(before)
    assert report.ok
    assert report.loo["y"].elpd == pytest.approx(az.loo(full).elpd)
    assert report.idata.posterior_predictive.y.shape == (*DRAWS, 100)
    assert repr(report) == repr(check(idata, model))


def test_without_a_model_the_groups_must_be_there(line):
    assert check(line[0])["tails"].status == "skipped"
    with pytest.raises(ValueError, match="Pass the model"):
        check(bare(line[0]))


def test_predictive_draws_of_other_posterior_draws_are_replaced(line):
    idata, model = line
    idata["posterior_predictive"] = idata.posterior_predictive.isel(draw=slice(0, None, 5))
    assert check(idata, model).ok


def test_bad_arguments(line):
    idata, model = line
    with pytest.raises(TypeError, match=r"pm\.sample"):
        check(model, idata)
    with pytest.raises(ValueError, match="Choose from"):
        check(idata, model, var_name="z")
    with pytest.raises(ValueError, match="alpha"):
        check(idata, model, alpha=5)
    with pytest.raises(ValueError, match="3 values for 100"):
        check(idata, model, against={"w": [1, 2, 3]})
    idata["constant_data"] = xr.Dataset({"x": ("row", model["x"].get_value())})
    pm.set_data({"x": np.zeros(100)}, model)
    with pytest.raises(ValueError, match=r"pm\.set_data"):
        check(idata, model)
    idata["observed_data"] = xr.Dataset({"y": ("many", np.zeros(300_000))})
    with pytest.raises(ValueError, match="limit"):
        check(idata, model)


def test_sampler_trouble(line, rng):
    idata, model = line
    idata["posterior"]["a"] = idata.posterior.a + idata.posterior.chain
    idata["sample_stats"] = xr.Dataset(
        {"diverging": idata.posterior.b > 1.3, "energy": idata.posterior.b.cumsum("draw")}
    )
    finding = check(idata, model)["convergence"]
    assert "disagree on a" in finding.advice
    assert "target_accept" in finding.advice
    assert "energy" in finding.advice


def test_one_chain(line):
    report = check(line[0].isel(chain=[0]), line[1])
    assert "no R-hat" in report["convergence"].message


def test_an_influential_row_is_named(rng):
    x, y = rng.normal(size=(2, 60))
    y[17] = 40
    assert "(at 17)" in check(*normal_regression(x, y, rng))["loo"].message


def test_predictors_outside_the_model(rng):
    x, site = rng.normal(size=300), rng.choice(["north", "<south>", "east"], 300)
    fit = normal_regression(x, x + rng.normal(0, np.where(site == "east", 1.6, 1)), rng)
    assert check(*fit)["spread"].status == "ok"
    report = check(*fit, against=pd.DataFrame({"<b>site": site}))
    assert "changes with <b>site" in repr(report)
    assert "changes with &lt;b&gt;site" in report._repr_html_()
    assert report.table.set_index("name").status["spread"] == "warning"


def test_plain_arrays_count_as_predictors(rng):
    design = rng.normal(size=(300, 3))
    with pm.Model() as model:
        y = rng.normal(0, np.exp(design[:, 2] / 2))
        pm.Normal("y", design @ pm.Normal("b", shape=3), 1.2, observed=y)
    report = check(around(model, rng, 0.03, b=np.zeros(3)), model)
    assert "column 2" in report["spread"].message


def test_rounding_is_not_a_finding(rng):
    x = rng.choice([0.0, 1.0], 600)
    assert check(*normal_regression(x, np.round(2 * (x + rng.normal(size=600))) / 2, rng)).ok


def test_a_small_or_reused_calibration_sample(rng):
    x, y = rng.normal(size=(2, 200))
    small = check(*fitted_slope(x, y, pmhist.fit(rng.normal(size=50)), rng))["sample size"]
    assert (small.status, small.value) == ("warning", pytest.approx(5**0.5))
    with pytest.warns(UserWarning, match="twice"):
        fit = fitted_slope(x, y, pmhist.fit(y), rng)
    assert "very observations" in check(*fit)["sample size"].message


@pytest.mark.parametrize(
    "estimate",
    [
        lambda rows: pmhist.rash(rows, width=0.3, smooth=True),
        lambda rows: pmhist.modified_histogram(rows, stats.norm(0, 6), 40),
    ],
)
def test_observations_in_a_gap_of_the_calibration_rows(estimate, rng):
    def two_modes(rows):
        return rng.choice([-5, 5], rows) + rng.uniform(-1, 1, rows)

    y = np.r_[two_modes(90), rng.uniform(-1, 1, 10)]
    with pm.Model() as model:
        pmhist.Fitted("y", estimate(two_modes(3000)), loc=pm.Normal("mu"), known=True, observed=y)
    finding = check(around(model, rng, 1e-4, mu=0), model)["tails"]
    assert (finding.status, finding.value) == ("warning", 0.1)


def test_rounded_observations_at_a_bound_are_not_beyond_the_data(rng):
    density = pmhist.fit(np.floor(rng.exponential(10, 2000)) + 0.5, bounds=(0, None))
    with pm.Model() as model:
        y = np.floor(rng.exponential(15, 200)) + 0.5
        pmhist.Fitted("y", density, scale=pm.LogNormal("stretch"), known=True, observed=y)
    assert check(around(model, rng, 0.05, stretch=1.5), model)["tails"].status == "ok"


def censored(mu, y):
    density = pmhist.fit(np.random.default_rng(0).normal(size=3000))
    pm.Censored("y", pmhist.Fitted.dist(density, loc=mu), None, 0.5, observed=np.minimum(y, 0.5))
    return "tails"


def truncated(mu, y):
    density = pmhist.fit(np.random.default_rng(0).normal(size=3000))
    pm.Truncated("y", pmhist.Fitted.dist(density, loc=mu), lower=-1, observed=y[y > -1])
    return "tails"


def steps(mu, y):
    density = pmhist.modified_histogram(y[::-1].repeat(50) + 0.01, stats.uniform(-5, 10), 20)
    pmhist.Fitted("y", density, loc=mu, known=True, observed=y)
    return "nearly even"


def vectors(mu, y):
    pm.MvNormal("y", mu * np.ones(2), np.eye(2), observed=y.reshape(-1, 2))
    return "y[1]: l1"


def table(mu, y):
    pm.Normal("y", mu, observed=pm.Data("outcome", y.reshape(-1, 4)))
    return "l1"


def several(mu, y):
    pm.Normal("y", mu, observed=y[1:])
    pm.Normal("one", mu, observed=y[0])
    pm.Normal("fixed", 0, observed=y[:30])
    pm.Bernoulli("sign", pm.math.sigmoid(mu), observed=y > 0)
    return "sign: l1"


def named_dimensions(mu, y):
    pm.modelcontext(None).add_coord("row", range(y.size))
    pmd.Normal("y", pmd.as_xtensor(mu), observed=pmd.as_xtensor(y, dims=("row",)), dims="row")
    return "l1"


def logp_only(mu, y):
    pm.CustomDist("y", mu, logp=lambda value, mu: -((value - mu) ** 2) / 2, observed=y)
    return "cannot draw"


@pytest.mark.parametrize(
    "likelihood", [censored, truncated, steps, vectors, table, several, named_dimensions, logp_only]
)
def test_other_likelihoods(likelihood, rng):
    with pm.Model() as model:
        expected = likelihood(pm.Normal("mu"), rng.normal(size=80))
    report = check(around(model, rng, 0.05, mu=0), model)
    assert report.ok, report
    assert expected in repr(report)


def test_compare_equals_arviz_and_changes_nothing(rng):
    x, noise = rng.normal(size=(2, 100))
    y = x + rng.normal(size=100)
    good, poor = normal_regression(x, y, rng), normal_regression(noise, y, rng)
    expected = az.compare({"poor": poor[0], "good": good[0]})
    stripped = bare(good[0])
    for found in (
        compare({"poor": poor[0], "good": (stripped, good[1])}),
        compare({"poor": poor[::-1], "good": stripped}, {"good": good[1]}),
        compare({"poor": check(*poor), "good": check(*good)}),
    ):
        pd.testing.assert_frame_equal(found, expected)
    assert "log_likelihood" not in stripped.children
    with pytest.raises(ValueError, match=r"For 'good'.*Pass the model"):
        compare({"poor": poor, "good": stripped})
    with pytest.raises(ValueError, match="different values"):
        compare({"poor": poor, "logs": normal_regression(x, y / 10, rng)})


def test_a_skew_that_flips_with_a_predictor_is_a_change_of_shape(rng):
    x = rng.choice([-1.0, 1.0], 600)
    report = check(*normal_regression(x, x * (rng.gamma(3, size=600) - 3), rng))
    assert report["shape"].message.startswith("The skew of the errors changes with x")
    assert report["means"].status == report["spread"].status == "ok"


def test_a_location_that_follows_the_mode_misses_the_means(rng):
    arm = np.arange(600) % 2
    y = rng.normal(size=600) + 8 * arm * (rng.random(600) < 0.15)
    with pm.Model() as model:
        pm.StudentT("y", nu=4, mu=pm.Flat("b") * pm.Data("arm", arm), observed=y)
    finding = check(around(model, rng, 0.05, b=0.2), model)["means"]
    gap = y[arm == 1].mean() - y[arm == 0].mean() - 0.2
    assert finding.status == "warning"
    assert finding.message.startswith("The data's slope on arm is")
    assert float(finding.message.split()[6]) == pytest.approx(gap, abs=0.02)


@pytest.mark.parametrize(("power", "status"), [(1, "ok"), (2, "warning")])
def test_an_observed_predictor_with_a_missing_value_is_not_redrawn(power, status, rng):
    x = rng.normal(size=200)
    with pm.Model() as model, pytest.warns(pm.exceptions.ImputationWarning):
        imputed = pm.Normal("x", observed=np.r_[np.nan, x[1:]])
    with model:
        pm.Normal("y", pm.Flat("b") * imputed, 0.3, observed=x**power + rng.normal(0, 0.3, 200))
    report = check(around(model, rng, 0.02, b=1, x_unobserved=x[:1]), model, var_name="y")
    assert report["trend"].status == status
    replicates = report.idata.posterior_predictive["y"]
    np.testing.assert_allclose(replicates.mean(("chain", "draw")), x, atol=0.05)
