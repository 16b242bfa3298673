import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy import integrate

import pmhist
from pmhist.diagnostics import check, conditional, plot_quantiles

RNG = np.random.default_rng(0)
AGE, Y = RNG.integers(1, 9, 40), RNG.normal(size=40)
SEX = np.resize(["$f", "m"], 40)
AT = {"age": [2.5, 7], "group": ["m", "$f"]}


@pytest.fixture(autouse=True)
def interpreted():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def with_draws(model, draws=4):
    """Prior draws as a posterior."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        idata = pm.sample_prior_predictive(draws, model=model, random_seed=3)
    idata["posterior"] = idata.prior
    return idata, model


@pytest.fixture(scope="module")
def fitted():
    with pm.Model() as model:
        loc = pm.Normal("b") * pm.Data("age", AGE)
        pmhist.Learned("y", loc=loc, scale=2, group=SEX, center=0.9, observed=Y)
    return with_draws(model)


def test_density_is_the_likelihood_of_rows_with_those_predictors(fitted):
    idata, model = fitted
    logs = pm.compute_log_likelihood(idata.copy(), model=model, progressbar=False).log_likelihood
    law = conditional(*fitted, at={"age": AGE[5:8], "group": SEX[5:8]})
    ours = law.density(Y[5:8])["draws"].values.diagonal(axis1=2, axis2=3)
    np.testing.assert_allclose(np.log(ours), logs["y"][..., 5:8], rtol=1e-8)
    assert conditional(*fitted).density(Y[5])["draws"][0, 0, 5] == pytest.approx(ours[0, 0, 0])
    np.testing.assert_array_equal(model["age"].get_value(), AGE)


def test_quantiles_mean_and_exceedance_agree_with_the_density(fitted):
    law, grid = conditional(*fitted, at=AT), np.sinh(np.linspace(-14, 14, 20_001))
    density = law.density(grid)["draws"]
    mean = (density * grid).integrate("value")
    np.testing.assert_allclose(law.mean()["draws"], mean, rtol=2e-3, atol=2e-3)
    above = integrate.trapezoid(density[..., 10_000:], grid[10_000:])
    np.testing.assert_allclose(law.exceedance(0)["draws"], above, atol=1e-3)
    loc = fitted[0].posterior["b"].values[..., None] * AT["age"]
    np.testing.assert_allclose(law.quantile([0.1, 0.9])["draws"].sel(level=0.9), loc)


def test_results_are_labelled_and_have_intervals(fitted):
    result = conditional(*fitted, at={"age": [1, 2, 3], "group": "m"}, prob=0.5).quantile()
    assert result["draws"].dims == ("chain", "draw", "row", "level")
    assert result["age"].values.tolist() == [1, 2, 3]
    ends = np.quantile(result["draws"], [0.25, 0.75], axis=(0, 1))
    np.testing.assert_allclose([result["lower"], result["upper"]], ends)


def test_a_lone_plain_array_can_be_replaced_under_censoring_and_imputation():
    with pm.Model() as censored:
        pmhist.Learned("y", loc=pm.Normal("b") * AGE, upper=9, observed=Y)
    with pm.Model() as imputed, pytest.warns(pm.exceptions.ImputationWarning):
        pmhist.Learned("y", loc=pm.Normal("b") * AGE, observed=np.r_[Y[1:], np.nan])
    for idata, model in map(with_draws, (censored, imputed)):
        means = conditional(idata, model, at=[0.5, 30]).mean()["draws"]
        np.testing.assert_allclose(means, idata.posterior["b"].values[..., None] * [0.5, 30])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"at": {"height": [1]}}, "not a predictor"),
        ({"at": {"age": [1, 2]}}, "no values for"),
        ({"at": {"age": [1, 2], "group": ["m"] * 3}}, "differ in length"),
        ({"at": {"age": np.nan, "group": "m"}}, "finite"),
        ({"at": {"age": 1, "group": "x"}}, "no level 'x'"),
        ({"at": {"age": 1, "group": 7}}, "no level 7"),
        ({"at": [1, 2]}, "must map names"),
        ({"var_name": "b"}, "Learned variables"),
        ({"prob": 90}, "between 0 and 1"),
    ],
)
def test_errors_name_the_cause(fitted, arguments, message):
    with pytest.raises(ValueError, match=message):
        conditional(*fitted, **arguments)


def test_plot_draws_each_quantile_over_the_data(fitted):
    ax = plot_quantiles(*fitted, at={"group": "m"}, levels=[0.9, 0.5])
    by_label = plot_quantiles(*fitted, x="group", at={"age": 3})
    by_label.figure.canvas.draw()
    plt.close("all")
    ages, heights = ax.lines[0].get_data()
    np.testing.assert_allclose(heights, fitted[0].posterior["b"].mean().item() * ages)
    np.testing.assert_array_equal(ax.collections[-1].get_offsets(), np.c_[AGE, Y])
    assert (ax.get_xlabel(), len(ax.lines)) == ("age", 2)
    assert by_label.get_xticklabels()[0].get_text() == r"\$f"


def test_check_never_advises_learned_to_a_model_that_has_it():
    with pm.Model() as model:
        pmhist.Learned("y", loc=pm.Normal("b", 5) * AGE, scale=0.1, observed=Y)
    report = check(*with_draws(model, 100))
    for each in (report, check(report.idata)):
        assert {"calibration", "loo", "means"} <= {finding.name for finding in each.warnings}
        assert not any("Learned" in finding.advice for finding in each)


def standardised(x):
    return {"loc": pm.Normal("b") * (x - x.mean()) / x.std(), "observed": Y}


def copies(x):
    return {"loc": pm.Normal("b") * AGE, "by": x, "group": AGE, "observed": Y}


def batched(x):
    x, y = pm.Minibatch(x, Y, batch_size=5)
    return {"loc": pm.Normal("b") * x, "observed": y, "total_size": 40}


@pytest.mark.parametrize("arguments", [standardised, copies, batched])
def test_some_of_the_models_own_rows_get_their_own_law(arguments):
    with pm.Model() as model:
        pmhist.Learned("y", **arguments(pm.Data("age", AGE)))
    fitted = with_draws(model, 2)
    whole, part = conditional(*fitted), conditional(*fitted, at={"age": AGE[:3]})
    pm.set_data({"age": AGE[::-1]}, model=model)  # Too late to matter.
    np.testing.assert_allclose(part.quantile()["draws"], whole.quantile()["draws"][:, :, :3])


def test_numeric_labels_are_never_codes():
    with pm.Model() as model:
        pmhist.Learned("y", group=AGE.astype(float), observed=Y)
    fitted = with_draws(model, 2)
    whole, part = conditional(*fitted), conditional(*fitted, at={"group": AGE[:3]})
    np.testing.assert_allclose(part.quantile()["draws"], whole.quantile()["draws"][:, :, :3])


def test_plot_needs_the_other_predictors(fitted):
    with pytest.raises(ValueError, match="give the others in at"):
        plot_quantiles(*fitted, x="age")


def test_a_frames_columns_are_matched_by_name():
    frame = pd.DataFrame({"age": AGE, "noise": Y[::-1]})
    with pm.Model(coords={"column": frame.columns}) as model:
        design = pm.Data("X", frame.values, dims=("row", "column"))
        pmhist.Learned("y", loc=design @ pm.Normal("b", dims="column"), observed=Y)
    idata, _ = with_draws(model, 2)
    means = conditional(idata, model, at={"X": frame[["noise", "age"]][:3]}).mean()["draws"]
    np.testing.assert_allclose(means, idata.posterior["b"].values @ frame.values[:3].T)


def test_the_default_values_span_most_of_the_density(fitted):
    law = conditional(*fitted, at=AT)
    values = law.density()["value"].values
    inside = law.exceedance(values[0])["draws"] - law.exceedance(values[-1])["draws"]
    assert values.size == 200
    assert inside.median() > 0.99
