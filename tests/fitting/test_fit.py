"""What `fit` chooses, how accurate it is, and the properties that every result must have."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pmhist
from tests.benchmarks.shapes import TUNING_SHAPES
from tests.benchmarks.yardstick.targets import TARGETS
from tests.density.test_one_distribution import quadrature

pytestmark = pytest.mark.filterwarnings("error", "ignore:The sample has a point mass")
SHAPES = TARGETS | TUNING_SHAPES
SMOOTH = [stats.norm(), stats.t(3), stats.skewnorm(4), stats.gumbel_r(), stats.logistic()]


def draw(name, n, seed=0):
    return SHAPES[name].sample(n, np.random.default_rng(seed))


@st.composite
def samples(draw_from):
    """Any shape and size, some of them rounded or with a point mass."""
    name, n = draw_from(st.sampled_from(list(SHAPES))), draw_from(st.integers(8, 1500))
    sample = draw(name, n, draw_from(st.integers(0, 99)))
    flaw, step = draw_from(st.sampled_from(["", "rounded", "heaped"])), stats.iqr(sample) / 7
    if flaw == "rounded":
        sample = np.round(sample / step) * step
    if flaw == "heaped":
        sample[: n // 4] = sample[0]
    return sample


@given(samples(), st.booleans(), st.booleans())
def test_it_is_one_distribution(sample, bounded, smooth):
    density = pmhist.fit(sample, bounds=(sample.min(), None) if bounded else None, smooth=smooth)
    knots, _, mass = quadrature(density)
    assert_allclose(mass.sum(), 1, atol=1e-6)
    assert_allclose(density.cdf(knots[1:]), mass.sum(axis=1).cumsum(), atol=1e-6)
    levels = np.r_[1e-5, np.linspace(0.01, 0.99, 50)]
    assert_allclose(density.cdf(density.ppf(levels)), levels, atol=1e-7)
    assert_allclose(density.sf(density.isf(levels)), levels, atol=1e-7)


@example(draw("matterhorn", 900), 0.3)
@given(samples(), st.sampled_from([1e-12, 0.3, 1e200]))
def test_scaling_the_sample_scales_the_fit(sample, factor):
    scaled = pmhist.fit(sample * factor).pdf(sample * factor) * factor
    assert_allclose(scaled, pmhist.fit(sample).pdf(sample), rtol=1e-6)


@given(samples())
def test_tails_are_positive_and_fall_away(sample):
    density, span = pmhist.fit(sample), np.ptp(sample)
    distances = span * np.geomspace(0.5, 1e100, 300)
    for x in sample.min() - distances, sample.max() + distances:
        logpdf = density.logpdf(x)
        assert np.all(np.diff(logpdf) < 0)
        assert np.isfinite(logpdf[-1])


@pytest.mark.parametrize("references", [None, [stats.uniform()], [stats.uniform]])
def test_an_edge_is_continuous_without_bounds(references):
    sample = draw("uniform", 1000)
    density = pmhist.fit(sample, references=references)
    logpdf = density.logpdf(np.linspace(0.99, 1.05, 40_000))
    assert np.abs(np.diff(logpdf)).max() < 0.05
    assert -10 < logpdf[-1] < -3
    assert 1e-4 < density.sf(sample.max()) < 5e-3


@pytest.mark.parametrize("truth", SMOOTH)
def test_smooth_shapes_get_no_cliffs_or_spikes(truth):
    def information(law, x):
        return np.trapezoid(np.gradient(law.logpdf(x), x) ** 2 * law.pdf(x), x)

    x = np.linspace(truth.ppf(1e-5), truth.isf(1e-5), 20_000)
    ratios = [information(pmhist.fit(truth.rvs(1000, seed)), x) for seed in range(8)]
    assert max(ratios) < 1.6 * information(truth, x)


@pytest.mark.parametrize("name", ["normal", "uniform", "exponential", "skewed_bimodal"])
def test_light_tails_keep_their_moments(name):
    sample = draw(name, 500)
    density = pmhist.fit(sample)
    assert density.mean() == pytest.approx(sample.mean(), abs=0.03 * sample.std())
    assert density.std() == pytest.approx(sample.std(), rel=0.06)


@pytest.mark.parametrize(
    "name", ["lognormal", "marronite", "uniform_scale_mixture", "peak_on_decay", "terraces"]
)
def test_it_beats_a_kernel_estimate_with_the_best_bandwidth(name):
    sample, shape = draw(name, 1000), SHAPES[name]
    x, mass, truth = (part[::10] for part in shape.nodes)

    def error(pdf):
        return mass @ np.maximum(1 - pdf(x) / truth, 0)

    kernels = [stats.gaussian_kde(sample, factor) for factor in np.geomspace(0.005, 0.3, 8)]
    assert error(pmhist.fit(sample).pdf) < min(map(error, kernels))


def test_the_error_keeps_falling():
    errors = [SHAPES["shoulder"].l1(pmhist.fit(draw("shoulder", 10**k)).pdf) for k in (3, 4, 5)]
    assert errors[2] < errors[1] / 1.5 < errors[0] / 1.5**2


def test_the_reference_alone_can_win_and_the_repr_says_so():
    density = pmhist.fit(draw("lognormal", 1000))
    table = density.selection.table
    assert len(table) > 1
    assert density.cells == table.cells[table.score.idxmin()] == 1
    assert all(word in repr(density) for word in ("reference alone", "lognormal"))
    assert "penalised likelihood, cells chosen from 2 by the yatracos" in repr(density)


@pytest.mark.parametrize("criterion", ["yatracos", "kl", "l2"])
def test_cells_repair_a_poor_reference(criterion):
    sample, shape = draw("skewed_bimodal", 5000), SHAPES["skewed_bimodal"]
    references = {"normal": stats.norm, "far": stats.norm(9)}
    density = pmhist.fit(sample, references=references, criterion=criterion)
    assert density.selection.name == "normal"
    assert shape.l1(density.pdf) < shape.l1(density.reference.pdf) / 2
    plain = pmhist.modified_histogram(sample, density.reference, density.cells, smooth=True)
    assert_allclose(density.pdf(sample), plain.pdf(sample), rtol=1e-9)


def test_a_reference_is_cut_at_the_bounds():
    sample = np.abs(draw("normal", 1000))
    density = pmhist.fit(sample, references=[stats.norm()], bounds=(0, None))
    assert_allclose(density.reference.pdf([-1, 0, 1, 2]), stats.halfnorm.pdf([-1, 0, 1, 2]), 0.01)


def test_unusable_options_are_refused():
    with pytest.raises(ValueError, match="criterion"):
        pmhist.fit([1, 2, 3], criterion="aic")
    with pytest.raises(ValueError, match="empty"):
        pmhist.fit([1, 2, 3], references=[])
    with pytest.raises(ValueError, match="No reference covers"):
        pmhist.fit([1, 2, 3], references=[stats.uniform()])


def test_the_same_call_gives_the_same_result():
    sample = draw("claw", 500)
    assert_array_equal(pmhist.fit(sample).pdf(sample), pmhist.fit(sample).pdf(sample))


def test_fitting_imports_nothing_slow():
    script = "import sys, pmhist; pmhist.fit([1, 2, 4, 8]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pymc", "scipy.stats", "scipy.optimize", "pandas", "matplotlib"} & set(loaded)


def test_updating_a_given_reference_alone_says_that_it_changes_nothing():
    with pytest.warns(UserWarning, match="cannot change it") as caught:
        pmhist.modified_histogram([1, 2, 4], stats.norm(), 1).update([3])
    assert caught[0].filename == __file__
