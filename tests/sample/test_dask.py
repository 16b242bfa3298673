import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import pmhist
from pmhist.sample import blocks, progress
from pmhist.selection import binned

ROWS = np.sort(np.random.default_rng(0).standard_t(5, 48_000))
PAIRS = np.random.default_rng(1).normal(size=(6000, 2))
WEIGHTS = np.random.default_rng(2).integers(0, 4, ROWS.size)
GRID = np.linspace(-4, 4, 33)
CALLS = {
    "fit": pmhist.fit,
    "histogram": pmhist.histogram,
    "ash": pmhist.ash,
    "rash": lambda rows, **options: pmhist.rash(rows, smooth=True, **options),
    "modified": lambda rows, **options: pmhist.modified_histogram(rows, stats.t(2), 30, **options),
    "select": lambda rows, **options: (
        pmhist.select(rows, references=stats.norm, cells=[4, 50], shuffle=False, **options).density
    ),
}


@pytest.fixture(autouse=True)
def never_gather(monkeypatch):
    monkeypatch.setattr(binned, "MOST_GATHERED", 1000)


def assert_same(density, expected):
    np.testing.assert_allclose(density.pdf(GRID), expected.pdf(GRID), rtol=1e-6)


def filtered_frame(**columns):
    """Its partitions have unknown sizes, and the first is empty."""
    frame = pd.DataFrame({name: np.r_[np.zeros(20_000), c] for name, c in columns.items()})
    lazy = dd.from_pandas(frame.assign(kept=frame.index >= 20_000), npartitions=5)
    return lazy[lazy.kept][list(columns)]


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("chunks", [(0, 1, 30_000, 0, 17_999), 1200], ids=["ragged", "tree"])
def test_chunking_changes_nothing(name, chunks):
    assert_same(CALLS[name](da.from_array(ROWS, (chunks,))), CALLS[name](ROWS))


@pytest.mark.parametrize(
    "make",
    [
        lambda: filtered_frame(x=ROWS).x,
        lambda: filtered_frame(x=ROWS),
        lambda: dd.from_pandas(pd.Series([*ROWS, None], dtype="Float64"), npartitions=3),
        lambda: da.from_array(np.array([*ROWS, None]), 20_000),
        lambda: da.ma.masked_equal(da.from_array(np.append(ROWS, -999), 20_000), -999),
        lambda: xr.DataArray(ROWS.reshape(4, -1), dims=["chain", "draw"]).chunk(chain=1, draw=5000),
        lambda: da.from_array(ROWS[:, None], 20_000),
    ],
    ids=["series", "frame", "nullable", "objects", "masked", "xarray", "column"],
)
def test_lazy_containers(make):
    density = pmhist.fit(make(), nan_policy="omit")
    assert_same(density, pmhist.fit(ROWS))
    assert density.was_estimated_from(ROWS)


def test_weights_in_any_chunks():
    expected, frame = pmhist.ash(ROWS, weights=WEIGHTS), filtered_frame(x=ROWS, w=WEIGHTS)
    lazy = da.from_array(ROWS, 9000)
    positive = lazy[lazy > -np.inf]
    for rows, weights in [
        (lazy, WEIGHTS),
        (ROWS, da.from_array(WEIGHTS, 7000)),
        (positive, da.from_array(WEIGHTS, 7000)),
        (frame.x, frame.w),
        (frame.x, dd.from_pandas(pd.Series(WEIGHTS), npartitions=5)),
    ]:
        assert_same(pmhist.ash(rows, weights=weights), expected)
    assert np.isnan(positive.size)


@pytest.mark.parametrize(
    "rearrange",
    [
        lambda frame: frame.set_index("key"),
        lambda frame: frame.sort_values("key"),
        lambda frame: frame.shuffle("key"),
        lambda frame: frame.merge(frame[["key"]].drop_duplicates(split_out=4), broadcast=False),
    ],
    ids=["set_index", "sort_values", "shuffle", "merge"],
)
def test_weights_keep_their_rows_through_a_shuffle(rearrange):
    x = PAIRS[:600, 0]
    frame = pd.DataFrame({"x": x, "w": np.exp(x), "key": np.arange(600) % 7})
    expected = pmhist.histogram(x, 0.5, weights=np.exp(x))
    lazy = rearrange(dd.from_pandas(frame, npartitions=6))
    for weights in lazy.w, lazy.map_partitions(lambda part: part.w):
        assert_same(pmhist.histogram(lazy.x, 0.5, weights=weights), expected)


def test_arrays_from_separate_runs_of_a_shuffle_are_refused_with_a_remedy_that_works():
    x = PAIRS[:600, 0]
    lazy = dd.from_pandas(pd.DataFrame({"x": x, "w": np.exp(x)}), npartitions=6).shuffle("x")
    for weights in lazy.w.values, np.exp(x):
        with pytest.raises(ValueError, match=r"one run of a Dask shuffle.*persist"):
            pmhist.histogram(lazy.x.values, 1, weights=weights)
    kept, expected = lazy.persist(), pmhist.histogram(x, 1, weights=np.exp(x))
    assert_same(pmhist.histogram(kept.x.values, 1, weights=kept.w.values), expected)


def test_several_columns(monkeypatch):
    frame = filtered_frame(a=PAIRS[:, 0], b=PAIRS[:, 1])
    density = pmhist.rash(frame, 1, 4).update(frame[["b", "a"]])
    assert density.names == ("a", "b")
    np.testing.assert_allclose(density.pdf(PAIRS), pmhist.rash(PAIRS, 1, 4).pdf(PAIRS))
    lazy = da.from_array(PAIRS, (2500, 1))
    np.testing.assert_allclose(pmhist.fit(lazy).pdf(PAIRS), pmhist.fit(PAIRS).pdf(PAIRS))

    monkeypatch.setattr("pmhist.fitting.select.PILOT_ROWS", 2000)
    wide = stats.multivariate_normal([0, 0], 4)
    chosen = pmhist.select(lazy, references=wide, cells=[1, 6]).density
    expected = pmhist.modified_histogram(PAIRS, wide, 6)
    np.testing.assert_allclose(chosen.pdf(PAIRS), expected.pdf(PAIRS))


@pytest.mark.parametrize(("name", "passes"), [("fit", 3), ("modified", 2), ("select", 5)])
def test_passes_are_few(name, passes):
    reads = []

    def read(chunk):
        reads.append(chunk.size)
        return chunk

    CALLS[name](da.from_array(ROWS, 10_000).map_blocks(read, meta=np.empty(0)))
    assert sum(reads) == passes * ROWS.size


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: da.from_array(np.r_[ROWS, np.nan, np.nan], 9000), ValueError, "2 row.*NaN"),
        (lambda: da.ones(100, chunks=10), ValueError, "constant"),
        (lambda: da.ones(100, dtype=bool), TypeError, "bool"),
        (lambda: dd.from_pandas(pd.Series(["1", "2"])), TypeError, "dtype str"),
        (lambda: filtered_frame(x=[]).x, ValueError, "0 usable"),
        (lambda: db.from_sequence([1.0, 2.0]), TypeError, "Dask array"),
    ],
)
def test_bad_input_gets_the_usual_errors(make, error, message):
    with pytest.raises(error, match=message):
        pmhist.fit(make())


def test_a_sample_that_changes_between_passes_is_refused():
    lengths = iter(range(100, 200))
    lazy = dask.delayed(lambda: ROWS[: next(lengths)])()
    with pytest.raises(ValueError, match="changed between two passes"):
        pmhist.histogram(da.from_delayed(lazy, (np.nan,), float), 1)


def test_a_chunk_may_change_its_order_between_passes(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_SIZE", 10_000)
    rows, rng = np.r_[ROWS, np.full(20_000, np.nan)], np.random.default_rng(0)
    lazy = da.from_delayed(dask.delayed(lambda: rng.permutation(rows))(), rows.shape, float)
    assert pmhist.l1_distance(pmhist.fit(lazy, nan_policy="omit"), stats.t(5)) < 0.03


def test_the_users_own_callbacks_and_the_bar_both_run(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    tasks = []
    with dask.callbacks.Callback(posttask=lambda key, *_: tasks.append(key)):
        pmhist.histogram(da.from_array(ROWS, 10_000), 1)
    assert tasks
    assert "Reading the sample" in capsys.readouterr().err


def test_a_cluster_of_two_processes():
    lazy = da.from_array(ROWS, 1200)
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        for name in ("fit", "modified", "rash", "select"):
            assert_same(CALLS[name](lazy), CALLS[name](ROWS))
        with pytest.raises(ValueError, match="negative"):
            pmhist.fit(lazy, weights=lazy)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert len(executed) == 2
        assert min(executed.values()) > 0
