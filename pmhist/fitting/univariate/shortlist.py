"""The candidates of `fit`: a cheap score picks a few, and the criterion judges those."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from pmhist.density.scoreboard import Scoreboard
from pmhist.estimators.modified import ModifiedTally
from pmhist.fitting.univariate.reference import builtin_reference, conform
from pmhist.laws.base import Law
from pmhist.numerics.arrays import Seed
from pmhist.sample.ties.reading import Ties
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.criteria import judge, kl
from pmhist.selection.problem import Candidate, SelectionProblem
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
        references = [(builtin.label, builtin)]
    else:
        references = [(name, conform(law, sample)) for name, law in references]
    # The contest needs only enough points to tell the candidates apart.
    size = sample.size / sample.curve.dispersion
    rows = sample.value_counts(round(min(500 + size**0.5 / 5, size, 4000)))
    rows = ValueCounts(rows.values, rows.counts / sample.curve.dispersion)
    everyone = [Candidate(name, law, cells) for name, law in references for cells in _ladder(rows)]
    candidates = _shortlist(everyone, rows, smooth, most=1 + min(len(references), 4))
    splits = 8 if size < 100_000 else 3
    held_out = random_splits(rows, holdout_size(None, size), splits, rng)
    problem = SelectionProblem(candidates, smooth, rows, held_out, rough=True)
    board = judge(problem, criterion, set_aside)
    winner = candidates[board.winner]
    counted = sample.value_counts(1 if winner.cells == 1 else 1024 * min(winner.cells, 64))
    law = cast(Law, winner.source)
    return ModifiedTally.of_value_counts(law, winner.cells, smooth, counted), board


def _ladder(rows: ValueCounts) -> list[int]:
    """The cell counts at which a cell holds several rows and several distinct points."""
    most = min(2.01 * rows.total**0.5, 0.26 * rows.total / rows.counts.max())
    return [cells for cells in _CELLS if cells <= max(most, 2)]


def _shortlist(
    candidates: list[Candidate], rows: ValueCounts, smooth: bool, most: int
) -> list[Candidate]:
    """The best few by leave-one-out likelihood, and the best reference alone; simplest first."""
    losses = rows.total * kl(SelectionProblem(candidates, smooth, rows, held_out=())).values
    losses += [_CELL_PRICE * candidate.cells for candidate in candidates]
    ranked = [candidates[k] for k in np.argsort(losses)]
    alone = next(candidate for candidate in ranked if candidate.cells == 1)
    return sorted(dict.fromkeys([alone, *ranked[:most]]), key=lambda candidate: candidate.cells)
