"""`fit` on a billion rows with two Dask workers of 1 GB, then again while one of them is killed.

Usage: python -m tests.benchmarks.cluster [rows]
"""

import logging
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from scipy import stats

import pmhist

from .timing import print_table


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def kill_a_worker(cluster, delay):
    """Kill one worker's process outright, and return how many of the tasks were left to do."""
    time.sleep(delay)
    left = sum(
        task.state in ("queued", "processing") for task in list(cluster.scheduler.tasks.values())
    )
    next(iter(cluster.workers.values())).process.process._process.kill()
    return left


def runs(cluster, client, rows):
    sample = da.random.default_rng(0).standard_normal(rows, chunks=5_000_000)
    pmhist.fit(sample[:100_000])
    grid = np.linspace(-6, 6, 2001)

    def run():
        start = time.perf_counter()
        density = pmhist.fit(sample)
        seconds = time.perf_counter() - start
        memory = max(client.run(peak_megabytes).values())
        return density.pdf(grid), [seconds, memory, pmhist.l1_distance(density, stats.norm())]

    first, figures = run()
    yield "undisturbed", *figures, ""
    with ThreadPoolExecutor(1) as pool:
        # The last pass, which counts, takes up the final third.
        killing = pool.submit(kill_a_worker, cluster, 0.75 * figures[0])
        second, figures = run()
    assert killing.result(), "The worker was killed too late to disturb anything."
    yield (
        f"a worker killed with {killing.result()} tasks left",
        *figures,
        np.abs(second - first).max(),
    )


if __name__ == "__main__":
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="1GB",
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        print_table(
            ["Run", "Seconds", "Peak of a worker, MB", "L1 error", "Largest change in the pdf"],
            runs(cluster, client, int(float(sys.argv[1])) if sys.argv[1:] else 10**9),
        )
