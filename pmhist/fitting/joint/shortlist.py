"""Choosing a reference: penalised likelihood ranks them, and the criterion settles a near tie."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pmhist.density.scoreboard import Scoreboard
from pmhist.fitting.joint.cells import best_cells
from pmhist.fitting.joint.cleaning import Points, without_ties
from pmhist.fitting.joint.defensive import with_floor
from pmhist.fitting.joint.search import RECIPES, search
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.numerics.arrays import Seed
from pmhist.sample.rows import Sample
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.arguments import covering_references, distinct_names
from pmhist.selection.criteria import judge
from pmhist.selection.problem import Candidate, SelectionProblem
from pmhist.selection.splits import random_splits

# Nats of penalised log-likelihood within which the criterion, not the likelihood, decides.
MARGIN = 3.0
SPLITS = 2


class Entry(NamedTuple):
    """A reference with its cells, and its penalised log-likelihood on so many rows."""

    name: str
    #: None for one that is too far behind to be worth finishing.
    law: FlowMixture | None
    cells: tuple[int, ...]
    merit: float
    rows: float


def choose_builtin(
    recorded: Points, criterion: str, rng: Seed
) -> tuple[FlowMixture, Scoreboard, Points]:
    """The best flow mixture, the record of its choice, and the clean points behind it.

    It is as flexible as cells would be, so it gets only one.
    """
    points, defend = with_floor(recorded)
    fits, entries = search(points, RECIPES.values()), []
    for fit in fits:
        law = defend(fit.law(points)) if fit.score >= fits[0].score - MARGIN else None
        name, rows = (law or fit).label, fit.flow.weights.sum()
        entries.append(Entry(name, law, (1,) * len(points.x), fit.score, rows))
    return *_decide(entries, points, criterion, True, rng), points


def choose_given(
    references: Any, sample: Sample, recorded: Points, criterion: str, smooth: bool, rng: Seed
) -> tuple[FlowMixture, Scoreboard]:
    """The best of a user's references, each with the cells that it needs."""
    x, weights, low, high = recorded
    points, entries = recorded._replace(x=without_ties(x, low, high)), []
    rows = ValueCounts(points.x.T, weights, rows=np.ones(len(weights)))
    kept, outside = covering_references(references, sample, rows)
    for name, law, source in kept:
        if (law.support[0] < low).any() or (law.support[1] > high).any():
            raise ValueError("A reference has mass beyond the bounds. Pass one or the other.")
        cells, likelihood = best_cells(law, smooth, rows)
        # A family's mean and covariance were fitted to these rows.
        penalty = callable(source) * law.dim * (law.dim + 3) / 2
        entries.append(Entry(name, law, cells, likelihood - penalty, rows.total))
    return _decide(entries, points, criterion, smooth, rng, outside)


def _decide(
    entries: list[Entry],
    points: Points,
    criterion: str,
    smooth: bool,
    rng: Seed,
    set_aside: Sequence[tuple[str, str]] = (),
) -> tuple[FlowMixture, Scoreboard]:
    """The winner, and a scoreboard that names what decided."""
    names, laws, cells, merits, sizes = zip(*entries, strict=True)
    names, deficits = tuple(distinct_names(names)), max(merits) - np.array(merits)
    near = np.flatnonzero(deficits <= MARGIN).tolist()
    if len(near) == 1:
        (winner,), scores = near, -np.divide(merits, sizes)
        ranking = "penalised likelihood", names, cells, winner, float(scores[winner]), scores
        return laws[winner], Scoreboard(*ranking, float(sizes[0]), 0.0, 0, tuple(set_aside))
    behind = [
        (name, f"its penalised log-likelihood is {deficit:,.0f} below the best")
        for name, deficit in zip(names, deficits, strict=True)
        if deficit > MARGIN
    ]
    generator = np.random.default_rng(rng)
    rows = ValueCounts(points.x.T, points.weights, rows=np.ones(len(points.weights)))
    held_out = random_splits(rows, round(rows.total / 3), SPLITS, generator)
    candidates = [Candidate(names[k], laws[k], cells[k]) for k in near]
    problem = SelectionProblem(candidates, smooth, rows, held_out, rough=True, rng=generator)
    board = judge(problem, criterion, [*set_aside, *behind])
    return laws[near[board.winner]], board
