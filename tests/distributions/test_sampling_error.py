"""An observed density from a finite sample carries its own error into the posterior."""

from functools import cache

import arviz as az
import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc.exceptions import ImplicitFreezeWarning
from scipy import stats

import pmhist
from pmhist import Fitted
from pmhist.distributions.sampling_error.average import row_average
from pmhist.distributions.sampling_error.blurred import Blurred
from pmhist.distributions.sampling_error.estimate import sampling_error
from tests.benchmarks.sampling_error import data, error_of, errors, intervals, regression
from tests.distributions.cases import PYTHON

BOTH = "loc", "scale"
X, Y = data("bimodal", 3000, np.random.default_rng(0))


@pytest.fixture
def interpreted():
    with pytensor.config.change_flags(mode=PYTHON, cxx=""):
        yield


@cache
def bimodal():
    return pmhist.fit(errors("bimodal", 200, np.random.default_rng(1)))


def exactly(law, rows=3000):
    """A density that is ``law``, as if from so many rows."""
    return pmhist.modified_histogram(law.ppf((np.arange(rows) + 0.5) / rows), law, 1, smooth=True)


def names(model):
    return [rv.name for rv in model.free_RVs]


def test_blurring_a_normal_widens_it():
    law, x = Blurred(exactly(stats.norm()).law, 0.2), np.linspace(-2.5, 2.5, 11)
    assert_allclose(law.pdf(x), stats.norm.pdf(x, scale=1.04**0.5), rtol=3e-3)
    assert_allclose(law.sf(x), stats.norm.sf(x, scale=1.04**0.5), rtol=3e-3)


def test_the_errors_are_those_of_gumbels_information_matrix():
    slope = np.euler_gamma - 1
    information = np.array([[1, slope], [slope, np.pi**2 / 6 + slope**2]])
    density = exactly(stats.gumbel_r())
    error = sampling_error(density, BOTH)
    # The intercept is the position of zero, which the stretch moves too.
    shift, stretch = (root.item() ** 2 for _, root in error.normals.values())
    lever = -error.pivot.item()
    cov = [[shift + lever**2 * stretch, lever * stretch], [lever * stretch, stretch]]
    assert_allclose(cov, np.linalg.inv(information) / 3000, rtol=0.03)
    for alone, own in zip(BOTH, np.diag(information), strict=True):
        assert_allclose(
            sampling_error(density, (alone,)).normals[alone][1] ** 2, 1.01 / own / 3000, 0.03
        )


def test_a_known_bound_stays_and_steps_have_the_error_of_a_smooth_density():
    error = sampling_error(exactly(stats.expon()), ("scale",))
    assert error.law.support == (0, np.inf)
    assert_allclose(error.normals["scale"][1] ** 2, 1 / 3000, rtol=0.03)
    steps = pmhist.histogram(np.random.default_rng(0).normal(size=3000))
    assert_allclose(sampling_error(steps, ("loc",)).normals["loc"][1] ** 2, 1 / 3000, rtol=0.3)


def test_the_width_that_smoothing_adds_to_a_rash_is_taken_back():
    rows = stats.norm.ppf((np.arange(3000) + 0.5) / 3000)
    error = sampling_error(pmhist.rash(rows, 1.0, smooth=True), BOTH)
    # Its kernel adds a variance of 1 / 6, to the half of the likelihood that it makes up.
    assert_allclose(error.normals["scale"][0], -np.log(1 + 1 / 12) / 2, atol=0.01)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_any_units_and_a_pole_at_a_bound(unit):
    error = sampling_error(exactly(stats.gamma(0.5, scale=unit)), BOTH)
    # The pole fixes the location, and a gamma's information on its log scale is its shape.
    assert error.normals["loc"][1] < 1e-3 * unit
    assert_allclose(error.normals["scale"][1] ** 2, 1 / 0.5 / 3000, rtol=0.05)


def test_a_rash_of_rounded_rows_is_no_comb():
    rows = np.round(3 * np.random.default_rng(0).normal(size=500))
    error = sampling_error(pmhist.rash(rows, smooth=True), ("loc",))
    assert_allclose(error.normals["loc"][1], 3 / 500**0.5, rtol=0.15)


def test_several_columns_have_the_errors_of_a_normal_sample(interpreted):
    cov = np.array([[1.0, 1.2], [1.2, 4.0]])
    rows = np.random.default_rng(0).multivariate_normal([5, 0], cov, 1000)
    density = pmhist.modified_histogram(rows, stats.multivariate_normal([5, 0], cov), 1)
    with pm.Model() as model:
        loc, scale = pm.Normal("a", shape=2), pm.HalfNormal("s")
        Fitted("y", density, loc=loc, scale=scale, observed=rows[:100] + 1)
    shifts, stretches = pm.draw(model.free_RVs[2:], 4000, random_seed=0)
    assert_allclose(np.cov(shifts.T), cov / 1000, rtol=0.15)
    information = np.eye(2) + cov * np.linalg.inv(cov)
    assert_allclose(np.cov(stretches.T), np.linalg.inv(information) / 1000, rtol=0.2)
    assert np.isfinite(model.compile_dlogp()(model.initial_point())).all()


def test_which_variables_are_added():
    with pm.Model() as model:
        a, s, x = pm.Normal("a"), pm.HalfNormal("s"), pm.Data("x", X[:5])
        Fitted("prior", bimodal(), loc=a)
        Fitted("fixed", bimodal(), loc=x, observed=Y[:5])
        Fitted("known", bimodal(), loc=a, known=True, observed=Y[:5])
        Fitted("exact", stats.norm(), loc=a, observed=Y[:5])
        Fitted("stretched", bimodal(), scale=s, observed=Y[:5])
        # The second of each pair shares the error of the first.
        for name in ("first", "second"):
            Fitted(name, bimodal(), loc=a * x, observed=Y[:5])
            pmhist.RASH(f"{name}_rash", X, loc=a, observed=Y[:5])
        with pytest.raises(ValueError, match="already exists"):
            Fitted("known", bimodal(), loc=a, scale=s, observed=Y[:5])
    added = ["stretched_scale_error", "first_loc_error", "first_rash_loc_error"]
    assert names(model) == ["a", "s", "prior", *added]


@pytest.mark.parametrize(
    "predictor",
    [
        lambda b, x: b[0] - x[:, 0] * b[1] / 2 + x[:, 1],
        lambda b, x: pm.Deterministic("mu", 3 + x @ b),
        lambda b, x: pt.dot(x, b) * pt.exp(b[0]),
    ],
)
def test_the_average_of_a_linear_predictor_holds_no_data(predictor):
    with pm.Model() as model:
        b = pm.Normal("b", shape=2)
        loc = predictor(b, pm.Data("x", np.column_stack([X, Y])))
        average, point = row_average(loc, model, False), {b: [0.3, -2.0]}
        expected = loc.mean().eval(point, mode=PYTHON)
        pm.set_data({"x": np.zeros((1, 2))})
    assert_allclose(average.eval(point, mode=PYTHON), expected)


def named_dimensions():
    pm.modelcontext(None).add_coord("row", range(X.size))
    loc = pmd.Normal("a") + pmd.Normal("b") * pmd.Data("x", X, dims="row")
    observed = pmd.as_xtensor(Y, dims=("row",))
    Fitted("y", bimodal(), loc=loc, scale=pmd.HalfNormal("s"), observed=observed)


def groups_and_spread():
    loc = pm.Normal("a", shape=3)[np.arange(X.size) % 3] + pt.sin(pm.Normal("b") * X)
    Fitted("y", bimodal(), loc=loc, scale=pt.exp(pm.Normal("c") + pm.Normal("d") * X), observed=Y)


def minibatches():
    x, y = pm.Minibatch(X, Y, batch_size=50)
    Fitted("y", bimodal(), loc=pm.Normal("b") * x, observed=y, total_size=Y.size)


def missing_rows():
    with pytest.warns(pm.exceptions.ImputationWarning):
        Fitted("y", bimodal(), loc=pm.Normal("a"), observed=[0.1, np.nan, 2.0])


def single_precision():
    Fitted("y", bimodal(), loc=pm.Normal("a"), scale=pm.HalfNormal("s"), observed=Y)


@pytest.mark.parametrize(
    "build", [named_dimensions, groups_and_spread, minibatches, missing_rows, single_precision]
)
def test_other_kinds_of_model(build, interpreted):
    precision = "float32" if build is single_precision else "float64"
    with pytensor.config.change_flags(floatX=precision), pm.Model() as model:
        build()
        assert "y_loc_error" in names(model)
        assert {value.dtype for value in model.value_vars} == {precision}
        assert np.isfinite(model.compile_dlogp()(model.initial_point())).all()


@pytest.fixture(scope="module")
def sampled():
    with pm.Model() as model:
        x = pm.Data("x", X)
        loc = pm.Normal("intercept", 0, 10) + pm.Normal("slope", 0, 10) * x
        Fitted("y", bimodal(), loc=loc, scale=pm.HalfNormal("scale", 10), observed=Y, shape=x.shape)
        return model, pm.sample(chains=2, cores=1, quiet=True, random_seed=0)


def test_nuts_meets_no_ridge_and_agrees_with_importance_sampling(sampled):
    _, idata = sampled
    draws = np.array(
        [idata.posterior[key].values.ravel() for key in ("intercept", "slope", "scale")]
    )
    rng = np.random.default_rng(0)
    ends, _ = intervals(error_of(bimodal()), X, Y, rng)
    assert_allclose(
        (np.quantile(draws, [0.05, 0.95], axis=1) - ends) / draws.std(axis=1), 0, 0, 0.3
    )
    narrow, _ = intervals(error_of(bimodal(), known=True), X, Y, rng)
    assert_allclose(np.ptp(ends, axis=0) / np.ptp(narrow, axis=0), [4.3, 1, 4.3], rtol=0.15)
    assert idata.sample_stats["n_steps"].mean() < 7
    assert az.ess(idata)["intercept"] > 1000


def test_check_passes_and_predictions_keep_the_errors(sampled, recwarn, interpreted):
    model, idata = sampled
    idata = idata.isel(draw=slice(None, None, 2))
    report = pmhist.diagnostics.check(idata, model)
    assert report.ok, report.warnings
    assert "allowing for that" in report["sample size"].message
    with pm.model.fgraph.clone_model(model):
        pm.set_data({"x": np.zeros(2000)})
        new = pm.sample_posterior_predictive(idata, predictions=True, progressbar=False)
    assert not [each for each in recwarn if each.category is ImplicitFreezeWarning]
    # The rows pin down where new rows fall, however unsure the intercept is.
    medians = new.predictions["y"].quantile(0.35, dim=new.predictions["y"].dims[-1])
    assert medians.std() < idata.posterior["intercept"].std() / 2


def test_an_earlier_posterior_hands_the_errors_on(sampled):
    earlier, idata = sampled
    with pm.Model() as model:
        prior = pmhist.prior_from(idata, ["intercept", "y_loc_error"], model=earlier)
        Fitted("y", bimodal(), loc=prior["intercept"], observed=Y[:5])
    assert len(model.free_RVs) == 1
    assert "y_loc_error" not in names(regression(bimodal(), X, Y, known=True))
