"""One pass over rows in blocks, so that memory does not grow with the sample."""

import operator
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from functools import partial, reduce
from typing import Any

import numba
import numpy as np

from pmhist.sample.coerce import is_dask
from pmhist.sample.progress import ProgressBar

# A block's chunk, and its first row there.
type Place = tuple[int, int]
type OnBlock[T] = Callable[[Any, Any, Place], T]
type Merge[T] = Callable[[T, T], T]

_BLOCK_SIZE = 1 << 18
# Each thread holds a block's temporaries, and more than a few only compete for memory bandwidth.
_MOST_THREADS = 4
_FAN_IN = 8
_MOST_PARTS = 32


def fold_blocks[T](
    function: OnBlock[T], merge: Merge[T], values: Any, weights: Any, stride: int = 1
) -> T:
    """Merge ``function(values, weights, place)`` over consecutive blocks of rows.

    Blocks are ``stride`` times their usual size. The order of merging is fixed, so the result does
    not depend on threads or on the scheduler.
    """
    split = partial(_tasks, function, stride * _BLOCK_SIZE)

    def on_chunk(*chunk: Any) -> T:
        return reduce(merge, (task() for task in split(*chunk)))

    with closing(ProgressBar()) as bar:
        if is_dask(values):
            return reduce(merge, _fold_chunks(on_chunk, merge, values, weights, bar))
        tasks = split(values, weights)
        with closing(_run(tasks)) as results:
            return reduce(merge, bar.track(results, len(tasks)))


def _tasks[T](
    function: OnBlock[T], size: int, values: Any, weights: Any, chunk: int = 0
) -> list[Callable[[], T]]:
    if len(values) > _BLOCK_SIZE:
        # Once it has freed this much, glibc stops returning each block's temporaries to the system,
        # which would triple the time of a weighted pass.
        np.empty(6 * _BLOCK_SIZE)
    step = max(size // (values.shape[1] if values.ndim > 1 else 1), 1)
    blocks = (slice(start, start + step) for start in range(0, max(len(values), 1), step))
    return [
        partial(function, values[b], None if weights is None else weights[b], (chunk, b.start))
        for b in blocks
    ]


def _run[T](tasks: list[Callable[[], T]]) -> Generator[T]:
    """The results in order, from threads if there are two blocks or more for each."""
    threads = min(numba.config.NUMBA_NUM_THREADS, _MOST_THREADS, len(tasks) // 2)
    if threads < 2:
        yield from (task() for task in tasks)
        return
    # No thread outlives the pass, so a later fork is safe.
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[T]] = deque()
        for task in tasks:
            running.append(pool.submit(copy_context().run, task))
            if len(running) > threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def _fold_chunks[T](
    on_chunk: Callable[..., T], merge: Merge[T], values: Any, weights: Any, bar: ProgressBar
) -> tuple[T, ...]:
    """Reduce a Dask array's chunks to a few parts, in a tree, on whichever scheduler is active."""
    import dask

    # Optimised together, the rows and the weights compute whatever they share only once.
    values, weights = dask.optimize(values, weights)
    chunks = values.to_delayed(optimize_graph=False).ravel()
    chunk_weights = (
        [None] * chunks.size if weights is None else weights.to_delayed(optimize_graph=False)
    )
    # As nodes of the graph, the functions and what they hold are sent once and not with each task.
    shared = dask.delayed(partial(on_chunk), traverse=False)
    parts = [
        dask.delayed(operator.call)(shared, *arguments)
        for arguments in zip(chunks, chunk_weights, range(chunks.size), strict=True)
    ]
    while len(parts) > _MOST_PARTS:
        groups = (parts[start : start + _FAN_IN] for start in range(0, len(parts), _FAN_IN))
        parts = [dask.delayed(reduce)(merge, group) for group in groups]
    return bar.compute(parts)
