"""A progress bar that appears only when a pass is slow and someone is watching."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

_PATIENCE = 1.0
_SECONDS_A_FRAME = 0.1


class ProgressBar(ExitStack):
    """A context in which to report progress. It starts no thread, and leaves no output behind."""

    def __init__(self) -> None:
        super().__init__()
        self._due = time.monotonic() + _PATIENCE
        self._bar: Any = None
        self._output: Any = None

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

    def _show(self, share: float) -> None:
        if time.monotonic() < self._due:
            return
        if self._bar is None:
            if share == 1:
                return
            self._open()
        self._bar.update(self._bar.task_ids[0], completed=share, refresh=True)
        if self._output is not None:
            self._output.update(self._bar.make_tasks_table(self._bar.tasks))
        self._due = time.monotonic() + _SECONDS_A_FRAME

    def _open(self) -> None:
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        is_live = console.is_interactive and not console.is_jupyter
        self._bar = Progress(
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            disable=not is_live,
        )
        self._bar.add_task("Reading the sample", total=1)
        if is_live:
            self.enter_context(self._bar)
        elif console.is_jupyter:
            # Rich's own display would need ipywidgets there.
            from IPython.display import HTML, display

            self._output = display(HTML(""), display_id=True)
            self.callback(self._output.update, HTML(""))
