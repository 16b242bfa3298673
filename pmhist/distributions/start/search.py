"""The way out of the false modes of a likelihood with separate peaks.

Such a likelihood gives a location and a scale false modes, in which one peak takes all the rows.
A chain that starts from a vague prior's large scale falls into one, and nothing tells it so.
Student's t has no such modes, and its optimum lies in the basin of the true one.
"""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from pmhist.distributions.hooks import FamilyRV, stand_ins
from pmhist.distributions.start.ascent import Ascent, Formula, Point, log_terms

# Many degrees of freedom heed outliers; few are fickle when a peak holds a third of the rows.
_FREEDOMS = (30, 2)
# With few rows that optimum is vague enough to lie in the next basin, so points around it are tried
# too: at most this many, on this many rows in all.
_MOST_SCATTERED, _SCATTERED_ROWS = 150, 15_000


def peaked_likelihoods(model: pm.Model) -> list[Variable]:
    """The observed variables that have a density with separate peaks, however it is wrapped."""
    stops = set(model.basic_RVs)
    return [rv for rv in model.observed_RVs if _is_peaked([rv], stops - {rv})]


def _is_peaked(outputs: Sequence[Variable], stops: set[Variable]) -> bool:
    for variable in ancestors(outputs, blockers=stops):
        if variable.owner is None or variable in stops:
            continue
        op = getattr(variable.owner.op, "base_rv_op", variable.owner.op)  # Beneath a truncation.
        if isinstance(op, FamilyRV):
            if op.family.has_separate_peaks:
                return True
        elif isinstance(op, OpFromGraph) and _is_peaked(op.inner_outputs, set()):
            return True
    return False


class ModeSearch:
    """Moves the variables behind a model's peaked likelihoods to the basin of the true mode.

    Attributes
    ----------
    upstream : list
        The free variables that those likelihoods depend on.
    movable : dict
        The value variable of each that the search may move.
    true : Ascent
        The density of those likelihoods and their priors, or ``-inf`` where other data forbid.
    """

    def __init__(self, model: pm.Model) -> None:
        peaked = peaked_likelihoods(model)
        inputs = [variable for rv in peaked for variable in rv.owner.inputs]
        parents = set(ancestors(inputs, blockers=model.basic_RVs))
        behind = set(ancestors(inputs, blockers=model.observed_RVs))
        self.upstream = [rv for rv in model.free_RVs if rv in behind]
        smoothed = []
        for freedom in _FREEDOMS:
            with stand_ins(freedom):
                terms = log_terms(model)
            smoothed.append(sum(terms[rv] for rv in peaked))
        # A stand-in has no use for the variables that give a likelihood its shape.
        used = set(ancestors(smoothed))
        unused = {
            rv for rv in self.upstream if rv in parents and model.rvs_to_values[rv] not in used
        }
        # A hierarchy's scales stay where they are: the density has no bound as they go to zero.
        self.movable = {
            rv: model.rvs_to_values[rv]
            for rv in self.upstream
            if rv.dtype.startswith("float")
            and rv not in unused
            and (rv in parents or not model.rvs_to_transforms[rv])
        }

        terms = log_terms(model)
        prior = sum(terms[rv] for rv in (*self.upstream, *model.potentials) if rv not in unused)
        self._ascents = [Ascent(model, prior + logp, [*self.movable.values()]) for logp in smoothed]
        possible = pt.isfinite(sum(terms[rv] for rv in model.observed_RVs))
        own = prior + sum(terms[rv] for rv in (*peaked, *unused))
        self.true = Ascent(model, pt.switch(possible, own, -np.inf))
        self._rows = Formula(model, [sum(model.rvs_to_values[rv].size for rv in peaked)])

    def improved(self, point: Point, held: Collection[Variable]) -> Point:
        """The best of the point and the candidates from it. ``held`` variables do not move."""
        return max(point, *self.candidates(point, self.moving(point, held)), key=self.true.height)

    def moving(self, point: Point, held: Collection[Variable] = ()) -> list[str]:
        """The names to search over: the smallest variables, with two rows for each element.

        Any more, such as a latent value for each row, could fit the rows with a scale of zero.
        """
        names = [value.name for rv, value in self.movable.items() if rv not in held]
        names.sort(key=lambda name: point[name].size)
        fits = 2 * np.cumsum([point[name].size for name in names]) <= self._rows(point)[0]
        return names[: fits.sum()]

    def candidates(self, point: Point, moving: Sequence[str]) -> Iterator[Point]:
        """The optimum under each stand-in for the likelihoods, or a better point close to it."""
        count = min(_SCATTERED_ROWS // max(int(self._rows(point)[0]), 1), _MOST_SCATTERED)
        for ascent in self._ascents:
            point = ascent.climb(point, moving)
            yield max([point, *ascent.scatter(point, moving, count)], key=self.true.height)
