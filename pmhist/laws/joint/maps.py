"""Invertible maps that carry data towards a normal mixture.

Each has ``forward(x, xp)``, which also gives the log of its Jacobian determinant, and
``backward(y, xp)``.
"""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from pmhist.laws.joint.rational import Splines
from pmhist.laws.joint.special import ndtr, ndtri, replace_rows
from pmhist.numerics.arrays import Array, Indices


@dataclass(frozen=True, eq=False)
class Standardise:
    """Remove each coordinate's units."""

    record = "standardise"
    center: Array
    scale: Array
    label: ClassVar[str] = ""

    def forward(self, x: Any, xp: ModuleType) -> tuple[Any, Any]:
        return (x - self.center[:, None]) / self.scale[:, None], -np.log(self.scale).sum()

    def backward(self, y: Any, xp: ModuleType) -> Any:
        return self.center[:, None] + self.scale[:, None] * y


@dataclass(frozen=True, eq=False)
class ToUnconstrained:
    """Send bounded coordinates to the whole line, by a log (one bound) or a probit (two)."""

    record = "unbound"
    low: Array
    high: Array
    label: ClassVar[str] = "bounds"

    @cached_property
    def rows(self) -> Indices:
        return np.flatnonzero(np.isfinite(self.low) | np.isfinite(self.high))

    @cached_property
    def _intervals(self) -> tuple[Indices, Array, Array]:
        """The coordinates with two bounds, their lower bounds and their spans."""
        rows = np.flatnonzero(np.isfinite(self.high - self.low))
        return rows, self.low[rows, None], (self.high - self.low)[rows, None]

    @cached_property
    def _rays(self) -> tuple[Indices, Array, Array]:
        """The coordinates with one bound, that bound, and the direction away from it."""
        rows = np.flatnonzero(np.isfinite(self.low) != np.isfinite(self.high))
        up = np.isfinite(self.low[rows, None])
        return rows, np.where(up, self.low[rows, None], self.high[rows, None]), 2.0 * up - 1

    def forward(self, x: Any, xp: ModuleType) -> tuple[Any, Any]:
        rows, low, span = self._intervals
        images = ndtri(xp.clip((x[rows] - low) / span, 1e-16, 1 - 1e-16), xp)
        y = replace_rows(x, rows, images, len(self.low), xp)
        rows, bound, sign = self._rays
        images = sign * xp.log(xp.maximum(sign * (x[rows] - bound), 1e-300))
        y = replace_rows(y, rows, images, len(self.low), xp)
        outside = ((x < self.low[:, None]) | (x > self.high[:, None])).any(axis=0)
        return y, xp.where(outside, -np.inf, self.log_slope(y))

    def log_slope(self, y: Any) -> Any:
        """The log-Jacobian of `forward` at the points that it carries to ``y``."""
        (pairs, _, span), (rays, _, sign) = self._intervals, self._rays
        probits = 0.5 * y[pairs] ** 2 + np.log(np.sqrt(2 * np.pi) / span)
        return probits.sum(axis=0) - (sign * y[rays]).sum(axis=0)

    def backward(self, y: Any, xp: ModuleType) -> Any:
        rows, low, span = self._intervals
        images = xp.minimum(low + span * ndtr(y[rows], xp), self.high[rows, None])
        x = replace_rows(y, rows, images, len(self.low), xp)
        rows, bound, sign = self._rays
        return replace_rows(x, rows, bound + sign * xp.exp(sign * y[rows]), len(self.low), xp)


@dataclass(frozen=True, eq=False)
class RationalQuadraticSpline:
    """Monotone rational quadratic splines on some coordinates, linear beyond their end knots.

    ``knots[i]`` belongs to coordinate ``rows[i]``. Its three rows hold the knots' positions,
    their images, and the slopes there.
    """

    record = "warp"
    dim: int
    rows: Indices
    knots: tuple[Array, ...]
    label: str

    @cached_property
    def _splines(self) -> Splines:
        return Splines(self.knots)

    def forward(self, x: Any, xp: ModuleType) -> tuple[Any, Any]:
        y, slope = self._splines.forward(x[self.rows], xp)
        return replace_rows(x, self.rows, y, self.dim, xp), xp.log(slope).sum(axis=0)

    def backward(self, y: Any, xp: ModuleType) -> Any:
        return replace_rows(y, self.rows, self._splines.backward(y[self.rows], xp), self.dim, xp)


def monomials(x: Any, terms: Indices, xp: ModuleType) -> Any:
    """Products of three factors each: 0 stands for one, and ``j + 1`` for coordinate ``j``."""
    factors = xp.concatenate([xp.ones_like(x[:1]), x])
    return factors[terms[:, 0]] * factors[terms[:, 1]] * factors[terms[:, 2]]


@dataclass(frozen=True, eq=False)
class AutoregressiveMap:
    """Straighten curves and funnels: shift and scale each coordinate given earlier ones.

    ``y = (linear @ x - shift @ p) * exp(-log_scale @ p)``, where ``p`` holds a few monomials of
    ``x`` clipped to ``reach``. In some order of the coordinates the map is triangular, so
    ``passes`` substitutions invert it exactly.
    """

    record = "bend"
    linear: Array
    terms: Indices
    shift: Array
    log_scale: Array
    reach: Array
    passes: int

    @property
    def label(self) -> str:
        return "bends" if len(self.terms) > 1 else ""

    def _shift_and_log_scale(self, x: Any, xp: ModuleType) -> tuple[Any, Any]:
        p = monomials(xp.clip(x, self.reach[0, :, None], self.reach[1, :, None]), self.terms, xp)
        return xp.dot(self.shift, p), xp.clip(xp.dot(self.log_scale, p), -30.0, 30.0)

    def forward(self, x: Any, xp: ModuleType) -> tuple[Any, Any]:
        shift, log_scale = self._shift_and_log_scale(x, xp)
        return (xp.dot(self.linear, x) - shift) * xp.exp(-log_scale), -log_scale.sum(axis=0)

    def backward(self, y: Any, xp: ModuleType) -> Any:
        inverse, x = np.linalg.inv(self.linear), y
        for _ in range(self.passes):
            shift, log_scale = self._shift_and_log_scale(x, xp)
            x = xp.dot(inverse, y * xp.exp(log_scale) + shift)
        return x


type Map = Standardise | ToUnconstrained | RationalQuadraticSpline | AutoregressiveMap


def through(maps: tuple[Map, ...], x: Any, xp: ModuleType) -> tuple[Any, Any]:
    """Apply maps in turn, adding up their log-Jacobians."""
    total = 0.0
    for step in maps:
        x, log_jacobian = step.forward(x, xp)
        total = total + log_jacobian
    return x, total


def back_through(maps: tuple[Map, ...], y: Any, xp: ModuleType) -> Any:
    """Undo maps, last first."""
    for step in reversed(maps):
        y = step.backward(y, xp)
    return y
