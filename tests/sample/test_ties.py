"""The reading of ties, through the estimators, against the densities that the rows came from."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import pmhist
from pmhist.sample.ties.reading import read_ties, rounding_step
from pmhist.sample.value_counts import ValueCounts
from tests.benchmarks.yardstick.targets import TARGETS

pytestmark = pytest.mark.filterwarnings("error")
TRUTH = stats.norm(50, 10)
EXACT = 1e-9


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def recorded(rng, n, steps, shares=None, truth=TRUTH):
    steps = rng.choice(steps, n, p=shares)
    return (truth.rvs(n, rng) / steps).round() * steps


@given(st.integers(0, 99), st.sampled_from([0.1, 1, 10]), st.integers(0, 30))
def test_each_value_keeps_its_interval_whatever_a_few_strays_do(seed, step, strays):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(2, 3000)
    curve = read_ties(ValueCounts.of_rows(step * np.r_[counts, rng.uniform(-1, 6, strays)])).curve
    edges = step * (np.arange(6) - 0.5)
    spread = np.diff(np.interp(edges, curve.x, curve.below))
    assert_allclose(spread, np.bincount(counts)[:5], atol=strays + 15)
    assert curve.size == pytest.approx(3000 + strays)


@pytest.mark.parametrize("extra", [[50.1], [50.1] * 50, [50.5] * 50, TRUTH.rvs(30, 1)])
def test_a_few_unrounded_rows_leave_no_spike_or_hole(rng, extra):
    density, x = pmhist.fit(np.r_[recorded(rng, 5000, [1]), extra]), np.linspace(48, 52, 41)
    assert_allclose(density.pdf(x), TRUTH.pdf(x), rtol=0.05)
    assert pmhist.l1_distance(density, TRUTH) < 0.04


@pytest.mark.parametrize("n", [1000, 10_000, 100_000])
@pytest.mark.parametrize(
    ("steps", "shares"),
    [
        ([1, 0.1], None),
        ([5, 1], None),
        ([10, 5, 2, 1], None),
        ([2.54, 1], None),
        ([5, EXACT], None),
        ([5, EXACT], [0.05, 0.95]),
        ([0.1, EXACT], [0.99, 0.01]),
    ],
)
def test_mixed_precisions_give_the_likelihood_of_a_location(rng, n, steps, shares):
    density = pmhist.fit(recorded(rng, n, steps, shares))
    assert pmhist.l1_distance(density, TRUTH) < 0.035 + 1.5 / np.sqrt(n)
    new, locs = recorded(rng, 300, steps, shares), np.linspace(-12, 12, 481)
    logs = density.logpdf(new - locs[:, None]).sum(axis=1)
    assert np.count_nonzero(np.diff(np.sign(np.diff(logs)))) == 1
    posterior = np.exp(logs - logs.max())
    assert np.sqrt(np.cov(locs, aweights=posterior)) == pytest.approx(10 / 300**0.5, rel=0.2)


def test_favourites_need_be_evenly_spaced_only_locally(rng):
    wages = recorded(rng, 5000, [1, 10, 50], truth=stats.lognorm(0.5, scale=300))
    assert pmhist.l1_distance(pmhist.fit(np.log(wages)), stats.norm(np.log(300), 0.5)) < 0.06


def test_a_lone_favourite_is_spread(rng):
    density = pmhist.fit(np.r_[TRUTH.rvs(1940, rng), [55.0] * 60])
    assert density.pdf(np.linspace(54, 56, 201)).max() < 1.4 * TRUTH.pdf(55)


@pytest.mark.parametrize(("n", "step"), [(100, 1), (5000, 0.1)])
def test_single_precision_does_not_split_ties(rng, n, step):
    rows, start = recorded(rng, n, [step]), rng.integers(0, 2000, n) / 10
    durations = np.float32(start + rows) - np.float32(start)
    assert pmhist.l1_distance(pmhist.fit(durations), pmhist.fit(rows)) < 0.01


@pytest.mark.parametrize(("name", "step"), [("claw", 0.05), ("marronite", 0.3)])
def test_real_peaks_are_no_favourites(rng, name, step):
    rows = (TARGETS[name].sample(10_000, rng) / step).round() * step
    assert TARGETS[name].l1(pmhist.fit(rows).pdf) < 0.06


def test_recurring_peaks_on_one_lattice_keep_their_edges(rng):
    weights = (rng.choice([30, 40, 50, 70], 1000) + rng.geometric(0.3, 1000) - 1) / 100
    density = pmhist.fit(weights)
    for start in 0.295, 0.395, 0.495, 0.695:
        share = density.cdf(start + 0.03) - density.cdf(start)
        assert share == pytest.approx((1 - 0.7**3) / 4, abs=0.03)


def test_ratings_keep_their_uneven_shares(rng):
    shares, k = np.array([12, 5, 6, 7, 6, 20, 7, 8, 8, 5, 16]) / 100, np.arange(11)
    density = pmhist.fit(rng.choice(k, 20_000, p=shares))
    assert_allclose(density.cdf(k + 0.5) - density.cdf(k - 0.5), shares, atol=0.015)


def test_a_stray_does_not_hide_a_values_nearest_peers():
    years = np.repeat([11, 12, 13, 13.7, 14, 16, 18], [120, 2000, 1160, 1, 670, 1280, 440])
    curve = read_ties(ValueCounts.of_rows(years)).curve
    assert np.diff(curve.up_to(np.array([13.5, 14.5]))) == pytest.approx(670, rel=0.05)


def test_uneven_precisions_are_not_taken_for_copies(rng):
    heights = recorded(rng, 900, [1, 0.5, 0.25], [0.5, 0.4, 0.1], stats.norm(67, 3.5))
    heights = np.floor(heights * 10) / 10
    assert read_ties(ValueCounts.of_rows(heights)).copies == 1
    assert pmhist.fit(heights).std() == pytest.approx(heights.std(), rel=0.03)


def test_a_few_favourites_among_odd_values_are_not_taken_for_copies(rng):
    odd = np.repeat(rng.uniform(1, 26, 70), rng.geometric(0.55, 70))
    rows = np.r_[rng.integers(4, 9, 1000), odd]
    assert read_ties(ValueCounts.of_rows(rows)).copies < 1.1


@pytest.mark.parametrize("n", [2000, 100_000])
def test_resampled_rows_are_smoothed_as_the_rows_they_copy(rng, n):
    rows = np.repeat(TRUTH.rvs(n // 4, rng), rng.geometric(0.25, n // 4))
    assert pmhist.l1_distance(pmhist.fit(rows), TRUTH) < 8 / np.sqrt(n)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.binomial(1, 0.4, 2000),
        lambda rng: rng.poisson(0.3, 2000),
        lambda rng: rng.zipf(1.7, 2000).clip(max=200),
        lambda rng: recorded(rng, 2000, [10, 5, 1]),
        lambda rng: np.r_[np.zeros(1600), rng.gamma(3, 1, 400)],
        lambda rng: np.r_[np.zeros(200), rng.normal(size=1800)],
        # Ratings that heap at zero, of which unrounded ones lie below it.
        lambda rng: recorded(rng, 3000, [50, 10, 5, 1], truth=stats.beta(0.3, 0.5, 0, 100)),
        # A mean of about 1.5 would stand evenly between the two commonest values.
        lambda rng: np.repeat(np.r_[1:7, 15, 30], [8800, 750, 150, 50, 40, 30, 60, 70]),
        # Unrounded rows beside a point mass must not hide the favourite that it is compared with.
        lambda rng: np.repeat([84, 120, 180, 240, 300, 360, 480], [20, 8, 140, 19, 53, 1700, 38]),
        # There are fewer other rows than rows that change.
        lambda rng: np.r_[np.zeros(19_860), rng.geometric(0.1, 140)],
        # Dates written as numbers have more clusters than one grid resolves.
        lambda rng: np.add.outer(100 * np.r_[1:13, 101:113, 201:213, 301:313], np.r_[1:31]).ravel(),
    ],
)
def test_changing_one_row_in_a_hundred_changes_little(rng, make):
    rows = rng.permutation(make(rng))
    few, rest = np.split(rows, [max(rows.size // 100, 20)])
    changes = few, [], np.full(few.size, rest.mean()), few + rng.uniform(-0.5, 0.5, few.size)
    warnings.filterwarnings("ignore", "The sample has a point mass")
    before, *after = (pmhist.fit(np.r_[rest, others]) for others in changes)
    assert max(pmhist.l1_distance(density, before) for density in after) < 0.1


@pytest.mark.parametrize("strays", [0, 50])
@pytest.mark.parametrize("step", [1, 0.1])
def test_default_cells_span_whole_steps(rng, step, strays):
    counts = rng.poisson(3, 10_000)
    rows, x = step * np.r_[counts, rng.uniform(0, 6, strays)], np.linspace(-0.45, 6.45, 70)
    expected = np.bincount(counts)[x.round().astype(int)] / counts.size
    assert_allclose(pmhist.histogram(rows).pdf(step * x) * step, expected, atol=0.003)
    assert pmhist.ash(rows).width == pytest.approx(step)
    assert rounding_step(rows) == pytest.approx(step)


@pytest.mark.parametrize("estimator", [pmhist.ash, pmhist.rash])
def test_a_default_width_follows_the_rows_beside_a_point_mass(rng, estimator):
    others = rng.gamma(3, 4, 500)
    with pytest.warns(UserWarning, match="95% at 0") as caught:
        width = estimator(np.r_[np.zeros(9500), others]).width
    assert caught[0].filename == __file__
    assert width == pytest.approx(estimator(others).width, rel=0.3)


@pytest.mark.parametrize("estimator", [pmhist.fit, pmhist.ash, pmhist.histogram])
def test_a_frequency_table_is_not_taken_for_a_few_rows(rng, estimator):
    values, counts = np.unique(rng.normal(size=100_000).round(1), return_counts=True)
    for weights in counts, counts / counts.sum():
        with pytest.raises(ValueError, match="counts="):
            estimator(values, weights=weights)
    assert pmhist.l1_distance(estimator(values, counts=counts), stats.norm()) < 0.04
    grid = np.linspace(-4, 4, 2001)
    assert estimator(grid, weights=stats.norm.pdf(grid)).std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("loc", "scale"), [(1000, 1), (0, 1e-4), (0, 100)])
def test_a_reference_far_from_the_sample_is_refused(rng, loc, scale):
    rows = rng.normal(loc, scale, 1000)
    with pytest.raises(ValueError, match="No reference is near"):
        pmhist.fit(rows, references=[stats.norm()])
    density = pmhist.fit(rows, references=[stats.norm(), stats.norm])
    assert density.mean() == pytest.approx(loc, abs=0.1 * scale)


def test_unevenly_spaced_values_of_a_joint_sample_stay_positive(rng):
    sizes = rng.choice([1, 10, 20, 100, 500, 1000, 5000, 10_000], 1500)
    draws = pmhist.fit(np.c_[rng.normal(np.log(sizes)), sizes]).rvs(5000, 0)
    assert np.mean(draws[:, 1] < 0) < 0.03


def test_a_joint_sample_is_read_as_its_columns_are(rng):
    heaped, rounded = recorded(rng, 2000, [5, 1]), np.r_[recorded(rng, 1999, [5]), 50.1]
    density, x = pmhist.fit(np.c_[heaped, rounded]), np.linspace(40, 60, 41)
    assert_allclose(density.pdf(np.c_[x, x]), TRUTH.pdf(x) ** 2, rtol=0.2)
