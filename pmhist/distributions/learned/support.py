"""The values that a `Learned` outcome can take, and the link from them to the whole line."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

#: A value this many steps from a step is on it, which allows for single precision.
STEP_TOLERANCE = 0.01
#: With it, `bend` has a slope of one at zero.
BEND_RATE = np.log(2) / 1.5


@dataclass(frozen=True)
class Support:
    """From ``low`` to ``high``; with a ``step``, only on its multiples from ``origin``."""

    low: float = -np.inf
    high: float = np.inf
    step: float = 0.0
    origin: float = 0.0
    #: Whether the lower bound has a learned point mass, and whether the upper one has.
    inflated: tuple[bool, bool] = (False, False)

    @property
    def ends(self) -> list[tuple[int, float]]:
        """Each finite bound, after the direction that leads inside from it."""
        return [(side, end) for side, end in ((1, self.low), (-1, self.high)) if np.isfinite(end)]

    @property
    def point_masses(self) -> dict[str, float]:
        """The bounds that have a learned one, by name."""
        ends = zip(("low", "high"), (self.low, self.high), self.inflated, strict=True)
        return {name: end for name, end, is_inflated in ends if is_inflated}

    @property
    def open_side(self) -> int:
        """With one bound, the direction in which there is none. Otherwise zero."""
        return sum(side for side, _ in self.ends)

    @property
    def is_whole(self) -> bool:
        """Whether every value is an integer."""
        return self.step > 0 and self.step % 1 == self.origin % 1 == 0

    def distances(self, y: Any) -> list[Any]:
        """How far inside each finite bound ``y`` lies."""
        return [side * (y - end) for side, end in self.ends]

    def link(self, distances: list[Any], xp: ModuleType) -> Any:
        """The logit between two bounds, and the logarithm of the distance from one."""
        return sum(
            side * xp.log(each) for (side, _), each in zip(self.ends, distances, strict=True)
        )

    def unlink(self, u: Any, xp: ModuleType) -> Any:
        """The inverse of `link`. Rounding never puts it on a bound."""
        if side := self.open_side:
            y = self.ends[0][1] + side * xp.exp(side * u)
        else:
            y = self.low + (self.high - self.low) * xp.exp(-softplus(-u, xp))
        for side, end in self.ends:
            nearest = end + side * rounding_error(end, y.dtype)
            y = xp.maximum(y, nearest) if side > 0 else xp.minimum(y, nearest)
        return y

    def bend(self, v: Any, xp: ModuleType) -> Any:
        """Where no bound limits the outcome, make it grow as the cube of ``v``.

        Under an exponential, the heavy tails of the errors would leave no mean. The cube also
        suits a gamma's skew (Wilson and Hilferty, 1931).
        """
        if not (side := self.open_side):
            return v
        return 3 * side * xp.log(softplus(xp.maximum(side * BEND_RATE * v, -600), xp) / np.log(2))

    def unbend(self, u: Any, xp: ModuleType) -> tuple[Any, Any]:
        """The inverse of `bend`, and the logarithm of its slope."""
        if not (side := self.open_side):
            return u, 0
        root = np.log(2) * xp.exp(side * u / 3)
        log_share = xp.log(-xp.expm1(-root))
        return side * (root + log_share) / BEND_RATE, side * u / 3 - log_share - np.log(2)

    def step_index(self, y: Any, xp: ModuleType) -> Any:
        """The number of the last step at or below ``y``, counted from the origin."""
        return xp.floor((y - self.origin) / self.step + STEP_TOLERANCE)

    def nearest_step(self, y: Any, xp: ModuleType) -> Any:
        return self.origin + self.step * xp.round((y - self.origin) / self.step)

    def is_on(self, y: Any, end: float) -> Any:
        """Whether ``y`` lies on a bound."""
        return abs(y - end) <= STEP_TOLERANCE * self.step

    def half_open(self, low: Any, high: Any, includes: tuple[bool, bool], xp: ModuleType) -> Any:
        """The ends of a range, restated so that it lacks the lower and has the upper."""
        low = self.just_below(low, xp) if includes[0] else low
        return low, high if includes[1] else self.just_below(high, xp)

    def just_below(self, y: Any, xp: ModuleType) -> Any:
        """A value whose cdf is the chance of an outcome strictly below ``y``."""
        if self.step:
            return y - 2 * STEP_TOLERANCE * self.step
        return xp.where(abs(y) < np.inf, y - rounding_error(y, y.dtype), y)


def rounding_error(x: Any, dtype: Any) -> Any:
    """A distance that moves ``x`` by a float or two."""
    return abs(x) * np.finfo(dtype).eps + np.finfo(dtype).tiny


def softplus(x: Any, xp: ModuleType) -> Any:
    """``log(1 + exp(x))``, from operations that are quick when interpreted too."""
    return (x + abs(x)) / 2 + xp.log1p(xp.exp(-abs(x)))
