"""What pmhist's own ops share."""

from typing import ClassVar

from pytensor.graph.op import Op


class OwnOp(Op):
    """An op whose JAX form is registered by ``jax_module``, which is imported only when needed."""

    jax_module: ClassVar[str] = "pmhist.ops.jax_dispatch"
