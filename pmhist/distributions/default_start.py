"""A default starting value for a free variable, which PyMC does not jitter.

An ``initval`` will not do: ``pm.compute_log_likelihood`` and ``pm.do`` refuse a model that has
one, SMC puts all its particles there, and PyMC adds noise of up to one unit to it, whatever the
units are. So the value is a tag on the variable, read by two rewrites of the initial point's graph.
"""

import numpy as np
import pytensor.tensor as pt
from pymc.initial_point import initial_point_rewrites_db
from pytensor.compile import optdb
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.random.basic import UniformRV

from pmhist.distributions.hooks import register_support_point

_NAME = "pmhist_start"


def set_default_start(rv: Tensor, start: np.ndarray) -> None:
    """Start ``rv`` at ``start`` in place of its support point. ``initvals`` still come first."""
    setattr(rv.tag, _NAME, start)


class _Started(OpFromGraph):
    """A random variable with the same inputs and draws as another, but its own support point."""

    start: np.ndarray


@register_support_point(_Started)
def _start(op: _Started, rv: Tensor, *inputs: Variable) -> Tensor:
    # Wrapping round fits a variable that has been resized since.
    values = pt.as_tensor(op.start.ravel())[pt.arange(rv.size) % op.start.size]
    return values.reshape(tuple(rv.shape))


@node_rewriter(None)
def _wrap_tagged(fgraph: FunctionGraph, node: Apply) -> list[Variable] | None:
    tagged = [output for output in node.outputs if hasattr(output.tag, _NAME)]
    if not tagged or isinstance(node.op, _Started):
        return None
    inner = [variable.type() for variable in node.inputs]
    op = _Started(inner, node.clone_with_new_inputs(inner).outputs, inline=True)
    op.start = getattr(tagged[0].tag, _NAME)
    outputs = op(*node.inputs, return_list=True)
    outputs[tagged[0].index].name = _NAME
    return outputs


@node_rewriter([UniformRV])
def _drop_jitter(fgraph: FunctionGraph, node: Apply) -> list[Variable] | None:
    # PyMC names the noise after the variable that gets it.
    if node.default_output().name != f"{_NAME}_jitter":
        return None
    return [node.op.rng_param(node), pt.zeros(tuple(node.op.size_param(node)))]


initial_point_rewrites_db.register(_NAME, in2out(_wrap_tagged), "basic", position=0)
optdb.register(f"{_NAME}_jitter", in2out(_drop_jitter), "fast_compile", position=0)
