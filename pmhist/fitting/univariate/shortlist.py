"""The candidates of `fit`: a cheap score picks a few, and the criterion judges those."""

from collections.abc import Sequence

import numpy as np

from pmhist.density.scoreboard import Scoreboard
from pmhist.estimators.modified import ModifiedTally
from pmhist.fitting.univariate.reference import builtin_reference, conform
from pmhist.laws.base import Law
from pmhist.numerics.arrays import Seed
from pmhist.sample.ties.reading import Ties
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.contest import SelectionProblem
from pmhist.selection.criteria import judge
from pmhist.selection.kl import leave_one_out
from pmhist.selection.lineup import CandidateSet
from pmhist.selection.splits import holdout_size, random_splits

_CELLS = (1, 2, 4, 8, 16, 32, 64, 256, 1024)
# In log-likelihood. Without it many cells get in by luck, and a hold-out is too noisy to tell.
_CELL_PRICE = 0.5


@np.errstate(all="ignore")
def choose(
    sample: Ties,
    references: Sequence[tuple[str, Law]] | None,
    criterion: str,
    smooth: bool,
    rng: Seed,
    set_aside: Sequence[tuple[str, str]] = (),
) -> tuple[ModifiedTally, Scoreboard]:
    """The winner among these named references, or the built-in one, counted on all rows."""
    if references is None:
        builtin = builtin_reference(sample)
        names: dict[Law, str] = {builtin: builtin.label}
    else:
        names = {conform(law, sample): name for name, law in references}
    # The contest needs only enough points to tell the candidates apart.
    size = sample.size / sample.curve.dispersion
    rows = sample.value_counts(round(min(500 + size**0.5 / 5, size, 4000)))
    rows = ValueCounts(rows.values, rows.counts / sample.curve.dispersion)
    pairs = _shortlist([(law, cells) for law in names for cells in _ladder(rows)], rows, smooth)
    splits = 8 if size < 100_000 else 3
    held_out = random_splits(rows, holdout_size(None, size), splits, rng)
    board = judge(
        SelectionProblem(CandidateSet.of(pairs, smooth), rows, held_out, tolerance=None),
        criterion,
        [names[law] for law, _ in pairs],
        [cells for _, cells in pairs],
        set_aside,
    )
    law, cells = pairs[board.winner]
    counted = sample.value_counts(1 if cells == 1 else 1024 * min(cells, 64))
    return ModifiedTally.of_summary(law, cells, smooth, counted), board


def _ladder(rows: ValueCounts) -> list[int]:
    """The cell counts at which a cell holds several rows and several distinct points."""
    most = min(2.01 * rows.total**0.5, 0.26 * rows.total / rows.counts.max())
    return [cells for cells in _CELLS if cells <= max(most, 2)]


def _shortlist(
    pairs: list[tuple[Law, int]], rows: ValueCounts, smooth: bool
) -> list[tuple[Law, int]]:
    """The best few by leave-one-out likelihood, and the best reference alone; simplest first."""
    lineup = CandidateSet.of(pairs, smooth)
    losses = rows.total * leave_one_out(lineup, rows) + _CELL_PRICE * lineup.cells
    ranked = [pairs[k] for k in np.argsort(losses)]
    alone = next(pair for pair in ranked if pair[1] == 1)
    best = ranked[: 1 + min(len(lineup.references), 4)]
    return sorted(dict.fromkeys([alone, *best]), key=lambda pair: pair[1])
