"""The Yatracos criterion on the line, which scores in full only the candidates that may win."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from pmhist.numerics.arrays import Array, Indices
from pmhist.selection.candidate_set import CandidateSet
from pmhist.selection.mesh import build_mesh
from pmhist.selection.problem import Scores, SelectionProblem
from pmhist.selection.sweep import Sweep

type Judge = Callable[[Indices, Indices], tuple[Array, Indices]]

_BATCH, _FIRST_BATCH = 32, 3
_MOST_SUMS = 2**25
# While a sweep's sums fit in the processor's cache, judging more candidates costs little extra.
_CACHED_SUMS = 2**21


def least_discrepancy(problem: SelectionProblem) -> Scores:
    """Minimise the mean over the splits of ``sup |integral of f over A - held-out share of A|``.

    The sets between any few candidates give a lower bound on every score. Candidates are scored in
    full in the order of their bounds, until no bound is below the best score.
    """
    judge = partial(_mean_discrepancies, list(_sweeps(problem)))
    everyone = np.arange(len(problem.candidates))
    if everyone.size <= 2 * _BATCH:
        return Scores(judge(everyone, everyone)[0])
    scores, bounds = np.full(everyone.size, np.inf), np.zeros(everyone.size)
    formers, rivals = np.linspace(0, everyone.size - 1, _BATCH // 2, dtype=np.intp), everyone
    lanes = _lanes(everyone.size, _FIRST_BATCH, _CACHED_SUMS)
    while rivals.size:
        if rivals.size > lanes:
            bounds[rivals] = np.maximum(bounds[rivals], judge(formers, rivals)[0])
            rivals = rivals[np.argsort(bounds[rivals], kind="stable")]
            rivals = rivals[bounds[rivals] <= scores.min()]
        batch = np.sort(rivals[:lanes])
        if batch.size:
            # The sets that are worst for these candidates tend to be bad for the others too.
            scores[batch], formers = judge(everyone, batch)
        rivals = np.flatnonzero(np.isinf(scores) & (bounds <= scores.min()))
        lanes = _lanes(everyone.size, min(2 * lanes, _BATCH))
    return Scores(scores, complete=partial(_all_scores, judge, everyone))


def _sweeps(problem: SelectionProblem) -> Iterator[Sweep]:
    """One for each split. Splits with the same references share their mesh and their counting."""
    for candidates, splits, heights in CandidateSet.for_splits(problem):
        mesh = build_mesh(candidates, splits[0].training.values, problem.rough)
        for split, own in zip(splits, heights, strict=True):
            yield Sweep(candidates, mesh, candidates.table(own), split.held_out)


def _lanes(formers: int, wanted: int, sums: int = _MOST_SUMS) -> int:
    """How many candidates one sweep can judge in bounded memory."""
    return max(min(sums // formers**2, wanted), 1)


@np.errstate(all="ignore")
def _mean_discrepancies(
    sweeps: list[Sweep], formers: Indices, judged: Indices
) -> tuple[Array, Indices]:
    """The mean over the splits, and the candidates that most often form the worst sets."""
    scores, pairs = zip(*(sweep.discrepancies(formers, judged) for sweep in sweeps), strict=True)
    witnesses, times = np.unique(pairs, return_counts=True)
    return np.mean(scores, axis=0), np.sort(witnesses[np.argsort(-times)[: 3 * _BATCH]])


def _all_scores(judge: Judge, everyone: Indices) -> Array:
    step = _lanes(everyone.size, 128)
    batches = (everyone[start : start + step] for start in range(0, everyone.size, step))
    return np.concatenate([judge(everyone, batch)[0] for batch in batches])
