"""Where chains start when the likelihood has separate peaks.

Such a likelihood gives a location and a scale false modes, in which one peak takes all the rows.
A chain that starts from a vague prior's large scale falls into one, and nothing tells it so.
Student's t has no such modes, and its optimum lies in the basin of the true one.
"""

from contextlib import suppress

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import compile, join_nonshared_inputs, make_shared_replacements
from pytensor.gradient import NullTypeGradError
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable as Tensor
from scipy import optimize, stats

from pmhist.core.arrays import Array
from pmhist.core.law import Law
from pmhist.distributions.default_start import set_default_start

_LEVELS = np.arange(0.5, 100) / 100
# A valley traps chains only if the lower of its two peaks is higher than this many times its floor.
_LEAST_DEPTH = 1.5
# Few degrees of freedom ignore outliers, but are fickle when a peak holds a third of the rows.
_FREEDOMS = (2, 30)
# Tolerances would stop the search early in awkward units, so only its length is limited.
_SEARCH = {"maxfun": 200, "maxcor": 30, "maxls": 50, "ftol": 0, "gtol": 0}


@np.errstate(all="ignore")
def start_near_data(model: pm.Model, rv: Tensor, law: Law) -> None:
    """Start the variables behind an observed ``loc + scale * z`` clear of any false mode."""
    behind = set(ancestors(rv.owner.inputs, blockers=model.basic_RVs))
    parents = [
        parent
        for parent in model.free_RVs
        if parent in behind and isinstance(parent, Tensor) and parent.dtype.startswith("float")
    ]
    if parents and _has_separate_peaks(law):
        # With no gradient, or none in Python, there is no cheap way to a better start.
        with suppress(NotImplementedError, NullTypeGradError):
            logp, *starts = _best_mode(model, parents, rv, law)
            # An impossible start is left to PyMC, whose jitter may find a possible one.
            if not np.isfinite(logp):
                return
            for parent, start in zip(parents, starts, strict=True):
                set_default_start(parent, start)


def _has_separate_peaks(law: Law) -> bool:
    """Whether the density is smooth and positive on the whole line, and dips between two peaks."""
    if law.has_steps or np.isfinite(law.support).any():
        return False
    points = law.ppf(_LEVELS[2:-2])  # Bumps further out hold too few rows to matter.
    heights = law.pdf(np.union1d(points, points[1:] / 2 + points[:-1] / 2))
    banks = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
    return bool(np.any(banks > _LEAST_DEPTH * heights))


def _best_mode(model: pm.Model, parents: list[Tensor], rv: Tensor, law: Law) -> list[Array]:
    """The true logp and ``parents``, at the best of the modes with a t in place of the law."""
    student = pt.vector("student", shape=(3,), dtype="float64")
    freedom, centre, spread = student
    loc, scale = rv.owner.inputs[-2:]
    z = ((model.rvs_to_values[rv] - loc) / scale - centre) / spread
    misfit = ((freedom + 1) / 2 * pt.log1p(z * z / freedom) + pt.log(scale)).sum()
    misfit, *constrained = model.replace_rvs_by_values([misfit, *parents])
    rest = model.logp([term for term in (*model.basic_RVs, *model.potentials) if term is not rv])

    values, point = [model.rvs_to_values[parent] for parent in parents], model.initial_point(0)
    (loss, *found), flat = join_nonshared_inputs(
        point,
        [misfit - rest, model.logp(rv) + rest, *constrained],
        values,
        make_shared_replacements(point, values, model),
    )
    outputs = [loss, pt.grad(loss, flat), *found]
    evaluate = compile([flat, student], outputs, mode="FAST_COMPILE", allow_input_downcast=True)
    first = np.concatenate([point[value.name].ravel() for value in values])

    def mode(student: Array) -> list[Array]:
        best = optimize.minimize(
            lambda x: evaluate(x, student)[:2], first, jac=True, method="L-BFGS-B", options=_SEARCH
        )
        return evaluate(best.x, student)[2:]

    modes = (mode(_nearest_student(law, freedom)) for freedom in _FREEDOMS)
    return max(modes, key=lambda logp_and_values: float(logp_and_values[0]))


def _nearest_student(law: Law, freedom: float) -> Array:
    """The degrees of freedom, centre and spread of the t that best explains the law's quantiles."""
    quantiles = law.ppf(_LEVELS)
    middle, unit = np.median(quantiles), np.ptp(quantiles)
    _, centre, spread = stats.t.fit((quantiles - middle) / unit, fdf=freedom)
    return np.array([freedom, middle + unit * centre, unit * spread])
