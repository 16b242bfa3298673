"""What a record must satisfy before it is used, since compiled kernels check no index."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import numpy as np

from pmhist.laws.base import Law
from pmhist.laws.joint.cells import MOST_TAPS
from pmhist.laws.joint.flow_mixture import FlowMixture
from pmhist.laws.joint.law import JointLaw

_KINDS: dict[str, Callable[[np.ndarray], Any]] = {
    "real": lambda x: ~np.isnan(x),
    "score": lambda x: True,
    "count": lambda x: (x >= 0) & (x < np.inf),
    "positive": lambda x: (x > 0) & (x < np.inf),
    "sorted": lambda x: np.diff(x) >= 0,
    "integer": lambda x: x.dtype.kind == "i",
}

# Each numeric field's kind, then its axes. Within a record, one letter stands for one length.
_FIELDS = {
    "scoreboard": {"winner": "integer", "scores": "score n"},
    "modified tally": {"counts": "count n"},
    "shifted tally": {"keys": "integer n", "counts": "count n"},
    "lattice": {"origin": "real", "width": "positive", "offsets": "sorted n"},
    "log spline": {
        **{"centre": "real", "scale": "positive", "low": "real", "high": "real"},
        **{"knots": "sorted n", "heights": "real n", "slopes": "real n"},
    },
    "logistic": {"loc": "real", "scale": "positive"},
    "polynomial": {"edges": "sorted e", "coefficients": "real n p"},
    "mixture": {"weights": "count n"},
    "reweighted": {"heights": "count n"},
    "cell counts": {"coordinates": "integer a n", "counts": "count n"},
    "grids": {"origins": "real n d", "width": "positive d"},
    "components": {"weights": "count n", "means": "real n d", "roots": "real n d d"},
    "standardise": {"center": "real d", "scale": "positive d"},
    "unbound": {"low": "real d", "high": "real d"},
    "warp": {"dim": "integer", "rows": "integer n"},
    "bend": {
        **{"linear": "real d d", "terms": "integer n 3", "reach": "real 2 d"},
        **{"shift": "real d n", "log_scale": "real d n", "passes": "integer"},
    },
}

# How the fields of each record must agree with one another.
_RULES: dict[str, Callable[[Any], Any]] = {
    # The law on a lattice can be large, so it is left for its first use.
    "univariate density": lambda r: (
        (hasattr(r.tally, "lattice") or isinstance(r.law, Law)) and _names_fit(r, 1)
    ),
    "multivariate density": lambda r: isinstance(r.law, JointLaw) and _names_fit(r, r.law.dim),
    "scoreboard": lambda r: 0 <= r.winner < len(r.names) == len(r.cells) == len(r.scores),
    "modified tally": lambda r: isinstance(r.reference, Law),
    "shifted tally": lambda r: _pieces_fit(np.diff(r.keys), r.lattice.shifts),
    "log spline": lambda r: r.knots.size > 1,
    "polynomial": lambda r: r.coefficients.shape in [(r.edges.size - 1, p) for p in (1, 3)],
    "mixture": lambda r: [isinstance(part, Law) for part in r.parts] == [True] * r.weights.size,
    "reweighted": lambda r: isinstance(r.reference, Law),
    "marginal": lambda r: _maps_fit(r.maps, 1) and np.shape(r.ends) == (2,),
    "recipe": lambda r: all(map(_is_flat, (*r.arguments, *dict(r.keywords).values()))),
    "joint modified tally": lambda r: _cells_fit(r.counts.coordinates, r.partition),
    "joint grid tally": lambda r: (
        len(r.counts.coordinates) == 1 + r.grids.width.size
        and _below(r.counts.coordinates[0], len(r.grids.origins))
        and (r.floor is None or r.floor.dim == r.grids.width.size)
    ),
    "grids": lambda r: r.cost <= MOST_TAPS * len(r.origins),
    "partition": lambda r: (
        isinstance(r.reference, FlowMixture)
        and _holds(np.array(r.cells), f"integer {r.reference.dim}", {})
        and min(r.cells) > 0
        and r.tap_count <= MOST_TAPS
    ),
    "joint reference": lambda r: _maps_fit(r.maps, r.dim),
    "floored reference": lambda r: (
        _maps_fit(r.maps, r.dim)
        and isinstance(r.floor, FlowMixture)
        and r.floor.dim == r.dim
        and 0 < r.share < 1
        and 0 <= r.inside <= 1
        and _holds(r.stand_ins, f"real 2 {r.dim}", {})
    ),
    "components": lambda r: r.df is None or _holds(r.df, "positive", {}),
    "warp": lambda r: (
        _below(r.rows, r.dim)
        and len(r.knots) == r.rows.size
        and all(_holds(knots, "real 3 n", {}) and knots.shape[1] > 1 for knots in r.knots)
    ),
    "bend": lambda r: _below(r.terms, len(r.linear) + 1) and 0 <= r.passes <= len(r.linear),
}


def check_record(name: str, record: Any) -> None:
    """Raise a `ValueError` unless the record's numbers have the kinds and shapes that it needs."""
    lengths: dict[str, int] = {}
    for field, form in _FIELDS.get(name, {}).items():
        if not _holds(getattr(record, field), form, lengths):
            raise ValueError(f"the field {field!r} of a {name} has the wrong shape or values")
    if name in _RULES and not _RULES[name](record):
        raise ValueError(f"the fields of a {name} do not fit one another")


def _holds(value: Any, form: str, lengths: dict[str, int]) -> bool:
    kind, *axes = form.split()
    if not isinstance(value, np.ndarray | np.number | int | float):
        return False
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or array.ndim != len(axes) or not array.size:
        return False
    wanted = [
        int(axis) if axis.isdigit() else lengths.setdefault(axis, length)
        for axis, length in zip(axes, array.shape, strict=True)
    ]
    return list(array.shape) == wanted and bool(np.all(_KINDS[kind](array)))


def _below(indices: np.ndarray, limit: Any) -> bool:
    return bool(np.all((indices >= 0) & (indices < limit)))


def _names_fit(density: Any, dim: int) -> bool:
    return density.names is None or len(density.names) == dim


def _is_flat(argument: Any) -> bool:
    """Whether a parameter cannot broadcast against another into something far larger."""
    return np.ndim(argument) < 2 or np.size(argument) == 1


def _pieces_fit(gaps: np.ndarray, shifts: int) -> bool:
    most = resolve_name("pmhist.estimators.lattice:MOST_PIECES")
    return bool(np.all(gaps > 0) and np.minimum(gaps, 2 * shifts).sum() <= most)


def _cells_fit(coordinates: np.ndarray, partition: Any) -> bool:
    split = (partition.cells[axis] for axis in partition.split)
    limits = np.array([len(partition.reference.components.weights), *split])
    return len(coordinates) == limits.size and _below(coordinates, limits[:, None])


def _maps_fit(maps: tuple[Any, ...], dim: int) -> bool:
    """Whether each map, whose own fields agree, has one of them that spans ``dim`` coordinates."""
    spans = ("center", "low", "linear")
    return all(
        hasattr(step, "forward")
        and getattr(step, "dim", dim) == dim
        and all(len(getattr(step, field)) == dim for field in spans if hasattr(step, field))
        for step in maps
    )
