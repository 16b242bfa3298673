"""A fitted density's methods on tensors."""

from functools import lru_cache

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorLike
from pytensor.tensor import TensorVariable as Tensor

from pmhist.adapters.adapt import ReferenceLike, as_law
from pmhist.laws.base import Law
from pmhist.laws.joint.law import JointLaw
from pmhist.laws.tables import signed_tail
from pmhist.numerics.locator import Locator
from pmhist.numerics.piecewise import Piecewise
from pmhist.ops.cubics import LookupTable, with_cubics
from pmhist.ops.lookup import as_float, lookup
from pmhist.ops.multivariate import joint_logpdf
from pmhist.ops.steps import stepwise


def logpdf(density: ReferenceLike, x: TensorLike) -> Tensor:
    """The log-density at ``x``, at the cost of one table lookup a point.

    A smooth density has derivatives of every order. A step density refuses to be differentiated,
    so that no gradient-based sampler runs through it unnoticed.

    Parameters
    ----------
    density : Density
        Or anything else that serves as a reference, such as a SciPy distribution.
    x : tensor_like
        Any shape. For a density of several variables, the last axis holds the coordinates.

    Examples
    --------
    >>> import pmhist.ops
    >>> density = pmhist.histogram([0.5, 1.5, 1.7, 1.9], width=1)
    >>> pmhist.ops.logpdf(density, [0.5, 1.5, 2.5]).eval(mode="FAST_COMPILE").round(3)
    array([-1.386, -0.288,   -inf])
    """
    if isinstance(joint := getattr(density, "law", None), JointLaw):
        return joint_logpdf(joint, x)
    law, x = as_law(density), as_float(x)
    logs = lookup(_table(law, "logpdf"), _off_rounded_bounds(law, x))
    return stepwise(logs, x) if law.has_steps else logs


def _off_rounded_bounds(law: Law, x: Tensor) -> Tensor:
    """A row on a bound such as 0.7 lies outside it in float32, and is moved back in."""
    for end, inward in zip(law.support, (np.inf, -np.inf), strict=True):
        rounded = np.dtype(x.dtype).type(end)
        if not law.support[0] <= float(rounded) <= law.support[1]:
            x = pt.switch(pt.eq(x, rounded), x + (np.nextafter(rounded, inward) - rounded), x)
    return x


def logcdf(density: ReferenceLike, x: TensorLike) -> Tensor:
    """The log of the probability at or below ``x``, accurate far into both tails."""
    return lookup(_table(as_law(density), "logcdf"), x)


def logsf(density: ReferenceLike, x: TensorLike) -> Tensor:
    """The log of the probability above ``x``, accurate far into both tails."""
    return lookup(_table(as_law(density), "logsf"), x)


def cdf(density: ReferenceLike, x: TensorLike) -> Tensor:
    """The probability at or below ``x``.

    Examples
    --------
    >>> import pmhist.ops
    >>> density = pmhist.histogram([0.5, 1.5, 1.7, 1.9], width=1)
    >>> pmhist.ops.cdf(density, [1.0, 1.5]).eval(mode="FAST_COMPILE").round(3)
    array([0.25 , 0.625])
    """
    return pt.exp(logcdf(density, x))


def ppf(density: ReferenceLike, q: TensorLike) -> Tensor:
    """The quantile with probability ``q`` at or below it; NaN outside [0, 1].

    Examples
    --------
    >>> import pmhist.ops
    >>> density = pmhist.histogram([0.5, 1.5, 1.7, 1.9], width=1)
    >>> pmhist.ops.ppf(density, [0.0, 0.625]).eval(mode="FAST_COMPILE").round(3)
    array([0. , 1.5])
    """
    law, q = as_law(density), as_float(q)
    low, high = np.array(law.support, dtype=q.dtype)
    ends = pt.switch(pt.eq(q, 0), low, pt.switch(pt.eq(q, 1), high, np.nan))
    return pt.switch((q > 0) & (q < 1), lookup(_table(law, "quantile"), signed_tail(q, pt)), ends)


def draw(law: Law, uniforms: Tensor) -> Tensor:
    """`ppf` on probabilities between 2**-53 and its complement, which needs a far smaller table."""
    return lookup(_table(law, "draw"), signed_tail(uniforms, pt))


@lru_cache(maxsize=16)  # A model builds its graphs many times over.
def _table(law: Law, name: str) -> LookupTable:
    tails, quantile = np.arange(-499.5, 500) / 1000, law.tables.quantile
    if name == "quantile":
        return with_cubics(quantile, tails, monotone=True)
    if name == "draw":
        edges = quantile.locator.edges
        kept = np.abs(edges) > 2.0**-54
        kept[edges.searchsorted(-(2.0**-54))] = True
        smaller = Piecewise(Locator(edges[kept]), quantile.rows[np.append(kept, True)])
        return with_cubics(smaller, tails, monotone=True)
    typical = np.sort(quantile(tails))
    return with_cubics(getattr(law.tables, name), typical, monotone=name != "logpdf")
