"""One pass over rows in blocks, so that memory does not grow with the sample."""

from collections.abc import Callable
from functools import reduce
from typing import Any

_BLOCK_SIZE = 1 << 17


def fold_blocks[T](
    function: Callable[[Any, Any], T], merge: Callable[[T, T], T], values: Any, weights: Any
) -> T:
    """Merge ``function(values, weights)`` over consecutive blocks of rows, in order."""
    step = max(_BLOCK_SIZE // (values.shape[1] if values.ndim > 1 else 1), 1)
    blocks = (slice(start, start + step) for start in range(0, max(len(values), 1), step))
    return reduce(
        merge, (function(values[b], None if weights is None else weights[b]) for b in blocks)
    )
