"""Normalising flows, built greedily one map at a time."""

from dataclasses import dataclass

import numpy as np

from pmhist.fitting.joint.autoregressive import fit_autoregression, fit_rotation
from pmhist.fitting.joint.em import PENALTY
from pmhist.fitting.joint.margins import fit_margins, undoing
from pmhist.laws.joint.maps import Map, Standardise, ToUnconstrained
from pmhist.numerics.arrays import Array

# The effective rows that a map needs: so many, and so many more a coordinate.
LEAST_ROWS = {"margins": (10, 1), "autoregression": (35, 3), "rotation": (70, 3)}
# What a coordinate's own fit is charged.
MARGIN_PARAMETERS = 3


@dataclass(frozen=True, eq=False)
class Flow:
    """A chain of maps, the image ``y`` of a sample, and what the chain has earned and cost.

    The weights add up to the effective sample size. A step with too few rows changes nothing.
    """

    maps: tuple[Map, ...]
    y: Array
    weights: Array
    log_jacobian: float = 0.0
    parameters: float = 0.0

    @property
    def score(self) -> float:
        """What the maps add to the penalised log-likelihood of a law for ``y``."""
        return self.log_jacobian - PENALTY * self.parameters

    def then(self, step: Map, parameters: float = 0.0) -> "Flow":
        y, log_jacobian = step.forward(self.y, np)
        total = self.log_jacobian + np.sum(self.weights * log_jacobian)
        maps, y = (*self.maps, step), np.ascontiguousarray(y)
        return Flow(maps, y, self.weights, total, self.parameters + parameters)

    def standardised(self) -> "Flow":
        center = np.quantile(self.y, 0.5, axis=1, weights=self.weights, method="inverted_cdf")
        scale = 1.25 * np.abs(self.y - center[:, None]) @ (self.weights / self.weights.sum())
        return self.then(Standardise(center, scale))

    def gaussianised(self) -> "Flow":
        """With normal margins; a multinormal after that is the Gaussian copula."""
        price = PENALTY * MARGIN_PARAMETERS
        step = self._supports("margins") and fit_margins(self.y, self.weights, price)
        return self.then(step, MARGIN_PARAMETERS * len(step.rows)) if step else self

    def straightened(self, funnel: bool = False) -> "Flow":
        """With curves and funnels taken out, and then the skews that they leave."""
        if not self._supports("autoregression"):
            return self
        return self.then(*fit_autoregression(self.y, self.weights, funnel)).gaussianised()

    def rotated(self) -> "Flow":
        if not self._supports("rotation"):
            return self
        return self.then(fit_rotation(self.y, self.weights), len(self.y)).standardised()

    def _supports(self, step: str) -> bool:
        rows, each = LEAST_ROWS[step]
        return bool(self.weights.sum() >= rows + each * len(self.y))


def starting_flows(x: Array, weights: Array, low: Array, high: Array) -> list[Flow]:
    """Flows that remove bounds and units.

    A log or a probit suits rows that crowd a bound, but bends a linear relation between columns.
    So with bounds there is a second flow, which keeps the columns' own scale.
    """
    start, link = Flow((), x, weights), ToUnconstrained(low, high)
    if not link.rows.size:
        return [start.standardised()]
    free = start.then(link)
    return [free.standardised(), free.then(undoing(link, x)).standardised()]
