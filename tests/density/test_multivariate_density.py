import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pmhist
from pmhist.density.base import Given
from pmhist.laws.joint.maps import RationalQuadraticSpline
from pmhist.laws.joint.marginal import Marginal
from tests.joint_laws import COV, LAWS, MEAN

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a", "$b_{", "c"])


@pytest.mark.parametrize(
    "name", ["chain", "floored", "steps", "smooth mixture", "grids", "smooth grid"]
)
def test_moments_and_marginals_match_quadrature(name):
    density = pmhist.MultivariateDensity(Given(LAWS[name]))
    axis = np.arange(-12, 12, 0.025) + 0.0125
    grid = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1)
    masses = density.pdf(grid) * 0.025**2
    points = grid.reshape(-1, 2)
    np.testing.assert_allclose(density.mean(), masses.ravel() @ points, atol=0.005)
    np.testing.assert_allclose(density.cov(), np.cov(points.T, aweights=masses.ravel()), atol=0.01)
    for column, marginal in enumerate(density.marginals):
        expected = masses.sum(axis=1 - column)
        assert np.abs(marginal.pdf(axis) * 0.025 - expected).sum() < 0.02
        np.testing.assert_allclose(marginal.cdf(axis + 0.0125), expected.cumsum(), atol=0.002)
        np.testing.assert_allclose(marginal.cdf(marginal.ppf([0.01, 0.6])), [0.01, 0.6])


def test_quantiles_of_a_marginal_cross_a_gap():
    scores = [-3.1034, -3.09, -3.0894, 1]
    knots = np.array([[-3.1529, -3.151, -1.45, 0], scores, [8.6, 1e-3, 7e-4, 1]])
    law = Marginal((RationalQuadraticSpline(1, np.zeros(1, int), (knots,), ""),), (-np.inf, np.inf))
    q = stats.norm.cdf(np.linspace(-3.11, -3.07, 2001))
    np.testing.assert_allclose(law.tables.quantile(q), law.ppf(q), atol=1e-4)


def test_the_moments_of_a_student_are_exact():
    def density(df):
        return pmhist.modified_histogram(FRAME[["a", "c"]], stats.multivariate_t(MEAN, COV, df), 1)

    np.testing.assert_allclose(density(3).cov(), 3 * COV)
    np.testing.assert_allclose(density(2).mean(), MEAN)
    assert np.isnan(density(2).cov()).all()
    assert np.isnan(density(1).mean()).all()


def test_shapes():
    density = pmhist.rash(FRAME, 1.5, smooth=True)
    assert [density.rvs(size).shape for size in (None, 0, (4, 5))] == [(3,), (0, 3), (4, 5, 3)]
    assert [np.shape(density.pdf(np.zeros(s))) for s in (3, 0, (4, 5, 3))] == [(), (0,), (4, 5)]
    np.testing.assert_array_equal(density.rvs(3, 1), density.rvs(3, 1))
    with pytest.raises(ValueError, match="last axis"):
        density.pdf(np.zeros((3, 5)))


def test_frames_are_matched_by_name():
    density = pmhist.histogram(FRAME)
    turned = FRAME.iloc[:, ::-1]
    np.testing.assert_array_equal(density.pdf(turned), density.pdf(FRAME.to_numpy()))
    np.testing.assert_allclose(density.update(turned).pdf(FRAME), density.pdf(FRAME))
    assert density.marginal("c") is density.marginal(-1) is density.marginals[2]
    with pytest.raises(ValueError, match="missing"):
        density.pdf(FRAME.rename(columns={"a": "z"}))
    with pytest.raises(KeyError, match="no column"):
        density.marginal("z")


def test_pair_plot():
    axes = pmhist.histogram(FRAME).plot(FRAME, columns=["$b_{", 0])
    axes[0, 0].figure.canvas.draw()
    assert (axes[1, 0].get_xlabel(), axes[1, 0].get_ylabel()) == ("$b_{", "a")
    assert not axes[0, 1].get_visible()
    plt.close("all")
