"""The multivariate reference: a chain of invertible maps, then an elliptical mixture."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import lgamma
from types import ModuleType
from typing import Any

import numpy as np

from pmhist.laws.joint import kernels
from pmhist.laws.joint.kernels import plain
from pmhist.laws.joint.law import JointLaw, blocks
from pmhist.laws.joint.maps import Map, ToUnconstrained, back_through, through
from pmhist.laws.joint.noise import Noise, RandomNoise
from pmhist.laws.joint.special import (
    choose,
    log_sum,
    ndtr,
    ndtri,
    squared_lengths,
    stdtr,
    stdtrit,
)
from pmhist.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class EllipticalMixture:
    """A mixture of normals, or of Students with ``df`` degrees of freedom.

    Component ``k`` is the law of ``means[k] + roots[k] @ z`` for a standard ``z``.
    """

    record = "components"
    weights: Array
    means: Array
    roots: Array
    df: float | None = None

    @cached_property
    def inverses(self) -> Array:
        """The matrices that whiten offsets from the means."""
        return np.linalg.inv(self.roots)

    @cached_property
    def _log_peaks(self) -> Array:
        d, df = self.means.shape[1], self.df
        standard = -d / 2 * np.log(2 * np.pi)
        if df is not None:
            standard = lgamma((df + d) / 2) - lgamma(df / 2) - d / 2 * np.log(df * np.pi)
        return np.log(self.weights) - np.linalg.slogdet(self.roots)[1] + standard

    def moments(self, variance: float = 1.0) -> tuple[Array, Array]:
        """The mean and covariance, if the coordinates of a standard ``z`` have this variance."""
        mean = self.weights @ self.means
        within = np.tensordot(self.weights, self.roots @ self.roots.transpose(0, 2, 1), 1)
        offsets = self.means - mean
        return mean, variance * within + (offsets.T * self.weights) @ offsets

    def whiten(self, y: Any, xp: ModuleType) -> Any:
        """The points in every component's standard coordinates: shape ``(k, d, n)``."""
        affine = np.dstack([self.inverses, -self.inverses @ self.means[:, :, None]])
        z = xp.dot(affine.reshape(self.means.size, -1), xp.concatenate([y, xp.ones_like(y[:1])]))
        return z.reshape((*self.means.shape, y.shape[1]))

    def log_terms(self, squares: Any, xp: ModuleType) -> Any:
        """Each component's weighted log-density, from the squared lengths of whitened points."""
        if self.df is None:
            return self._log_peaks[:, None] - 0.5 * squares
        power = (self.df + self.means.shape[1]) / 2
        return self._log_peaks[:, None] - power * xp.log1p(squares / self.df)

    def log_density(self, y: Array) -> Array:
        """The log-density at NumPy points."""
        return self.e_step(y, np.empty(0))[0]

    def e_step(self, y: Array, weights: Array) -> tuple[Array, Array, Array, float]:
        """The four results of `kernels.e_step`; without weights, only the log-density."""
        count, df = len(self.weights) if weights.size else 0, float(self.df or np.inf)
        log_density, responsibilities = np.empty(y.shape[1]), np.empty((count, y.shape[1]))
        scale_weights = np.empty((count if self.df else 0, y.shape[1]))
        arrays = plain(y), plain(self.means), plain(self.inverses), self._log_peaks, plain(weights)
        tails = kernels.e_step(*arrays, df, log_density, responsibilities, scale_weights)
        return log_density, responsibilities, scale_weights if self.df else responsibilities, tails

    def to_uniform(self, z: Any, axis: int, xp: ModuleType) -> Any:
        """The cdf of one whitened coordinate given the earlier ones, which makes it uniform."""
        if self.df is None:
            return ndtr(z[:, axis], xp)
        earlier = squared_lengths(z[:, :axis], xp)
        df = self.df + axis
        return stdtr(df, z[:, axis] * xp.sqrt(df / (self.df + earlier)), xp)

    def from_uniform(self, u: list[Any], xp: ModuleType) -> Any:
        """The standard points whose coordinates have these conditional cdfs."""
        if self.df is None:
            return ndtri(xp.stack(u), xp)
        z, spread = [], self.df
        for axis, level in enumerate(u):
            z.append(stdtrit(self.df + axis, level, xp) * xp.sqrt(spread / (self.df + axis)))
            spread = spread + z[-1] ** 2
        return xp.stack(z)

    def colour(self, component: Any, z: Any, xp: ModuleType) -> Any:
        """Place each standard point in its component."""
        if len(self.weights) == 1:
            return self.means.T + xp.dot(self.roots[0], z)
        if xp is np:
            return kernels.colour(plain(z), plain(self.means), plain(self.roots), component)
        spread = xp.take(self.roots, component, axis=0) * z.T[:, None, :]
        return (xp.take(self.means, component, axis=0) + spread.sum(axis=2)).T


@dataclass(frozen=True, eq=False)
class FlowMixture(JointLaw):
    """The law of points that ``maps`` carry to ``components``."""

    record = "joint reference"
    maps: tuple[Map, ...]
    components: EllipticalMixture

    @property
    def dim(self) -> int:
        return self.components.means.shape[1]

    @property
    def label(self) -> str:
        count, df = len(self.components.weights), self.components.df
        kind = "multinormal" if df is None else f"Student({df:.3g})"
        base = kind if count == 1 else f"mixture of {count} {kind}"
        return " + ".join([*(step.label for step in self.maps if step.label), base])

    @property
    def cost(self) -> int:
        return 6 * self.dim

    @property
    def support(self) -> tuple[Array, Array]:
        if self.maps and isinstance(self.maps[0], ToUnconstrained):
            return self.maps[0].low, self.maps[0].high
        return super().support

    def decompose(self, x: Any, xp: ModuleType) -> tuple[Any, Any, Any]:
        """The points whitened by each component, its log-term there, and the log-Jacobian."""
        y, log_jacobian = through(self.maps, x, xp)
        z = self.components.whiten(y, xp)
        return z, self.components.log_terms(squared_lengths(z, xp), xp), log_jacobian

    def total(self, log_terms: Any, xp: ModuleType) -> Any:
        """Add up the components on the log scale."""
        return log_terms[0] if len(self.components.weights) == 1 else log_sum(log_terms, xp)

    def log_density(self, x: Any, xp: ModuleType) -> Any:
        return self.over_floor(self._log_body, x, xp)

    def _log_body(self, x: Any, xp: ModuleType) -> Any:
        if xp is np:
            y, log_jacobian = through(self.maps, x, np)
            return self.components.log_density(y) + log_jacobian
        _, log_terms, log_jacobian = self.decompose(x, xp)
        return self.total(log_terms, xp) + log_jacobian

    def place(self, component: Any, z: Any, xp: ModuleType) -> Any:
        """Carry standard points of the given components back to the data's space."""

        def carry(part: slice) -> Any:
            y = self.components.colour(component[part], z[:, part], xp)
            return back_through(self.maps, y, xp)

        if xp is not np:
            return carry(slice(None))
        return np.hstack([carry(part) for part in blocks(z.shape[1], self.cost)])

    def draw(self, noise: Noise, xp: ModuleType) -> Any:
        component = choose(self.components.weights, noise.uniform(1)[0], xp)
        z, df = noise.normal(self.dim), self.components.df
        if df is not None:
            z = z / xp.sqrt(noise.chisquare(df) / df)
        return self.or_floor(self.place(component, z, xp), noise, xp)

    def over_floor(self, log_body: Callable[..., Any], x: Any, xp: ModuleType) -> Any:
        """The whole log-density at ``x``, given the function for the maps and components."""
        return log_body(x, xp)

    def or_floor(self, points: Any, noise: Noise, xp: ModuleType) -> Any:
        """Draws of the whole law, given those of the maps and components."""
        return points


@dataclass(frozen=True, eq=False)
class DefensiveMixture(FlowMixture):
    """A defensive mixture: a draw follows ``floor`` with the chance ``share``, if it can.

    The part ``inside`` of the floor lies within the support. However wrong the maps and components
    are at a point there, its log-density is at most ``-log(share)`` below the floor's. Cells
    reweight the components and leave the floor alone. An average of several laws is a chain, in
    which the floor is a defensive mixture too.

    On a bound itself the maps give zero or infinity. There the density is that at the bound's
    ``stand_ins``, which has a row for each side; or the floor's alone, if that is the bound again.
    """

    record = "floored reference"
    floor: FlowMixture
    share: float
    inside: float
    stand_ins: Array

    @property
    def label(self) -> str:
        is_average = isinstance(self.floor, DefensiveMixture)
        return super().label + f" and {self.floor.label}" * is_average

    def over_floor(self, log_body: Callable[..., Any], x: Any, xp: ModuleType) -> Any:
        for bound, stand_in in zip(self.support, self.stand_ins, strict=True):
            if (bound != stand_in).any():
                x = xp.where(xp.abs(x - bound[:, None]) <= 0, stand_in[:, None], x)
        body = log_body(x, xp) + np.log1p(-self.share * self.inside)
        floor = self.floor.log_density(x, xp) + np.log(self.share)
        if self.is_bounded:
            margin = self._margin(x, xp)
            body = xp.where(margin > 0, body, -np.inf)
        # Far out the maps may overflow to NaN, where they have no mass.
        both = kernels.log_add(body, floor) if xp is np else log_sum(xp.stack([body, floor]), xp)
        return xp.where(margin < 0, -np.inf, both) if self.is_bounded else both

    def or_floor(self, points: Any, noise: Noise, xp: ModuleType) -> Any:
        rare = noise.uniform(1)[0] < self.share
        if xp is not np:
            return xp.where(rare, self._or_else(self.floor.draw(noise, xp), points, xp), points)
        if (rare := np.flatnonzero(rare)).size:
            draws = self.floor.draw(RandomNoise(rare.size, noise.rng), np)
            points[:, rare] = self._or_else(draws, points[:, rare], np)
        return points

    @cached_property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.support).any())

    def _margin(self, x: Any, xp: ModuleType) -> Any:
        """Each point's distance from the nearest bound; negative beyond it."""
        low, high = self.support
        return xp.minimum(x - low[:, None], high[:, None] - x).min(axis=0)

    def _or_else(self, draws: Any, others: Any, xp: ModuleType) -> Any:
        return xp.where(self._margin(draws, xp) > 0, draws, others)


def elliptical(mean: Array, cov: Array, df: float | None = None) -> FlowMixture:
    """A multinormal or Student law, whitened by the symmetric square root of ``cov``."""
    # Rotating the Cholesky factor keeps root @ root.T exact whatever the columns' units.
    factor = np.linalg.cholesky(cov)
    left, _, right = np.linalg.svd(factor)
    root = factor @ (left @ right).T
    return FlowMixture((), EllipticalMixture(np.ones(1), mean[None], root[None], df))
