"""A progress bar that appears only when a pass is slow and someone is watching."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import IO, Any

_PATIENCE = 1.0
_SECONDS_A_FRAME = 0.1
_LENGTH = 60


class ProgressBar:
    """One line that rewrites itself. It starts no thread, and closing it wipes the line."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _PATIENCE
        self._stream: IO[str] | None = None

    def track[T](self, results: Iterable[T], total: int) -> Iterator[T]:
        """Pass the results on, counting them."""
        for done, result in enumerate(results, 1):
            self._show(done / total)
            yield result

    def compute(self, parts: list[Any]) -> tuple[Any, ...]:
        """Compute Dask collections, following a local scheduler's tasks or a cluster's futures."""
        import dask

        scheduler = dask.base.get_scheduler(collections=parts)
        if "distributed" in sys.modules:
            import distributed

            if isinstance(client := getattr(scheduler, "__self__", None), distributed.Client):
                futures = client.compute(parts)
                for done, future in enumerate(distributed.as_completed(futures), 1):
                    if future.status == "error":
                        future.result()
                    self._show(done / len(futures))
                return tuple(client.gather(futures))

        def after_task(_key: Any, _result: Any, _graph: Any, state: Any, _worker: Any) -> None:
            left = sum(len(state[stage]) for stage in ("ready", "waiting", "running"))
            self._show(1 - left / (left + len(state["finished"])))

        # Passed along rather than registered, which would follow other threads' work as well.
        callbacks = [*dask.callbacks.Callback.active, (None, None, None, after_task, None)]
        return dask.compute(*parts, callbacks=callbacks)

    def close(self) -> None:
        if self._stream is not None:
            print(" " * _LENGTH, end="\r", file=self._stream, flush=True)

    def _show(self, share: float) -> None:
        if time.monotonic() < self._due or share == 1:
            return
        from rich.console import Console

        self._due, console = time.monotonic() + _SECONDS_A_FRAME, Console(stderr=True)
        if console.is_jupyter or console.is_interactive:
            # A notebook would paint standard error red.
            self._stream = sys.stdout if console.is_jupyter else sys.stderr
            line = f"Reading the sample |{'#' * int(30 * share):<30}| {share:4.0%}"
            print(line, end="\r", file=self._stream, flush=True)
