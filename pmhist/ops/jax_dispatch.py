"""The ops in JAX. Imported only once a graph that holds one is compiled for JAX."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from pytensor.graph.basic import Apply
from pytensor.link.jax.dispatch import jax_funcify

from pmhist.ops.cubics import LookupTable
from pmhist.ops.lookup import Lookup
from pmhist.ops.steps import NO_GRADIENT, Stepwise
from pmhist.ops.total import LookupTotal, totals


@jax_funcify.register(Lookup)
def _lookup(op: Lookup | LookupTotal, node: Apply, **kwargs: Any) -> Callable[..., Any]:
    full = LookupTable(*(table.data for table in node.inputs[-len(LookupTable._fields) :]))
    rows, edges = (full.rows, full.edges) if jax.config.jax_enable_x64 else _in_single(full)

    def evaluate(x: Any, *table: Any) -> tuple[Any, Any]:
        x = jnp.asarray(x)
        piece = jnp.searchsorted(edges[:-1], x, method="scan_unrolled")
        origin, rate, *coefficients = jnp.moveaxis(jnp.asarray(rows)[piece], -1, 0)

        def polynomial(x: Any) -> Any:
            t = (jnp.where(jnp.isinf(x), origin, x) - origin) * rate
            return jnp.polyval(jnp.stack(coefficients[::-1]), t).astype(x.dtype)

        return jax.jvp(polynomial, (x,), (jnp.ones_like(x),))

    return evaluate


@jax_funcify.register(LookupTotal)
def _total(op: LookupTotal, node: Apply, **kwargs: Any) -> Callable[..., Any]:
    evaluate = _lookup(op, node)
    return lambda x, scale, *table: totals(evaluate(x / scale), x, jnp.asarray(scale))


@np.errstate(over="ignore")
def _in_single(full: LookupTable) -> tuple[Any, Any]:
    """The rows and edges in float32, with every float32 still in its own piece.

    A piece includes its upper edge, so edges round down, past the subnormals that JAX reads as 0.
    """
    limits, edges = np.finfo(np.float32), full.edges.astype(np.float32)
    edges = np.where(edges > full.edges, np.nextafter(edges, -np.inf), edges)
    edges[(edges < 0) & (edges > -limits.tiny)] = -limits.tiny
    rows = np.where(np.isinf(full.rows), full.rows, full.rows.clip(limits.min, limits.max))
    return rows.astype(np.float32), edges


@jax_funcify.register(Stepwise)
def _stepwise(op: Stepwise, **kwargs: Any) -> Callable[..., Any]:
    # jax.grad never sees PyTensor's pullback, so the refusal is repeated in its own terms.
    @jax.custom_jvp
    def identity(x: Any) -> Any:
        return x

    @identity.defjvp
    def refuse(primals: Any, tangents: Any) -> Any:
        raise NotImplementedError(NO_GRADIENT)

    def first(value: Any, *arguments: Any) -> Any:
        for argument in arguments:
            identity(argument)
        return value

    return first
