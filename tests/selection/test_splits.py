"""Hold-outs must be random over samples, not only over seeds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pmhist
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.splits import folds, random_splits

SAMPLES = np.random.default_rng(0).beta(2, 2, (100, 40))
WEIGHTS = np.random.default_rng(1).lognormal(size=40)


def first_rows_of_an_estimator(sample):
    seen = []

    def estimator(rows):
        seen.append(rows)
        return stats.uniform()

    pmhist.select(np.append(sample, 0.5), estimators=[estimator], holdout=1, shuffle=False)
    return np.isin(np.sort(sample), seen[0][:10])


def missing_from_a_sorted_frame(sample):
    seen = []

    def estimator(rows):
        seen.append(rows)
        return stats.multivariate_normal([0, 0])

    rows = np.c_[np.sort(sample), sample]
    pmhist.select(rows, estimators=[estimator], holdout=10, criterion="l2")
    return ~np.isin(rows[:, 0], seen[0][:, 0])


@pytest.mark.parametrize(
    "held_out",
    [
        lambda sample: random_splits(ValueCounts.of_rows(sample), 10, 1, 0)[0],
        lambda sample: folds(ValueCounts.of_rows(sample), 4)[0],
        first_rows_of_an_estimator,
        missing_from_a_sorted_frame,
    ],
    ids=["splits", "folds", "estimators", "columns"],
)
def test_one_seed_holds_out_every_rank_equally_often(held_out):
    times = np.sum([held_out(sample) for sample in SAMPLES], axis=0)
    low, high = stats.binom(100, 1 / 4).interval(1 - 1e-5)
    assert low <= times.min()
    assert times.max() <= high


@pytest.mark.parametrize("decimals", [1, 15])
def test_a_split_follows_the_seed_but_not_the_order_or_the_units(decimals):
    def split(sample, seed):
        return random_splits(ValueCounts.of_rows(sample), 10, 3, seed)

    for sample in SAMPLES[:20].round(decimals):
        assert_array_equal(split(sample, 1), split(sample[::-1] * 1e-12 / 3 + 7e-12, 1))
        assert not np.array_equal(split(sample, 1), split(sample, 2))


def test_a_weighted_row_is_held_out_whole():
    rows = ValueCounts.of_rows(SAMPLES[0], WEIGHTS)
    for held in *random_splits(rows, 15, 10, 0), *folds(rows, 4):
        assert set(held / rows.counts) == {0, 1}


def test_kl_leaves_a_weighted_row_out_whole():
    rows, weights = SAMPLES[0], WEIGHTS * WEIGHTS.sum() / (WEIGHTS @ WEIGHTS)
    cell = (5 * rows).astype(int)
    others = np.bincount(cell, weights)[cell] - weights
    expected = -np.log((others + 1) / ((weights.sum() - weights) / 5 + 1))
    chosen = pmhist.select(
        rows, references=[stats.uniform()], cells=5, weights=WEIGHTS, criterion="kl"
    )
    assert_allclose(chosen.score, np.average(expected, weights=weights))


def test_joint_candidates_that_differ_only_by_rounding_form_no_set():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    references = [stats.multivariate_normal([0, 0], variance) for variance in (0.3, 0.1 + 0.2)]
    assert pmhist.select(rows, references=references, cells=1).score == 0
