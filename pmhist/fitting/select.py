"""The minimum distance estimate of Berlinet, Biau and Rouviere (2005)."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from pmhist.adapters.adapt import Named, ReferenceLike
from pmhist.density.multivariate import MultivariateDensity
from pmhist.density.scoreboard import Cells
from pmhist.density.selection import Selection
from pmhist.density.univariate import UnivariateDensity
from pmhist.estimators.joint.arguments import as_points, dimension
from pmhist.estimators.joint.modified import JointModifiedTally
from pmhist.estimators.signatures import selector
from pmhist.fitting.builtin_candidates import (
    builtin_sources,
    dequantise,
    dequantise_points,
    has_ties,
)
from pmhist.fitting.joint.cleaning import PILOT_ROWS as BUILTIN_PILOT_ROWS
from pmhist.numerics.arrays import Array, Seed
from pmhist.sample.arguments import as_count
from pmhist.sample.intake import NanPolicy, as_rows, as_sample
from pmhist.sample.rows import Sample
from pmhist.sample.value_counts import ValueCounts, refuse_frequency_table, summarise
from pmhist.selection.arguments import as_candidates, covering_references, default_cells
from pmhist.selection.binned import bin_rows, cut_at_edges, is_large
from pmhist.selection.criteria import Criterion, check_criterion, judge
from pmhist.selection.problem import SelectionProblem
from pmhist.selection.splits import MOST_SPLITS, holdout_size, last_rows, random_splits

# A large sample of several columns is judged on so many of its rows; the winner counts them all.
PILOT_ROWS = 250_000

type Estimator = Callable[[Array], ReferenceLike]


@selector
def select(
    sample: ArrayLike,
    *,
    references: Named[ReferenceLike] | None = None,
    cells: Cells | Iterable[Cells] | None = None,
    estimators: Named[Estimator] | None = None,
    holdout: int | None = None,
    splits: int = 1,
    shuffle: bool = True,
    criterion: Criterion = "yatracos",
    smooth: bool = False,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = 0,
) -> Selection[UnivariateDensity] | Selection[MultivariateDensity]:
    """Choose a modified histogram's reference and cells, or choose among any estimators.

    Each candidate is fitted without the held-out rows. The Yatracos criterion scores it by

        sup | integral of f over A - share of the held-out rows in A |

    over every set ``A = {f_i > f_j}`` on which one candidate tops another. With one split,
    the paper's inequality bounds the winner's expected L1 error; see `Selection.bound`.

    Parameters
    ----------
    sample : array-like
        Observations in rows.
    references : list or mapping, optional
        References as `modified_histogram` takes them, or unfrozen SciPy families, which are fitted
        to the training rows. One that cannot cover the sample is set aside with a warning.
        Without these and ``estimators``, the references are the built-in families, mixtures and
        splines, each fitted to the training rows.
    cells : int or iterable of int, optional
        The cell counts to try with every reference. For several columns each is a tuple, or one
        number for every axis. By default 1, 2, 4 and so on, up to about ``2 * sqrt(n)``.
    estimators : list or mapping, optional
        Further candidates: functions from a sample to a `Density` or a SciPy distribution.
    holdout : int, optional
        How many rows each split holds out; ``n / log n`` by default, or half of them when
        the built-in references meet several splits.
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
    >>> pmhist.select(sample).table.columns.tolist()
    ['reference', 'cells', 'score']
    >>> references = {"triangle": stats.triang(0.5), "skewed": stats.beta(1, 8)}
    >>> selection = pmhist.select(sample, references=references, cells=range(2, 11), splits=4)
    >>> selection.name, len(selection.table)
    ('triangle', 18)
    """
    check_criterion(criterion)
    data = as_sample(sample, weights=weights, counts=counts, nan_policy=nan_policy)
    splits = as_count(splits, "splits", MOST_SPLITS)
    if estimators is not None and weights is not None:
        raise ValueError("Estimators take no weights. Leave out either weights or estimators.")
    if counts is not None and not shuffle:
        raise ValueError("A frequency table has no last rows. Leave out counts, or shuffle=False.")
    smooth, is_builtin = bool(smooth), references is None and estimators is None
    if holdout is None and is_builtin and splits > 1:
        # The winner is refitted on all rows, and a small hold-out cannot tell good fits apart.
        holdout = max(int(data.effective_size / 2), 1)
    size = holdout_size(holdout, data.effective_size)
    # Candidates that are spelled out meet the rows as they are, as in the paper.
    reads_ties = is_builtin or (references is not None and cells is None)
    large, ordered, binning = is_large(data, estimators), data, None
    if data.is_multivariate:
        most = BUILTIN_PILOT_ROWS if is_builtin else PILOT_ROWS if large else None
        rows, ordered = _distinct_points(data, most, reads_ties, shuffle)
    elif is_builtin:
        refuse_frequency_table(data)
        rows = summarise(data)
    else:
        binning, rows = bin_rows(data) if large else (None, ValueCounts.of_sample(data))

    kept, set_aside = (
        ([], []) if references is None else covering_references(references, data, rows)
    )
    sources = builtin_sources(rows) if is_builtin else [(name, source) for name, _, source in kept]
    options = default_cells(data) if cells is None else cells
    candidates = as_candidates(sources, options, estimators, smooth, data)
    if binning is not None:
        rows, candidates = cut_at_edges(data, binning, rows, candidates, smooth)
    dequantised = None
    # Bins that are not cut at the cells' edges would act as ties.
    is_coarse = has_ties(rows) or (is_builtin and rows.lows is not None)
    if reads_ties and is_coarse and not data.is_multivariate:
        rows, dequantised = dequantise(rows, [law for _, law, _ in kept])

    size = max(round(size * rows.total / data.effective_size), 1)
    held_out = (
        random_splits(rows, size, splits, rng)
        if shuffle
        else last_rows(rows, ordered, size, splits)
    )
    problem = SelectionProblem(candidates, smooth, rows, held_out, rng=rng, dequantised=dequantised)
    board = judge(problem, criterion, set_aside)
    tally = problem.estimate(candidates[board.winner], all_rows=splits > 1 or not board.holdout)
    if not data.is_multivariate:
        return Selection(UnivariateDensity.of(tally, data, board), board)
    if ordered.size < data.size and isinstance(tally, JointModifiedTally):
        tally = JointModifiedTally.of(tally.partition, data)
    return Selection(MultivariateDensity.of(tally, data, board), board)


def _distinct_points(
    data: Sample, most: int | None, reads_ties: bool, shuffle: bool
) -> tuple[ValueCounts, Sample]:
    """The rows to judge on, and in their own order the rank of each among the distinct ones."""
    dimension(data)
    if data.stats.has_counts and most is None and not reads_ties:
        return ValueCounts.of_sample(data), data
    x, weights = as_points(*data.rows(most))
    if reads_ties:
        x, weights = dequantise_points(x, weights, data.names, keep_order=not shuffle)
    values, ranks = np.unique(x.T, axis=0, return_inverse=True)
    ordered = as_rows(ranks, weights=weights)
    return replace(ValueCounts.of_rows(*ordered.rows()), values=values), ordered
