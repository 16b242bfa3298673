"""`fit` in several dimensions: build references, shortlist by likelihood, then judge."""

from typing import Any

import numpy as np

from pmhist.density.multivariate import MultivariateDensity
from pmhist.estimators.joint.arguments import as_points
from pmhist.estimators.joint.cleaning import dither, merge_repeats, wild_rows
from pmhist.estimators.joint.modified import JointModifiedTally
from pmhist.fitting.bounds import column_bounds
from pmhist.fitting.joint.floor import fit_floor, stand_ins
from pmhist.fitting.joint.partitions import best_cells
from pmhist.fitting.joint.point_masses import warn_of_point_masses
from pmhist.fitting.joint.route import sample_plans
from pmhist.fitting.joint.search import search
from pmhist.fitting.joint.thin import keeping_thin
from pmhist.fitting.univariate.shortlist import choose
from pmhist.laws.base import Law
from pmhist.laws.joint.flow_mixture import DefensiveMixture, FlowMixture
from pmhist.laws.joint.reweighted import Partition
from pmhist.numerics.arrays import Array, Seed
from pmhist.sample.intake import as_sample
from pmhist.sample.rows import Sample
from pmhist.sample.ties.reading import read_ties
from pmhist.sample.value_counts import ValueCounts, summarise
from pmhist.selection.arguments import covering_references, distinct_names
from pmhist.selection.criteria import judge
from pmhist.selection.problem import Candidate, SelectionProblem
from pmhist.selection.splits import random_splits

# References and cells are chosen on about so many rows; every row is then counted.
PILOT_ROWS = 50_000
# Nats of penalised log-likelihood within which the criterion, not the likelihood, decides.
MARGIN = 3.0
SPLITS = 2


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
    recorded, x = x, keeping_thin(x, dither(x, low, high, generator), low, high)
    set_aside: list[tuple[str, str]] = []
    entries: list[tuple[str, FlowMixture, float]] = []
    if references is None:
        wild = wild_rows(x, low, high)
        floor = *fit_floor(x, weights, wild, low, high), stand_ins(recorded, x, low, high)
        x, weights = x.compress(~wild, axis=1), weights[~wild]
        for lane in search(x, weights, sample_plans(low, high, _margin), generator):
            law = lane.reference
            law = DefensiveMixture(law.maps, law.components, *floor)
            entries.append((law.label, law, lane.penalty))
    else:
        kept, set_aside = covering_references(references, sample, ValueCounts(x.T, weights))
        fitted = len(x) * (len(x) + 3) / 2
        entries = [(name, law, fitted * callable(source)) for name, law, source in kept]
        if any((law.support[0] < low).any() or (law.support[1] > high).any() for _, law, _ in kept):
            raise ValueError("A reference has mass beyond the bounds. Pass one or the other.")

    rows = ValueCounts(x.T, weights, rows=np.ones(len(weights)))
    candidates: list[Candidate] = []
    merits: list[float] = []
    for name, (_, law, penalty) in zip(distinct_names(e[0] for e in entries), entries, strict=True):
        merit, cells = best_cells(
            law, smooth, rows, max(merits, default=-np.inf) - MARGIN + penalty
        )
        candidates.append(Candidate(name, law, cells))
        merits.append(merit - penalty)

    deficits = max(merits) - np.array(merits)
    set_aside += [
        (candidate.name, f"its penalised log-likelihood is {deficit:,.0f} below the best")
        for candidate, deficit in zip(candidates, deficits, strict=True)
        if deficit > MARGIN
    ]
    near = np.flatnonzero(~(deficits > MARGIN))
    held_out = random_splits(rows, round(rows.total / 3), SPLITS, generator)
    shortlist = [candidates[k] for k in near]
    problem = SelectionProblem(shortlist, smooth, rows, held_out, rough=True, rng=generator)
    board = judge(problem, criterion, set_aside)
    _, winner, _ = entries[near[board.winner]]
    partition = Partition(winner, board.cells[board.winner], smooth)
    return MultivariateDensity.of(JointModifiedTally.of(partition, sample), sample, board)


def _margin(column: Array, weights: Array, bounds: tuple[float, float]) -> Law:
    """The default univariate fit. Its checks are for what users pass, not for dithered rows."""
    ties = read_ties(summarise(as_sample(column, weights=weights)), bounds)
    return choose(ties, None, "yatracos", True, 0, [])[0].law
