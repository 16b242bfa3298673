"""The one place that registers the ops with PyTensor's private hooks and its rewrites."""

from importlib import import_module

from pytensor.compile import optdb
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.replace import _vectorize_node
from pytensor.graph.rewriting.basic import in2out, node_rewriter

from pmhist.ops.lookup import Lookup
from pmhist.ops.steps import Stepwise
from pmhist.ops.total import LookupTotal, fuse_total, reuse_rows, unfused


@_vectorize_node.register(Lookup)
@_vectorize_node.register(Stepwise)
def _vectorize(op: Op, node: Apply, *inputs: Variable) -> Apply:
    return op.make_node(*inputs)


@_vectorize_node.register(LookupTotal)
def _vectorize_total(op: Op, node: Apply, *inputs: Variable) -> list[Variable]:
    return unfused(*inputs)


class _Import:
    """Imports a module, and does so again in any process that unpickles it."""

    def __init__(self, module: str) -> None:
        self.module = module
        import_module(module)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return _Import, (self.module,)


@node_rewriter([Lookup, LookupTotal, Stepwise])
def load_jax_dispatch(fgraph: FunctionGraph, node: Apply) -> None:
    """Import JAX, which is optional and slow to load, once a graph is bound for it."""
    # A worker links the finished graph without rewriting it, so the node carries the import.
    node.tag.jax_dispatch = _Import("pmhist.ops.jax_dispatch")


optdb["stabilize"].register("pmhist_fuse_total", fuse_total, "fast_run")
optdb.register("pmhist_reuse_rows", in2out(reuse_rows), "fast_run", "inplace", position=60)
optdb.register("pmhist_load_jax_dispatch", in2out(load_jax_dispatch), "jax", position=100)
