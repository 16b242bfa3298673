"""Kullback-Leibler cross-validation, after Berlinet and Brunel."""

from dataclasses import replace

import numpy as np

from pmhist.laws.reweighted import cell_heights
from pmhist.numerics import spline
from pmhist.numerics.arrays import Array
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.contest import SelectionProblem, Verdict
from pmhist.selection.lineup import CandidateSet, Trial
from pmhist.selection.splits import folds

_FOLDS = 10


def kl(contest: SelectionProblem) -> Verdict:
    """Minimise the mean negative log-density of each row under the estimate made without it.

    Modified histograms on fixed references leave one row out, in closed form. Candidates that
    must be refitted have no such form, so then all leave out a tenth of the rows at a time.
    """
    if isinstance(contest.lineup, CandidateSet):
        return Verdict.of(leave_one_out(contest.lineup, contest.rows), holds_out=False)
    trials = replace(contest, held_out=folds(contest.rows, _FOLDS)).trials
    losses = np.sum([_log_loss(trial) for trial in trials], axis=0)
    return Verdict.of(losses / contest.rows.total, holds_out=False)


def leave_one_out(lineup: CandidateSet, rows: ValueCounts) -> Array:
    """Each candidate's mean of ``-log f(x_i)``, with row ``i`` taken out of the counts."""
    rows = rows.occupied()
    (all_counts,) = lineup.counts(rows.values, [rows.counts])
    one_row = np.minimum(rows.counts, 1) if rows.rows is None else rows.counts / rows.rows
    scores = np.empty(lineup.size)
    for column, reference in enumerate(lineup.references):
        log_g, u = reference.logpdf(rows.values), reference.cdf(rows.values)
        for k in np.flatnonzero(lineup.which == column):
            cells, counts = lineup.cells[k], all_counts[lineup.span(k)]
            cell, t = lineup.locate(k, rows.values, u)
            near, own = counts[cell], 1.0
            if lineup.smooth:
                before, middle, after = spline.basis(t)
                lower, _, upper = spline.neighbours(cell, cells, np)
                near = before * counts[lower] + middle * near + after * counts[upper]
                # At either end a row's share of the missing neighbour stays in its own cell.
                before, after = before * (lower < cell), after * (upper > cell)
                own = before**2 + (1 - before - after) ** 2 + after**2
            heights = cell_heights(near - own * one_row, rows.total - one_row, cells)
            scores[k] = -(rows.counts @ (log_g + np.log(heights))) / rows.total
    return scores


def _log_loss(trial: Trial) -> Array:
    lineup, rows = trial.lineup, trial.held_out
    losses = np.empty(lineup.size)
    for column, reference in enumerate(lineup.references):
        log_g, u = reference.logpdf(rows.values), reference.cdf(rows.values)
        for k in np.flatnonzero(lineup.which == column):
            losses[k] = -(rows.counts @ (log_g + np.log(trial.weight(k, rows.values, u))))
    return losses
