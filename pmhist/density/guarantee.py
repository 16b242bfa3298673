"""The error bounds of Berlinet, Biau and Rouviere (2005)."""

import math
from typing import Any

import numpy as np

from pmhist.sample.arguments import as_count


class Bound(float):
    """The additive term of the L1 guarantee, which says in words what it promises.

    Examples
    --------
    >>> Bound(2.5)
    Additive term 2.5: no L1 error exceeds 2, so this promises nothing.
    >>> Bound(2.5).vacuous, float(Bound(2.5))
    (True, 2.5)
    """

    covered: bool

    def __new__(cls, value: float, covered: bool = True) -> "Bound":
        """``covered`` is whether the theorem is about the selection that was made."""
        bound = super().__new__(cls, value)
        bound.covered = covered
        return bound

    @property
    def vacuous(self) -> bool:
        """Whether the term exceeds the largest L1 distance that two densities can have."""
        return self >= 2

    def __repr__(self) -> str:
        meaning = (
            "no L1 error exceeds 2, so this promises nothing."
            if self.vacuous
            else "the expected L1 error is at most three times the best candidate's, plus this."
        )
        scope = (
            "" if self.covered else " It is proved for the Yatracos criterion on one split only."
        )
        return f"Additive term {float(self):.3g}: {meaning}{scope}"


def additive_term(log_sets: float, rows: float, holdout: float) -> float:
    """The last two terms of inequality 2, given the log of the shatter coefficient."""
    return 8 * math.sqrt((math.log(2) + log_sets) / holdout) + 3 / rows


def log_shatter_coefficient(
    cells: tuple[Any, ...], rows: float, holdout: float, family: str | None, terms: int | None
) -> float:
    """A bound on ``log S(m)`` for candidates with these ``cells``, or for a whole family."""
    if family is None:
        # One set for each ordered pair, and the empty set of a candidate against itself.
        return math.log(len(cells) * (len(cells) - 1) + 1)
    k = as_count(terms, "terms", 10**6)
    exponents = {"exponential": k + 2, "series": 2 * k, "multinormal": k * (k + 3) / 2 + 2}
    if family not in exponents:
        raise ValueError(f"family must be one of {list(exponents)}, not {family!r}.")
    pairs = holdout * (rows - holdout)
    if family == "multinormal":
        log_cell_sets = 2 * k * (k + 1) * math.log(pairs + 1)
    else:
        log_cell_sets = math.log(pairs * (pairs + 1) / 2 + 1)
    most_cells = max(np.prod(count or 1, dtype=np.float64) for count in cells)
    return exponents[family] * math.log(holdout + 1) + 4 * most_cells * log_cell_sets
