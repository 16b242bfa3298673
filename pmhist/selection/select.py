"""The minimum distance estimate of Berlinet, Biau and Rouviere (2005)."""

from functools import partial
from typing import Any

from pmhist.density.selection import Selection
from pmhist.density.univariate import UnivariateDensity
from pmhist.laws.base import Law
from pmhist.numerics.arrays import Seed
from pmhist.sample.arguments import as_count
from pmhist.sample.intake import NanPolicy, as_sample
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.binned import enter_binned, is_binned
from pmhist.selection.contest import SelectionProblem
from pmhist.selection.criteria import check_criterion, judge
from pmhist.selection.entrants import enter, line_up
from pmhist.selection.joint import select as multivariate
from pmhist.selection.splits import MOST_SPLITS, holdout_size, last_rows, random_splits


def select(
    sample: Any,
    *,
    references: Any = None,
    cells: Any = None,
    estimators: Any = None,
    holdout: int | None = None,
    splits: int = 1,
    shuffle: bool = True,
    criterion: str = "yatracos",
    smooth: bool = False,
    weights: Any = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = 0,
) -> Selection:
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
    data = as_sample(sample, weights=weights, nan_policy=nan_policy)
    splits = as_count(splits, "splits", MOST_SPLITS)
    size = holdout_size(holdout, data.effective_size)
    if estimators is not None and weights is not None:
        raise ValueError("Estimators take no weights. Leave out either weights or estimators.")
    if data.is_multivariate:
        return multivariate.select(
            data, references, cells, estimators, size, splits, shuffle, criterion, smooth, rng
        )
    if is_binned(data, estimators):
        entrants, set_aside, rows, last = enter_binned(references, cells, data, bool(smooth))
    else:
        ordered, row_weights = data.rows()
        rows = ValueCounts.of_rows(ordered, row_weights)
        entrants, set_aside = enter(references, cells, estimators, data, rows)
        last = partial(last_rows, rows, ordered, row_weights)
    held_out = random_splits(rows, size, splits, rng) if shuffle else last(size, splits)
    lineup = partial(line_up, entrants, bool(smooth))
    fixed = all(isinstance(entrant.source, Law) for entrant in entrants)
    candidates = [(entrant, count) for entrant in entrants for count in entrant.cells]
    board = judge(
        SelectionProblem(lineup(rows) if fixed else lineup, rows, held_out),
        criterion,
        [entrant.name for entrant, _ in candidates],
        [count for _, count in candidates],
        set_aside,
    )

    if splits == 1 and board.holdout:
        rows = ValueCounts(rows.values, rows.counts - held_out[0]).occupied()
    winner, count = candidates[board.winner]
    return Selection(
        UnivariateDensity.of(winner.tally(rows, count, bool(smooth)), data, board), board
    )
