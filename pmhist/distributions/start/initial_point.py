"""Starts each chain clear of a likelihood's false modes, and shares chains among a prior's peaks.

Every sampler asks ``pymc.initial_point.make_initial_point_fn`` for its starts, and hands it the
very model that it is about to sample. So that function is wrapped, and only its documented
arguments and results are used. PyMC's own extension points do not serve: a support point and a
rewrite of the initial graph see neither the data nor the likelihood, and an ``initval`` goes stale
with new data, is jittered, and makes ``pm.do`` refuse the model.
"""

import copy
import functools
import hashlib
import pickle
import sys
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.start.ascent import Formula, Point
from pmhist.distributions.start.peak_search import PeakSearch, apportioned
from pmhist.distributions.start.peaked_prior import peaked_priors
from pmhist.distributions.start.search import ModeSearch, peaked_likelihoods

type Start = Callable[[Any], Point]

_pymcs_own = pm.initial_point.make_initial_point_fn


@functools.wraps(_pymcs_own)
def _make_initial_point_fn(*, model: pm.Model, **options: Any) -> Start:
    from_prior = options.get("default_strategy", "support_point") != "support_point"
    if from_prior or not (peaked_likelihoods(model) or peaked_priors(model)):
        return _pymcs_own(model=model, **options)
    try:
        starter = _starter(model, *model.basic_RVs, *model.potentials)
    except NotImplementedError:  # A variable has no logp, so there is nothing to climb.
        return _pymcs_own(model=model, **options)
    return starter.function(**options)


class _Starter:
    """Takes PyMC's own start, jitter included, and moves it. Nothing is stored in the model."""

    def __init__(self, model: pm.Model) -> None:
        self.model = model
        self.modes = ModeSearch(model) if peaked_likelihoods(model) else None
        self.peaks = PeakSearch(model) if peaked_priors(model) else None
        self.constrained = Formula(model, model.replace_rvs_by_values(model.free_RVs))
        terms = ancestors([*model.basic_RVs, *model.potentials, *model.rvs_to_values.values()])
        self.data = [v for v in terms if isinstance(v, SharedVariable) and hasattr(v, "dtype")]
        # The data's digest is part of the key. A chain's own start alternates with the plain one.
        self._searched = functools.lru_cache(maxsize=4)(
            lambda search, point, held, _: search(pickle.loads(point), held)
        )
        #: The seeds of this run's chains, for starts with jitter and without.
        self.chains: dict[bool, dict[str, int]] = {True: {}, False: {}}

    def function(self, *, return_transformed: bool = True, **options: Any) -> Start:
        model, start = self.model, _pymcs_own(model=self.model, **options)
        given = {getattr(k, "name", k): v for k, v in (options.get("overrides") or {}).items()}
        held = [
            rv
            for rv in model.free_RVs
            if given.get(rv.name, model.rvs_to_initial_values[rv]) is not None
            or model.rvs_to_values[rv].name in given
        ]
        if self.modes:
            start = self._in_true_mode(self.modes, start, held, options)
        if self.peaks:
            start = self._among_peaks(self.peaks, start, held, bool(options.get("jitter_rvs")))
        return start if return_transformed else lambda seed: self._constrained(start(seed))

    def _in_true_mode(
        self, search: ModeSearch, first: Start, held: Collection[Variable], options: dict[str, Any]
    ) -> Start:
        model, upstream = self.model, search.upstream
        settled = {model.rvs_to_values[rv].name for rv in upstream}
        # PyMC cannot take a value for a `pymc.dims` variable that has a transform.
        known = [rv for rv in upstream if isinstance(rv, Tensor) or not model.rvs_to_transforms[rv]]
        options = options | {"jitter_rvs": set(options.get("jitter_rvs") or ()) - set(upstream)}
        given = options.pop("overrides", None) or {}

        def start(seed: Any) -> Point:
            point = self._remembered(search.improved, first(seed), held)
            if len(settled) == len(point):
                return point
            # The other variables, such as imputed rows, start from what was found.
            values = self._constrained(point)
            overrides = given | {rv: values[rv.name] for rv in known}
            others = _pymcs_own(model=model, overrides=overrides, **options)(seed)
            return others | {name: point[name] for name in settled}

        return start

    def _among_peaks(
        self, search: PeakSearch, first: Start, held: Collection[Variable], has_jitter: bool
    ) -> Start:
        # A sampler does not say which chain is asking, so they are numbered as they come. A run
        # first builds its functions, which may be one a chain, or asks for a start without jitter.
        chains = self.chains[has_jitter]
        chains.clear()

        def start(seed: Any) -> Point:
            if not has_jitter:
                self.chains[True].clear()
            seed = 0 if seed is None else seed
            point, plain = first(seed), first(0)
            chain = chains.setdefault(repr(seed), len(chains))
            if modes := self._remembered(search.modes, plain, held):
                jitter = {key: point[key] - plain[key] for key in modes[0].point}
                point = search.jittered(point, apportioned(modes, chain), jitter)
            return search.with_effects_drawn(point, held, np.random.default_rng(seed))

        return start

    def _remembered[T](
        self, search: Callable[..., T], point: Point, held: Collection[Variable]
    ) -> T:
        """Samplers ask for the same start many times, mostly to learn its shapes."""
        data = pickle.dumps([shared.get_value(borrow=True) for shared in self.data])
        digest = hashlib.sha256(data).digest()
        return copy.deepcopy(self._searched(search, pickle.dumps(point), tuple(held), digest))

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
