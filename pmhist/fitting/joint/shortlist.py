"""Choosing among a user's references by penalised likelihood; the criterion settles a near tie."""

import numpy as np

from pmhist.density.scoreboard import Scoreboard
from pmhist.fitting.joint.cells import best_cells
from pmhist.fitting.joint.cleaning import Points, without_ties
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


def choose_given(
    references: object, sample: Sample, recorded: Points, criterion: str, smooth: bool, rng: Seed
) -> tuple[FlowMixture, Scoreboard]:
    """The best of a user's references, each with the cells that it needs, and what decided."""
    x, weights, low, high = recorded
    rows = ValueCounts(without_ties(x, low, high).T, weights, rows=np.ones(len(weights)))
    kept, set_aside = covering_references(references, sample, rows)
    names, laws, sources = zip(*kept, strict=True)
    if any((law.support[0] < low).any() or (law.support[1] > high).any() for law in laws):
        raise ValueError("A reference has mass beyond the bounds. Pass one or the other.")
    cells, likelihoods = zip(*(best_cells(law, smooth, rows) for law in laws), strict=True)
    # A family's mean and covariance were fitted to these rows.
    merits = likelihoods - len(x) * (len(x) + 3) / 2 * np.array([*map(callable, sources)])
    names, deficits = tuple(distinct_names(names)), merits.max() - merits
    near = np.flatnonzero(deficits <= MARGIN).tolist()
    if len(near) == 1:
        (winner,), scores = near, -merits / rows.total
        ranking = "penalised likelihood", names, cells, winner, float(scores[winner]), scores
        return laws[winner], Scoreboard(*ranking, rows.total, 0.0, 0, tuple(set_aside))
    set_aside += [
        (name, f"its penalised log-likelihood is {deficit:,.0f} below the best")
        for name, deficit in zip(names, deficits, strict=True)
        if deficit > MARGIN
    ]
    generator = np.random.default_rng(rng)
    held_out = random_splits(rows, round(rows.total / 3), SPLITS, generator)
    candidates = [Candidate(names[k], laws[k], cells[k]) for k in near]
    problem = SelectionProblem(candidates, smooth, rows, held_out, rough=True, rng=generator)
    board = judge(problem, criterion, set_aside)
    return laws[near[board.winner]], board
