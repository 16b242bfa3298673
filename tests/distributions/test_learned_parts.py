"""The law, the fused loop and the prior of `Learned`, each against something independent."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats
from scipy.differentiate import jacobian

from pmhist.distributions.learned.coordinates import Paced
from pmhist.distributions.learned.design import with_blank_level
from pmhist.distributions.learned.family import LearnedFamily
from pmhist.distributions.learned.lattice import BANDS, Lattice
from pmhist.distributions.learned.modes import Modes
from pmhist.distributions.learned.outcome import between
from pmhist.distributions.learned.prior import AnchoredNormal, AnchoredPrior

SCORES = Lattice(40, 1).cell_scores
MODES = Modes.of(SCORES, special.softmax(-(SCORES**2) / 2), 0.7, 10, 3.0)
SEEDS = st.integers(0, 2**16)


@pytest.fixture(autouse=True)
def interpreted():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def lopsided(lattice, seed, rows=()):
    """Masses, skew, tail, tilts and spread, far from any symmetry."""
    rng = np.random.default_rng(seed)
    masses = np.exp(-(lattice.cell_scores**2) / 2 + rng.normal(0, 0.3, lattice.cells))
    skew, tail = np.array(rng.uniform(-1, 1)), np.array(rng.uniform(0.1, 0.8))
    return masses, skew, tail, rng.normal(size=(*rows, lattice.bands)), rng.normal(0, 0.5, rows)


def test_normal_masses_give_johnsons_su():
    lattice, skew, tail = Lattice(400, 1), 0.6, 0.45
    k, e = np.hypot(skew, tail), np.arcsinh(skew / tail)
    unit = np.sinh(k) * np.cosh(e)
    su = stats.johnsonsu(-e / k, 1 / k, -np.sinh(e) / unit, 1 / unit)
    params = np.exp(-(lattice.cell_scores**2) / 2), np.array(skew), np.array(tail), np.zeros(1), 0.0
    family, z = LearnedFamily(lattice, None), su.ppf(np.linspace(0.01, 0.99, 9))
    np.testing.assert_allclose(family.law(*params).logp(z), su.logpdf(z), atol=1e-3)
    np.testing.assert_allclose(between(family.law(*params), -np.inf, z), su.logcdf(z), atol=1e-3)
    assert family.law(*params).mean() == pytest.approx(su.mean(), rel=1e-3)


@given(SEEDS, st.sampled_from([8, 30, 80]), st.sampled_from(["mean", 0.5, 0.9, 0.001]))
def test_integrals_match_quadrature_and_the_centre_is_exact(seed, cells, center):
    family = LearnedFamily(Lattice(cells, BANDS), center)
    params, u = lopsided(family.lattice, seed), np.linspace(-45, 45, 90_001)
    x = np.sinh(u)
    mass = np.exp(family.law(*params).logp(x)) * np.cosh(u)
    cdf = integrate.cumulative_simpson(mass, x=u, initial=0)
    np.testing.assert_allclose(np.exp(between(family.law(*params), -np.inf, x)), cdf, atol=2e-4)
    np.testing.assert_allclose(np.exp(between(family.law(*params), x, np.inf)), 1 - cdf, atol=2e-4)
    mean = integrate.simpson(mass * x, x=u)
    assert family.law(*params).mean() == pytest.approx(mean, abs=2e-4, rel=2e-4)
    if center == "mean":
        assert mean == pytest.approx(0, abs=2e-4)
    else:
        assert cdf[u.size // 2] == pytest.approx(center, abs=2e-4)


@given(SEEDS)
def test_quantiles_invert_the_cdf_far_into_both_tails(seed):
    family, q = LearnedFamily(Lattice(80, BANDS), "mean"), np.array([1e-40, 1e-9, 0.2, 0.5, 0.9])
    params = lopsided(family.lattice, seed, q.shape)
    np.testing.assert_allclose(
        between(family.law(*params), -np.inf, family.law(*params).ppf(q)), np.log(q), 1e-7
    )
    upper = family.law(*params).ppf(1 - 1e-9)
    np.testing.assert_allclose(between(family.law(*params), upper, np.inf), np.log(1e-9), 1e-5)


def test_fused_loop_has_second_derivatives_and_takes_odd_values():
    family = LearnedFamily(Lattice(30, BANDS), "mean")
    params, x = lopsided(family.lattice, 2), pt.scalar()
    logp = family.law(*map(pt.as_tensor, params)).logp(x)
    second = np.diff(family.law(*params).logp(0.3 + 1e-4 * np.arange(-1, 2)), 2).item() / 1e-8
    assert pt.grad(pt.grad(logp, x), x).eval({x: 0.3}) == pytest.approx(second, rel=1e-4)
    odd = [logp.eval({x: value}) for value in (np.inf, -np.inf, np.nan)]
    np.testing.assert_array_equal(odd, [-np.inf, -np.inf, np.nan])


@pytest.mark.parametrize("probes", [((1.0, 1.0),), ((3.0, 0.25), (-1.0, -0.25))])
def test_prior_draws_and_logp_describe_one_distribution(probes):
    """The anchors and the other coefficients are independent normals, by both accounts."""

    def anchors(shape):
        logs = np.log(MODES.masses), shape @ MODES.basis
        means = (
            special.softmax(logs[0] + at * logs[1], -1) @ MODES.basis[:2].T for at, _ in probes
        )
        return sum(mean * weight for mean, (_, weight) in zip(means, probes, strict=True))

    def anchors_at(pair):
        shapes = np.tile(draws[0], (*pair.shape[1:], 1))
        shapes[..., :2] = np.moveaxis(pair, 0, -1)
        return np.moveaxis(anchors(shapes), -1, 0)

    size, prior = 1.5, AnchoredPrior(MODES, probes, np.array([100.0]), None)
    shape = AnchoredNormal.dist(prior, MODES.masses, [size], size=2000)
    draws = pm.draw(shape, random_seed=0)
    spreads = np.r_[(100 + (size * MODES.spreads[:2]) ** -2) ** -0.5, [size] * 8]
    standard = np.c_[anchors(draws), draws[:, 2:]] / spreads
    assert stats.kstest(standard, "norm").pvalue.min() > 1e-3
    volume = np.linalg.det(jacobian(anchors_at, draws[0, :2]).df) / spreads.prod()
    expected = stats.norm.logpdf(standard[0]).sum() + np.log(volume)
    assert pm.logp(shape, draws).eval()[0] == pytest.approx(expected)


@pytest.mark.parametrize("ratio", [1.0, 7.0, 40.0])
def test_sampling_coordinates_leave_the_distribution_alone(ratio):
    arguments = 5000 * MODES.information, MODES.spreads, MODES.localising
    plain, paced, sizes = Paced(*arguments), Paced(*arguments, 2), pt.as_tensor([1 / 3, ratio])
    matrix = plain.backward(pt.eye(10), sizes)
    np.testing.assert_allclose(paced.forward(matrix, sizes).eval(), np.eye(10, 18), atol=1e-12)
    volume = np.linalg.slogdet(matrix.eval()).logabsdet
    assert plain.log_jac_det(pt.zeros(10), sizes).eval() == pytest.approx(volume)

    points = np.random.default_rng(0).normal(size=(3, 18))
    np.testing.assert_allclose(paced.backward(points, sizes).eval(), points[:, :10] @ matrix.eval())
    covariance = np.kron(np.eye(2), np.eye(4) - (1 - ratio**-2) / 4)
    added = stats.multivariate_normal(cov=covariance).logpdf(points[:, 10:])
    for ours in (paced.log_jac_det(points, sizes), paced.formula(pt.as_tensor(points), sizes)[1]):
        np.testing.assert_allclose(ours.eval(), volume + added)


@given(st.lists(st.integers(1, 99), min_size=2, max_size=9))
def test_effects_of_levels_are_exchangeable_and_sum_to_zero(counts):
    size = len(counts)
    effects = with_blank_level(np.eye(size - 1), np.array(counts), np)
    expected = np.pad(np.eye(size) - 1 / size, (0, 1))
    np.testing.assert_allclose(effects.T @ effects, expected, atol=1e-12)
