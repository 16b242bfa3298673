"""What pm.Normal can do, asked of each distribution. Samplers are in test_samplers.py."""

import pickle

import cloudpickle
import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc.distributions.moments.means import mean
from pymc.distributions.shape_utils import change_dist_size
from pymc.exceptions import ImputationWarning
from pymc.logprob.utils import ParameterValueError
from pymc.testing import Domain, assert_no_rvs, check_logp
from scipy import stats

from tests.distributions.cases import BOUNDED, PYTHON, SMOOTH, STEPS, case, evaluate

X = np.array([-0.93, 0.11, 0.42, 1.37, 3.05])


@pytest.fixture(autouse=True)
def interpreted():
    with (
        pytensor.config.change_flags(mode=PYTHON, cxx=""),
        np.errstate(divide="ignore", invalid="ignore"),
    ):
        yield


@pytest.fixture(params=SMOOTH)
def each(request):
    return case(request.param)


@pytest.fixture(params=SMOOTH + STEPS + BOUNDED)
def every(request):
    return case(request.param)


def logp_terms(model, **point):
    return model.compile_logp(model.observed_RVs, sum=False)(model.initial_point() | point)[0]


def test_logarithms_match_far_into_the_tails(every):
    z = np.concatenate([np.linspace(-4.01, 7, 201), [-1e4, -300, -40, 40, 300]])
    dist, x = every.dist(loc=1.0, scale=2.0), 1 + 2 * z
    logp, logcdf, logccdf = evaluate(pm.logp(dist, x), pm.logcdf(dist, x), pm.logccdf(dist, x))
    assert_allclose(logp, every.oracle.logpdf(z) - np.log(2), atol=1e-6, rtol=1e-9)
    assert_allclose(logcdf, every.oracle.logcdf(z), atol=1e-6, rtol=1e-9)
    assert_allclose(logccdf, every.oracle.logsf(z), atol=1e-6, rtol=1e-9)


def test_icdf_inverts_the_cdf(every):
    q = np.array([1e-9, 1e-3, 0.2, 0.5, 0.77, 1 - 1e-6])
    dist = every.dist(loc=1.0, scale=2.0)
    x, ends, outside = evaluate(*(pm.icdf(dist, v) for v in (q, [0.0, 1.0], [-0.2, 1.2])))
    assert_allclose(every.oracle.cdf((x - 1) / 2), q, rtol=1e-6)
    support = getattr(every.oracle, "support", None) or every.oracle.reference.support
    assert_allclose(ends, 1 + 2 * np.array(support()))
    assert np.isnan(outside).all()


def test_mean_support_point_and_draws(every):
    with pm.Model() as model:
        x = every("x", loc=[1.0, -1.0], scale=2.0, shape=(1500, 2), default_transform=None)
    expected = np.broadcast_to([1, -1] + 2 * np.array(every.oracle.mean()), (1500, 2))
    assert_allclose(evaluate(mean(x)), expected, atol=1e-6)
    assert np.isfinite(model.compile_logp()(model.initial_point()))
    z = (pm.draw(x, random_seed=3) - [1, -1]) / 2
    assert stats.kstest(z.ravel(), every.oracle.cdf).pvalue > 1e-3
    assert abs(np.corrcoef(z.T)[0, 1]) < 0.1


def test_pymcs_own_checker_of_logp_and_invalid_scales(each):
    class Wrapped:
        dist = staticmethod(each.dist)

    check_logp(
        Wrapped,
        Domain([-np.inf, -2.1, 0.0, 0.4, 9.0, np.inf]),
        {"loc": Domain([-np.inf, -1.0, 0.5, np.inf]), "scale": Domain([0, 0.5, 3.0, np.inf])},
        lambda value, loc, scale: each.oracle.logpdf((value - loc) / scale) - np.log(scale),
    )


@pytest.mark.parametrize("scale", [0.0, -1.0])
def test_a_scale_that_is_not_positive(each, scale):
    for method in (pm.logp, pm.logcdf, pm.logccdf, pm.icdf):
        with pytest.raises(ParameterValueError):
            evaluate(method(each.dist(scale=scale), 0.3))
    with pm.Model() as model:
        each("y", scale=pm.Flat("scale"), observed=[0.0, 0.3])
    assert model.compile_logp()({"scale": scale}) == -np.inf


def test_shapes_and_dims(each):
    assert each.dist(loc=np.zeros((3, 1)), scale=np.ones(2)).type.shape == (3, 2)
    wider = change_dist_size(each.dist(loc=np.zeros(3)), (4,), expand=True)
    assert np.unique(pm.draw(wider, random_seed=0)).size == 12
    assert evaluate(pm.logp(each.dist(shape=(2, 3)), 0.1)).shape == (2, 3)
    with pm.Model(coords={"city": list("abc")}):
        each("x", dims="city")
        prior = pm.sample_prior_predictive(5, random_seed=0)
    assert prior.prior["x"].dims == ("chain", "draw", "city")


def test_vectorize_graph(each):
    loc = pt.scalar()
    batched = pytensor.graph.vectorize_graph(each.dist(loc=loc, shape=3), {loc: pt.arange(2) * 1e3})
    draws = pm.draw(batched, random_seed=0)
    assert_allclose(draws, [[0] * 3, [1e3] * 3], atol=30)
    assert np.unique(draws % 1).size == 6


def test_vectorize_graph_where_the_size_follows_a_parameter(each):
    slope, x = pt.scalar(), pytensor.shared(np.arange(3.0))
    batched = pytensor.graph.vectorize_graph(each.dist(loc=slope * x), {slope: pt.arange(2) * 1e3})
    draws = pm.draw(batched, random_seed=0)
    assert_allclose(draws, [[0, 0, 0], [0, 1e3, 2e3]], atol=30)
    assert np.unique(draws % 1).size == 6


def test_one_variable_as_two_parameters(each):
    both = pt.scalar("both")
    logp = pm.logp(each.dist(loc=both, scale=both), 3.0).eval({both: 2.0})
    assert_allclose(logp, each.oracle.logpdf(0.5) - np.log(2), atol=1e-6)


def test_set_data_with_a_new_length(each):
    with pm.Model() as model:
        x, y = pm.Data("x", np.zeros(3)), pm.Data("y", np.ones(3))
        each("obs", loc=pm.Normal("slope") * x, observed=y, shape=x.shape)
        pm.set_data({"x": np.ones(5), "y": X})
        assert pm.draw(model["obs"]).shape == (5,)
    assert_no_rvs(model.logp())
    assert_allclose(logp_terms(model, slope=0.5), each.oracle.logpdf(X - 0.5), atol=1e-6)


def test_missing_values_are_imputed(each):
    with pm.Model() as model, pytest.warns(ImputationWarning):
        each("y", loc=np.arange(3.0), observed=[0.3, np.nan, 2.5])
    logp = model.compile_logp()({"y_unobserved": np.array([1.2])})
    assert_allclose(logp, each.oracle.logpdf(np.array([0.3, 0.2, 0.5])).sum(), atol=1e-6)
    assert np.isfinite(model.compile_dlogp()(model.initial_point())).all()


def test_do_and_observe(each):
    with pm.Model() as model:
        each("y", loc=pm.Normal("mu"), shape=5)
    changed = pm.observe(pm.do(model, {"mu": 0.5}), {"y": X})
    assert_allclose(logp_terms(changed), each.oracle.logpdf(X - 0.5), atol=1e-6)


def test_text_latex_and_graph(each):
    with pm.Model() as model:
        y = each("y", loc=pm.Normal("mu"), observed=X)
    name = each.cls.__name__
    assert y.str_repr().startswith(f"y ~ {name}(")
    assert y.str_repr().endswith("mu, 1)")
    assert rf"\operatorname{{{name}}}" in model.str_repr(formatting="latex")
    graph = pm.model_to_graphviz(model).source
    assert name in graph
    assert "mu -> y" in graph


def test_float32(each):
    with pytensor.config.change_flags(floatX="float32"), pm.Model() as model:
        y = each("y", loc=pm.Normal("mu"), scale=pm.HalfNormal("scale"), observed=X)
        assert pm.draw(y).dtype == "float32"
        assert_allclose(logp_terms(model), each.oracle.logpdf(X), atol=1e-4)
        assert np.isfinite(model.compile_dlogp()(model.initial_point())).all()


@pytest.mark.parametrize(("lower", "upper"), [(-1.0, 3.5), (-1.0, None)])
def test_truncated(each, lower, upper):
    dist = pm.Truncated.dist(each.dist(), lower, upper, shape=(100, 5))
    mass = (1 if upper is None else each.oracle.cdf(upper)) - each.oracle.cdf(lower)
    assert_allclose(evaluate(pm.logp(dist, X))[0], each.oracle.logpdf(X) - np.log(mass), atol=1e-6)
    levels = (each.oracle.cdf(pm.draw(dist, random_seed=0)) - each.oracle.cdf(lower)) / mass
    assert stats.kstest(levels.ravel(), "uniform").pvalue > 1e-3


def test_censored(each):
    with pm.Model() as model:
        latent = each.dist(loc=pm.Flat("mu"))
        pm.Censored("y", latent, -1.0, 60.0, observed=[-1.0, 0.4, 60.0])
    expected = each.oracle.logcdf(-1.0), each.oracle.logpdf(0.4), each.oracle.logsf(60.0)
    assert_allclose(logp_terms(model), expected, atol=1e-6)
    logp, step = model.compile_logp(), 1e-4
    slope = (logp({"mu": step}) - logp({"mu": -step})) / (2 * step)
    assert_allclose(model.compile_dlogp()({"mu": 0.0}), slope, rtol=1e-4)


def test_mixtures(each):
    pdf = np.exp(each.oracle.logpdf(X))
    listed = pm.Mixture.dist([0.3, 0.7], [each.dist(), pm.Normal.dist()], shape=5)
    assert_allclose(np.exp(evaluate(pm.logp(listed, X))), 0.3 * pdf + 0.7 * stats.norm.pdf(X))
    batched = pm.Mixture.dist([0.3, 0.7], each.dist(loc=[0.0, 2.0]), shape=5)
    expected = 0.3 * pdf + 0.7 * np.exp(each.oracle.logpdf(X - 2))
    assert_allclose(np.exp(evaluate(pm.logp(batched, X))), expected, rtol=1e-6)
    assert np.unique(pm.draw(batched, random_seed=0)).size == 5


def test_exp_of_a_draw_in_custom_dist(each):
    def log_scale(mu, size):
        return pt.exp(each.dist(loc=mu, size=size))

    with pm.Model() as model:
        y = pm.CustomDist("y", pm.Flat("mu"), dist=log_scale, observed=np.exp(X))
    assert_allclose(logp_terms(model, mu=0.5), each.oracle.logpdf(X - 0.5) - X, atol=1e-6)
    assert (pm.draw(pm.do(model, {"mu": 0.0})[y.name]) > 0).all()


def test_a_model_with_named_dimensions(each):
    with pm.Model(coords={"row": range(5), "group": list("ab")}) as model:
        mu = pmd.Normal("mu", dims="group")
        shift = each("shift", loc=mu)
        data = pmd.as_xtensor(np.column_stack([X, X]), dims=("row", "group"))
        y = each("y", loc=shift, scale=pmd.HalfNormal("scale"), observed=data)
        prior = pm.sample_prior_predictive(3, random_seed=0)
    assert y.dims == ("row", "group")
    assert prior.prior_predictive["y"].shape == (1, 3, 5, 2)
    expected = each.oracle.logpdf(X[:, None] - [0, 1])
    assert_allclose(logp_terms(model, shift=np.array([0.0, 1.0])), expected, atol=1e-6)


@pytest.mark.parametrize("name", [*BOUNDED, "RASH, steps"])
def test_a_bounded_prior_follows_loc_and_scale(name):
    bounded = case(name)
    low, high = (getattr(bounded.oracle, "support", None) or bounded.oracle.reference.support)()
    with pm.Model() as model:
        x = bounded("x", loc=pm.Flat("loc"), scale=3.0)
    [value] = model.replace_rvs_by_values([x])
    ends = [value.eval({"loc": 2.0, "x_interval__": far}) for far in (-40.0, 40.0)]
    assert_allclose(ends[0], 2 + 3 * low)
    assert ends[1] > 1e15 if high == np.inf else np.isclose(ends[1], 2 + 3 * high)
    # In the sampler's coordinates the density still integrates to one.
    grid = np.linspace(-15, 15, 3001)
    with pm.Model() as model:
        bounded("x", loc=2.0, scale=3.0, shape=grid.size)
    [logp] = model.compile_logp(sum=False)({"x_interval__": grid})
    assert_allclose(np.trapezoid(np.exp(logp), grid), 1, atol=1e-3)


def test_an_unbounded_prior_has_no_transform(each):
    with pm.Model() as model:
        x = each("x")
    assert model.rvs_to_transforms[x] is None


def test_pickle(every):
    dist = pickle.loads(pickle.dumps(every.dist(loc=0.1)))
    assert_allclose(evaluate(pm.logp(dist, 0.52)), every.oracle.logpdf(0.42), atol=1e-6)
    with pm.Model() as model:
        every("x")
    copy = cloudpickle.loads(cloudpickle.dumps(model))
    assert copy.point_logps() == model.point_logps()


@pytest.mark.parametrize("name", STEPS)
def test_steps_offer_no_gradient(name):
    with pm.Model() as model:
        case(name)("y", loc=pm.Normal("mu"), observed=X)
    with pytest.raises(pytensor.gradient.NullTypeGradError, match="smooth=True"):
        model.dlogp()
