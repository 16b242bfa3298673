"""The record of a selection."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from pmhist.density.guarantee import Bound, additive_term, log_shatter_coefficient
from pmhist.density.scoreboard import Cells, Scoreboard

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class _Estimate(Protocol):
    @property
    def reference(self) -> Any: ...


@dataclass(frozen=True, eq=False, repr=False)
class Selection[D: _Estimate]:
    """What `select` or `fit` chose, and from what.

    Attributes
    ----------
    density : Density
        The selected estimate.

    Examples
    --------
    >>> import numpy as np, pmhist
    >>> from scipy import stats
    >>> sample = np.random.default_rng(0).exponential(size=500)
    >>> references = {"normal": stats.norm(), "exponential": stats.expon()}
    >>> selection = pmhist.select(sample, references=references, cells=range(2, 6))
    >>> selection.name
    'exponential'
    >>> list(selection.table.columns)
    ['reference', 'cells', 'score']
    """

    density: D
    scoreboard: Scoreboard

    @property
    def reference(self) -> D | Any:
        """The winning reference, which `modified_histogram` accepts; None if it has none."""
        return self.density.reference

    @property
    def name(self) -> str:
        """The name that the winning reference or estimator has in `table`."""
        return self.scoreboard.names[self.scoreboard.winner]

    @property
    def cells(self) -> Cells | None:
        """The winning number of cells; None when one of the ``estimators`` won."""
        return self.scoreboard.cells[self.scoreboard.winner]

    @property
    def score(self) -> float:
        """The winner's score, averaged over the splits."""
        return self.scoreboard.score

    @property
    def error(self) -> float:
        """The standard error of the score from quasi-Monte Carlo; zero where none was used."""
        return self.scoreboard.error

    @property
    def set_aside(self) -> dict[str, str]:
        """The references that could not take part, each with the reason."""
        return dict(self.scoreboard.set_aside)

    @property
    def table(self) -> "pd.DataFrame":
        """Every candidate's reference, cells and score, computed on first use."""
        import pandas as pd

        board = self.scoreboard.settled
        gaps = None in board.cells and not any(isinstance(c, tuple) for c in board.cells)
        cells = pd.Series(board.cells, dtype="Int64" if gaps else None)
        return pd.DataFrame({"reference": board.names, "cells": cells, "score": board.scores})

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the score against cells for each reference, mark the winner, return the axes."""
        from pmhist.density.plot import plot_scores

        return plot_scores(self.scoreboard.settled, ax=ax)

    def bound(
        self,
        family: Literal["exponential", "series", "multinormal"] | None = None,
        terms: int | None = None,
    ) -> Bound:
        """The additive term of the paper's inequality 2, as a float that explains itself.

        On one split, the expected L1 error of the Yatracos choice is at most three times the best
        candidate's, plus ``8 * sqrt(log(2 * S) / m) + 3 / n``. No L1 error exceeds 2, so a larger
        term promises nothing.

        Parameters
        ----------
        family : {"exponential", "series", "multinormal"}, optional
            By default ``S`` counts the Yatracos sets of the candidates at hand. Name a family for
            theorem 2.1's bound over all its members and all partitions up to the largest tried.
        terms : int, optional
            The family's number of sufficient statistics or basis functions; for "multinormal",
            the dimension.
        """
        board = self.scoreboard
        if not board.holdout:
            raise ValueError(
                f"The {board.criterion!r} criterion held out no rows, so inequality 2 does not "
                "apply. Select with criterion='yatracos'."
            )
        log_sets = log_shatter_coefficient(board.cells, board.rows, board.holdout, family, terms)
        covered = board.criterion == "yatracos" and board.splits == 1
        return Bound(additive_term(log_sets, board.rows, board.holdout), covered)

    def __repr__(self) -> str:
        cells = "" if self.cells is None else f", {self.cells} cell{'s' * (self.cells != 1)}"
        aside = "".join(f"\n  set aside {name}: {why}" for name, why in self.set_aside.items())
        score = f"score {self.score:.4g}"
        return f"<Selection: {self.name}{cells}; {score}; {self.scoreboard.label}{aside}>"
