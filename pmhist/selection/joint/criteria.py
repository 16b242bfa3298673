"""The three criteria in several dimensions, with integrals by seeded quasi-Monte Carlo."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.joint.noise import SobolNoise
from pmhist.laws.joint.special import log_sum
from pmhist.numerics.arrays import Array, Indices
from pmhist.selection.joint.candidates import Candidate
from pmhist.selection.mesh import TIE
from pmhist.selection.splits import random_order

# Independently shifted sequences, whose disagreement gives the standard error.
REPLICATES = 8
FOLDS = 10


@dataclass(frozen=True)
class Trial:
    """The candidates of one split at integration nodes and at the held-out points.

    ``at_nodes`` has shape (candidate, replicate, node). ``masses`` holds the probability that each
    candidate gives each node, and adds up to one in each replicate.
    """

    at_nodes: Array
    masses: Array
    at_held_out: Array
    held_out_shares: Array

    @classmethod
    def of(
        cls,
        laws: Sequence[JointLaw],
        proposals: Sequence[int],
        x: Array,
        weights: Array,
        nodes: int,
        rng: np.random.Generator,
    ) -> "Trial":
        """Integrate by importance sampling from the even mixture of the ``proposals``."""
        each = 2 ** max(int(np.log2(nodes / REPLICATES / len(proposals))), 4)
        draws = [laws[k].draw(SobolNoise(each, rng, REPLICATES), np) for k in proposals]
        points = np.dstack([d.reshape(len(x), REPLICATES, each) for d in draws]).reshape(len(x), -1)
        at_nodes = np.stack([law.logpdf(points) for law in laws])
        masses = np.nan_to_num(np.exp(at_nodes - log_sum(at_nodes[proposals], np)))
        shape = len(laws), REPLICATES, -1
        masses = masses.reshape(shape) / masses.reshape(shape).sum(axis=2, keepdims=True)
        at_held_out = np.stack([law.logpdf(x) for law in laws])
        return cls(at_nodes.reshape(shape), masses, at_held_out, weights / weights.sum())

    def yatracos(self) -> tuple[Array, Array]:
        """Each candidate's largest error on a set ``{f_i > f_j}``, and its standard error."""
        count = len(self.masses)
        logs, everyone = self.at_nodes.reshape(count, -1), np.arange(count)
        masses = (self.masses.reshape(count, -1) / REPLICATES).astype(np.float32)
        scores, worst = np.zeros(count), np.zeros((2, count), int)
        for i in everyone:
            integrals = masses @ (logs[i] - TIE > logs).astype(np.float32).T
            shares = (self.at_held_out[i] - TIE > self.at_held_out) @ self.held_out_shares
            errors = np.abs(integrals - shares)
            larger = errors.max(axis=1) > scores
            scores[larger] = errors.max(axis=1)[larger]
            worst[0, larger], worst[1, larger] = i, errors.argmax(axis=1)[larger]
        inside = self.at_nodes[worst[0]] - TIE > self.at_nodes[worst[1]]
        return scores, _standard_error((self.masses * inside).sum(axis=2))

    def l2(self) -> tuple[Array, Array]:
        """``integral(f**2) - 2 * mean(f(held-out points))``, and its standard error."""
        squares = (self.masses * np.exp(self.at_nodes)).sum(axis=2)
        scores = squares.mean(axis=1) - 2 * np.exp(self.at_held_out) @ self.held_out_shares
        return scores, _standard_error(squares)


def _standard_error(replicates: Array) -> Array:
    return replicates.std(axis=1, ddof=1) / np.sqrt(REPLICATES)


def _proposals(candidates: Sequence[Candidate]) -> list[int]:
    """Every estimator, and the first, a middle and the last partition of every reference."""
    groups: dict[str, list[int]] = {}
    for position, candidate in enumerate(candidates):
        groups.setdefault(candidate.name, []).append(position)
    return sorted({k for g in groups.values() for k in (g[0], g[len(g) // 2], g[-1])})


def _kl(candidates: Sequence[Candidate], x: Array, weights: Array) -> Array:
    """The mean negative log-density of points under estimates made without them."""
    if all(isinstance(candidate.source, FlowMixture) for candidate in candidates):
        return -np.array([c.leave_one_out(x, weights) for c in candidates]) / weights.sum()
    folds, total = random_order(x) % FOLDS, 0.0
    for held in (folds == fold for fold in np.unique(folds)):
        laws = (candidate.tally(x[:, ~held], weights[~held]).law for candidate in candidates)
        total += np.array([weights[held] @ law.logpdf(x[:, held]) for law in laws])
    return -np.asarray(total) / weights.sum()


@np.errstate(all="ignore")
def score(
    criterion: str,
    candidates: Sequence[Candidate],
    x: Array,
    weights: Array,
    held_out: Sequence[Indices],
    nodes: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Each candidate's mean score over the splits, and its error of integration."""
    if criterion == "kl":
        return _kl(candidates, x, weights), np.zeros(len(candidates))
    results = []
    for held in held_out:
        training = np.delete(x, held, axis=1), np.delete(weights, held)
        laws = [candidate.tally(*training).law for candidate in candidates]
        trial = Trial.of(laws, _proposals(candidates), x[:, held], weights[held], nodes, rng)
        results.append(trial.yatracos() if criterion == "yatracos" else trial.l2())
    scores, errors = np.transpose(results, (1, 0, 2))
    mean = np.nan_to_num(scores.mean(axis=0), nan=np.inf)
    return mean, np.linalg.norm(errors, axis=0) / len(held_out)
