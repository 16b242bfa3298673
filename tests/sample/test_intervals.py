import numpy as np
import pandas as pd
import polars as pl
import pytest

from pmhist import Intervals

FLAGS = [True, False, True]


@pytest.mark.parametrize(
    "event",
    [
        FLAGS,
        [1, 0, 1],
        np.array(FLAGS, object),
        pd.Series(FLAGS),
        pd.Series(FLAGS, dtype="boolean"),
        pd.Series([1, 0, 1], dtype="Int64"),
        pl.Series(FLAGS),
    ],
)
def test_events_as_they_come(event):
    rows = Intervals.from_events(pd.Series([5, 8, 12]), event)
    assert rows.low.tolist() == [5, 8, 12]
    assert rows.high.tolist() == [5, np.inf, 12]


def test_rows_are_copied_and_can_be_selected():
    low = np.array([1.0, 2.0, 3.0])
    rows = Intervals(low, np.inf)
    low[:] = 0
    assert rows[1:].low.tolist() == [2, 3]
    assert rows[1:].high.tolist() == [np.inf, np.inf]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Intervals([2, 1], [1, 2]), "reversed, first in row 0"),
        (lambda: Intervals([1, np.nan], [2, 3]), "1 missing"),
        (lambda: Intervals([np.inf], [np.inf]), "empty"),
        (lambda: Intervals([], []), "no rows"),
        (lambda: Intervals([1, 2], [3]), "2 rows and high 1"),
        (lambda: Intervals(np.ones((2, 2)), 3), "one column"),
        (lambda: Intervals.from_edges([0, 1, 1]), "strictly increasing"),
        (lambda: Intervals.from_events([1, 2], [1, 2]), "status == 2"),
        (
            lambda: Intervals.from_events([1, 2], pd.Series([True, None], dtype="boolean")),
            "missing",
        ),
        (lambda: Intervals.from_events([1, 2], pd.Series(["dead", "alive"])), "real numbers"),
        (lambda: np.asarray(Intervals(0, 1)), "Only pmhist.fit"),
    ],
)
def test_bad_intervals_name_the_cause(make, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        make()
