"""Load the JAX implementations on demand, since JAX is optional and slow to import."""

from importlib import import_module

from pytensor.compile import optdb
from pytensor.graph.basic import Apply
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.basic import in2out, node_rewriter

from pmhist.ops.lookup import Lookup
from pmhist.ops.steps import Stepwise


@node_rewriter([Lookup, Stepwise])
def load_jax_dispatch(fgraph: FunctionGraph, node: Apply) -> None:
    """Change nothing: every graph bound for JAX passes through the rewrites tagged "jax"."""
    import_module("pmhist.ops.jax_dispatch")


optdb.register("pmhist_load_jax_dispatch", in2out(load_jax_dispatch), "jax", position=100)
