"""`Learned` as a model variable. Its statistical record is in the benchmark of the same name."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from pymc.sampling.jax import get_jaxified_logp
from scipy import integrate, stats

import pmhist

RNG = np.random.default_rng(0)
X = RNG.normal(size=30)
Y = X + RNG.gumbel(size=30)
# Midpoints and widths of cells that reach far into both tails.
EDGES = np.sinh(np.linspace(-12, 12, 40_001))
GRID, WIDTHS = (EDGES[1:] + EDGES[:-1]) / 2, np.diff(EDGES)


@pytest.fixture
def interpreted():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def evaluate(model, expression, **values):
    """``expression`` at a lopsided shape, the same for the same model, or at the given values."""
    rng = np.random.default_rng(1)
    point = {rv: rng.uniform(0.2, 0.9, tuple(rv.shape.eval())) for rv in model.free_RVs}
    point |= {model[name]: value for name, value in values.items()}
    return expression.eval(point, on_unused_input="ignore")


def masses(model, y, **values):
    return np.exp(evaluate(model, pm.logp(y, GRID, warn_rvs=False), **values)) * WIDTHS


@pytest.mark.usefixtures("interpreted")
class TestInterpreted:
    @pytest.mark.parametrize(
        "reference", [None, stats.genlogistic(3, 5, 1e-3), stats.cauchy(), pm.Logistic.dist(0, 9)]
    )
    def test_loc_is_the_mean(self, reference):
        with pm.Model() as model:
            y = pmhist.Learned("y", loc=3, reference=reference, cells=16)
        mass = masses(model, y)
        assert mass.sum() == pytest.approx(1, abs=1e-5)
        assert mass @ GRID == pytest.approx(3, abs=1e-4)

    @pytest.mark.parametrize(("center", "level"), [("median", 0.5), (0.9, 0.9)])
    def test_loc_is_the_quantile(self, center, level):
        with pm.Model() as model:
            y = pmhist.Learned("y", center=center, scale=2.5)
        assert masses(model, y)[GRID < 0].sum() == pytest.approx(level, abs=1e-6)

    @pytest.mark.parametrize("center", ["mean", 0.9])
    def test_loc_is_the_centre_of_every_row_and_scale_multiplies(self, center):
        def row_masses(scale):
            with pm.Model() as model:
                y = pmhist.Learned("y", by=X[:12], center=center, scale=scale)
            logp = pm.logp(y, scale * GRID[::16, None], warn_rvs=False)
            return scale * np.exp(evaluate(model, logp)).T * np.gradient(GRID[::16])

        mass = row_masses(1)
        below = mass[:, GRID[::16] < 0].sum(axis=1)
        np.testing.assert_allclose(row_masses(3), mass, atol=1e-12)
        if center == "mean":
            np.testing.assert_allclose(mass @ GRID[::16], 0, atol=2e-3)
            assert np.ptp(below) > 0.05
        else:
            np.testing.assert_allclose(below, center, atol=2e-3)

    def test_draws_follow_the_density(self):
        with pm.Model() as model:
            y = pmhist.Learned("y", by=np.resize(X, 3000), observed=np.resize(Y, 3000))
        draws = evaluate(model, y)
        assert (
            stats.kstest(
                np.exp(evaluate(model, pm.logcdf(y, draws, warn_rvs=False))), "uniform"
            ).pvalue
            > 1e-5
        )

    def test_summary_is_short(self):
        with pm.Model() as model:
            pmhist.Learned(
                "y",
                loc=pm.Normal("a", shape=5)[np.arange(30) % 5],
                group=np.arange(30) % 5,
                observed=Y,
            )
        assert len(az.summary(pm.sample_prior_predictive(2, model=model), group="prior")) < 90

    def test_prior_centres_on_the_reference_with_scale_as_normal_sd(self):
        with pm.Model() as model:
            y = pmhist.Learned("y", scale=2, reference=stats.norm(7, 100), flexibility=1)
        mass = masses(model, y, y_shape=np.zeros(22), y_skew=0, y_tail=0.1)
        assert np.abs(mass - np.diff(stats.norm(0, 2).cdf(EDGES))).sum() < 0.01

    def test_units_only_move_the_scale(self):
        def logp(unit):
            with pm.Model() as model:
                pmhist.Learned("y", loc=unit * X, observed=unit * Y)
            return model.compile_logp()(model.initial_point()) + Y.size * np.log(unit)

        assert logp(1e-9) == pytest.approx(logp(1e12))

    @pytest.mark.parametrize("seed", range(3))
    def test_chains_start_at_rows_far_from_zero(self, seed):
        with pm.Model() as model:
            pmhist.Learned("y", loc=pm.Normal("a", 0, 1e4), observed=Y - 500)
        start = pm.initial_point.make_initial_point_fn(model=model, jitter_rvs=model.free_RVs)(seed)
        assert start["a"] == pytest.approx(Y.mean() - 500, abs=stats.sem(Y))
        assert np.exp(start["y_scale_log__"]) == pytest.approx(Y.std(), rel=0.3)

    def test_censored_rows_get_the_tail_masses(self):
        with pm.Model() as free:
            y = pmhist.Learned("y", flexibility=1)
        limits = np.array([-EDGES[22_000], 0])
        with pm.Model() as keywords:
            pmhist.Learned("y", lower=limits[0], upper=limits[1], flexibility=1, observed=limits)
        with pm.Model() as wrapped:
            pm.Censored("y", pmhist.Learned.dist(flexibility=1), *limits, observed=limits)
        values = {"y_skew": -0.3, "y_tail": 0.4, "y_shape": np.linspace(-1, 1, 22), "y_scale": 1.5}
        mass = masses(free, y, **values)
        expected = mass[limits[0] > GRID].sum(), mass[GRID > 0].sum()
        for model in (keywords, wrapped):
            model = remove_value_transforms(model)
            [logp] = model.logp(model["y"], sum=False)
            point = {
                variable: values[variable.name.replace("learned", "y")]
                for variable in model.value_vars
            }
            np.testing.assert_allclose(np.exp(logp.eval(point)), expected, rtol=1e-4)

    def test_each_group_has_its_own_shape_and_mean(self):
        with pm.Model() as model:
            y = pmhist.Learned("y", loc=[1, 2, 1], group=pd.Series(["b", "a", "b"]))
        logp = pm.logp(y, GRID[:, None], warn_rvs=False)
        mass = np.exp(evaluate(model, logp)).T * WIDTHS
        assert model.coords["y_group"] == ("a", "b")
        np.testing.assert_allclose(mass @ GRID, [1, 2, 1], atol=1e-3)
        np.testing.assert_array_equal(mass[0], mass[2])
        assert abs(mass[0] @ (GRID - 1) ** 2 - mass[1] @ (GRID - 2) ** 2) > 0.01

    def test_uncentred_errors_are_distributed_as_the_sample(self):
        with pm.Model() as model:
            y = pmhist.Learned("y", loc=4, sample=Y + 10, center=None, shape=Y.size)
        ours = evaluate(model, pm.logp(y, Y + 14, warn_rvs=False))
        theirs = evaluate(model, pm.logp(model["y_sample"], Y + 10, warn_rvs=False))
        assert model.observed_RVs == [model["y_sample"]]
        np.testing.assert_allclose(ours, theirs)

    def test_prediction_for_new_rows_and_groups(self):
        with pm.Model(coords={"row": range(30)}) as model:
            x, group = pm.Data("x", X, dims="row"), pm.Data("g", np.arange(30) % 3, dims="row")
            pmhist.Learned("y", loc=100 * x, scale=0.01, group=group, observed=Y, dims="row")
            idata = pm.sample_prior_predictive(4, random_seed=0)
            idata["posterior"] = idata.prior
            pm.set_data({"x": [1.0, 2.0], "g": [2, 0]}, coords={"row": [7, 8]})
            new = pm.sample_posterior_predictive(idata, predictions=True, random_seed=0)
        assert "y_scale" not in model
        np.testing.assert_allclose(new.predictions["y"][0], [[100, 200]] * 4, atol=2)

    def test_several_in_a_model_with_missing_values_and_named_dims(self):
        with pm.Model(coords={"row": range(30)}) as model:
            with pytest.warns(pm.exceptions.ImputationWarning):
                pmhist.Learned("y", observed=np.r_[Y, np.nan])
            x, y = (pmd.Data(name, data, dims="row") for name, data in (("x", X), ("r", Y)))
            pmhist.Learned("z", loc=x, observed=y)
            with pm.Model("inner"):
                pmhist.Learned("y", cells=12, observed=Y)
        assert len(model.free_RVs) == 19
        assert np.isfinite(list(model.point_logps().values())).all()


def test_jax_gradient_matches_differences_with_censoring_and_a_wild_row():
    import jax

    with pm.Model() as model:
        observed = np.r_[np.minimum(Y, 1), -1e12]
        pmhist.Learned("y", loc=pm.Normal("a"), center=0.3, upper=1, observed=observed)
    value_and_grad = jax.jit(jax.value_and_grad(get_jaxified_logp(model)))
    point = [*map(np.array, (0.1, 0.3, 0.5, -0.4)), np.linspace(-1, 1, 46), np.array(0.2)]
    for moved in range(len(point)):
        up, down = ([v + h * (i == moved) for i, v in enumerate(point)] for h in (1e-6, -1e-6))
        difference = float(value_and_grad(up)[0] - value_and_grad(down)[0]) / 2e-6
        assert float(value_and_grad(point)[1][moved].sum()) == pytest.approx(difference, rel=1e-5)


def test_recovers_bimodal_errors_far_smaller_than_the_response():
    rng = np.random.default_rng(0)
    x, first = rng.normal(size=400), rng.random(400) < 0.7
    errors = np.where(first, rng.normal(-0.6, 0.35, 400), rng.normal(1.4, 0.6, 400))
    with pm.Model():
        a, b = pm.Normal("a", 0, 1e4), pm.Normal("b", 0, 1e4)
        pmhist.Learned("y", loc=a + b * x, observed=500 + 1000 * x + errors)
        idata = pm.sample(500, chains=2, cores=1, random_seed=0, progressbar=False)
    slope = idata.posterior["b"]
    assert not idata.sample_stats["diverging"].any()
    assert max(rhat.max() for rhat in az.rhat(idata).values()) < 1.05
    assert idata.posterior["a"].mean() == pytest.approx(500 + errors.mean(), abs=0.03)
    # Least squares would have a standard error of 0.05.
    assert abs(slope.mean() - 1000) < 3 * slope.std() < 3 * 0.028

    band = pmhist.diagnostics.density_band(idata, "y")
    e = band["error"].values + errors.mean()
    truth = 0.7 * stats.norm.pdf(e, -0.6, 0.35) + 0.3 * stats.norm.pdf(e, 1.4, 0.6)
    assert integrate.trapezoid(np.abs(band["mean"] - truth), e) < 0.2


def test_a_difference_of_means_is_right_when_spread_and_shape_differ():
    """A quarter of one arm is far out. One law for all rows would see no difference."""
    noise = stats.norm.ppf((np.arange(200) + 0.5) / 200)
    arm, y = np.repeat([0, 1], 200), np.r_[noise, noise + 5 * (np.arange(200) % 4 == 1)]
    with pm.Model() as model:
        pmhist.Learned("y", loc=pm.Normal("a", 0, 100, shape=2)[arm], observed=y)
        idata = pm.sample(400, chains=1, random_seed=0, progressbar=False)
    difference = np.diff(idata.posterior["a"].values)
    error = np.hypot(stats.sem(y[:200]), stats.sem(y[200:]))
    assert difference.mean() == pytest.approx(1.25, abs=0.5 * error)
    assert difference.std() == pytest.approx(error, rel=0.2)
    chances = pmhist.diagnostics.conditional(idata, model, at=[0, 1], draws=100).exceedance(3)
    np.testing.assert_allclose(chances["mean"], [0, 0.25], atol=0.03)


def test_a_sharp_edge_does_not_pull_the_mean():
    """Evenly spaced quantiles leave no sampling noise, so any offset is the prior's doing."""
    y = 500 - 30 * stats.expon.ppf((np.arange(300) + 0.5) / 300)
    with pm.Model():
        pmhist.Learned("y", loc=pm.Normal("a", 0, 1e4), observed=y)
        draws = pm.sample(chains=1, random_seed=0, progressbar=False).posterior["a"].values
    # The reference's tail is a lognormal's, which errs away from the edge and on the wide side.
    assert -0.7 < (draws.mean() - y.mean()) / stats.sem(y) < 0.4
    assert 0.85 < draws.std() / stats.sem(y) < 1.4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"center": "mode"}, "center must be"),
        ({"center": 1}, "center must be"),
        ({"center": None}, "pass sample="),
        ({"cells": 3}, "at least 8"),
        ({"cells": 10**12}, "limit"),
        ({"flexibility": 0}, "flexibility"),
        ({"smoothness": -1}, "smoothness"),
        ({"pooling": 1}, "pooling"),
        ({"reference": stats.expon()}, "whole line"),
        ({"sample": [1.0, 2.0, np.nan]}, "NaN|missing"),
        ({"sample": RNG.normal(size=(9, 2))}, "univariate"),
        ({"group": ["a", None] * 15}, "missing in 15"),
        ({"group": pytensor.shared(X)}, "integers"),
        ({"by": "age"}, "names no variable"),
        ({"by": np.c_[X, Y]}, "cannot predict itself"),
        ({"by": X[:7]}, "one value"),
        ({"by": {"age": np.r_[X[1:], np.nan]}}, "age is missing in 1"),
        ({"by": {"age": np.r_[X[1:], np.inf]}}, "age is infinite in 1"),
        ({"group": [0, 1]}, "one label"),
        ({"group": "site"}, "single value"),
        ({"upper": np.median(Y)}, "15 row.* beyond a censoring limit"),
    ],
)
def test_bad_arguments_leave_the_model_untouched(arguments, message):
    with pm.Model() as model, pytest.raises(ValueError, match=message):
        pmhist.Learned("y", observed=Y, **arguments)
    assert not model.named_vars


def test_too_many_groups_are_refused():
    with pm.Model(), pytest.raises(ValueError, match="limit is 1,000"):
        pmhist.Learned("y", group=np.arange(1001))


def test_dist_needs_a_model():
    with pytest.raises(TypeError, match=r"inside `with pm\.Model"):
        pmhist.Learned.dist()
