"""The ops in JAX. Imported only once a graph that holds one is compiled for JAX."""

from collections.abc import Callable
from typing import Any

import jax
from pytensor.link.jax.dispatch import jax_funcify

from pmhist.ops.steps import NO_GRADIENT, StepArgument


@jax_funcify.register(StepArgument)
def _step_argument(op: StepArgument, **kwargs: Any) -> Callable[..., Any]:
    # jax.grad never sees PyTensor's pullback, so the refusal is repeated in its own terms.
    @jax.custom_jvp
    def identity(x: Any) -> Any:
        return x

    @identity.defjvp
    def refuse(primals: Any, tangents: Any) -> Any:
        raise NotImplementedError(NO_GRADIENT)

    return identity
