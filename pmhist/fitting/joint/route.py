"""Chains of maps, built one step at a time from a sample."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr

from pmhist.fitting.joint.bends import fit_bend, fit_turn
from pmhist.fitting.joint.knots import seen_scores, spline_knots
from pmhist.fitting.joint.skews import fit_skews
from pmhist.laws.base import Law
from pmhist.laws.joint.maps import (
    Map,
    RationalQuadraticSpline,
    Standardise,
    ToUnconstrained,
    through,
)
from pmhist.numerics.arrays import Array

# In more dimensions only the quickest routes are tried.
MOST_SEARCHED = 20
# The effective rows that a step needs: so many, and so many more a coordinate. On fewer, it lowered
# the likelihood of rows held out of real frames.
LEAST_ROWS = {"skew": (10, 1), "bend": (35, 3), "turn": (70, 3)}


@dataclass(frozen=True, eq=False)
class FlowFit:
    """A chain of maps, a sample ``x``, its image ``y``, and what the chain has earned and cost.

    The weights add up to the effective sample size.
    """

    maps: tuple[Map, ...]
    x: Array
    y: Array
    weights: Array
    log_jacobian: float = 0.0
    parameters: float = 0.0

    @classmethod
    def at(cls, x: Array, weights: Array) -> "FlowFit":
        """The route of no maps."""
        x = np.ascontiguousarray(x)
        return cls((), x, x, weights)

    def then(self, step: Map, parameters: float = 0.0) -> "FlowFit":
        y, log_jacobian = step.forward(self.y, np)
        total = self.log_jacobian + np.sum(self.weights * log_jacobian)
        return FlowFit(
            (*self.maps, step),
            self.x,
            np.ascontiguousarray(y),
            self.weights,
            total,
            self.parameters + parameters,
        )

    def unbounded(self, low: Array, high: Array) -> "FlowFit":
        step = ToUnconstrained(low, high)
        return self.then(step) if step.rows.size else self

    def standardised(self) -> "FlowFit":
        center = np.quantile(self.y, 0.5, axis=1, weights=self.weights, method="inverted_cdf")
        scale = 1.25 * np.abs(self.y - center[:, None]) @ (self.weights / self.weights.sum())
        return self.then(Standardise(center, scale))

    def skewed(self) -> "FlowFit":
        fitted = self._supports("skew") and fit_skews(self.y, self.weights)
        return self.then(*fitted) if fitted else self

    def bent(self, funnel: bool = False) -> "FlowFit":
        if not self._supports("bend"):
            return self
        return self.then(*fit_bend(self.y, self.weights, funnel)).skewed()

    def turned(self) -> "FlowFit":
        if not self._supports("turn"):
            return self
        return self.then(fit_turn(self.y, self.weights), len(self.y)).standardised()

    def _supports(self, step: str) -> bool:
        rows, each = LEAST_ROWS[step]
        return bool(self.weights.sum() >= rows + each * len(self.y))


# The steps that lead from a sample's own scale to the end of a route.
type Plan = tuple[Callable[[FlowFit], FlowFit], ...]
# From a column, its weights and its bounds to its law.
type ColumnFit = Callable[[Array, Array, tuple[float, float]], Law]


def sample_plans(low: Array, high: Array, fit_column: ColumnFit) -> list[Plan]:
    """The routes for data, plainest first."""
    copula = partial(_copula, low=low, high=high, fit_column=fit_column)
    return [*_branches(partial(_plain, low=low, high=high)), (copula,), (copula, FlowFit.bent)]


def posterior_plans(low: Array, high: Array) -> list[Plan]:
    """The routes for posterior draws, in which a scale parameter so often makes a funnel."""
    plain, funnels = partial(_plain, low=low, high=high), partial(FlowFit.bent, funnel=True)
    if len(low) > MOST_SEARCHED:
        return [(plain,), (plain, FlowFit.skewed), (plain, funnels)]
    return [*_branches(plain), (plain, funnels), (plain, FlowFit.skewed, funnels)]


def _branches(plain: Callable[[FlowFit], FlowFit]) -> list[Plan]:
    skewed, bent = FlowFit.skewed, FlowFit.bent
    return [
        (plain, *steps) for steps in ([], [skewed], [bent], [skewed, bent], [FlowFit.turned, bent])
    ]


def _plain(start: FlowFit, low: Array, high: Array) -> FlowFit:
    """Standardise the sample, bending a bounded axis only as much as its rows call for.

    A log or a probit would skew a column that is normal and far from its bound, so such a column
    is mapped back to a straight scale everywhere but next to the bound.
    """
    x, weights = start.y, start.weights
    route, straight, knots = start.unbounded(low, high), start.standardised().y, {}
    for row in ToUnconstrained(low, high).rows:
        link = ToUnconstrained(low[[row]], high[[row]])
        log_slope = np.average(link.forward(x[[row]], np)[1], weights=weights)
        center, scale = np.median(x[row]), np.ptp(x[row]) / np.ptp(straight[row])
        if np.log(scale * straight[row].std() / route.y[row].std()) < -log_slope:
            ends = (x[row].min() + low[row]) / 2, (x[row].max() + high[row]) / 2
            ends = np.clip(ends, x[row].min() - 8 * scale, x[row].max() + 8 * scale)
            knots[row] = _straightening(link, ends, center, scale)
    if knots:
        route = route.then(
            RationalQuadraticSpline(len(x), np.array(list(knots)), tuple(knots.values()), "")
        )
    return route.standardised()


def _copula(start: FlowFit, low: Array, high: Array, fit_column: ColumnFit) -> FlowFit:
    """Send each column to its normal scores; a multinormal there is the Gaussian copula."""
    x, route = start.y, start.unbounded(low, high).standardised()
    units = route.maps[-1]
    assert isinstance(units, Standardise)

    def knots(row: int) -> Array:
        law = fit_column(x[row], start.weights, (low[row], high[row]))
        maps: tuple[Map, ...] = (Standardise(units.center[[row]], units.scale[[row]]),)
        if np.isfinite([low[row], high[row]]).any():
            maps = (ToUnconstrained(low[[row]], high[[row]]), *maps)

        @np.errstate(all="ignore")
        def exact(score: Array) -> Array:
            points = np.r_[law.ppf(ndtr(score[score < 0])), law.isf(ndtr(-score[score >= 0]))]
            y, log_slope = through(maps, points[None], np)
            log_normal = -0.5 * (score**2 + np.log(2 * np.pi))
            return np.stack([y[0], score, np.exp(law.logpdf(points) - log_normal - log_slope)])

        return spline_knots(exact, seen_scores(start.weights.sum()))

    scores = tuple(map(knots, range(len(x))))
    return route.then(
        RationalQuadraticSpline(len(x), np.arange(len(x)), scores, "margins"), 4 * len(x)
    )


def _straightening(link: ToUnconstrained, ends: Array, center: float, scale: float) -> Array:
    """Knots that undo ``link`` between two ends."""

    def exact(x: Array) -> Array:
        y, log_slope = link.forward(x[None], np)
        return np.stack([y[0], (x - center) / scale, np.exp(-log_slope) / scale])

    return spline_knots(exact, np.linspace(ends[0], ends[1], 9))
