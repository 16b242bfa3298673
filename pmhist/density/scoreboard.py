"""The scores of a selection's candidates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from pmhist.numerics.arrays import Array

#: A number of cells, or one for each axis.
type Cells = int | tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Scoreboard:
    """The candidates and their scores; lower is better.

    ``scores`` may be a picklable function, because pruning finds the winner without most of them.
    ``cells`` is None for a candidate that is not a modified histogram.
    """

    record = "scoreboard"
    criterion: str
    names: tuple[str, ...]
    cells: tuple[Cells | None, ...]
    winner: int
    score: float
    scores: Array | Callable[[], Array]
    rows: float
    holdout: float
    splits: int
    set_aside: tuple[tuple[str, str], ...] = ()
    error: float = 0.0

    @cached_property
    def settled(self) -> "Scoreboard":
        """The same board with every score computed, which then needs no held-out rows."""
        return replace(self, scores=self.scores()) if callable(self.scores) else self

    @property
    def label(self) -> str:
        return f"chosen from {len(self.names)} by the {self.criterion} criterion"
