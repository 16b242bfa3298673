"""One interface over the kinds of multivariate reference that users may pass."""

from typing import Any

import numpy as np

from pmhist.laws.joint.flow_mixture import FlowMixture, elliptical
from pmhist.laws.joint.law import JointLaw
from pmhist.numerics.arrays import Array


def is_normal_family(reference: Any) -> bool:
    """Whether this is SciPy's unfrozen ``multivariate_normal``."""
    return type(reference).__name__ == "multivariate_normal_gen"


def fit_normal(x: Array, weights: Array) -> FlowMixture:
    """The maximum likelihood multinormal."""
    return elliptical(np.average(x, 1, weights), np.cov(x, aweights=weights, bias=True))


def as_joint_law(source: Any, dim: int) -> JointLaw:
    """A multivariate `Density`, or a SciPy or PyMC multinormal or Student, as a `JointLaw`."""
    law = getattr(source, "law", source)
    if not isinstance(law, JointLaw):
        mean, cov, df = _parameters(source)
        if np.shape(cov) != np.shape(mean) * 2 or np.ndim(mean) != 1:
            raise ValueError(f"The reference must be one vector; its mean has shape {mean.shape}.")
        try:
            law = elliptical(mean, cov, float(df) if np.isfinite(df) else None)
        except np.linalg.LinAlgError:
            raise ValueError("The reference's covariance must be positive definite.") from None
    if law.dim != dim:
        raise ValueError(
            f"The reference has {law.dim} dimensions but the sample has {dim} columns."
        )
    return law


def as_reference(source: Any, dim: int) -> FlowMixture:
    """As `as_joint_law`, for a law that can be cut into cells of equal probability."""
    law = as_joint_law(source, dim)
    if not isinstance(law, FlowMixture):
        raise TypeError(
            f"A {law.label} cannot be cut into cells of equal probability. Pass a multinormal, or "
            "the `.reference` of a modified histogram."
        )
    return law


def _parameters(source: Any) -> tuple[Array, Array, Any]:
    kind = type(getattr(getattr(source, "owner", None), "op", source)).__name__
    if kind == "multivariate_normal_frozen":
        return np.array(source.mean), source.cov, np.inf
    if kind == "multivariate_t_frozen":
        return np.array(source.loc), source.shape, source.df
    if kind in ("MvNormalRV", "MvStudentTRV"):
        from pymc.pytensorf import rvs_in_graph

        params = source.owner.op.dist_params(source.owner)
        if rvs_in_graph(list(params)):
            raise ValueError("The reference's parameters are random. Give it constants.")
        *df, mean, cov = (np.array(p.eval(mode="FAST_COMPILE"), float) for p in params)
        return mean, cov, df[0] if df else np.inf
    raise TypeError(
        f"A {kind} is not a multivariate reference. Pass a frozen stats.multivariate_normal or "
        "multivariate_t, pm.MvNormal.dist() or pm.MvStudentT.dist(), or a Density from pmhist.fit."
    )
