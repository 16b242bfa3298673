import numpy as np
import pytest
from scipy import stats

import pmhist

SAMPLE = np.random.default_rng(0).normal(size=200)


@pytest.mark.parametrize("shift", [0, 0.3, 4, 100])
@pytest.mark.parametrize("as_function", [False, True])
def test_two_normals_have_a_closed_form(shift, as_function):
    density, other = pmhist.modified_histogram(SAMPLE, stats.norm(), 1), stats.norm(shift)
    distance = pmhist.l1_distance(density, other.pdf if as_function else other)
    assert distance == pytest.approx(4 * stats.norm.cdf(shift / 2) - 2, abs=1e-7)


def test_steps_against_a_kernel_estimate_match_a_riemann_sum():
    density, kde = pmhist.histogram(SAMPLE, 0.5), stats.gaussian_kde(SAMPLE)
    x = (np.arange(-12_000, 12_000) + 0.5) / 2000
    expected = np.abs(density.pdf(x) - kde(x)).sum() / 2000
    assert pmhist.l1_distance(density, kde) == pytest.approx(expected, abs=1e-6)
