import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import interpolate, stats

import pmhist

SAMPLE = np.random.default_rng(0).normal(size=100)


@given(st.integers(0, 2**32), st.integers(2, 200), st.integers(1, 40))
def test_is_equation_1(seed, n, cells):
    rng, reference = np.random.default_rng(seed), stats.gumbel_r()
    sample, x = rng.normal(size=n), rng.normal(scale=2, size=50)
    edges = reference.ppf(np.arange(cells + 1) / cells)
    expected = []
    for point in x:
        low, high = edges[edges < point][-1], edges[edges >= point][0]
        count = np.sum((sample > low) & (sample <= high))
        expected.append((count + 1) / (n / cells + 1) * reference.pdf(point))
    assert_allclose(pmhist.modified_histogram(sample, reference, cells).pdf(x), expected, 1e-12)


def test_cells_are_closed_on_the_right():
    density = pmhist.modified_histogram([0, 0.25, 0.25, 0.5, 1], stats.uniform(), 4)
    x = [0, 0.25, np.nextafter(0.25, 1), 0.5, 0.6, 1]
    assert_allclose(density.pdf(x) * (5 / 4 + 1), [4, 4, 2, 2, 1, 2])


def test_smooth_form_is_the_reflected_b_spline():
    reference, cells = stats.logistic(), 6
    knots = np.arange(-2, cells + 3) / cells
    fold = np.eye(cells)[np.r_[0, np.arange(cells), cells - 1]]
    basis = lambda x: interpolate.BSpline(knots, fold, 2)(reference.cdf(x))  # noqa: E731
    heights = (basis(SAMPLE).sum(axis=0) + 1) / (SAMPLE.size / cells + 1)
    x = np.linspace(-8, 8, 200)
    density = pmhist.modified_histogram(SAMPLE, reference, cells, smooth=True)
    assert_allclose(density.pdf(x), reference.pdf(x) * (basis(x) @ heights))


def test_smooth_form_has_a_continuous_slope_at_the_edges():
    density = pmhist.modified_histogram(SAMPLE, stats.logistic(), 7, smooth=True)
    edges = stats.logistic.ppf(np.arange(1, 7) / 7)
    left, middle, right = density.pdf(edges + np.array([[-1e-6], [0], [1e-6]]))
    assert_allclose((right - middle) / 1e-6, (middle - left) / 1e-6, atol=1e-5)


@pytest.mark.parametrize("smooth", [False, True])
def test_whole_weights_act_as_repeated_rows_at_their_effective_size(smooth):
    weights = np.random.default_rng(1).integers(1, 5, SAMPLE.size)
    weighted = pmhist.modified_histogram(SAMPLE, stats.norm(), 5, smooth=smooth, weights=weights)
    repeated = pmhist.modified_histogram(SAMPLE.repeat(weights), stats.norm(), 5, smooth=smooth)
    assert_allclose(
        weighted.tally.counts, repeated.tally.counts * weights.sum() / (weights @ weights)
    )


@pytest.mark.parametrize(
    ("reference", "cells", "error", "message"),
    [
        (stats.norm(), 0, ValueError, "at least 1"),
        (stats.norm(), 10**12, ValueError, "limit of 1,000,000"),
        (stats.norm(), "4", TypeError, "whole number"),
        (stats.expon(), 4, ValueError, f"{np.sum(SAMPLE < 0)} row.* outside the support"),
        (pmhist.histogram([-9, 9], 1), 4, ValueError, "100 row.* gaps"),
    ],
)
def test_bad_arguments(reference, cells, error, message):
    with pytest.raises(error, match=message):
        pmhist.modified_histogram(SAMPLE, reference, cells)


def test_fitting_loads_no_heavy_library():
    program = (
        "import sys, numpy, pmhist;"
        "pmhist.fit(numpy.random.default_rng(0).normal(size=200)).cdf(0);"
        "heavy = {'pymc', 'pytensor', 'arviz', 'pandas', 'matplotlib', 'scipy.stats'};"
        "print(heavy & {*sys.modules})"
    )
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert output.stdout.strip() == "set()", output.stderr
