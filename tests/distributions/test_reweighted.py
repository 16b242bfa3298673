"""What is particular to Reweighted: symbolic references, and random or batched weights."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc.logprob.utils import ParameterValueError
from scipy import stats

import pmhist
from pmhist import Reweighted
from tests.distributions.cases import ERRORS, PYTHON, WEIGHTS, SplineOracle, evaluate

X = np.array([0.07, 0.3, 0.45, 0.62, 0.94])
TWO_NORMALS = stats.Mixture([stats.Normal(mu=-1), stats.Normal(mu=2)], weights=[0.3, 0.7])
REFERENCES = {
    "Student": lambda: (pm.StudentT.dist(4, mu=0.2, sigma=0.5), stats.t(4, 0.2, 0.5)),
    "Logistic": lambda: (pm.Logistic.dist(0.2, 0.5), stats.logistic(0.2, 0.5)),
    "Cauchy": lambda: (pm.Cauchy.dist(0.2, 0.5, shape=(1,)), stats.cauchy(0.2, 0.5)),
    "Beta": lambda: (pm.Beta.dist(2, 3), stats.beta(2, 3)),
    "Uniform": lambda: (pm.Uniform.dist(-1, 2), stats.uniform(-1, 3)),
    "mixture": lambda: (pm.NormalMixture.dist([0.3, 0.7], [-1, 2], 1), TWO_NORMALS),
    "truncated": lambda: (
        pm.Truncated.dist(pm.Exponential.dist(1), upper=2),
        stats.truncexpon(2),
    ),
    "SciPy": lambda: (stats.logistic(1, 2),) * 2,
}


@pytest.fixture(autouse=True)
def interpreted():
    with pytensor.config.change_flags(mode=PYTHON, cxx=""), np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("name", REFERENCES)
def test_kinds_of_reference(name):
    reference, twin = REFERENCES[name]()
    dist, oracle = Reweighted.dist(reference, WEIGHTS), SplineOracle(twin, WEIGHTS)
    flat = Reweighted.dist(reference, np.full(7, 1 / 7))
    logp, flat_logp, quantiles = evaluate(pm.logp(dist, X), pm.logp(flat, X), pm.icdf(dist, X))
    assert_allclose(logp, oracle.logpdf(X), atol=1e-7)
    assert_allclose(flat_logp, twin.logpdf(X), atol=1e-7)
    assert_allclose(oracle.cdf(quantiles), X, atol=1e-7)
    draws = pm.draw(Reweighted.dist(reference, WEIGHTS, shape=2000), random_seed=0)
    assert stats.kstest(draws, oracle.cdf).pvalue > 1e-3


def test_the_upper_tail_of_a_student_reference():
    logccdf = evaluate(pm.logccdf(Reweighted.dist(pm.StudentT.dist(30), WEIGHTS), 30.0))
    assert_allclose(logccdf, stats.t.logsf(30, 30) + np.log(5 * WEIGHTS[-1]))


def test_bounds_follow_the_references_parameters():
    with pm.Model() as model:
        x = Reweighted("x", pm.Uniform.dist(1, pm.Flat("top")), WEIGHTS, loc=10, scale=2)
    [value] = model.replace_rvs_by_values([x])
    ends = [value.eval({"top": 4.0, "x_interval__": far}) for far in (-40.0, 40.0)]
    assert_allclose(ends, [12, 18])


@pytest.mark.parametrize("family", [pm.Normal, pm.Logistic, pm.Cauchy, pm.Gumbel])
def test_gradients_in_everything_are_right_and_finite(family):
    def logp(x, mu, sigma, free):
        return pm.logp(Reweighted.dist(family.dist(mu, sigma), free / free.sum()), x)

    point = [np.array([-3.0, 0.3, 1.4, 60.0]), np.array(0.2), np.array(1.3), WEIGHTS]
    pytensor.gradient.verify_grad(logp, point, n_tests=1, rng=np.random.default_rng(0))


def test_the_gradient_of_a_student_reference_is_finite_far_out():
    x = pt.dvector()
    slope = pt.grad(pm.logp(Reweighted.dist(pm.StudentT.dist(3), WEIGHTS), x).sum(), x)
    far = np.array([-1e100, -1e12, 1e12, 1e100])
    assert_allclose(slope.eval({x: far}), -4 / far)


def test_weights_by_group_and_by_row():
    table, group = np.random.default_rng(0).dirichlet(np.ones(4), 3), np.array([2, 0, -1, 1, 0])
    oracles = [SplineOracle(stats.norm(), table[g]) for g in group]
    for weights in (table[group], pt.as_tensor(table)[group]):
        dist = Reweighted.dist(pm.Normal.dist(), weights)
        logp, logcdf = evaluate(pm.logp(dist, X), pm.logcdf(dist, X))
        assert_allclose(logp, [oracle.logpdf(x) for oracle, x in zip(oracles, X, strict=True)])
        assert_allclose(logcdf, [oracle.logcdf(x) for oracle, x in zip(oracles, X, strict=True)])
        draws = pm.draw(Reweighted.dist(pm.Normal.dist(), weights, shape=(900, 5)), random_seed=0)
        for column, oracle in zip(draws.T, oracles, strict=True):
            assert stats.kstest(column, oracle.cdf).pvalue > 1e-3


def test_batches_of_weights_and_references_broadcast():
    table = np.random.default_rng(0).dirichlet(np.ones(4), (2, 1))
    dist = Reweighted.dist(pm.Normal.dist([0.0, 1.0, 2.0]), table)
    assert pm.draw(dist).shape == (2, 3)
    expected = [[SplineOracle(stats.norm(mu), w[0]).logpdf(0.3) for mu in range(3)] for w in table]
    assert_allclose(evaluate(pm.logp(dist, 0.3)), expected)
    assert pm.draw(Reweighted.dist(pm.Normal.dist(shape=3), WEIGHTS)).shape == (3,)


def test_named_dimensions():
    with pm.Model(coords={"group": range(2), "cell": range(5), "row": range(3)}) as model:
        weights = pmd.as_xtensor(np.stack([WEIGHTS, WEIGHTS[::-1]]), dims=("group", "cell"))
        x = Reweighted("x", pmd.Normal.dist(pmd.Flat("mu", dims="row")), weights)
    assert x.dims == ("row", "group")
    [logp] = model.compile_logp([model["x"]], sum=False)({"mu": X[:3], "x": np.zeros((3, 2))})
    assert_allclose(logp[:, 1], SplineOracle(stats.norm(), WEIGHTS[::-1]).logpdf(-X[:3]))


def test_the_posterior_mean_under_a_flat_prior_is_equation_one():
    rows, grid = ERRORS[:30], np.array([-1.0, 0.2, 1.5])
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.ones(3), default_transform=None)
        Reweighted("y", pm.Normal.dist(0.5, 1.5), weights, smooth=False, observed=rows)
    # The posterior is a polynomial on the simplex, which Gauss's rule integrates exactly.
    nodes, gauss = np.polynomial.legendre.leggauss(20)
    a, b = np.meshgrid((nodes + 1) / 2, (nodes + 1) / 2, indexing="ij")
    points = np.stack([a, (1 - a) * b, (1 - a) * (1 - b)], axis=-1).reshape(-1, 3)
    logp = model.compile_logp()
    mass = (
        np.exp([logp({"weights": w}) for w in points]) * (np.outer(gauss, gauss) * (1 - a)).ravel()
    )
    at_grid = Reweighted.dist(pm.Normal.dist(0.5, 1.5), points[:, None], smooth=False)
    posterior_mean = mass @ np.exp(evaluate(pm.logp(at_grid, grid))) / mass.sum()
    assert_allclose(
        posterior_mean, pmhist.modified_histogram(rows, stats.norm(0.5, 1.5), 3).pdf(grid)
    )
    assert np.isfinite(model.compile_dlogp()({"weights": points[150]})).all()


@pytest.mark.parametrize("smooth", [True, False])
def test_empty_cells(smooth):
    weights = np.array([0.5, 0, 0, 0, 0, 0, 0.5])
    with pm.Model() as model:
        x = Reweighted("x", pm.Normal.dist(), weights, smooth=smooth, shape=500)
    assert np.isfinite(model.compile_logp()(model.initial_point()))
    assert np.isfinite(evaluate(pm.logp(x, pm.draw(x, random_seed=0)))).all()
    assert evaluate(pm.logp(x, 0.0))[0] == -np.inf


def test_one_cell_is_the_reference():
    dist = Reweighted.dist(pm.Normal.dist(), [1.0], shape=5)
    assert_allclose(evaluate(pm.logcdf(dist, X)), stats.norm.logcdf(X))
    assert np.isfinite(pm.draw(dist)).all()


@pytest.mark.parametrize("weights", [[0.5, 0.6], [-0.1, 1.1]])
def test_weights_must_be_a_simplex(weights):
    with pytest.raises(ParameterValueError, match="weights"):
        evaluate(pm.logp(Reweighted.dist(pm.Normal.dist(), weights), 0.0))


def test_bad_arguments():
    with pytest.raises(NotImplementedError, match="no logcdf for the reference VonMises"):
        Reweighted.dist(pm.VonMises.dist(), WEIGHTS)
    with pytest.raises(ValueError, match="continuous and scalar"):
        Reweighted.dist(pm.Poisson.dist(2), WEIGHTS)
    with pytest.raises(TypeError, match=r"\.dist\(\)"):
        Reweighted.dist(pt.scalar(), WEIGHTS)
    with pytest.raises(ValueError, match="one entry a cell"):
        Reweighted.dist(pm.Normal.dist(), 1.0)
    with pm.Model(), pytest.raises(ValueError, match="registered"):
        Reweighted("y", pm.Normal("x"), WEIGHTS)


def test_small_integers_do_not_overflow_the_bounds():
    reference = pm.Truncated.dist(pm.Exponential.dist(1), np.int8(0), np.int8(100))
    with pm.Model() as model:
        x = pmhist.Reweighted("x", reference, [0.5, 0.5], loc=np.int8(0), scale=np.int8(3))
    [value] = model.replace_rvs_by_values([x])
    assert_allclose(value.eval({"x_interval__": 40.0}, mode=PYTHON), 300)


@pytest.mark.parametrize(
    "reference",
    [
        lambda: pm.Censored.dist(pm.Normal.dist(), -2, 2),
        lambda: pm.Mixture.dist(
            [0.5, 0.5], [pm.Censored.dist(pm.Normal.dist(), 0), pm.Normal.dist()]
        ),
        lambda: pm.HurdleGamma.dist(0.7, alpha=2, beta=1),
        lambda: pm.CustomDist.dist(dist=lambda size: pt.clip(pm.Normal.dist(size=size), -1, 1)),
    ],
)
def test_a_reference_with_a_point_mass_is_refused(reference):
    with pytest.raises(ValueError, match="point mass"):
        pmhist.Reweighted.dist(reference(), [0.5, 0.5])
    with pytest.raises(ValueError, match="point mass"):
        pmhist.modified_histogram([0.1, 0.5, 0.7], reference(), 2)
