"""The mark that a step function has no gradient.

Its derivative is zero almost everywhere, which would let NUTS run on, with no divergence, to a
wrong posterior. Given no gradient at all, PyMC picks another sampler or says why it cannot.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import pytensor.tensor as pt
from pytensor.gradient import grad_undefined
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.tensor import TensorVariable as Tensor

NO_GRADIENT = (
    "A step density has no useful gradient, so NUTS, ADVI and their like cannot work through it. "
    "Use smooth=True, or let pm.sample() pick a gradient-free sampler."
)


class Stepwise(Op):
    """Passes its first input on, and refuses differentiation in the others."""

    __props__ = ()
    view_map: ClassVar = {0: [0]}

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor(variable) for variable in inputs]
        return Apply(self, tensors, [tensors[0].type()])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        outputs[0][0] = inputs[0]

    def infer_shape(self, *args: Any) -> list[Any]:
        return args[-1][:1]

    def pullback(
        self, inputs: Sequence[Variable], outputs: Any, cotangents: Sequence[Variable]
    ) -> list[Variable]:
        refusals = (grad_undefined(self, i, inputs[i], NO_GRADIENT) for i in range(1, len(inputs)))
        return [*cotangents, *refusals]


def stepwise(value: Tensor, *arguments: Tensor) -> Tensor:
    """``value``, marked as a step function of ``arguments``."""
    return Stepwise()(value, *arguments)


@register_funcify_default_op_cache_key(Stepwise)
def _numba_stepwise(op: Stepwise, **kwargs: Any) -> Callable[..., Any]:
    @numba_njit
    def first(value: Any, *arguments: Any) -> Any:
        return value

    return first
