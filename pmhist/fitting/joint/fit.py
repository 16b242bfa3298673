"""`fit` in several dimensions: build references, shortlist by likelihood, then judge."""

from typing import Any

import numpy as np

from pmhist.density.multivariate import MultivariateDensity
from pmhist.estimators.joint.arguments import as_points
from pmhist.estimators.joint.modified import JointModifiedTally
from pmhist.fitting.bounds import column_bounds
from pmhist.fitting.joint.cells import best_cells
from pmhist.fitting.joint.cleaning import (
    merge_repeats,
    warn_of_point_masses,
    wild_rows,
    without_ties,
)
from pmhist.fitting.joint.defensive import fit_floor, stand_ins
from pmhist.fitting.joint.search import RECIPES, search
from pmhist.laws.joint.flow_mixture import DefensiveMixture, FlowMixture
from pmhist.laws.joint.reweighted import Partition
from pmhist.numerics.arrays import Array, Seed
from pmhist.sample.rows import Sample
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.arguments import covering_references, distinct_names
from pmhist.selection.criteria import judge
from pmhist.selection.problem import Candidate, SelectionProblem
from pmhist.selection.splits import random_splits

# References and cells are chosen on about so many rows; every row is then counted.
PILOT_ROWS = 50_000
# Nats of penalised log-likelihood within which the criterion, not the likelihood, decides.
MARGIN = 3.0
SPLITS = 2

# The candidates for the criterion; and the names of those set aside, with why.
type Shortlist = tuple[list[Candidate], list[tuple[str, str]]]


def fit(
    sample: Sample,
    bounds: Any,
    references: Any,
    criterion: str,
    smooth: bool,
    rng: Seed,
) -> MultivariateDensity:
    """`pmhist.fit` for several columns."""
    low, high = column_bounds(bounds, sample)
    generator = np.random.default_rng(rng)
    x, weights = as_points(*sample.rows(about=PILOT_ROWS))
    warn_of_point_masses(x, sample.names)
    x, weights = merge_repeats(x, weights)
    recorded, x = x, without_ties(x, low, high)
    rows = ValueCounts(x.T, weights, rows=np.ones(len(weights)))
    if references is None:
        shortlist, set_aside = _built_in(recorded, x, weights, low, high)
    else:
        shortlist, set_aside = _given(references, sample, rows, low, high, smooth)
    held_out = random_splits(rows, round(rows.total / 3), SPLITS, generator)
    problem = SelectionProblem(shortlist, smooth, rows, held_out, rough=True, rng=generator)
    board = judge(problem, criterion, set_aside)
    _, winner, cells = shortlist[board.winner]
    assert isinstance(winner, FlowMixture)
    tally = JointModifiedTally.of(Partition(winner, cells, smooth), sample)
    return MultivariateDensity.of(tally, sample, board)


def _built_in(recorded: Array, x: Array, weights: Array, low: Array, high: Array) -> Shortlist:
    """The best flow mixtures. They are as flexible as cells would be, so each gets one cell."""
    wild = wild_rows(x, low, high)
    floor = *fit_floor(x, weights, wild, low, high), stand_ins(recorded, x, low, high)
    x, weights = x.compress(~wild, axis=1), weights[~wild]
    fits = search(x, weights, low, high, RECIPES.values())
    near, set_aside = _near_the_best([(each.label, each.score) for each in fits])
    laws = [fits[k].law(x) for k in near]
    return [
        Candidate(name, DefensiveMixture(law.maps, law.components, *floor), (1,) * len(x))
        for name, law in zip(distinct_names(law.label for law in laws), laws, strict=True)
    ], set_aside


def _given(
    references: Any, sample: Sample, rows: ValueCounts, low: Array, high: Array, smooth: bool
) -> Shortlist:
    """The best of a user's references, each with the cells that it needs."""
    kept, outside = covering_references(references, sample, rows)
    if any((law.support[0] < low).any() or (law.support[1] > high).any() for _, law, _ in kept):
        raise ValueError("A reference has mass beyond the bounds. Pass one or the other.")
    candidates, merits = [], []
    for name, (_, law, source) in zip(distinct_names(k[0] for k in kept), kept, strict=True):
        cells, likelihood = best_cells(law, smooth, rows)
        candidates.append(Candidate(name, law, cells))
        # A family's mean and covariance were fitted to these rows.
        merits.append((name, likelihood - callable(source) * law.dim * (law.dim + 3) / 2))
    near, set_aside = _near_the_best(merits)
    return [candidates[k] for k in near], outside + set_aside


def _near_the_best(merits: list[tuple[str, float]]) -> tuple[list[int], list[tuple[str, str]]]:
    """The positions of the named merits within `MARGIN` of the best; and the others, with why."""
    best = max(merit for _, merit in merits)
    near = [k for k, (_, merit) in enumerate(merits) if merit >= best - MARGIN]
    return near, [
        (name, f"its penalised log-likelihood is {best - merit:,.0f} below the best")
        for name, merit in merits
        if merit < best - MARGIN
    ]
