"""`Learned` rows that are known only to lie in a range."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.pytensorf import floatX
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.family import Family
from pmhist.distributions.learned.family import LearnedFamily
from pmhist.distributions.learned.outcome import between
from pmhist.numerics.arrays import Array
from pmhist.sample.intervals import Intervals


@dataclass(frozen=True, eq=False)
class IntervalCensored(Family):
    """``outcome``, in which a row whose ends differ has the probability of its interval.

    The ends come first among the parameters. Draws ignore them: they are of the outcome itself,
    for any number of rows.
    """

    outcome: LearnedFamily
    includes: tuple[bool, bool]
    name: str = "Learned"
    signature: str = f"(r),(r),{LearnedFamily.signature}"

    def logp(self, value: Tensor, *params: Tensor) -> Tensor:
        low, high, *own = params
        law, support, is_range = self.outcome.law(*own), self.outcome.support, low < high
        is_ordered = low <= high
        low, high = support.half_open(low, high, self.includes, pt)
        if support.step:
            # An exact row is a range too, so one pass serves both.
            low, high = (
                pt.where(is_range, low, value - support.step),
                pt.where(is_range, high, value),
            )
            logp = between(law, low, high)
        else:
            logp = pt.where(is_range, between(law, low, high, is_range), law.logp(value))
        return check_parameters(self.outcome.checked(logp, own), is_ordered, msg="low <= high")

    def draw(self, rng: Variable, size: Tensor, *params: Tensor) -> tuple[Variable, Tensor]:
        return self.outcome.draw(rng, size, *params[2:])

    def support_point(self, *params: Tensor) -> Tensor:
        return self.outcome.support_point(*params[2:])

    @property
    def is_whole(self) -> bool:
        return self.outcome.is_whole

    @property
    def has_separate_peaks(self) -> bool:
        return True

    def stand_in(self, freedom: float) -> Family:
        outcome: Any = self.outcome.stand_in(freedom)
        return replace(self, outcome=outcome)


@dataclass(frozen=True, eq=False)
class IntervalData:
    """Intervals as a model's data: their ends, and whether each end belongs to its row."""

    rows: Intervals
    low: Tensor
    high: Tensor
    closed: Tensor

    @classmethod
    def of(cls, rows: Intervals, prefix: str) -> "IntervalData":
        arrays = as_arrays(rows, prefix).items()
        return cls(rows, *(pytensor.shared(floatX(values), name) for name, values in arrays))

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.low, self.high, self.closed


def as_arrays(rows: Intervals, prefix: str) -> dict[str, Array]:
    """What a trace keeps of intervals."""
    closed = np.array(rows.includes, float)
    return {f"{prefix}_low": rows.low, f"{prefix}_high": rows.high, f"{prefix}_closed": closed}


def from_arrays(arrays: Any, prefix: str) -> Intervals:
    """The inverse of `as_arrays`."""
    low, high, closed = (np.asarray(arrays[f"{prefix}_{key}"]) for key in ("low", "high", "closed"))
    return Intervals(low, high, "both" if closed.all() else "left" if closed[0] else "right")


def recorded(low: Any, high: Any, xp: Any) -> Any:
    """One number for each row: its value, its finite end, or the middle of its bracket."""
    has_low, has_high = abs(low) < np.inf, abs(high) < np.inf
    total = xp.where(has_low, low, 0) + xp.where(has_high, high, 0)
    return xp.where(has_low & has_high, total / 2, total)
