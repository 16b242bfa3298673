"""The minimum distance estimate of Berlinet, Biau and Rouviere (2005)."""

from dataclasses import replace
from functools import partial
from typing import Any, TypedDict, Unpack, overload

import numpy as np

from pmhist.density.multivariate import MultivariateDensity
from pmhist.density.selection import Selection
from pmhist.density.univariate import UnivariateDensity
from pmhist.estimators.joint.arguments import dimension
from pmhist.estimators.joint.modified import JointModifiedTally
from pmhist.numerics.arrays import Seed
from pmhist.sample.arguments import as_count
from pmhist.sample.intake import AnyShape, Column, Columns, NanPolicy, as_rows, as_sample
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.arguments import as_candidates
from pmhist.selection.binned import bin_rows, is_large
from pmhist.selection.criteria import Criterion, check_criterion, judge
from pmhist.selection.problem import SelectionProblem
from pmhist.selection.splits import MOST_SPLITS, holdout_size, last_rows, random_splits

# A large sample of several columns is judged on so many of its rows; the winner counts them all.
PILOT_ROWS = 250_000

type _Either = Selection[UnivariateDensity] | Selection[MultivariateDensity]


class _Options(TypedDict, total=False):
    references: Any
    cells: Any
    estimators: Any
    holdout: int | None
    splits: int
    shuffle: bool
    criterion: Criterion
    smooth: bool
    weights: Any
    counts: Any
    nan_policy: NanPolicy
    rng: Seed


@overload
def select(sample: AnyShape, **options: Unpack[_Options]) -> _Either: ...  # type: ignore[overload-overlap]
@overload
def select(sample: Column, **options: Unpack[_Options]) -> Selection[UnivariateDensity]: ...
@overload
def select(sample: Columns, **options: Unpack[_Options]) -> Selection[MultivariateDensity]: ...
@overload
def select(sample: object, **options: Unpack[_Options]) -> _Either: ...
def select(
    sample: Any,
    *,
    references: Any = None,
    cells: Any = None,
    estimators: Any = None,
    holdout: int | None = None,
    splits: int = 1,
    shuffle: bool = True,
    criterion: Criterion = "yatracos",
    smooth: bool = False,
    weights: Any = None,
    counts: Any = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = 0,
) -> Selection[UnivariateDensity] | Selection[MultivariateDensity]:
    """Choose a modified histogram's reference and cells, or choose among any estimators.

    Each candidate is fitted without the held-out rows. The Yatracos criterion scores it by

        sup | integral of f over A - share of the held-out rows in A |

    over every set ``A = {f_i > f_j}`` on which one candidate tops another.

    Parameters
    ----------
    sample : array-like
        Observations in rows.
    references : list or mapping
        References as `modified_histogram` takes them, or unfrozen SciPy families, which are fitted
        to the training rows. One that cannot cover the sample is set aside with a warning.
    cells : int or iterable of int
        The cell counts to try with every reference. For several columns each is a tuple, or one
        number for every axis.
    estimators : list or mapping, optional
        Further candidates: functions from a sample to a `Density` or a SciPy distribution.
    holdout : int, optional
        How many rows each split holds out; ``n / log n`` by default.
    splits : int
        With one, the result is built on the training rows, as in the paper. With more, the mean
        score decides and the winner is refitted on all rows.
    shuffle : bool
        Hold out random rows. Otherwise hold out the last ones, then the block before, and so on.
    criterion : {"yatracos", "kl", "l2"}
        "kl" is leave-one-out Kullback-Leibler cross-validation; it needs no split and its result
        uses all rows. "l2" is ``integral(f**2) - 2 * mean(f(held-out rows))``.
    smooth : bool
        Whether the modified histograms are smooth.
    weights : array-like, optional
        Relative weights of the rows.
    counts : array-like, optional
        For a frequency table, the number of rows that each row of ``sample`` stands for.
    nan_policy : {"raise", "omit"}
        Whether rows with missing values are an error or are left out.
    rng : int or numpy.random.Generator
        The seed of the splits. They depend on the sample too, so samples do not share them.

    Returns
    -------
    Selection

    Examples
    --------
    >>> import numpy as np, pmhist
    >>> from scipy import stats
    >>> sample = np.random.default_rng(1).beta(2, 2, size=1000)
    >>> references = {"triangle": stats.triang(0.5), "skewed": stats.beta(1, 8)}
    >>> selection = pmhist.select(sample, references=references, cells=range(2, 11), splits=4)
    >>> selection.name, len(selection.table)
    ('triangle', 18)
    """
    check_criterion(criterion)
    data = as_sample(sample, weights=weights, counts=counts, nan_policy=nan_policy)
    splits = as_count(splits, "splits", MOST_SPLITS)
    size = holdout_size(holdout, data.effective_size)
    if data.is_multivariate:
        dimension(data)
    if estimators is not None and weights is not None:
        raise ValueError("Estimators take no weights. Leave out either weights or estimators.")
    if counts is not None and not shuffle:
        raise ValueError("A frequency table has no last rows. Leave out counts, or shuffle=False.")
    smooth, large = bool(smooth), is_large(data, estimators)
    enter = partial(as_candidates, references, cells, estimators, smooth, data)
    if large and not data.is_multivariate:
        rows, candidates, set_aside = bin_rows(data, enter, smooth)
        ordered, ends = data, np.asarray(rows.highs)
    else:
        values, row_weights = data.rows(PILOT_ROWS if large else None)
        values, ranks = np.unique(values, axis=0, return_inverse=True)
        # Its rank among the distinct rows stands for a row, however many columns it has.
        ordered, ends = as_rows(ranks, weights=row_weights), np.arange(len(values))
        rows = replace(ValueCounts.of_rows(*ordered.rows()), values=values)
        candidates, set_aside = enter(rows)
    size = max(size * ordered.size // data.size, 1)
    held_out = (
        random_splits(rows, size, splits, rng)
        if shuffle
        else last_rows(ordered, ends, size, splits)
    )
    board = judge(
        SelectionProblem(candidates, smooth, rows, held_out, rng=rng), criterion, set_aside
    )

    if splits == 1 and board.holdout:
        rows = ValueCounts(rows.values, rows.counts - held_out[0]).occupied()
    tally = candidates[board.winner].tally(rows, smooth)
    if ordered.size < data.size and isinstance(tally, JointModifiedTally):
        tally = JointModifiedTally.of(tally.partition, data)
    if data.is_multivariate:
        return Selection(MultivariateDensity.of(tally, data, board), board)
    return Selection(UnivariateDensity.of(tally, data, board), board)
