"""The weight's value, integral and inverse, against SciPy's B-splines."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

from pmhist.laws.weight import Weight


@pytest.mark.parametrize("smooth", [True, False])
@pytest.mark.parametrize("concentration", [0.01, 0.2, 5])
def test_any_heights_even_zeros(smooth, concentration):
    rng, cells, degree = np.random.default_rng(0), 6, 2 * smooth
    table = cells * rng.dirichlet(np.full(cells, concentration), 200)
    table[table < 1e-12] = 0
    weight = Weight(table, smooth, np.arange(200)[:, None])
    knots = np.arange(-degree, cells + degree + 1) / cells
    exact = BSpline(knots, np.pad(table.T, ((int(smooth),) * 2, (0, 0)), mode="edge"), degree)
    u, integral = rng.random(300), exact.antiderivative()
    assert_allclose(weight.pdf(u), exact(u).T, atol=1e-12)
    assert_allclose(weight.cdf(u), (integral(u) - integral(0)).T, atol=1e-11)
    assert_allclose(weight.cdf(weight.ppf(u)) - u, 0, atol=1e-11)


def test_far_quantiles_keep_their_relative_precision():
    q = 10.0 ** -np.arange(1.0, 280, 7)
    for heights in ([0.5, 1.0, 1.5], [0.0, 1.0, 2.0], [1e-9, 3.0, 0.0]):
        weight = Weight(np.array([heights]), smooth=True)
        assert_allclose(weight.cdf(weight.ppf(q)), q, rtol=1e-12)
