"""The reference, the cells and the prior of `Learned`, each against something independent."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from scipy.differentiate import jacobian

from pmhist.distributions.learned.cells import Cells
from pmhist.distributions.learned.prior import ShapePrior
from pmhist.distributions.learned.student import StudentFour
from pmhist.references.adapt import as_law

CELLS = Cells(as_law(stats.t(4)), 16)
PRIOR = ShapePrior(CELLS, CELLS.basis(1.0))


@pytest.fixture(autouse=True)
def interpreted():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def anchors(shape):
    return special.softmax(np.log(CELLS.masses) + shape @ PRIOR.basis.T, axis=-1) @ CELLS.anchors


def test_student_four_matches_scipy_far_into_the_tails():
    x, family = np.array([-1e60, -1e9, -3, 0, 0.4, 50, 1e9]), StudentFour()
    pairs = {"logp": "logpdf", "cdf": "cdf", "logcdf": "logcdf", "logccdf": "logsf"}
    for ours, theirs in pairs.items():
        values = getattr(family, ours)(pt.as_tensor(x)).eval()
        np.testing.assert_allclose(values, getattr(stats.t(4), theirs)(x), rtol=1e-9, atol=1e-14)
    q = np.array([1e-100, 1e-9, 0.2, 0.51, 1 - 1e-9])
    np.testing.assert_allclose(stats.t(4).cdf(family.icdf(pt.as_tensor(q)).eval()), q, rtol=1e-9)


@given(st.floats(-1e3, 1e3), st.floats(1e-2, 1e3))
def test_cells_ignore_the_location_and_scale_of_the_reference(loc, scale):
    moved = Cells(as_law(stats.t(4, loc, scale)), 16)
    np.testing.assert_allclose(moved.masses, CELLS.masses, rtol=1e-6)
    np.testing.assert_allclose(moved.basis(1.0), PRIOR.basis, atol=1e-5)


def test_prior_draws_and_logp_describe_one_distribution():
    """The anchors and the other coefficients are independent normals, by both accounts."""
    mean, sigma, spread = np.linspace(-1, 1, 10), 0.7, 150**-0.5
    with pm.Model():
        shape = PRIOR.variable("shape", mean, sigma, sigma, rows=300, size=2000)
    draws = pm.draw(shape, random_seed=0)
    standard = np.c_[anchors(draws) / spread, (draws - mean)[:, 2:] / sigma]
    assert stats.kstest(standard, "norm").pvalue.min() > 1e-3

    def anchors_at(tilts):
        shapes = np.tile(draws[0], (*tilts.shape[1:], 1))
        shapes[..., :2] = np.moveaxis(tilts, 0, -1)
        return np.moveaxis(anchors(shapes), -1, 0)

    volume = np.linalg.det(jacobian(anchors_at, draws[0, :2]).df) / spread**2 / sigma**8
    expected = stats.norm.logpdf(standard[0]).sum() + np.log(volume)
    assert pm.logp(shape, draws).eval()[0] == pytest.approx(expected)


def test_sampling_coordinates_invert_and_keep_account_of_volume():
    with pm.Model() as model:
        shape = PRIOR.variable("shape", 0, 0.3, 1, rows=5000)
    transform, identity, inputs = model.rvs_to_transforms[shape], pt.eye(10), shape.owner.inputs
    matrix = transform.backward(identity, *inputs)
    np.testing.assert_allclose(transform.forward(matrix, *inputs).eval(), np.eye(10), atol=1e-12)
    volume = np.linalg.slogdet(matrix.eval()).logabsdet
    assert transform.log_jac_det(identity[0], *inputs).eval() == pytest.approx(volume)


def test_prior_draws_reach_their_anchors_at_the_largest_default_flexibility():
    cells = Cells(as_law(stats.t(4)), 160, 0.9)
    prior = ShapePrior(cells, cells.basis(0.4))
    with pm.Model():
        weights = prior.weights(prior.variable("shape", 0, 1.8, 1.8, rows=10**12, size=1000))
    np.testing.assert_allclose(pm.draw(weights, random_seed=0) @ cells.anchors, 0, atol=1e-5)
