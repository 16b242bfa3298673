"""The criteria by name, behind one interface."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pmhist.density.scoreboard import Scoreboard
from pmhist.selection.contest import SelectionProblem, Verdict
from pmhist.selection.kl import kl
from pmhist.selection.l2 import l2
from pmhist.selection.yatracos import yatracos

CRITERIA: dict[str, Callable[[SelectionProblem], Verdict]] = {
    "yatracos": yatracos,
    "kl": kl,
    "l2": l2,
}


def check_criterion(criterion: str) -> None:
    """Refuse an unknown criterion before any work is done."""
    if criterion not in CRITERIA:
        raise ValueError(f"criterion must be one of {list(CRITERIA)}, not {criterion!r}.")


@np.errstate(all="ignore")
def judge(
    contest: SelectionProblem,
    criterion: str,
    names: Sequence[str],
    cells: Sequence[Any],
    set_aside: Sequence[tuple[str, str]] = (),
) -> Scoreboard:
    """Run a contest among candidates with these names and cells."""
    verdict = CRITERIA[criterion](contest)
    return Scoreboard(
        criterion,
        tuple(names),
        tuple(cells),
        verdict.winner,
        verdict.score,
        verdict.scores,
        rows=contest.rows.total,
        holdout=float(contest.held_out[0].sum()) if verdict.holds_out else 0.0,
        splits=len(contest.held_out),
        set_aside=tuple(set_aside),
    )
