"""What every criterion is given, and what it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pmhist.numerics.arrays import Array
from pmhist.sample.value_counts import ValueCounts
from pmhist.selection.lineup import CandidateSet, Trial
from pmhist.selection.mesh import Mesh, build_mesh

EXACT = 1e-7


@dataclass(frozen=True, eq=False)
class SelectionProblem:
    """Candidates and the rows to judge them on.

    Parameters
    ----------
    lineup : CandidateSet, or a function from training rows to one
        A function refits references or estimators on each split.
    rows : ValueCounts
        All the rows.
    held_out : sequence of arrays
        For each split, how many of the rows at each value are held out.
    tolerance : float or None
        The precision of the integrals; see `build_mesh`.
    """

    lineup: CandidateSet | Callable[[ValueCounts], CandidateSet]
    rows: ValueCounts
    held_out: Sequence[Array]
    tolerance: float | None = EXACT

    @cached_property
    def trials(self) -> tuple[Trial, ...]:
        """The candidates fitted on each split."""
        values = self.rows.values
        training = [np.maximum(self.rows.counts - held, 0) for held in self.held_out]
        if isinstance(self.lineup, CandidateSet):
            lineups, counts = [self.lineup] * len(training), self.lineup.counts(values, training)
        else:
            lineups = [self.lineup(ValueCounts(values, kept).occupied()) for kept in training]
            counts = [a.counts(values, [b])[0] for a, b in zip(lineups, training, strict=True)]
        return tuple(
            Trial(
                lineup, lineup.polynomials(found, kept.sum()), ValueCounts(values, held).occupied()
            )
            for lineup, found, kept, held in zip(
                lineups, counts, training, self.held_out, strict=True
            )
        )

    @cached_property
    def meshes(self) -> tuple[Mesh, ...]:
        """A mesh for each trial; trials with one lineup share theirs."""
        values = self.rows.values[np.sum(self.held_out, axis=0) > 0]
        lineups = dict.fromkeys(trial.lineup for trial in self.trials)
        built = {lineup: build_mesh(lineup, values, self.tolerance) for lineup in lineups}
        return tuple(built[trial.lineup] for trial in self.trials)


class Verdict(NamedTuple):
    """The first candidate with the least score. ``holds_out`` is whether the splits were used."""

    winner: int
    score: float
    scores: Array | Callable[[], Array]
    holds_out: bool = True

    @classmethod
    def of(cls, scores: Array, *, holds_out: bool = True) -> "Verdict":
        """The verdict when every score is known."""
        scores = np.where(np.isnan(scores), np.inf, scores)
        return cls(int(np.argmin(scores)), float(scores.min()), scores, holds_out)
