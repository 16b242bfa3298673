"""What pmhist's distributions share: a `FamilyRV`, and parameters with named dimensions."""

import inspect
from typing import Any

import pytensor.tensor as pt
from pymc.distributions.distribution import Continuous
from pymc.distributions.shape_utils import convert_dims
from pytensor.tensor import TensorVariable as Tensor
from pytensor.xtensor import as_xtensor
from pytensor.xtensor.type import XTensorVariable
from pytensor.xtensor.vectorization import XRV

from pmhist.distributions.hooks import FamilyRV


class FamilyDistribution(Continuous):
    """A subclass's ``dist`` returns ``FamilyDistribution.dist([family, *params], **kwargs)``.

    Given any argument from `pymc.dims`, it broadcasts by name and returns a variable of that kind.
    """

    rv_type = FamilyRV
    rv_op = FamilyRV.rv_op

    def __new__(cls, name: str, *args: Any, dims: Any = None, **kwargs: Any) -> Any:
        kwargs = _by_keyword(cls.dist, args, kwargs)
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


def _by_keyword(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    arguments = inspect.signature(function).bind(*args, **kwargs).arguments
    rest = arguments.pop("kwargs", {})
    return arguments | rest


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
