"""The ops in JAX. Imported only once a graph that holds one is compiled for JAX."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from pytensor.link.jax.dispatch import jax_funcify

from pmhist.ops.lookup import Lookup
from pmhist.ops.steps import NO_GRADIENT, Stepwise


@jax_funcify.register(Lookup)
def _lookup(op: Lookup, **kwargs: Any) -> Callable[..., Any]:
    def evaluate(x: Any, rows: Any, cubics: Any, edges: Any, *_: Any) -> tuple[Any, Any]:
        x = jnp.asarray(x)
        piece = jnp.searchsorted(edges[:-1], x, method="scan_unrolled")
        origin, rate, *coefficients = jnp.moveaxis(jnp.asarray(rows)[piece], -1, 0)

        def polynomial(x: Any) -> Any:
            t = (jnp.where(jnp.isinf(x), origin, x) - origin) * rate
            return jnp.polyval(jnp.stack(coefficients[::-1]), t).astype(x.dtype)

        return jax.jvp(polynomial, (x,), (jnp.ones_like(x),))

    return evaluate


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
