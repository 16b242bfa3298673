"""`fit` from brackets and censored rows, against the densities that the rows came from."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import pmhist
from pmhist import Intervals
from pmhist.fitting.univariate.censored import censored_alike, fit_intervals
from pmhist.sample.value_counts import ValueCounts
from tests.benchmarks.censored import EDGES, SCHEMES, right_censored
from tests.benchmarks.yardstick.targets import TARGETS, mixture, single

pytestmark = pytest.mark.filterwarnings("error")
INCOMES = single(stats.lognorm(0.7, scale=50))
TWO_PEAKS = mixture((2, stats.gamma(4, 0, 5)), (1, stats.norm(90, 15)))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("n", [1000, 1_000_000])
@pytest.mark.parametrize("shape", [INCOMES, TWO_PEAKS])
def test_brackets_keep_their_shares_and_leave_no_steps(rng, shape, n):
    counts = np.histogram(shape.sample(n, rng), EDGES)[0]
    density = pmhist.fit(Intervals.from_edges(EDGES), counts=counts)
    assert_allclose(np.diff(density.cdf(EDGES)), counts / n, atol=1 / np.sqrt(n))
    assert shape.l1(density.pdf) < 0.04 + 2 / np.sqrt(n)
    assert f"; {n:,} rows" in repr(density)


@pytest.mark.parametrize("scheme", ["right", "non-detects", "visits"])
def test_censoring_leaves_no_bias(rng, scheme):
    rows = SCHEMES[scheme](TWO_PEAKS.sample(5000, rng), rng)
    assert TWO_PEAKS.l1(pmhist.fit(rows, bounds=(0, None)).pdf) < 0.08


def test_survival_in_whole_days_matches_kaplan_and_meier(rng):
    time, end = np.ceil(rng.gamma(3, 2, 20_000)), rng.integers(1, 13, 20_000)
    seen, event = np.minimum(time, end), time <= end
    days = np.arange(1, 12)
    hazards = [np.mean(event[seen >= day] & (seen[seen >= day] == day)) for day in days]
    density = pmhist.fit(Intervals.from_events(seen, event))
    assert_allclose(density.sf(days + 0.5), np.cumprod(1 - np.array(hazards)), atol=0.01)


def test_a_few_censored_rows_cost_no_detail(rng):
    shape = TARGETS["trimodal_uniform"]
    x = shape.sample(2000, rng)
    rows = Intervals(x - (np.arange(2000) < 20), np.where(np.arange(2000) < 20, np.inf, x))
    assert shape.l1(pmhist.fit(rows).pdf) < shape.l1(pmhist.fit(x).pdf) + 0.02
    assert_allclose(pmhist.fit(Intervals(x, x)).pdf(x), pmhist.fit(x).pdf(x))


def test_many_distinct_intervals(rng):
    x, widths = rng.normal(size=30_000), rng.exponential(0.5, 30_000)
    lows = x - widths * rng.random(x.size)
    assert pmhist.l1_distance(pmhist.fit(Intervals(lows, lows + widths)), stats.norm()) < 0.08


def test_the_repr_says_where_the_shape_is_unknown(rng):
    x = rng.normal(size=500)
    low, high = np.where(x < -1, -np.inf, x.clip(max=1.5)), np.where(x > 1.5, np.inf, x.clip(-1))
    density = pmhist.fit(Intervals(low, high))
    assert repr(density).endswith("shape unknown below -1; shape unknown above 1.5>")
    assert "unknown" not in repr(density.update(rng.normal(size=500)))


@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-9), (0, 1e100), (1.7e9, 1)])
def test_units_do_not_matter(offset, unit):
    edges, counts = np.array([-np.inf, -2, 0, 1, 3, 7]), [20, 200, 300, 250, 30]
    plain = pmhist.fit(Intervals.from_edges(edges), counts=counts)
    moved = pmhist.fit(Intervals.from_edges(offset + unit * edges), counts=counts)
    x = np.linspace(-3, 6, 20)
    assert_allclose(moved.cdf(offset + unit * x), plain.cdf(x), atol=0.01)


@pytest.mark.parametrize(
    ("low", "high", "counts"),
    [
        ([0], [1], [50]),
        ([0, 1], [1, 2], [1, 1]),
        ([3, 5], [3, np.inf], [1, 99]),
        ([3, 4], [3, np.inf], [40, 60]),
        ([0, 1e12], [1, 2e12], [99, 1]),
        ([-np.inf, 0, 1], [0, 1, np.inf], [10**9, 1, 10**9]),
    ],
)
def test_scant_data_give_a_proper_density_that_agrees_with_them(low, high, counts):
    density = pmhist.fit(Intervals(low, high), counts=counts)
    assert np.isfinite([density.mean(), density.logpdf(-1e6)]).all()
    k = np.argmax(counts)
    assert density.cdf(high[k]) - density.cdf(low[k]) > 0.7 * counts[k] / sum(counts)


def test_one_open_bin_of_a_template_gives_a_proper_law():
    law = fit_intervals(np.r_[-np.inf, 1], np.r_[1.0, 3], np.r_[1e5, 0], (-np.inf, 3))
    assert law.cdf(np.ones(1)) > 0.99


def test_scipys_censored_data(rng):
    x = rng.gamma(3, size=300)
    exact, left, right, lows = x[:200], x[200:230] + 1, x[230:260] - 1, x[260:] - 0.3
    theirs = stats.CensoredData(exact, left=left, right=right, interval=np.c_[lows, lows + 1])
    ours = Intervals(
        np.r_[exact, left - np.inf, right, lows], np.r_[exact, left, right + np.inf, lows + 1]
    )
    assert_allclose(pmhist.fit(theirs).pdf(x), pmhist.fit(ours).pdf(x))


class Axis(list):
    traits = SimpleNamespace(discrete=False, circular=False)


class Histogram:
    """The least that the UHI protocol asks."""

    kind = "COUNT"

    def __init__(self, sums, edges, squares):
        self.axes, self.sums, self.squares = [Axis(pairwise(edges))], sums, squares

    def values(self):
        return self.sums

    def variances(self):
        return self.squares


def test_histograms(rng):
    counts, edges = np.histogram(rng.gamma(3, size=2000), 25)
    expected = pmhist.fit(Intervals.from_edges(edges), counts=counts)
    weighted = Histogram(counts / 8, edges, counts / 64)
    for histogram in (counts, edges), Histogram(counts, edges, counts), weighted:
        assert_allclose(pmhist.fit(histogram).pdf(edges), expected.pdf(edges))


def test_overflow_bins_and_whole_number_axes(rng):
    counts = np.histogram(INCOMES.sample(2000, rng), EDGES)[0]
    boost = Histogram(counts[:-1], EDGES[:-1], None)
    boost.axes[0].traits = SimpleNamespace(discrete=False, circular=False, overflow=True)
    boost.values = boost.variances = lambda flow=False: counts if flow else counts[:-1]
    assert repr(pmhist.fit(boost)) == repr(pmhist.fit(Intervals.from_edges(EDGES), counts=counts))
    whole = Histogram([100, 300, 100], [], None)
    whole.axes[0][:], whole.axes[0].traits = [5, 6, 7], SimpleNamespace(discrete=True)
    assert pmhist.fit(whole).mean() == pytest.approx(6, abs=0.05)


def test_no_peak_is_invented_beyond_the_data(rng):
    time = np.where(rng.random(3000) < 0.2, rng.gamma(2, size=3000), np.inf)
    end = rng.uniform(5, 30, 3000)
    density = pmhist.fit(Intervals.from_events(np.minimum(time, end), time < end))
    assert density.sf(28) == pytest.approx(0.8, abs=0.02)
    assert density.pdf(np.linspace(10, 300, 500)).max() < 0.05 * density.pdf(1)


def test_a_family_as_the_reference_is_fitted_to_the_censored_rows_too(rng):
    x = rng.normal(size=2000)
    density = pmhist.fit(Intervals.from_events(x.clip(max=0.5), x < 0.5), references=[stats.norm])
    assert (density.mean(), density.std()) == pytest.approx((0, 1), abs=0.1)
    # The exact rows alone have a mean of -0.5, which cells would go on to repair.
    assert density.reference.mean() == pytest.approx(0, abs=0.1)


def test_a_bands_replicates_are_censored_as_the_sample_was(rng):
    rows = right_censored(rng.gamma(3, size=5000), rng.exponential(3, 5000))
    density = pmhist.fit(rows)
    draws = ValueCounts.of_rows(density.rvs(5000, rng))
    exact, intervals = censored_alike(draws, density.tally.sketch, density.law, rng)
    assert stats.ks_2samp(exact.values, rows.low[rows.is_exact]).statistic < 0.05
    assert intervals.counts.sum() == pytest.approx(np.sum(~rows.is_exact), rel=0.04)


def test_brackets_have_a_band(rng):
    counts, x = np.histogram(INCOMES.sample(300, rng), EDGES)[0], np.array([20, 60])
    lower, upper = pmhist.fit(Intervals.from_edges(EDGES), counts=counts).band(x)
    assert np.all((lower < INCOMES.pdf(x)) & (INCOMES.pdf(x) < upper) & (upper < 2 * lower))


def test_more_intervals_after_saving(rng, tmp_path):
    rows = SCHEMES["right"](TWO_PEAKS.sample(3000, rng), rng)
    pmhist.fit(rows[:100]).save(tmp_path / "density")
    density = pmhist.load(tmp_path / "density").update(rows[100:])
    assert pmhist.l1_distance(density, pmhist.fit(rows)) < 0.03
    with pytest.raises(TypeError, match=r"Only a density that pmhist\.fit made"):
        pmhist.ash([1, 2, 4]).update(rows)


@pytest.mark.parametrize(
    ("sample", "options", "cause"),
    [
        (Intervals.from_events([1, 2, 3], [0, 0, 0]), {}, "All 3 rows are censored"),
        (Intervals(-np.inf, [1, 2]), {"bounds": (0, None)}, "All 2 rows are censored"),
        (Intervals([1, 2], [1, np.inf]), {"counts": [0, 5]}, "All 5 rows are censored"),
        (Intervals(0, 1), {}, "at least 2"),
        (Intervals(3, [3, 3, np.inf]), {}, "no scale"),
        (Intervals([0, 1], [1, 2]), {"counts": [0, 0]}, "none is usable"),
        (Intervals([0, 1], [1, 2]), {"counts": [1.5, 2]}, "whole"),
        (Intervals([0, 1], [1, 2]), {"counts": [-1, 2]}, "negative"),
        (Intervals([0, 1], [1, 2]), {"counts": [1, 2, 3]}, "counts"),
        (Intervals([0, 1], [1, 2]), {"weights": [1, 2]}, "no weights"),
        (Intervals([0, 1], [1, 2]), {"bounds": (1, 5)}, "1 row.* outside the bounds"),
        (Intervals([0, 1], [1, 1e305]), {}, "Use np.inf"),
        (([0.25, 0.75], [0, 1, 2]), {}, "whole"),
        (Histogram(np.r_[5, -1], [0, 1, 2], np.r_[5, 3]), {}, "negative bins"),
    ],
)
def test_unusable_intervals_name_the_cause(sample, options, cause):
    with pytest.raises(ValueError, match=cause):
        pmhist.fit(sample, **options)


def left_censored(values, limit, low=-np.inf):
    return Intervals(np.where(values < limit, low, values), np.maximum(values, limit))


@pytest.mark.parametrize(
    "record",
    [
        lambda x: left_censored(x.round(), 45),
        lambda x: left_censored(x.round(), 45, low=0),
        lambda x: left_censored(x.round(), np.where(np.arange(x.size) % 10, 45, 35)),
        lambda x: stats.CensoredData.left_censored(x.round().clip(45), x.round() < 45),
        lambda x: Intervals(
            np.where(x < 44.7, -np.inf, x.round()), np.where(x < 44.7, 44.7, x.round())
        ),
        lambda x: Intervals(x.round().clip(max=55), np.where(x.round() > 55, np.inf, x.round())),
        lambda x: Intervals(x.round().clip(max=55), np.where(x.round() >= 55, np.inf, x.round())),
    ],
    ids=["below", "from zero", "two limits", "scipy", "between steps", "above", "or more"],
)
def test_censored_rows_do_not_pile_up_on_a_rounded_value_at_their_limit(rng, record):
    truth, x = stats.norm(50, 10), np.array([44.5, 46.5, 53.5, 55.5])
    density = pmhist.fit(record(truth.rvs(4000, rng)))
    assert_allclose(density.cdf(x), truth.cdf(x), atol=0.03)
    assert "shape unknown" in repr(density)


def test_a_limit_takes_the_step_of_the_values_beside_it(rng):
    values = [float(f"{value:.2g}") for value in rng.lognormal(size=2000)]
    density = pmhist.fit(left_censored(np.array(values), 0.6, low=0))
    assert repr(density).endswith("shape unknown below 0.595>")


def test_an_update_reads_limits_by_the_step_of_earlier_rows(rng):
    time, end = rng.gamma(2, 2, 3000).round(), rng.integers(1, 10, 3000)
    rows, days = Intervals.from_events(np.minimum(time, end), time <= end), np.arange(9) + 0.5
    density = pmhist.fit(rows[rows.is_exact]).update(rows[~rows.is_exact])
    assert_allclose(density.sf(days), pmhist.fit(rows).sf(days), atol=0.003)


def test_whole_number_axes_keep_their_overflow_and_are_never_taken_for_rows():
    whole, counts = Histogram(np.r_[100, 300, 100], [], None), np.r_[100, 300, 100, 500]
    whole.axes[0][:] = [5, 6, 7]
    whole.axes[0].traits = SimpleNamespace(discrete=True, circular=False, overflow=True)
    whole.values = whole.variances = lambda flow=False: counts if flow else counts[:-1]
    assert pmhist.fit(whole).sf(7.5) == pytest.approx(0.5, abs=0.03)
    with pytest.raises(TypeError, match="a histogram, not rows"):
        pmhist.rash(whole)


def test_plots_show_the_censored_rows_and_mark_the_extrapolation(rng):
    time = rng.exponential(10, 3000)
    rows = Intervals.from_events(time.clip(max=4), time < 4)
    ax = pmhist.fit(rows, bounds=(0, None)).plot(rows, ax=Figure().subplots())
    lines, (heights, edges, _) = (
        {line.get_label(): line for line in ax.lines},
        ax.patches[0].get_data(),
    )
    assert heights @ np.diff(edges) == pytest.approx(np.mean(time < 4), abs=0.01)
    assert lines["estimate"].get_xdata().max() == 4
    assert 4 < lines["extrapolation"].get_xdata().max() < 6
    counts, edges = np.histogram(time, [0, 2, 5, 20, 200])
    ax = pmhist.fit((counts, edges)).plot((counts, edges), ax=Figure().subplots())
    assert_allclose(ax.patches[0].get_data().values, counts / 3000 / np.diff(edges))


def test_copies_and_censored_rows_do_not_pass_for_information(rng):
    x = rng.normal(size=200)
    plain, copied = pmhist.fit(x), pmhist.fit(rng.choice(x, 4000))
    assert np.ptp(copied.band(0)) > 0.6 * np.ptp(plain.band(0))
    assert copied.tally.informative_rows == pytest.approx(200, rel=0.2)
    censored = pmhist.fit(Intervals.from_events(x.clip(max=0), x < 0))
    assert censored.tally.informative_rows == pytest.approx(np.sum(x < 0))


def test_a_band_allows_for_what_wide_brackets_hide():
    truth = stats.Mixture(
        [stats.Normal(mu=2, sigma=0.7), stats.Normal(mu=4.5, sigma=1.3)], weights=[0.4, 0.6]
    )
    edges = np.array([-np.inf, 1.5, 3, 4, 5, 6.5, np.inf])
    counts = np.round(1e6 * np.diff(truth.cdf(edges)))
    density = pmhist.fit(pmhist.Intervals.from_edges(edges), counts=counts)
    x = truth.icdf(np.linspace(0.1, 0.9, 30))
    lower, upper = density.band(x)
    assert np.mean((lower < truth.pdf(x)) & (truth.pdf(x) < upper)) > 0.85
    assert np.median(lower / upper) > 1 / 4
