"""Normalising flows, built greedily one map at a time."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pmhist.fitting.joint.autoregressive import fit_autoregression, fit_rotation
from pmhist.fitting.joint.cleaning import golden_sequence
from pmhist.fitting.joint.em import PENALTY
from pmhist.fitting.joint.forest import stray_weights
from pmhist.fitting.joint.margins import fit_margins, undoing
from pmhist.laws.joint.maps import Map, Standardise, ToUnconstrained
from pmhist.numerics.arrays import Array

# The effective rows that a map needs: so many, and so many more a coordinate.
LEAST_ROWS = {"margins": (10, 1), "autoregression": (35, 3), "rotation": (70, 3)}
# What a coordinate's own fit is charged.
MARGIN_PARAMETERS = 3
# The squared error of a normal score is about this over the rows, on rugged real columns. Allowing
# for more than the most would blur a small sample's strong dependence.
SCORE_ERROR, MOST_SCORE_ERROR = 20.0, 0.01


@dataclass(frozen=True, eq=False)
class Flow:
    """A chain of maps, the image ``y`` of a sample, and what the chain has earned and cost.

    ``log_jacobian`` has a value for each point. The weights add up to the effective sample size.
    A step with too few rows changes nothing.
    """

    maps: tuple[Map, ...]
    y: Array
    weights: Array
    log_jacobian: Array | float = 0.0
    parameters: float = 0.0

    @property
    def score_error(self) -> float:
        """The squared error of a fitted normal score or residual, as far as it is allowed for."""
        return min(SCORE_ERROR / self.weights.sum(), MOST_SCORE_ERROR)

    @property
    def least_variance(self) -> float:
        """Of a component, in any direction. A thinner ridge would follow the scores' errors."""
        return self.score_error if self.maps[-1].label == "margins" else 0.0

    def then(self, step: Map, parameters: float = 0.0) -> "Flow":
        y, log_jacobian = step.forward(self.y, np)
        maps, y = (*self.maps, step), np.ascontiguousarray(y)
        return Flow(
            maps, y, self.weights, self.log_jacobian + log_jacobian, self.parameters + parameters
        )

    def standardised(self) -> "Flow":
        center = np.quantile(self.y, 0.5, axis=1, weights=self.weights, method="inverted_cdf")
        scale = 1.25 * np.abs(self.y - center[:, None]) @ (self.weights / self.weights.sum())
        return self.then(Standardise(center, scale))

    def gaussianised(self, noise: Array | float = 0.0) -> "Flow":
        """With normal margins for ``y + noise``; a multinormal after that is a Gaussian copula."""
        price = PENALTY * MARGIN_PARAMETERS
        step = self._supports("margins") and fit_margins(self.y + noise, self.weights, price)
        return self.then(step, MARGIN_PARAMETERS * len(step.rows)) if step else self

    def straightened(self, funnel: bool = False) -> "Flow":
        """With curves and funnels taken out, and then the skews that they leave."""
        if not self._supports("autoregression"):
            return self
        bulk = self.weights - stray_weights(self.y, self.weights)
        flow = self.then(*fit_autoregression(self.y, bulk, funnel))
        # A needle among the residuals would move with every coefficient, so they are blurred.
        noise = ndtri(golden_sequence(len(bulk), 1)) * np.sqrt(self.score_error)
        return flow.gaussianised(noise[flow.y.argsort().argsort()])

    def rotated(self) -> "Flow":
        """Turned to the main directions of skew and kurtosis, and straightened there."""
        if not self._supports("rotation"):
            return self
        turned = self.then(fit_rotation(self.y, self.weights), len(self.y))
        return turned.standardised().straightened()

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
