"""What pmhist's distributions share: a `FamilyRV`, and parameters with named dimensions."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import Continuous
from pymc.distributions.shape_utils import convert_dims
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable as Tensor
from pytensor.xtensor import as_xtensor
from pytensor.xtensor.type import XTensorVariable
from pytensor.xtensor.vectorization import XRV

from pmhist.distributions.hooks import FamilyRV

# What PyMC takes for any variable; `Fitted` passes what it observes to its `dist` as well.
_PYMC_KEYWORDS = {*inspect.signature(Continuous.__new__).parameters, "shape", "size", "_likelihood"}


class FamilyDistribution(Continuous):
    """A subclass's ``dist`` returns ``FamilyDistribution.dist([family, *params], **kwargs)``.

    Given any argument from `pymc.dims`, it broadcasts by name and returns a variable of that kind.
    """

    rv_type = FamilyRV
    rv_op = FamilyRV.rv_op

    def __new__(cls, name: str, *args: Any, dims: Any = None, **kwargs: Any) -> Any:
        kwargs = _by_keyword(cls, args, kwargs)
        _refuse_outer_broadcast(kwargs)
        named = {key: value for key, value in kwargs.items() if isinstance(value, XTensorVariable)}
        if not named:
            return super().__new__(cls, name, dims=dims, **kwargs)
        if "observed" in kwargs and hasattr(kwargs["observed"], "dims"):
            named = {"observed": as_xtensor(kwargs["observed"])} | named
        cores = {key: value.dims[-1:] if key == "weights" else () for key, value in named.items()}
        found = (dim for key, value in named.items() for dim in value.dims if dim not in cores[key])
        dims = convert_dims(dims) or tuple(dict.fromkeys(found))
        kwargs |= {key: _aligned(value, (*dims, *cores[key])) for key, value in named.items()}
        return as_xtensor(super().__new__(cls, name, dims=dims, **kwargs), dims=dims)


def _by_keyword(cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    signature = inspect.signature(cls.dist)
    arguments = signature.bind(*args, **kwargs).arguments
    rest = arguments.pop("kwargs", {})
    if unknown := rest.keys() - _PYMC_KEYWORDS:
        own = ", ".join(key for key in signature.parameters if key != "kwargs")
        raise TypeError(f"{cls.__name__} has no argument {min(unknown)!r}. Its own are {own}.")
    return arguments | rest


def _refuse_outer_broadcast(kwargs: dict[str, Any]) -> None:
    """A column of observations against a vector would pair every row with every other's value."""
    shape = known_shape(kwargs.get("observed"))
    if len(shape) == 2 and shape[1] == 1 and shape[0] != 1:
        for key in ("loc", "scale"):
            if len(own := known_shape(kwargs.get(key))) == 1 and own != (1,):
                raise ValueError(
                    f"observed is a column and {key} is a vector, so they would broadcast to a "
                    "square. Pass a vector, as in frame['y'] or y.ravel()."
                )


@contextmanager
def blamed_on(subject: str) -> Iterator[None]:
    """Say which of several arguments an error is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{subject}: {error}") from None


def current(value: Any) -> Any:
    """What a tensor such as ``pm.Data`` holds now. Anything else is returned as it is."""
    return value.eval(mode="FAST_COMPILE") if isinstance(value, Variable) else value


def known_shape(value: Any) -> tuple[int | None, ...]:
    """The shape of an array, frame or tensor, with None for a length that may change."""
    return value.type.shape if isinstance(value, Variable) else np.shape(value)


def _aligned(value: XTensorVariable, dims: tuple[str, ...]) -> Tensor:
    """A plain tensor with an axis for each of ``dims``; a ``.dist()`` stays a ``.dist()``."""
    if extra := set(value.dims) - set(dims):
        raise ValueError(f"A parameter has the dimensions {sorted(extra)}, which dims lacks.")
    node = value.owner
    if node is not None and isinstance(node.op, XRV) and value.name is None:
        params = (_aligned(param, dims) for param in node.op.dist_params(node))
        return node.op.core_op.make_node(
            pt.random.shared_rng(seed=None), None, *params
        ).default_output()
    if not value.dims:
        return value.values
    missing = [dim for dim in dims if dim not in value.dims]
    return value.expand_dims(missing).transpose(*dims).values
