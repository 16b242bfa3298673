"""Rows that are known only to lie in a range."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pmhist.numerics.arrays import Array
from pmhist.sample.coerce import as_floats
from pmhist.sample.histograms import as_edges

type Closed = Literal["both", "left", "right"]


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Intervals:
    """Rows known only to lie between ``low`` and ``high``: brackets and censored data.

    A row with equal ends is exact. An infinite end marks left or right censoring.

    Parameters
    ----------
    low, high : array_like
        The ends of each row. A single value holds for all rows.
    closed : "both", "left" or "right"
        Which ends belong to a row that is not exact. It matters only for an outcome that has
        steps or a point mass. Unless this is "left", `fit` leaves out a censoring limit that is
        also the value of exact rows.

    Examples
    --------
    >>> import numpy as np, pmhist
    >>> pmhist.Intervals([1.5, 2, -np.inf, 4], [1.5, 3, 0.5, np.inf])
    Intervals(4 rows: 1 exact, 1 left-censored, 1 right-censored, 1 bracketed)
    """

    low: Array
    high: Array
    closed: Closed

    def __init__(self, low: ArrayLike, high: ArrayLike, closed: Closed = "both") -> None:
        low, high = _paired(_column(low, "low"), _column(high, "high"), "low", "high")
        if closed not in ("both", "left", "right"):
            raise ValueError(f'closed must be "both", "left" or "right", not {closed!r}.')
        if count := np.count_nonzero(low > high):
            raise ValueError(
                f"{count:,} interval(s) are reversed, first in row {np.argmax(low > high)}: low is "
                "above high. Swap the arguments, or correct those rows."
            )
        if count := np.count_nonzero((low == high) & np.isinf(low)):
            raise ValueError(
                f"{count:,} interval(s) are empty, with the same infinity at both ends. A censored "
                "row has its limit at one end."
            )
        for name, value in {"low": low, "high": high, "closed": closed}.items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_edges(cls, edges: ArrayLike) -> "Intervals":
        """The brackets between increasing edges. The outer edges may be infinite.

        Examples
        --------
        >>> Intervals.from_edges([0, 10, 25, np.inf])
        Intervals(3 rows: 1 right-censored, 2 bracketed)
        """
        edges = as_edges(_column(edges, "edges"))
        return cls(edges[:-1], edges[1:], "left")

    @classmethod
    def from_events(cls, time: ArrayLike, event: ArrayLike) -> "Intervals":
        """Survival data: ``event`` is true or 1 if it came at ``time``, and 0 if it came later.

        Examples
        --------
        >>> Intervals.from_events([5, 8, 12], [True, False, True])
        Intervals(3 rows: 2 exact, 1 right-censored)
        """
        flags = _column(_as_numbers(event), "event")
        time, flags = _paired(_column(time, "time"), flags, "time", "event")
        if not np.isin(flags, (0, 1)).all():
            raise ValueError(
                f"event must be 0 for a censored row and 1 for an event, but it holds "
                f"{np.unique(flags)[:5].tolist()}. Say which code is the event, as in status == 2."
            )
        return cls(time, np.where(flags, time, np.inf), "right")

    @property
    def is_exact(self) -> NDArray[np.bool_]:
        """Whether each row's value is known."""
        return self.low == self.high

    @property
    def includes(self) -> tuple[bool, bool]:
        """Whether the lower end belongs to a row that is not exact, and whether the upper does."""
        return self.closed != "right", self.closed != "left"

    def __len__(self) -> int:
        return self.low.size

    def __getitem__(self, rows: Any) -> "Intervals":
        return Intervals(self.low[rows], self.high[rows], self.closed)

    def __array__(self, *args: Any, **kwargs: Any) -> Array:
        raise TypeError(
            "Only pmhist.fit and pmhist.Learned take Intervals. Their ends are .low and .high."
        )

    def __repr__(self) -> str:
        kinds = np.select([self.is_exact, np.isinf(self.low), np.isinf(self.high)], [0, 1, 2], 3)
        names = "exact", "left-censored", "right-censored", "bracketed"
        counts = zip(np.bincount(kinds), names, strict=False)
        return f"Intervals({len(self):,} rows: {', '.join(f'{n:,} {k}' for n, k in counts if n)})"


def included_ends(ends: Array, closed: Closed, exact: Array) -> Any:
    """Whether each low and each high end belongs to its interval, beside these exact values.

    A row is censored only if it would not have been recorded, as for Kaplan and Meier. So a limit
    that exact rows have too is left out, unless the rows are closed on the left.
    """
    # Non-detects often start at zero, in place of minus infinity.
    is_limit = [np.isinf(ends[1]), ends[0] < exact.min(initial=np.inf)]
    is_taken = np.isin(ends, exact) & is_limit & (closed != "left")
    return ~is_taken & [[closed != "right"], [closed != "left"]]


def _as_numbers(event: Any) -> Any:
    """Booleans, nullable ones too, as 0 and 1. Anything else is left to be checked."""
    dtype = event.dtype if hasattr(event, "dtype") else np.asarray(event).dtype
    is_boolean = str(dtype).lower().startswith(("bool", "object"))
    return np.asanyarray(event) * 1 if is_boolean else event


def _column(values: Any, name: str) -> Array:
    if hasattr(type(values), "eval") and hasattr(values, "owner"):
        raise TypeError(
            f"{name} is a tensor, and Intervals takes arrays. Learned stores them as pm.Data named "
            "<name>_low and <name>_high, which pm.set_data can change."
        )
    column = as_floats(values, name)
    if column.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must be one column, not of shape {column.shape}.")
    if count := np.count_nonzero(np.isnan(column)):
        open_ends = ", or use -np.inf or np.inf for an open end" * (name not in ("time", "event"))
        raise ValueError(f"{name} has {count:,} missing value(s). Drop those rows{open_ends}.")
    return column[:, 0] if column.ndim == 2 else column


def _paired(first: Array, second: Array, *names: str) -> tuple[Array, Array]:
    """Read-only copies of equal length."""
    if first.ndim and second.ndim and first.size != second.size:
        raise ValueError(
            f"{names[0]} has {first.size:,} rows and {names[1]} {second.size:,}. Give both for "
            "each row."
        )
    if not (first.size and second.size):
        raise ValueError(f"There are no rows: {names[0]} or {names[1]} is empty.")
    pair = np.array(np.broadcast_arrays(first, second)).reshape(2, -1)
    pair.flags.writeable = False
    return pair[0], pair[1]
