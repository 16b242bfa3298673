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
from pytensor.graph.replace import _vectorize_node
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

NO_GRADIENT = (
    "A step density has no useful gradient, so NUTS, ADVI and their like cannot work through it. "
    "Use smooth=True, or let pm.sample() pick a gradient-free sampler."
)


class StepArgument(Op):
    """The identity, placed on the argument of a step function to refuse differentiation."""

    __props__ = ()
    view_map: ClassVar = {0: [0]}

    def make_node(self, x: Any) -> Apply:
        x = pt.as_tensor(x)
        return Apply(self, [x], [x.type()])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        outputs[0][0] = inputs[0]

    def infer_shape(self, *args: Any) -> list[Any]:
        return args[-1]

    def pullback(self, inputs: Sequence[Variable], *_: Any) -> list[Variable]:
        return [grad_undefined(self, 0, inputs[0], NO_GRADIENT)]


step_argument = StepArgument()


@_vectorize_node.register(StepArgument)
def _vectorize(op: StepArgument, node: Apply, x: Variable) -> Apply:
    return op.make_node(x)


@register_funcify_default_op_cache_key(StepArgument)
def _numba_step_argument(op: StepArgument, **kwargs: Any) -> Callable[..., Any]:
    @numba_njit
    def identity(x: Any) -> Any:
        return x

    return identity
