"""A PyMC ``.dist()`` with constant parameters as a reference. Imported only when one is passed."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.distributions.custom import CustomSymbolicDistRV
from pymc.logprob.utils import ParameterValueError
from pymc.printing import str_for_dist
from pymc.pytensorf import rvs_in_graph
from pytensor.compile import SharedVariable
from pytensor.graph.traversal import ancestors

from pmhist.adapters.foreign import ForeignLaw
from pmhist.adapters.recipe import Recipe, pymc_recipe
from pmhist.numerics.arrays import HUGE, Array

# A compiled PyTensor function has one workspace, and blocks of rows are counted in threads.
_ONE_AT_A_TIME = threading.RLock()
# Operations that gather a range of draws at one value.
_FLAT = ps.Clip, ps.Maximum, ps.Minimum, ps.Floor, ps.Ceil, ps.RoundHalfToEven


class PymcLaw(ForeignLaw):
    """Evaluates PyMC's own ``logp`` and ``logcdf`` graphs."""

    record = "foreign reference"

    @property
    def label(self) -> str:
        return str_for_dist(self.source).removeprefix("<unnamed> ~ ")

    def recipe(self) -> Recipe:
        return pymc_recipe(self.source)

    def logpdf(self, x: Array) -> Array:
        with _ONE_AT_A_TIME:
            logs = self._logp(x)
        return np.where(np.isnan(logs), -np.inf, logs)

    def raw_tail(self, x: Array, *, upper: bool) -> Array:
        with _ONE_AT_A_TIME:
            cdf = np.exp(self._logcdf(x))
        return 1 - cdf if upper else cdf

    @property
    def hints(self) -> Array:
        return self._draws

    @cached_property
    def support(self) -> tuple[float, float]:  # type: ignore[override]
        return self._end(self._draws[0], -1), self._end(self._draws[-1], 1)

    @cached_property
    def _centre(self) -> float:
        return float(np.median(self._draws))

    @cached_property
    def _draws(self) -> Array:
        many = pm.distributions.shape_utils.change_dist_size(self.source, 200)
        return np.unique(pm.draw(many, random_seed=0, mode="FAST_COMPILE").astype(np.float64))

    @cached_property
    def _logp(self) -> Callable[[Array], Array]:
        return self._compile(pm.logp)

    @cached_property
    def _logcdf(self) -> Callable[[Array], Array]:
        return self._compile(pm.logcdf)

    def _compile(self, method: Callable[..., Any]) -> Callable[[Array], Array]:
        x = pt.dvector("x")
        # NumPy runs each elementwise step on the whole array, with no compilation to wait for.
        mode = pytensor.compile.mode.Mode("py", "fast_compile").including("stabilize")
        return pytensor.function([x], method(self.source, x), mode=mode, on_unused_input="ignore")

    def _end(self, inside: float, sign: int) -> float:
        """Where the density stops. PyMC does not say, so bisect for the first -inf."""
        reach = 1e3 * (self._draws[-1] - self._draws[0])
        far = float(np.clip(inside + sign * reach, -HUGE, HUGE))
        outside = far
        with np.errstate(all="ignore"):
            if self.logpdf(np.array([far]))[0] > -np.inf:
                return sign * np.inf
            top = self.logpdf(self._draws).max()
            while abs(outside - inside) > max(np.spacing(abs(inside)), 1e-30 * reach):
                ladder = np.linspace(inside, outside, 257)
                stop = np.argmax(self.logpdf(ladder) == -np.inf)
                inside, outside = ladder[stop - 1], ladder[stop]
            if min(inside, outside) <= 0 <= max(inside, outside) or abs(inside) < 1e-29 * reach:
                return 0.0
            # A density that has merely underflowed has not ended.
            underflowed = self.logpdf(np.array([inside]))[0] < top - 600
            ended = self.cdf(np.array([outside]))[0] == (sign > 0)
        return sign * np.inf if underflowed and (sign < 0 or ended) else float(inside)


def refuse_point_masses(variable: Any) -> None:
    """PyMC's logp gives a point mass as if it were a density, which would not integrate to one."""
    if _has_point_mass(variable):
        raise ValueError(
            "The reference has a point mass, from censoring, rounding or a hurdle, so it has no "
            "density to reweight. Pass its continuous part, and put pm.Censored or pm.Mixture "
            "around the result."
        )


def _has_point_mass(variable: Any) -> bool:
    op = getattr(variable.owner, "op", None)
    if isinstance(op, CustomSymbolicDistRV):
        return any(
            _has_point_mass(inner)
            or (
                isinstance(getattr(inner.owner.op, "scalar_op", None), _FLAT)
                and rvs_in_graph(inner)
            )
            for inner in ancestors([op.inner_outputs[variable.index]])
            if inner.owner
        )
    if not isinstance(op, pm.SymbolicRandomVariable):
        return False
    components = (each for each in variable.owner.inputs if each.name is None)
    return isinstance(op, pm.Censored | pm.DiracDelta) or any(map(_has_point_mass, components))


def from_pymc(variable: Any) -> PymcLaw:
    """Check and wrap one continuous scalar PyMC distribution."""
    if variable.owner is None or not hasattr(variable.owner.op, "ndim_supp"):
        raise TypeError("The reference is a tensor, not a distribution. Pass pm.Normal.dist(0, 1).")
    if not variable.dtype.startswith("float"):
        raise TypeError(
            "The reference is discrete, so it has no density to reweight. Pass a continuous "
            "distribution, such as pm.Normal.dist(0, 1)."
        )
    if variable.ndim:
        raise ValueError("The reference has a shape. Pass one distribution with scalar parameters.")
    refuse_point_masses(variable)
    law = PymcLaw(variable)
    try:
        graph = pm.logcdf(variable, pt.dscalar())
    except NotImplementedError as error:
        raise TypeError(
            "The reference has no logcdf in PyMC, and its cells come from its cdf. Pass the same "
            "distribution from scipy.stats."
        ) from error
    if any(isinstance(node, SharedVariable) for node in ancestors([graph])):
        raise ValueError(
            "The reference has random or changeable parameters. Give it constant parameters, or "
            "use pmhist.Reweighted inside a model."
        )
    try:
        law.logpdf(np.zeros(1))
    except ParameterValueError as error:
        raise ValueError(f"The reference's parameters are invalid: {error}") from error
    return law
