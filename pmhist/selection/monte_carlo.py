"""The criteria for several columns, with integrals by seeded quasi-Monte Carlo."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from pmhist.laws.joint.noise import SobolNoise
from pmhist.laws.joint.reweighted import ReweightedJoint
from pmhist.laws.joint.special import log_sum
from pmhist.numerics.arrays import Array
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.mesh import TIE
from pmhist.selection.problem import Candidate, Scores, SelectionProblem, Split

# Independently shifted sequences, whose disagreement gives the standard error.
REPLICATES = 8


@dataclass(frozen=True)
class ImportanceSample:
    """The log-densities of one split's candidates, at integration nodes and at held-out rows.

    ``at_nodes`` has shape (candidate, replicate, node). ``masses`` holds the probability that each
    candidate gives each node, and adds up to one in each replicate.
    """

    at_nodes: Array
    masses: Array
    at_held_out: Array
    held_out_shares: Array

    @classmethod
    def of(cls, split: Split, nodes: int, rng: np.random.Generator) -> Self:
        """Draw evenly from the first, a middle and the last candidate on each reference."""
        laws, held = list(split.laws()), split.held_out
        groups = [list(group) for _, group in groupby(range(len(laws)), split.fitted.__getitem__)]
        proposals = sorted({k for g in groups for k in (g[0], g[len(g) // 2], g[-1])})
        each = 2 ** max(int(np.log2(nodes / REPLICATES / len(proposals))), 4)
        draws = [laws[k].draw(SobolNoise(each, rng, REPLICATES), np) for k in proposals]
        points = np.dstack([d.reshape(-1, REPLICATES, each) for d in draws])
        at_nodes = np.stack([law.logpdf(points.reshape(law.dim, -1)) for law in laws])
        masses = np.nan_to_num(np.exp(at_nodes - log_sum(at_nodes[proposals], np)))
        shape = len(laws), REPLICATES, -1
        masses = masses.reshape(shape) / masses.reshape(shape).sum(axis=2, keepdims=True)
        at_held_out = np.stack([law.logpdf(held.values.T) for law in laws])
        return cls(at_nodes.reshape(shape), masses, at_held_out, held.counts / held.total)

    def discrepancies(self) -> tuple[Array, Array]:
        """Each candidate's largest error on a set ``{f_i > f_j}``, and its standard error."""
        count = len(self.masses)
        logs = self.at_nodes.reshape(count, -1)
        masses = (self.masses.reshape(count, -1) / REPLICATES).astype(np.float32)
        scores, worst = np.zeros(count), np.zeros((2, count), int)
        for i in range(count):
            integrals = masses @ (logs[i] - TIE > logs).astype(np.float32).T
            shares = (self.at_held_out[i] - TIE > self.at_held_out) @ self.held_out_shares
            errors = np.abs(integrals - shares)
            larger = errors.max(axis=1) > scores
            scores[larger] = errors.max(axis=1)[larger]
            worst[0, larger], worst[1, larger] = i, errors.argmax(axis=1)[larger]
        inside = self.at_nodes[worst[0]] - TIE > self.at_nodes[worst[1]]
        return scores, _standard_error((self.masses * inside).sum(axis=2))

    def squared_errors(self) -> tuple[Array, Array]:
        """``integral(f**2) - 2 * mean(f(held-out rows))``, and its standard error."""
        squares = (self.masses * np.exp(self.at_nodes)).sum(axis=2)
        scores = squares.mean(axis=1) - 2 * np.exp(self.at_held_out) @ self.held_out_shares
        return scores, _standard_error(squares)


def mean_over_splits(
    problem: SelectionProblem, score: Callable[[ImportanceSample], tuple[Array, Array]]
) -> Scores:
    """Each candidate's mean score, and its error of integration."""
    count, rng = len(problem.candidates), np.random.default_rng(problem.rng)
    # The work grows with the cube of the candidates, so many of them get fewer nodes.
    nodes = 2**16 if count <= 50 else 2**15 if count <= 120 else 2**13
    nodes = min(nodes, 2**11 * count) if problem.rough else nodes
    results = [score(ImportanceSample.of(split, nodes, rng)) for split in problem.splits()]
    scores, errors = np.transpose(results, (1, 0, 2))
    return Scores(scores.mean(axis=0), np.linalg.norm(errors, axis=0) / len(results))


def leave_one_out(candidate: Candidate, rows: ValueCounts, smooth: bool) -> float:
    """The mean of ``-log f(x_i)`` on a fixed reference, with row ``i`` taken out of the counts."""
    law, x = candidate.tally(rows, smooth).law, rows.values.T
    logs = law.leave_one_out(x, rows.counts) if isinstance(law, ReweightedJoint) else law.logpdf(x)
    return -float(rows.counts @ logs) / rows.total


def _standard_error(replicates: Array) -> Array:
    return replicates.std(axis=1, ddof=1) / np.sqrt(REPLICATES)
