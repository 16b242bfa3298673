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
from pmhist.sample.value_counts import summarise
from pmhist.selection.entrants import distinct_names
from pmhist.selection.joint.candidates import Candidate
from pmhist.selection.joint.criteria import score
from pmhist.selection.joint.select import covering_references, scoreboard
from pmhist.selection.splits import random_order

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
        kept, set_aside = covering_references(references, sample, x, weights)
        entries = [(name, law, refit * law.dim * (law.dim + 3) / 2) for name, law, refit in kept]
        if any((law.support[0] < low).any() or (law.support[1] > high).any() for _, law, _ in kept):
            raise ValueError("A reference has mass beyond the bounds. Pass one or the other.")

    candidates: list[Candidate] = []
    merits: list[float] = []
    for name, (_, law, penalty) in zip(distinct_names(e[0] for e in entries), entries, strict=True):
        whole, rival = Candidate(name, law, (1,) * len(x), smooth), max(merits, default=-np.inf)
        merit, candidate = best_cells(whole, x, weights, rival - MARGIN + penalty)
        candidates.append(candidate)
        merits.append(merit - penalty)

    # Every candidate helps to form the Yatracos sets, but only those near the best may win.
    size = max(len(weights) // 3, 1)
    held_out = [random_order(x, generator)[:size] for _ in range(SPLITS)]
    deficits = max(merits) - np.array(merits)
    near = np.flatnonzero(~(deficits > MARGIN))
    # A lone contender's score is only for the record.
    nodes = 2**13 if len(near) > 1 else 2**11
    scores, errors = score(criterion, candidates, x, weights, held_out, nodes, generator)
    set_aside += [
        (candidate.name, f"its penalised log-likelihood is {deficit:,.0f} below the best")
        for candidate, deficit in zip(candidates, deficits, strict=True)
        if deficit > MARGIN
    ]
    shortlist = [candidates[k] for k in near]
    board = scoreboard(
        criterion, shortlist, scores[near], errors[near], sample, size, SPLITS, set_aside
    )
    _, winner, _ = entries[near[board.winner]]
    partition = Partition(winner, board.cells[board.winner], smooth)
    return MultivariateDensity.of(JointModifiedTally.of(partition, sample), sample, board)


def _margin(column: Array, weights: Array, bounds: tuple[float, float]) -> Law:
    """The default univariate fit. Its checks are for what users pass, not for dithered rows."""
    ties = read_ties(summarise(as_sample(column, weights=weights)), bounds)
    return choose(ties, None, "yatracos", True, 0, [])[0].law
