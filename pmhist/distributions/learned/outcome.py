"""The law of a `Learned` outcome in each row: an `ErrorLaw` that is placed, bounded and rounded.

Like it, these are written once for NumPy and PyTensor. Each has one method for all probabilities:
``log_mass(points, signs)`` is the logarithm of the sum of ``signs * cdf(points)`` along their first
axis, for signs that sum to zero. Points may be infinite.
"""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss

from pmhist.distributions.learned import centring
from pmhist.distributions.learned.kernels.bend import unbend
from pmhist.distributions.learned.kernels.op import (
    error_logp,
    error_mass,
    error_quantile,
    mean_offset,
)
from pmhist.distributions.learned.law import ErrorLaw
from pmhist.distributions.learned.support import STEP_TOLERANCE, Support, softplus

#: ``"mean"``, the level of a quantile, or None for no centring.
type Center = str | float | None

# Four shifts keep the mean to about 1% of its distance from a bound, if the outcome before rounding
# has at least this mean distance and this standard deviation, both in steps.
_SHIFTS, _LEAST_MEAN, _LEAST_SPREAD = 4, 0.5, 0.15


@dataclass(frozen=True)
class Shifted:
    """``loc + scale * exp(spread) * (z - c)``, where ``c`` is the ``center`` of ``z``."""

    errors: ErrorLaw
    center: Center
    spread: Any
    loc: Any
    scale: Any

    @property
    def xp(self) -> ModuleType:
        return self.errors.xp

    def logp(self, y: Any) -> Any:
        error, is_mean = (y - self.loc) / self.scale, self.center == "mean"
        if isinstance(self.center, float):
            error = error + self.xp.exp(self.spread) * self._shift
        logp = error_logp(self.errors, error, self.spread, centred=is_mean)
        return logp - self.xp.log(self.scale)

    def log_mass(self, points: Any, signs: Any) -> Any:
        is_finite = abs(points) < np.inf
        z = (self.xp.where(is_finite, points, 1) - self.loc) / self._size + self._shift
        return error_mass(self.errors, self.xp.where(is_finite, z, points), signs)

    def ppf(self, q: Any) -> Any:
        return self.loc + self._size * (error_quantile(self.errors, q) - self._shift)

    def mean(self) -> Any:
        return self.loc + self._size * (self.errors.mean() - self._shift)

    @property
    def _size(self) -> Any:
        return self.scale * self.xp.exp(self.spread)

    @cached_property
    def _shift(self) -> Any:
        if self.center is None:
            return 0
        return (
            self.errors.mean()
            if self.center == "mean"
            else error_quantile(self.errors, self.center)
        )


@dataclass(frozen=True)
class Bounded:
    """``link(y) = offset + bend(size * z)``, or else ``y`` lies on a bound.

    The offset is such that ``loc`` is the ``center`` of ``y``, point masses included. ``odds`` has
    the log odds of one at the lower bound and at the upper. Between two bounds they are the chances
    of ``1 - loc`` and of ``loc`` going to the bound, so that every ``loc`` can be the mean.
    """

    errors: ErrorLaw
    center: Center
    spread: Any
    loc: Any
    scale: Any
    support: Support
    odds: tuple[Any, Any]

    @property
    def xp(self) -> ModuleType:
        return self.errors.xp

    def logp(self, y: Any) -> Any:
        xp, (is_inside, distances) = self.xp, self._distances(y)
        v, log_slope = unbend(self.support, self.support.link(distances, xp) - self._offset, xp)
        logp = error_logp(self.errors, v, self._log_size, centred=False) + log_slope
        logp = logp + xp.log(sum(1 / each for each in distances)) + self._log_inside
        logp = xp.where(is_inside, logp, -np.inf * (1 + abs(xp.sign(y))))  # NaN stays NaN.
        for end, chance in self._point_masses:
            logp = xp.where(xp.equal(y, end), xp.log(chance), logp)
        return logp

    def log_mass(self, points: Any, signs: Any) -> Any:
        xp, (is_inside, distances) = self.xp, self._distances(points)
        v, _ = unbend(self.support, self.support.link(distances, xp) - self._offset, xp)
        beyond = xp.where(points > self.support.low, np.inf, -np.inf)
        z = xp.where(is_inside, v * xp.exp(-self._log_size), beyond)
        inside = error_mass(self.errors, z, signs) + self._log_inside
        if not self._point_masses:
            return inside
        # The signs cancel exactly, or leave at least the smallest of them.
        counted = (((points >= end) * signs).sum(axis=0) for end, _ in self._point_masses)
        pairs = zip(counted, self._point_masses, strict=True)
        ends = sum(xp.where(share > 1e-4, share, 0) * chance for share, (_, chance) in pairs)
        return xp.where(ends > 0, xp.log(xp.where(ends > 0, ends, 1) + xp.exp(inside)), inside)

    def ppf(self, q: Any) -> Any:
        xp, chances = self.xp, dict(self._point_masses)
        level = (q - chances.get(self.support.low, 0)) * xp.exp(-self._log_inside)
        is_inside = (level > 0) & (level < 1)
        v = xp.exp(self._log_size) * error_quantile(self.errors, xp.where(is_inside, level, 0.5))
        y = self.support.unlink(self._offset + self.support.bend(v, xp), xp)
        return xp.where(is_inside, y, xp.where(level > 0, self.support.high, self.support.low))

    def mean(self) -> Any:
        if self.center == "mean":
            return self.loc + 0 * self.spread
        size, side = self.xp.exp(self._log_size), self.support.open_side
        linked, _ = centring.linked_mean(self.errors.rule, self._offset, size, side, self.xp)
        return self.support.unlink(linked, self.xp)

    @cached_property
    def _margins(self) -> list[Any]:
        """From ``loc`` to each bound. A ``loc`` beyond one is folded back, with a pull inwards."""
        xp, least = self.xp, 1e-12 * min(self.support.high - self.support.low, 1)
        margins = self.support.distances(self.loc)
        return [xp.where(each > 0, each, least / (1 + abs(each))) for each in margins]

    @cached_property
    def _lifts(self) -> list[Any]:
        """For each bound, minus the logarithm of the share that its point mass leaves."""
        xp, step, lifts = self.xp, self.support.step, []
        for (side, _), margin in zip(self.support.ends, self._margins, strict=True):
            index, lift = int(side < 0), None
            if self.support.inflated[index]:
                lift = softplus(self.odds[index], xp)
            if step and self.center == "mean":
                # Rare counts are rarely anything, in place of always a small fraction of a step.
                own = 0 if lift is None else lift
                lift = own + softplus(4 * (xp.log(_LEAST_MEAN * step / margin) - own), xp) / 4
            lifts.append(lift)
        return lifts

    @cached_property
    def _point_masses(self) -> list[tuple[float, Any]]:
        """Each bound that has one, and its chance."""
        parts = zip(self.support.ends, self._lifts, self._shares, strict=True)
        return [
            (e, -self.xp.expm1(-lift) * share) for (_, e), lift, share in parts if lift is not None
        ]

    @cached_property
    def _shares(self) -> list[Any]:
        if self.support.open_side:
            return [1]
        return [each / sum(self._margins) for each in self._margins[::-1]]

    @cached_property
    def _log_inside(self) -> Any:
        if not self._point_masses:
            return 0.0
        parts = zip(self._shares, self._lifts, strict=True)
        kept = (share if lift is None else share * self.xp.exp(-lift) for share, lift in parts)
        return self.xp.log(sum(kept))

    @cached_property
    def _log_size(self) -> Any:
        xp, step = self.xp, self.support.step
        log_size = xp.log(self.scale) + self.spread
        if not step:
            return log_size
        least = sum(
            _LEAST_SPREAD**2 / ((each / step) ** 2 + _LEAST_MEAN**2) for each in self._margins
        )
        return xp.log(xp.exp(2 * log_size) + least) / 2

    @cached_property
    def _offset(self) -> Any:
        xp, support, size = self.xp, self.support, self.xp.exp(self._log_size)
        target = support.link(self._margins, xp)
        if self.center != "mean":
            return target - support.bend(size * error_quantile(self.errors, self.center), xp)
        for (side, _), lift in zip(support.ends, self._lifts, strict=True):
            target = target if lift is None else target + side * lift
        return mean_offset(self.errors, target, size, support.open_side)

    def _distances(self, y: Any) -> tuple[Any, list[Any]]:
        """Whether ``y`` is strictly inside, and distances that are safe to differentiate if not."""
        is_inside = (y > self.support.low) & (y < self.support.high)
        return is_inside, [self.xp.where(is_inside, d, 1.0) for d in self.support.distances(y)]


@dataclass(frozen=True)
class Rounded:
    """``exact`` recorded in steps.

    On the whole line each value goes to its nearest step. Near a bound that would move the mean, so
    there it goes to one of its two neighbours, with chances that keep the mean: stochastic
    rounding, as an average of shifted grids.
    """

    exact: Shifted | Bounded
    support: Support

    @property
    def xp(self) -> ModuleType:
        return self.exact.xp

    def logp(self, y: Any) -> Any:
        is_off = abs(y - self._at(self.support.step_index(y, self.xp))) > self._tolerance
        return self.xp.where(is_off, -np.inf, between(self, y - self.support.step, y))

    def log_mass(self, points: Any, signs: Any) -> Any:
        xp, index = self.xp, self.support.step_index(points, self.xp)
        nodes, weights = leggauss(_SHIFTS if self.support.ends else 1)
        shifted = [self._at(index + float(node + 1) / 2) for node in nodes]
        shares = [signs * float(weight) / 2 for weight in weights]
        return self.exact.log_mass(xp.concatenate(shifted), xp.concatenate(shares))

    def ppf(self, q: Any) -> Any:
        xp, support = self.xp, self.support
        index = xp.floor((self.exact.ppf(q) - support.origin) / support.step)
        is_short = between(self, -np.inf, self._at(index)) < xp.log(q)
        return xp.clip(self._at(index + is_short), support.low, support.high)

    def mean(self) -> Any:
        """That before rounding. On the whole line, rounding moves it if the spread is small."""
        return self.exact.mean()

    @property
    def _tolerance(self) -> float:
        return STEP_TOLERANCE * self.support.step

    def _at(self, index: Any) -> Any:
        return self.support.origin + self.support.step * index


type Outcome = Shifted | Bounded | Rounded


def between(law: Outcome, low: Any, high: Any, where: Any = 1) -> Any:
    """The log probability of ``low < y <= high``. Rows in which ``where`` is zero are skipped."""
    xp, exact = law.xp, law.exact if isinstance(law, Rounded) else law
    # The ends get an axis for each of the parameters', so that a new first one is theirs alone.
    parameters = exact.errors.tilts[..., 0], exact.spread, exact.loc, exact.scale
    ndim = max(getattr(each, "ndim", 0) for each in parameters)
    low, high, where = xp.broadcast_arrays(low, high, where + np.zeros([1] * ndim, "int8"))
    return law.log_mass(xp.stack([high, low]), xp.stack([where, -where]))
