"""Climbing a model's log-density, in whatever units its variables have."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.blocking import DictToArrayBijection, RaveledVars
from pytensor.gradient import NullTypeGradError
from pytensor.graph.basic import Variable
from scipy import optimize

from pmhist.numerics.arrays import Array

#: The sampler's coordinates, by the names of the model's value variables.
type Point = dict[str, Array]

# A longer vector is taken to have one unit, since each unit costs a few evaluations to find.
_MOST_UNITS, _MOST_PROBES = 50, 6
# The search ends with a round that gains less than this many nats, or after this many rounds.
_LEAST_GAIN, _MOST_ROUNDS = 0.5, 10
_ROUND = {"maxfun": 100, "maxcor": 30, "ftol": 0, "gtol": 1e-2}
_POWELL = {"maxfev": 2000}


class Formula:
    """Expressions in a model's value variables, interpreted so that nothing has to compile.

    They follow ``pm.set_data``. Generators are not advanced, so a minibatch stays the same.
    """

    def __init__(self, model: pm.Model, outputs: Sequence[Variable]) -> None:
        self.function = pytensor.function(
            model.value_vars,
            outputs,
            mode="FAST_COMPILE",
            on_unused_input="ignore",
            allow_input_downcast=True,
        )

    @np.errstate(all="ignore")
    def __call__(self, point: Point) -> list[Array]:
        return self.function(**point)


class Ascent:
    """A log-density that can be climbed in ``values``, by its gradient if it has one."""

    def __init__(self, model: pm.Model, logp: Variable, values: Sequence[Variable] = ()) -> None:
        try:
            slopes = pt.grad(logp, values, disconnected_inputs="ignore")
        except (NotImplementedError, NullTypeGradError):
            slopes, values = [], ()
        self.names = [value.name for value in values]
        self.formula = Formula(model, [logp, *slopes])

    def evaluate(self, point: Point) -> tuple[float, Point]:
        """The log-density and its gradient; ``-inf`` and nothing where either is undefined."""
        try:
            logp, *slopes = results = self.formula(point)
        except Exception:
            # An invalid parameter, a solver that fails, or data resized for a prediction. None of
            # them is the search's to report, and PyMC does if it meets the same.
            return -np.inf, {}
        if not all(np.isfinite(result).all() for result in results):
            return -np.inf, {}
        return float(logp), dict(zip(self.names, slopes, strict=True))

    def height(self, point: Point) -> float:
        return self.evaluate(point)[0]

    @np.errstate(all="ignore")
    def climb(self, point: Point, moving: Sequence[str]) -> Point:
        """A local maximum over the named coordinates."""
        if not moving or self.height(point) == -np.inf:
            return point
        loss = _Loss(self, point, moving)
        x = loss.first.data.astype(np.float64)
        if not self.names:
            best = optimize.minimize(lambda x: loss(x)[0], x, method="Powell", options=_POWELL)
            return loss.point_at(best.x)

        def rescaled(step: Array) -> tuple[float, Array]:
            value, slope = loss(x + units * step)
            return value, units * slope

        # Rounds of L-BFGS, each in the units that the curvature suggests where it starts.
        units = np.ones(x.size)
        for _ in range(_MOST_ROUNDS):
            before, units = loss(x)[0], loss.units(x, units)
            best = optimize.minimize(rescaled, 0 * x, jac=True, method="L-BFGS-B", options=_ROUND)
            x = x + units * best.x
            if before - best.fun < _LEAST_GAIN:
                break
        return loss.point_at(x)

    @np.errstate(all="ignore")
    def log_mass(self, top: Point, moving: Sequence[str]) -> float:
        """Laplace's estimate for a mode, up to a constant, from its first coordinates' widths."""
        if not (moving and self.names) or self.height(top) == -np.inf:
            return self.height(top)
        loss = _Loss(self, top, moving)
        x, count = loss.first.data, min(loss.first.data.size, _MOST_UNITS)
        units = loss.units(x, np.ones(x.size))
        # Secants a standard deviation long pass over the ripples of a fitted density.
        steps = np.eye(count, x.size) * units
        bends = np.array([(loss(x + step)[1] - loss(x - step)[1]) * units / 2 for step in steps])
        width = np.log(units[:count]).sum() - np.linalg.slogdet(bends[:, :count])[1] / 2
        return self.height(top) + np.nan_to_num(width, posinf=0)

    @np.errstate(all="ignore")
    def scatter(self, top: Point, moving: Sequence[str], count: int) -> list[Point]:
        """Points about a maximum, spread as its curvature says that the density is."""
        if not (count and moving and self.names):
            return []
        loss = _Loss(self, top, moving)
        x = loss.first.data
        steps = np.random.default_rng(0).normal(size=(count, x.size))
        return [loss.point_at(row) for row in x + loss.units(x, np.ones(x.size)) * steps]


class _Loss:
    """Minus a log-density, and its slope, at a vector that holds a point's moving coordinates."""

    def __init__(self, ascent: Ascent, point: Point, moving: Sequence[str]) -> None:
        self.ascent, self.point, self.moving = ascent, point, moving
        self.first = DictToArrayBijection.map({name: point[name] for name in moving})
        # A cliff of finite height makes a line search step back, where an infinite one ends it.
        self.cliff = 2 * abs(ascent.height(point)) + 1

    def __call__(self, x: Array) -> tuple[float, Array]:
        logp, slopes = self.ascent.evaluate(self.point_at(x))
        if not slopes:
            return min(-logp, self.cliff), np.zeros(x.size)
        return -logp, -np.concatenate([slopes[name].ravel() for name in self.moving])

    def point_at(self, x: Array) -> Point:
        return DictToArrayBijection.rmap(RaveledVars(x, self.first.point_map_info), self.point)

    def units(self, x: Array, guesses: Array) -> Array:
        """About the step in each coordinate over which the loss bends by one nat."""
        units, slope = guesses.copy(), self(x)[1]
        ends = np.cumsum([self.point[name].size for name in self.moving])
        for whole in np.split(np.arange(x.size), ends[:-1]):
            for block in whole[:, None] if whole.size <= _MOST_UNITS else [whole]:
                for _ in range(_MOST_PROBES):
                    probe = x.astype(np.float64)
                    probe[block] += units[block]
                    bend = np.abs(units * (self(probe)[1] - slope))[block].mean()
                    units[block] /= np.sqrt(np.clip(bend, 1e-6, 1e6))
                    if 0.1 < bend < 10:
                        break
        return units


def log_terms(model: pm.Model) -> dict[Variable, Variable]:
    """The total log-density of each variable and potential."""
    keys = [*model.basic_RVs, *model.potentials]
    # A frozen model's own method would cache the graph, with whatever stands in at the time.
    logps = pm.Model.logp(model, keys, sum=False)
    return {
        key: pt.as_tensor(logp, allow_xtensor_conversion=True).sum()
        for key, logp in zip(keys, logps, strict=True)
    }
