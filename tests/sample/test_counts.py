"""A frequency table gives the estimate of the rows that it stands for."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pmhist
from pmhist.sample import blocks

RNG = np.random.default_rng(0)
NORMAL = stats.multivariate_normal([0, 0], 4)


def select(sample, **options):
    references = [stats.norm(0, 2) if np.ndim(sample) == 1 else NORMAL]
    return pmhist.select(sample, references=references, cells=[2, 5, 11], **options).density


def modified(sample, **options):
    reference = stats.norm(0, 2) if np.ndim(sample) == 1 else NORMAL
    return pmhist.modified_histogram(sample, reference, 7, smooth=True, **options)


ESTIMATORS = {
    "histogram": pmhist.histogram,
    "ash": pmhist.ash,
    "rash": partial(pmhist.rash, smooth=True),
    "modified": modified,
    "select": select,
    "select alone": lambda sample, **options: pmhist.select(sample, **options).density,
    "fit": pmhist.fit,
}


def table(rows):
    """In no order, with one value listed twice, and one far away that has no rows."""
    values, counts = np.unique(rows, axis=0, return_counts=True)
    values = np.concatenate([values, values[[counts.argmax()]], values[:1] + 1e6])
    order = RNG.permutation(len(values))
    return values[order], np.r_[counts, 3, 0][order]


TABLES = {
    "small": table(RNG.normal(size=400).round(1)),
    "large": table(RNG.standard_t(5, size=60_000).round(2)),
    "two columns": table(RNG.normal(size=(500, 2)).round(1)),
}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_table_gives_the_estimate_of_its_rows(name, kind):
    values, counts = TABLES[kind]
    rows = values.repeat(counts, axis=0)
    found, expected = ESTIMATORS[name](values, counts=counts), ESTIMATORS[name](rows)
    assert_allclose(found.pdf(values + 0.013), expected.pdf(values + 0.013), rtol=1e-6)
    assert repr(found) == repr(expected)
    assert found.was_estimated_from(rows)


@pytest.mark.parametrize("kind", ["small", "two columns"])
@pytest.mark.parametrize("name", ["ash", "modified", "fit"])
def test_updating_with_a_table(name, kind):
    values, counts = TABLES[kind]
    rows = values.repeat(counts, axis=0)
    start = ESTIMATORS[name](rows[::3])
    found, expected = start.update(values, counts=counts), start.update(rows)
    assert_allclose(found.pdf(values), expected.pdf(values), rtol=1e-6)
    assert start.update(values, counts=0 * counts) is start


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_trillion_rows_are_never_spelled_out(name):
    edges = np.arange(-6.05, 6.1, 0.1)
    values, counts = edges[1:] - 0.05, np.round(1e12 * np.diff(stats.norm.cdf(edges)))
    ESTIMATORS[name](values, counts=counts // 1e9)
    tracemalloc.start()
    density = ESTIMATORS[name](values, counts=counts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The built-in references grow finer with the rows, and so does the mesh that compares them.
    assert peak < (300e6 if name == "select alone" else 50e6)
    assert density.tally.total == pytest.approx(1e12, rel=0.05)
    assert pmhist.l1_distance(density, stats.norm()) < (0.2 if density.cells else 0.03)


def test_a_table_in_blocks_in_chunks_and_with_gaps(monkeypatch):
    import dask.array as da

    values, counts = TABLES["large"]
    expected = pmhist.ash(values.repeat(counts)).pdf(values)
    monkeypatch.setattr(blocks, "_BLOCK_SIZE", 100)
    frame = pd.DataFrame({"x": np.r_[np.nan, values], "n": np.r_[50, counts]})
    for x, n in [(frame.x, frame.n), (da.from_array(frame.x.values, 333), frame.n)]:
        assert_allclose(pmhist.ash(x, counts=n, nan_policy="omit").pdf(values), expected)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"counts": [3, -1, 2]}, ValueError, "counts are negative, as -1"),
        ({"counts": [3, 0.5, 2]}, ValueError, "fractional, as 0.5.*weights="),
        ({"counts": [3, np.nan, 2]}, ValueError, "counts hold NaN"),
        ({"counts": [3, np.inf, 2]}, ValueError, "counts hold NaN or infinity"),
        ({"counts": [3, 2]}, ValueError, "counts have shape.*one count a row"),
        ({"counts": 3}, ValueError, "counts have shape"),
        ({"counts": [0, 0, 0]}, ValueError, "counts add up to 0"),
        ({"counts": [0, 9, 0]}, ValueError, "constant"),
        ({"counts": [1, 1, 1e19]}, ValueError, "limit of 1e"),
        ({"counts": ["a", "b", "c"]}, TypeError, "counts must be real"),
        ({"counts": pd.Series([1, 2, 3], [2, 0, 1])}, ValueError, "another order"),
        ({"counts": [1, 2, 3], "weights": [1, 2, 3]}, ValueError, "not both"),
    ],
)
def test_bad_counts_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        pmhist.histogram(pd.Series([0.1, 0.5, 0.7]), **options)


def test_a_table_passed_as_weights_is_sent_to_counts():
    with pytest.raises(ValueError, match="counts="):
        pmhist.fit(np.arange(7), weights=[3, 10, 25, 40, 22, 9, 1])


@pytest.mark.parametrize(
    ("name", "options"),
    [("RASH", {}), ("ModifiedHistogram", {}), ("ModifiedHistogram", {"cells": 5})],
)
def test_the_distributions_take_a_table(name, options):
    import pymc as pm

    values, counts = TABLES["small"]
    make = partial(getattr(pmhist, name).dist, **options)
    found, expected = (
        pm.logp(each, [-1.0, 0.3]).eval(mode="FAST_COMPILE")
        for each in (make(values, counts=counts), make(values.repeat(counts)))
    )
    assert_allclose(found, expected, rtol=1e-6)
