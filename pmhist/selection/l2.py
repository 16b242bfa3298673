"""The criterion of Samarov and Tsybakov: the integrated squared error, up to a constant."""

import numpy as np

from pmhist.numerics.arrays import Array, above
from pmhist.selection.contest import SelectionProblem, Verdict
from pmhist.selection.lineup import Trial
from pmhist.selection.mesh import Mesh


def l2(contest: SelectionProblem) -> Verdict:
    """Minimise the mean over the splits of ``integral(f**2) - 2 * mean(f(held-out rows))``."""
    splits = zip(contest.trials, contest.meshes, strict=True)
    return Verdict.of(np.mean([_scores(*split) for split in splits], axis=0))


def _scores(trial: Trial, mesh: Mesh) -> Array:
    lineup, held_out = trial.lineup, trial.held_out
    # Simpson's rule on each interval, whose left end stands for the limit from the right.
    nodes = np.arange(0, mesh.nodes.size - 1, 2) + np.arange(3)[:, None]
    x = mesh.nodes[nodes]
    rule = (np.array([[1], [4], [1]]) / 6 * (x[2] - x[0])).ravel()
    x[0] = above(x[0])
    scores = np.empty(lineup.size)
    for column, reference in enumerate(lineup.references):
        g, u = np.exp(mesh.log_pdf[nodes.ravel(), column]), mesh.cdf[nodes.ravel(), column]
        g_held, u_held = reference.pdf(held_out.values), reference.cdf(held_out.values)
        for k in np.flatnonzero(lineup.which == column):
            f = np.nan_to_num(g * trial.weight(k, x.ravel(), u), posinf=0)
            f_held = g_held * trial.weight(k, held_out.values, u_held)
            scores[k] = (rule * f) @ f - 2 * (held_out.counts @ f_held) / held_out.total
    return scores
