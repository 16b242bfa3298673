"""Starts each chain clear of the false modes of a likelihood with separate peaks.

Every sampler asks ``pymc.initial_point.make_initial_point_fn`` for its starts, and hands it the
very model that it is about to sample. PyMC offers no other place where a likelihood can see that
model, so the function is wrapped. Nothing is stored in a model, which leaves nothing for a copy to
lose or for new data to outdate. An ``initval`` would be both, and ``pm.do`` refuses one.
"""

import copy
import functools
import hashlib
import pickle
import sys
from collections.abc import Callable, Collection
from typing import Any

import pymc as pm
from pymc.initial_point import convert_str_to_rv_dict
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.start.ascent import Formula, Point
from pmhist.distributions.start.search import ModeSearch, peaked_likelihoods

_pymcs_own = pm.initial_point.make_initial_point_fn


@functools.wraps(_pymcs_own)
def _make_initial_point_fn(*, model: pm.Model, **options: Any) -> Callable[..., Point]:
    from_prior = options.get("default_strategy", "support_point") != "support_point"
    if from_prior or not peaked_likelihoods(model):
        return _pymcs_own(model=model, **options)
    return _starter(model, *model.basic_RVs, *model.potentials).function(**options)


class _Starter:
    """Takes PyMC's own start, jitter included, and moves it to the basin of the true mode."""

    def __init__(self, model: pm.Model) -> None:
        self.model, self.search = model, ModeSearch(model)
        self.constrained = Formula(model, model.replace_rvs_by_values(model.free_RVs))
        self.last: dict[bytes, Point] = {}

    def function(self, *, return_transformed: bool = True, **options: Any) -> Callable[..., Point]:
        model, upstream = self.model, self.search.upstream
        first = _pymcs_own(model=model, **options)
        given = convert_str_to_rv_dict(model, options.pop("overrides", None) or {})
        held = {rv for rv, own in (model.rvs_to_initial_values | given).items() if own is not None}
        settled = {model.rvs_to_values[rv].name for rv in upstream}
        # PyMC cannot take a value for a `pymc.dims` variable that has a transform.
        known = [rv for rv in upstream if isinstance(rv, Tensor) or not model.rvs_to_transforms[rv]]
        options["jitter_rvs"] = set(options.get("jitter_rvs") or ()) - set(upstream)

        def initial_point(seed: Any) -> Point:
            point = self._improved(first(seed), held)
            if len(settled) < len(point):
                # The other variables, such as imputed rows, start from what was found.
                values = self._constrained(point)
                overrides = given | {rv: values[rv.name] for rv in known}
                others = _pymcs_own(model=model, overrides=overrides, **options)(seed)
                point = others | {name: point[name] for name in settled}
            return point if return_transformed else self._constrained(point)

        return initial_point

    def _improved(self, point: Point, held: Collection[Variable]) -> Point:
        moving, true = self.search.moving(point, held), self.search.true
        data = [shared.get_value(borrow=True) for shared in true.formula.function.get_shared()]
        # Samplers ask for the start without jitter many times, mostly to learn its shapes.
        key = hashlib.sha256(pickle.dumps((point, moving, data))).digest()
        if key not in self.last:
            self.last = {key: max(point, *self.search.candidates(point, moving), key=true.height)}
        return copy.deepcopy(self.last[key])

    def _constrained(self, point: Point) -> Point:
        names = [rv.name for rv in self.model.free_RVs]
        return dict(zip(names, self.constrained(point), strict=True))


@functools.lru_cache(maxsize=2)  # A sampler may work on a frozen copy as well as on the model.
def _starter(model: pm.Model, *terms: Variable) -> _Starter:
    """The terms are part of the key, since a model may grow."""
    return _Starter(model)


def install() -> None:
    """Put the wrapper wherever PyMC's function has been imported so far."""
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("make_initial_point_fn") is _pymcs_own:
            module.make_initial_point_fn = _make_initial_point_fn  # type: ignore[attr-defined]
