"""Samples as users hold them, through every estimator at given parameters."""

from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pmhist

RNG = np.random.default_rng(0)
WHOLE = RNG.normal(0, 30, 200).round()
X = np.linspace(-90, 90, 37)
ESTIMATORS = {
    "modified": partial(pmhist.modified_histogram, reference=stats.norm(0, 40), cells=6),
    "histogram": pmhist.histogram,
    "ash": pmhist.ash,
    "rash": partial(pmhist.rash, smooth=True),
    "select": lambda sample, **options: (
        pmhist.select(sample, references=[stats.norm(0, 40)], cells=[2, 6], **options).density
    ),
}


class AstropyMasked(np.ndarray):
    """Like ``astropy.utils.masked.Masked``: a plain array's subclass with a mask beside it."""

    mask = np.arange(220) >= 200
    unmasked = property(np.asarray)


HELD = [
    list(WHOLE),
    WHOLE[:, None],
    np.repeat(WHOLE, 2)[::2],
    np.sort(WHOLE),
    pd.Series(WHOLE, index=np.arange(200)[::-1]),
    pd.Series(WHOLE).astype("Int64"),
    pd.DataFrame({"x": WHOLE}, dtype="Float64"),
    pl.Series(WHOLE),
    pl.DataFrame({"x": WHOLE}),
    pa.table({"x": WHOLE}),
    pd.DataFrame({"logpdf": WHOLE}),
    np.r_[WHOLE, np.full(20, -999.0)].view(AstropyMasked),
    xr.DataArray(WHOLE),
    xr.DataArray(WHOLE.reshape(4, 50), dims=("chain", "draw")),
    xr.DataArray(WHOLE.reshape(50, 4), dims=("draw", "chain")),
    np.ma.masked_equal(np.r_[WHOLE, np.full(20, -999.0)], -999),
    np.array([Decimal(int(value)) for value in WHOLE]),
    *(WHOLE.astype(dtype) for dtype in (object, "i1", "f2", "f4", ">f8")),
]
REFUSED = [
    ([], ValueError, "0 usable"),
    ([1.0], ValueError, "1 usable"),
    (np.full(100, 1e17), ValueError, "constant"),
    ([0.3, 0.1 + 0.2] * 5, ValueError, "constant"),
    (np.r_[WHOLE, np.nan, np.nan], ValueError, "2 row.*NaN"),
    (pd.Series([1.5, 2, pd.NA], dtype="Float64"), ValueError, "1 row.*missing"),
    (np.r_[WHOLE, np.inf], ValueError, "1 infinite"),
    (WHOLE > 0, TypeError, "bool.*astype"),
    (["1", "2"], TypeError, "U1.*to_numeric"),
    (pd.Series(["1", "2"]), TypeError, "str.*to_numeric"),
    (pl.DataFrame({"x": WHOLE, "up": WHOLE > 0}), TypeError, "bool in column 'up'"),
    (pl.DataFrame({"x": WHOLE, "day": pl.Series(range(200)).cast(pl.Date)}), TypeError, "'day'"),
    (pa.table({"x": WHOLE, "up": WHOLE > 0}), TypeError, "bool in column 'up'"),
    (pl.LazyFrame({"x": WHOLE}), TypeError, "collect"),
    (WHOLE + 1j, TypeError, "complex.*real"),
    (np.arange(5).astype("datetime64[D]"), TypeError, "datetime64.*timedelta64"),
    (np.uint64(2**63) + RNG.integers(0, 500, 1000, dtype="u8"), ValueError, "precision"),
    (RNG.normal(size=(2, 1000)), ValueError, "transpose"),
    (RNG.normal(size=(4, 5, 6)), ValueError, "shape"),
    (RNG.normal(size=(1000, 1)) * [1, 3], ValueError, "Columns 0, 1 are collinear"),
]


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return ESTIMATORS[request.param]


def test_containers_give_the_clean_result(estimator):
    expected = estimator(WHOLE).pdf(X)
    for held in HELD:
        assert_allclose(estimator(held).pdf(X), expected, rtol=1e-9, err_msg=str(type(held)))


def test_missing_rows_can_be_omitted(estimator):
    gaps = [np.r_[WHOLE, np.nan], pd.Series([*WHOLE, pd.NA], dtype="Float64"), [None, *WHOLE]]
    for held in gaps:
        assert_allclose(estimator(held, nan_policy="omit").pdf(X), estimator(WHOLE).pdf(X))


def test_unusable_samples_are_refused(estimator):
    for sample, error, message in REFUSED:
        with pytest.raises(error, match=message):
            estimator(sample)


def test_weights_are_relative_and_zero_drops_a_row(estimator):
    weights = np.random.default_rng(1).integers(100, 255, 200).astype("u1")
    expected = estimator(WHOLE, weights=weights.astype(float)).pdf(X)
    for same in (weights, weights * 1e-9, weights * 1e200):
        assert_allclose(estimator(WHOLE, weights=same).pdf(X), expected, rtol=1e-9)
    padded = estimator(np.r_[WHOLE, 1e6, 1e6], weights=np.r_[weights, 0, 0])
    assert_allclose(padded.pdf(X), expected, rtol=1e-9)


def test_bad_weights_are_refused(estimator):
    ones = np.ones(199)
    for weights, message in [
        (np.r_[ones, -1], "negative"),
        (np.r_[ones, np.nan], "NaN"),
        (np.zeros(200), "all zero"),
        (np.r_[0 * ones, 1], "all zero but one"),
        (ones, "length"),
        (np.r_[ones, 1e3], "outweighs"),
    ]:
        with pytest.raises(ValueError, match=message):
            estimator(WHOLE, weights=weights)
    with pytest.raises(TypeError, match=r"weights must be real.*bool.*weights\.astype"):
        estimator(WHOLE, weights=WHOLE > 0)
    with pytest.raises(ValueError, match="0 usable"):
        estimator([np.nan, np.nan], weights=[1, 1], nan_policy="omit")


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_a_table_gives_its_column_names_and_rows(table):
    density = pmhist.histogram(table({"a": WHOLE, "b": np.arange(200)}))
    assert density.names == ("a", "b")
    assert density.was_estimated_from(np.c_[WHOLE, np.arange(200)])
    swapped = table({"b": np.arange(200), "a": WHOLE})
    assert_allclose(density.update(swapped).pdf(swapped), density.pdf(np.c_[WHOLE, np.arange(200)]))


def test_arguments_are_left_alone_and_not_kept(estimator):
    sample, weights = WHOLE.copy(), np.linspace(1, 2, 200)
    density = estimator(sample, weights=weights)
    assert_array_equal(sample, WHOLE)
    assert_array_equal(weights, np.linspace(1, 2, 200))
    sample[:] = 0
    assert_array_equal(density.pdf(X), estimator(WHOLE, weights=weights).pdf(X))
    assert density.was_estimated_from(WHOLE[::-1])
    assert not density.was_estimated_from(WHOLE + 1)
