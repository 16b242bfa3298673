import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats

import pmhist

RNG = np.random.default_rng(0)
SAMPLE = RNG.normal(size=(300, 2)) @ [[1, 0.5], [0, 2]]
POINTS = np.r_[SAMPLE[:100] + 0.05, RNG.normal(size=(50, 2)) * 4]
NORMAL = stats.multivariate_normal([0.1, 0], [[1, 0.5], [0.5, 4]])
ESTIMATORS = {
    "modified": lambda x, **k: pmhist.modified_histogram(x, NORMAL, (3, 4), **k),
    "histogram": lambda x, **k: pmhist.histogram(x, (0.5, 1), **k),
    "ash": lambda x, **k: pmhist.ash(x, (0.5, 1), 3, **k),
    "rash": lambda x, **k: pmhist.rash(x, (0.5, 1), 7, **k),
}


def same_cell(a, b):
    return (a[:, None] == b[None]).all(axis=2).sum(axis=1)


def plain_histogram(sample, points, width, origin):
    cells = (np.floor((x - origin) / width) for x in (points, sample))
    return same_cell(*cells) / len(sample) / np.prod(width)


@given(st.lists(st.integers(1, 9), min_size=2, max_size=10), st.integers(0, 99))
def test_modified_histogram_is_the_papers(cells, seed):
    rng, d = np.random.default_rng(seed), len(cells)
    mean, cov = rng.normal(size=d), stats.wishart.rvs(d + 3, np.eye(d), random_state=rng)
    reference = stats.multivariate_normal(mean, cov)
    sample = reference.rvs(200, rng) * 0.7
    points = np.r_[sample[:30], reference.rvs(30, rng)]

    def cell(x):
        z = np.linalg.solve(linalg.sqrtm(cov), (x - mean).T)
        quantiles = [stats.norm.ppf(np.arange(1, count) / count) for count in cells]
        return np.transpose(list(map(np.searchsorted, quantiles, z)))

    weight = (same_cell(cell(points), cell(sample)) + 1) / (200 / np.prod(cells) + 1)
    density = pmhist.modified_histogram(sample, reference, cells)
    np.testing.assert_allclose(density.pdf(points), weight * reference.pdf(points), rtol=1e-9)


def test_cells_are_closed_on_the_right():
    sample = [[0, 0], [0, 1], [-1, 0], [1, -1]]
    density = pmhist.modified_histogram(sample, stats.multivariate_normal([0, 0]), 2)
    assert density.pdf([-1, -1]) / stats.norm.pdf(1) ** 2 == pytest.approx((2 + 1) / (4 / 4 + 1))


def test_memory_follows_the_occupied_cells():
    sample = RNG.normal(size=(1000, 10))
    density = pmhist.modified_histogram(sample, stats.multivariate_normal(np.zeros(10)), 1000)
    assert len(pickle.dumps(density)) < 200_000
    assert np.isfinite(density.logpdf(density.rvs(10, 0))).all()


def test_histogram_matches_numpy():
    heights, edges = np.histogramdd(
        SAMPLE, [np.arange(-6, 6, 0.5), np.arange(-9.75, 10)], density=True
    )
    middles = np.stack(np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij"), axis=-1)
    np.testing.assert_allclose(pmhist.histogram(SAMPLE, (0.5, 1), (0, 0.25)).pdf(middles), heights)
    scott = 3.5 * SAMPLE.std(axis=0, ddof=1) * 300**-0.25
    np.testing.assert_allclose(pmhist.histogram(SAMPLE).width, scott)


def test_ash_is_the_mean_of_its_histograms():
    width = np.array([0.5, 1.0])
    origins = np.array(list(itertools.product(np.arange(3) / 3, np.arange(4) / 4))) * width + 0.1
    expected = np.mean([plain_histogram(SAMPLE, POINTS, width, o) for o in origins], axis=0)
    np.testing.assert_allclose(pmhist.ash(SAMPLE, width, (3, 4), 0.1).pdf(POINTS), expected)


def test_ash_with_many_shifts_counts_close_rows_and_rows_on_edges_alike():
    sample, width = np.r_[SAMPLE.round(1), SAMPLE / 20], np.array([1.0, 3.0])
    origins = np.array(list(itertools.product(np.arange(10) / 10, repeat=2))) * width
    expected = np.mean([plain_histogram(sample, sample[::4], width, o) for o in origins], axis=0)
    np.testing.assert_allclose(pmhist.ash(sample, width, 10).pdf(sample[::4]), expected)


def test_rash_takes_any_shift():
    density = pmhist.rash(SAMPLE, (0.5, 1), 3, shift=stats.uniform(0.3, 1e-13))
    expected = plain_histogram(SAMPLE, POINTS, np.array([0.5, 1]), 0.3)
    np.testing.assert_allclose(density.pdf(POINTS), expected)


@pytest.mark.parametrize("options", [{"shifts": 2000}, {"smooth": True}])
def test_rash_tends_to_the_triangular_kernel(options):
    kernel = np.maximum(1 - np.abs(POINTS[:, None] - SAMPLE) / [1, 2], 0).prod(axis=2) / 2
    density = pmhist.rash(SAMPLE, (1, 2), **options)
    np.testing.assert_allclose(density.pdf(POINTS), kernel.mean(axis=1), atol=0.005)


@pytest.mark.parametrize("decimals", [1, 15])
def test_the_selected_width_is_near_the_best(decimals):
    sample = np.random.default_rng(0).normal(size=(4000, 2)).round(decimals) * [1, 1e6]
    best = np.sqrt(6) * 4000 ** (-1 / 6) * np.array([1, 1e6])
    np.testing.assert_allclose(pmhist.rash(sample, shifts=1).width, best, rtol=0.4)


def test_default_shifts_fit_the_limit_and_others_are_refused(monkeypatch):
    assert len(pmhist.rash(SAMPLE, 0.3).tally.grids.origins) == 100
    monkeypatch.setattr("pmhist.estimators.joint.shifted.MOST_STORED", 9000)
    density = pmhist.ash(SAMPLE, 0.3)
    assert 4500 < density.tally.counts.coordinates.size <= 9000
    density = pmhist.rash(SAMPLE, 0.3)
    assert 4500 < density.tally.counts.coordinates.size <= 9000
    with pytest.raises(ValueError, match="room for 1"):
        pmhist.rash(SAMPLE, 0.3, shifts=100)


@pytest.mark.parametrize(("dim", "width"), [(2, 0.02), (20, 3)])
def test_many_cells_in_many_blocks_are_all_told_apart(dim, width, monkeypatch):
    monkeypatch.setattr("pmhist.sample.blocks._BLOCK_SIZE", 2000)
    sample = np.random.default_rng(0).standard_t(3, (30_000, dim))
    found = pmhist.histogram(sample, width).tally.counts
    cells, counts = np.unique(np.floor(sample / width), axis=0, return_counts=True)
    order = np.lexsort(found.coordinates[::-1])
    np.testing.assert_array_equal(found.coordinates[1:, order], cells.T)
    np.testing.assert_array_equal(found.counts[order], counts)


def test_a_far_row_changes_no_other_cell():
    dense, sparse = (pmhist.rash(x, 0.7) for x in (SAMPLE, np.r_[SAMPLE, [[1e6, 1e6]]]))
    np.testing.assert_allclose(300 * dense.pdf(POINTS), 301 * sparse.pdf(POINTS))


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_update_equals_counting_everything(name, smooth):
    whole = ESTIMATORS[name](SAMPLE, smooth=smooth)
    parts = (
        ESTIMATORS[name](SAMPLE[:200], smooth=smooth).update(SAMPLE[200:299]).update(SAMPLE[299:])
    )
    # The smooth form keeps the Student floor of its first rows.
    np.testing.assert_allclose(parts.pdf(POINTS), whole.pdf(POINTS), atol=1e-4 if smooth else 1e-15)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_weights_a_wild_row_and_dask(name):
    estimate, expected = ESTIMATORS[name], ESTIMATORS[name](SAMPLE).pdf(POINTS)
    wild = np.r_[SAMPLE, [[1e12, -1e12]]]
    np.testing.assert_allclose(
        estimate(wild, weights=np.r_[np.full(300, 1e-9), 0]).pdf(POINTS), expected
    )
    assert np.isfinite(estimate(wild, smooth=True).logpdf([[1e12, -1e12], [50, 50]])).all()
    chunks = pytest.importorskip("dask.array").from_array(SAMPLE, ((100, 0, 200), 2))
    np.testing.assert_allclose(estimate(chunks).pdf(POINTS), expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: pmhist.histogram(SAMPLE, (1, 1, 1)), ValueError, "3 entries"),
        (lambda: pmhist.histogram(SAMPLE, (1, -1)), ValueError, "positive"),
        (lambda: pmhist.histogram(SAMPLE, 1e-30), ValueError, "limit"),
        (lambda: pmhist.histogram(RNG.normal(size=(99, 21))), ValueError, "limit of 20"),
        (lambda: pmhist.ash(SAMPLE, 1, 100), ValueError, "limit"),
        (lambda: pmhist.rash(RNG.normal(size=(99, 7)), smooth=True), ValueError, "limit"),
        (lambda: pmhist.modified_histogram(SAMPLE, NORMAL, (0, 2)), ValueError, "at least 1"),
        (lambda: pmhist.modified_histogram(SAMPLE, stats.norm(), 2), TypeError, "multivariate"),
        (lambda: pmhist.modified_histogram(RNG.random((9, 3)), NORMAL, 2), ValueError, "3 columns"),
        (lambda: pmhist.modified_histogram(SAMPLE, pmhist.ash(SAMPLE, 1), 2), TypeError, "cells"),
        (lambda: pmhist.histogram(SAMPLE).update(np.ones(3)), ValueError, "2 variable"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("estimator", [pmhist.histogram, pmhist.ash, pmhist.rash])
def test_default_cells_leave_no_comb_on_a_column_of_counts(estimator):
    rng = np.random.default_rng(0)
    density = estimator(np.c_[rng.poisson(2, 20_000), rng.normal(size=20_000)])
    heights = density.pdf(np.c_[np.linspace(0.6, 3.4, 29), np.zeros(29)])
    assert heights.min() > 0.7 * stats.poisson.pmf(3, 2) * stats.norm.pdf(0)
