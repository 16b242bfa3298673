"""The three criteria. One column or several differ only in how they are integrated."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from pmhist.density.scoreboard import Scoreboard
from pmhist.selection.candidate_set import CandidateSet
from pmhist.selection.monte_carlo import ImportanceSample, leave_one_out, mean_over_splits
from pmhist.selection.problem import Scores, SelectionProblem
from pmhist.selection.pruning import least_discrepancy
from pmhist.selection.splits import folds
from pmhist.selection.squared_error import squared_errors

type Criterion = Literal["yatracos", "kl", "l2"]

_FOLDS = 10


def yatracos(problem: SelectionProblem) -> Scores:
    """The largest error in probability on any set where one candidate tops another."""
    if problem.is_joint:
        return mean_over_splits(problem, ImportanceSample.discrepancies)
    return least_discrepancy(problem)


def l2(problem: SelectionProblem) -> Scores:
    """Samarov and Tsybakov's ``integral(f**2) - 2 * mean(f(held-out rows))``."""
    if problem.is_joint:
        return mean_over_splits(problem, ImportanceSample.squared_errors)
    return Scores(np.mean(list(squared_errors(problem)), axis=0))


def kl(problem: SelectionProblem) -> Scores:
    """Berlinet and Brunel's mean negative log-density of each row under the estimate without it.

    Modified histograms on fixed references leave one row out, in closed form. Candidates that
    must be refitted have no such form, so then all leave out a tenth of the rows at a time.
    """
    candidates, rows = problem.candidates, problem.rows
    if any(callable(candidate.source) for candidate in candidates):
        logs = [
            [split.held_out.counts @ law.logpdf(split.held_out.values.T) for law in split.laws()]
            for split in replace(problem, held_out=folds(rows, _FOLDS)).splits()
        ]
        return Scores(-np.sum(logs, axis=0) / rows.total)
    if problem.is_joint:
        return Scores(np.array([leave_one_out(c, rows, problem.smooth) for c in candidates]))
    _, references, cells = zip(*candidates, strict=True)
    return Scores(
        CandidateSet.of(references, cells, problem.smooth).leave_one_out(
            problem.dequantised or rows
        )
    )


CRITERIA: dict[str, Callable[[SelectionProblem], Scores]] = {
    criterion.__name__: criterion for criterion in (yatracos, kl, l2)
}


def check_criterion(criterion: str) -> None:
    """Refuse an unknown criterion before any work is done."""
    if criterion not in CRITERIA:
        raise ValueError(f"criterion must be one of {list(CRITERIA)}, not {criterion!r}.")


@np.errstate(all="ignore")
def judge(
    problem: SelectionProblem, criterion: str, set_aside: Sequence[tuple[str, str]] = ()
) -> Scoreboard:
    """Score the candidates; the first with the least score wins."""
    values, errors, complete = CRITERIA[criterion](problem)
    values = np.where(np.isnan(values), np.inf, values)
    winner = int(np.argmin(values))
    return Scoreboard(
        criterion,
        tuple(candidate.name for candidate in problem.candidates),
        tuple(candidate.cells for candidate in problem.candidates),
        winner,
        float(values[winner]),
        complete or values,
        rows=problem.rows.total,
        holdout=0.0 if criterion == "kl" else float(problem.held_out[0].sum()),
        splits=len(problem.held_out),
        set_aside=tuple(set_aside),
        error=0.0 if errors is None else float(errors[winner]),
    )
