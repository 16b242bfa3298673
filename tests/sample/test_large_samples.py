import itertools
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pmhist
from pmhist.estimators.lattice import Lattice
from pmhist.sample import blocks, progress
from pmhist.sample.bins import Binning
from pmhist.sample.intake import as_rows, as_sample
from pmhist.sample.value_counts import summarise
from pmhist.selection import binned

SIZE = 100_000
RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=SIZE)
ODD = np.arange(SIZE) % 2
SHAPES = {
    "normal": NORMAL,
    "sorted": np.sort(NORMAL),
    "periodic": NORMAL + 50 * (np.arange(SIZE) % 10 == 3),
    "rounded": NORMAL.round(1),
    "finely rounded": NORMAL.round(3),
    "cauchy": RNG.standard_cauchy(SIZE),
    "lognormal": np.exp(4 * NORMAL),
    "two scales": NORMAL * np.where(ODD, 1e-6, 1),
    "far apart": NORMAL + 1e7 * ODD,
    "point mass": np.where(ODD, 0.3, NORMAL),
    "wild": np.append(NORMAL, [1e300, -1e300]),
    "nearly constant": np.append(np.zeros(SIZE), [1.0, 2.0]),
    "tiny": 1e-290 * NORMAL,
}
GRID = np.linspace(-3, 3, 25)


@pytest.fixture
def threaded(monkeypatch):
    """Many small blocks, shared among three threads."""
    monkeypatch.setattr(blocks, "_BLOCK_SIZE", 7001)
    monkeypatch.setattr(blocks.numba.config, "NUMBA_NUM_THREADS", 3)


@pytest.mark.usefixtures("threaded")
@pytest.mark.parametrize("shape", SHAPES)
def test_bins_are_fine_runs_of_the_sorted_rows(shape):
    rows = SHAPES[shape]
    summary, ordered = summarise(as_sample(rows)), np.sort(rows)
    stops = np.cumsum(summary.counts).astype(int)
    assert stops[-1] == rows.size
    np.testing.assert_array_equal(summary.lows, ordered[np.append(0, stops[:-1])])
    np.testing.assert_array_equal(summary.highs, ordered[stops - 1])
    assert (summary.lows[1:] > summary.highs[:-1]).all()
    assert summary.counts[summary.lows < summary.highs].max(initial=0) < 0.006 * rows.size
    assert summary.values.size < 10_000


def test_weights_and_rows_are_both_counted():
    weights = np.exp(-np.square((NORMAL - 2) / 0.05) / 2) + 1e-4
    summary = summarise(as_sample(NORMAL, weights=weights))
    bins = np.searchsorted(summary.highs, NORMAL)
    np.testing.assert_array_equal(summary.rows, np.bincount(bins))
    scaled = weights * weights.sum() / (weights @ weights)
    np.testing.assert_allclose(summary.counts, np.bincount(bins, scaled))
    assert summary.counts.max() < 0.01 * summary.total


@given(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=40), st.floats(1e-300, 1e300))
def test_bins_keep_order_and_part_at_each_cut(points, spread):
    x = np.sort(points)
    binning = Binning.over(x[0], x[-1], points[0], spread, 9).cut(x[::3])
    lows, highs, rows, _ = binning.count(as_rows(x))
    stops = np.cumsum(rows).astype(int)
    np.testing.assert_array_equal([lows, highs], [x[np.append(0, stops[:-1])], x[stops - 1]])
    assert np.isin(x[::3], highs).all()


@given(
    st.lists(st.floats(0, 1, exclude_max=True), min_size=1, max_size=30),
    st.sampled_from([0, -0.37, 1e6, 2e13]),
    st.sampled_from([0.1, 1, 1 / 3]),
)
def test_rows_on_and_beside_edges_fall_in_the_right_piece(offsets, centre, width):
    lattice = Lattice(0.2, width, np.sort(offsets))
    keys = lattice.keys(np.array([centre], float)) + np.arange(-200, 200)
    edges = lattice.edges(keys)
    near = edges[100:300]
    rows = np.r_[near, np.nextafter(near, -np.inf), near + 0.3 * width]
    found = lattice.count(as_sample(rows), smooth=False)
    pieces, counts = np.unique(np.searchsorted(edges, rows, "right") - 1, return_counts=True)
    np.testing.assert_array_equal([*found.coordinates, found.counts], [keys[pieces], counts])


def test_a_pilot_sees_through_periods_and_gaps(monkeypatch):
    rows = np.arange(SIZE, dtype=float)
    pilot, _ = as_sample(rows).rows(about=1000)
    np.testing.assert_array_equal(pilot // 100, np.arange(1000))
    assert np.bincount(pilot.astype(int) % 10, minlength=10).min() > 50
    monkeypatch.setattr(blocks, "_BLOCK_SIZE", 777)
    holed = as_sample(np.insert(rows, [0, 5, 5, 70_000], np.nan), nan_policy="omit")
    np.testing.assert_array_equal(holed.rows(about=1000)[0], pilot)


def test_threads_change_nothing_and_leave_none_behind(threaded, monkeypatch):
    before = set(threading.enumerate())
    calls, meeting = itertools.count(), threading.Barrier(2, timeout=30)

    def worker(*_):
        # Otherwise one thread may finish each block before the next is handed out.
        if next(calls) < 2:
            meeting.wait()
        return [threading.current_thread()]

    workers = as_sample(NORMAL).fold(worker)
    assert len(set(workers)) > 1
    shared = pmhist.rash(NORMAL, weights=np.exp(NORMAL), smooth=True).pdf(GRID)
    assert set(threading.enumerate()) <= before
    monkeypatch.setattr(blocks.numba.config, "NUMBA_NUM_THREADS", 1)
    alone = pmhist.rash(NORMAL, weights=np.exp(NORMAL), smooth=True).pdf(GRID)
    np.testing.assert_array_equal(shared, alone)


@pytest.mark.usefixtures("threaded")
def test_a_pymc_reference_can_be_shared_by_threads():
    import pymc as pm

    ours = pmhist.modified_histogram(NORMAL, pm.Logistic.dist(0, 1), 20, smooth=True)
    theirs = pmhist.modified_histogram(NORMAL, stats.logistic(), 20, smooth=True)
    np.testing.assert_allclose(ours.tally.counts, theirs.tally.counts, rtol=1e-9)


@pytest.mark.parametrize("estimator", [pmhist.fit, pmhist.rash, pmhist.histogram])
def test_a_strided_float32_memmap_is_never_copied(estimator, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_SIZE", 1 << 14)
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).standard_normal(8_000_000, np.float32))
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")[::2]
    expected = estimator(rows.astype(np.float64)).pdf(GRID)
    tracemalloc.start()
    density = estimator(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 2
    np.testing.assert_array_equal(density.pdf(GRID), expected)


@pytest.mark.parametrize(("centre", "width"), [(0.5, 1e-4), (2, 1e-3), (30, 1e-3)])
def test_a_peak_with_one_row_in_ten_thousand_is_found(centre, width):
    rows = np.random.default_rng(1).normal(size=10_000_000)
    rows[::10_000] = centre + width * rows[::10_000]
    ends = centre + np.array([-3, 3]) * width
    excess = np.diff(pmhist.fit(rows).cdf(ends) - stats.norm.cdf(ends) * (1 - 1e-4))
    assert excess == pytest.approx(1e-4, rel=0.25)


def test_automatic_width_keeps_to_the_optimum_at_millions_of_rows():
    rows = np.random.default_rng(2).normal(size=3_000_000)
    assert pmhist.ash(rows).width == pytest.approx(2.576 * rows.size**-0.2, rel=0.3)


ESTIMATORS = {
    "histogram": lambda rows: pmhist.histogram(rows, 0.25),
    "ash": lambda rows: pmhist.ash(rows, 0.5, 4),
    "rash": lambda rows: pmhist.rash(rows, 0.5, 7),
    "smooth rash": lambda rows: pmhist.rash(rows, 0.5, smooth=True),
    "modified": lambda rows: pmhist.modified_histogram(rows, stats.t(3), 9),
    "smooth modified": lambda rows: pmhist.modified_histogram(rows, stats.t(3), 9, smooth=True),
}


@pytest.mark.parametrize("name", ESTIMATORS)
@given(cuts=st.lists(st.integers(2, 300), max_size=3))
def test_updating_equals_estimating_on_all_the_rows(name, cuts):
    rows = np.append(np.sort(SHAPES["cauchy"][:299]), 1e7)
    first, *rest = np.split(rows, sorted(cuts))
    density = start = ESTIMATORS[name](first)
    for chunk in rest:
        density = density.update(chunk)
    np.testing.assert_allclose(density.pdf(rows), ESTIMATORS[name](rows).pdf(rows), rtol=1e-6)
    assert start.tally.total == pytest.approx(first.size)


@pytest.mark.usefixtures("threaded")
@pytest.mark.parametrize("splits", [1, 3])
@pytest.mark.parametrize("smooth", [False, True])
def test_selection_on_bins_agrees_with_selection_on_rows(splits, smooth, monkeypatch):
    options = {"references": [stats.t(4), stats.logistic()], "cells": [3, 10, 40], "smooth": smooth}
    options |= {"holdout": 40_000, "splits": splits, "shuffle": False, "weights": 1 + ODD}
    exact = pmhist.select(NORMAL, **options)
    monkeypatch.setattr(binned, "MOST_GATHERED", 1000)
    found = pmhist.select(NORMAL, **options)
    np.testing.assert_allclose(found.table.score, exact.table.score, atol=3e-4)
    assert (found.name, found.cells) == (exact.name, exact.cells)
    np.testing.assert_allclose(
        found.density.pdf(GRID), exact.density.pdf(GRID), rtol=1e-4 if smooth else 1e-9
    )


def test_selection_names_its_limits(monkeypatch):
    monkeypatch.setattr(binned, "MOST_GATHERED", 1000)
    monkeypatch.setattr(binned, "MOST_FOR_ESTIMATORS", 1000)
    with pytest.raises(ValueError, match="limit of 1,000"):
        pmhist.select(NORMAL, estimators=[pmhist.rash])
    with pytest.raises(ValueError, match="limit of 200,000"):
        pmhist.select(NORMAL, references=stats.norm(), cells=300_000)


@pytest.mark.usefixtures("threaded")
@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_only_on_a_terminal(is_terminal, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    if not is_terminal:
        monkeypatch.delenv("FORCE_COLOR")
    as_sample(NORMAL)
    out, err = capsys.readouterr()
    assert (out, bool(err), "Reading the sample" in err) == ("", is_terminal, is_terminal)
