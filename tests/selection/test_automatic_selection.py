"""`select` with its own references and cells."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pmhist

SAMPLE = np.random.default_rng(0).gamma(3, size=600)
PAIRS = np.random.default_rng(1).normal(size=(400, 2)) @ [[1, 0.8], [0, 0.6]]
TWO_PEAKS = stats.Mixture([stats.Normal(mu=-3), stats.Normal(mu=2, sigma=0.4)])


@pytest.mark.parametrize("sample", [SAMPLE, PAIRS], ids=["column", "columns"])
def test_no_candidate_sees_the_held_out_rows(sample):
    # The theorem's premise: other held-out rows leave the winner's rival as it was.
    chosen = pmhist.select(sample, holdout=100, shuffle=False, cells=2)
    other = np.r_[sample[:-100], sample[-100:] + 1e-3]
    again = pmhist.select(other, holdout=100, shuffle=False, cells=2)
    assert again.name == chosen.name
    assert_array_equal(again.density.pdf(sample), chosen.density.pdf(sample))
    assert chosen.density.tally.total == pytest.approx(len(sample) - 100)
    assert chosen.bound().covered


def test_the_table_crosses_named_kinds_with_cells_and_the_least_score_wins():
    chosen = pmhist.select(TWO_PEAKS.sample(1000, rng=0), splits=4, smooth=True)
    scores = chosen.table.pivot(index="reference", columns="cells", values="score")
    assert list(scores.columns) == [1, 2, 4, 8, 16, 32]
    assert scores.loc[chosen.name, chosen.cells] == scores.min(axis=None) == chosen.score
    assert scores.loc["mixtures", 1] < scores.loc["families", 32] < scores.loc["families", 1]
    assert pmhist.l1_distance(chosen.density, TWO_PEAKS) < 0.11
    assert chosen.density.tally.total == pytest.approx(1000)


@pytest.mark.parametrize("criterion", ["yatracos", "kl", "l2"])
@pytest.mark.parametrize("references", [None, stats.expon(0, 3)], ids=["built-in", "own"])
def test_rounding_leaves_no_comb(criterion, references):
    rows = np.random.default_rng(2).gamma(3, size=3000).round()
    chosen = pmhist.select(rows, references=references, criterion=criterion)
    assert pmhist.l1_distance(chosen.density, stats.gamma(3)) < 0.2


def test_resampled_rows_are_not_modes():
    rows = np.random.default_rng(0).choice(SAMPLE[:200], 2000)
    chosen = pmhist.select(rows, splits=4, smooth=True)
    assert pmhist.l1_distance(chosen.density, stats.gamma(3)) < 0.2


def test_a_point_mass_warns_once():
    with pytest.warns(UserWarning, match="point mass") as caught:
        density = pmhist.select(np.r_[SAMPLE, np.full(400, 2.5)], splits=2).density
    assert len(caught) == 1
    assert np.diff(density.cdf([2.45, 2.55])) == pytest.approx(0.41, abs=0.04)


@pytest.mark.parametrize("shuffle", [True, False])
def test_a_binned_and_weighted_sample(shuffle):
    rows = np.random.default_rng(3).normal(size=60_000)
    chosen = pmhist.select(rows, weights=np.exp(rows / 2), shuffle=shuffle)
    assert pmhist.l1_distance(chosen.density, stats.norm(0.5)) < 0.03


@pytest.mark.parametrize("shape", [(3,), (7,), (5, 2), (30, 3)])
def test_a_few_rows(shape):
    rows = np.random.default_rng(4).normal(size=shape)
    assert np.isfinite(pmhist.select(rows).density.logpdf(rows)).all()


@pytest.mark.parametrize("rows", [[0, 1], [[0, 1], [1, 0], [3, 3]]])
def test_too_few_rows_to_train_on(rows):
    with pytest.raises(ValueError, match="too few to fit a reference"):
        pmhist.select(rows)


def test_discrete_columns_get_no_comb():
    rows = np.random.default_rng(5).normal(size=(600, 2)).round()
    density, x = pmhist.select(rows).density, stats.norm.rvs(size=(2000, 2), random_state=0)
    assert np.mean(stats.norm.logpdf(x).sum(axis=1) - density.logpdf(x)) < 0.15


def test_several_columns():
    chosen = pmhist.select(PAIRS, splits=2, smooth=True)
    assert list(dict.fromkeys(chosen.table.cells)) == [(1, 1), (2, 2), (4, 4), (8, 8)]
    truth = stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]])
    x = truth.rvs(2000, random_state=0)
    assert np.mean(truth.logpdf(x) - chosen.density.logpdf(x)) < 0.04


def test_it_is_saved_with_its_table(tmp_path):
    chosen = pmhist.select(SAMPLE)
    chosen.density.save(tmp_path / "chosen.npz")
    again = pmhist.load(tmp_path / "chosen.npz")
    assert again.selection.table.equals(chosen.table)
    assert_allclose(again.pdf(SAMPLE), chosen.density.pdf(SAMPLE))


def test_a_huge_rounded_table_shows_no_staircase():
    values = np.arange(-70, 71) / 10
    counts = (1e9 * np.diff(stats.norm.cdf(np.r_[values - 0.05, 7.05]))).round()
    for density in pmhist.select(values, counts=counts).density, pmhist.fit(values, counts=counts):
        assert pmhist.l1_distance(density, stats.norm()) < 0.0015
