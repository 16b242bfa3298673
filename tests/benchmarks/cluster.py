"""`fit` on a billion rows with two Dask workers of 1 GB, then again while one of them is killed.

Usage: python -m tests.benchmarks.cluster [rows]
"""

import logging
import os
import resource
import signal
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


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def kill_a_worker(client, after):
    """Kill one worker's process outright, once the cluster has done so many tasks."""
    victim = min(client.run(os.getpid).values())
    while tasks_done(client) < after:
        time.sleep(0.2)
    os.kill(victim, signal.SIGKILL)


def runs(client, rows):
    sample = da.random.default_rng(0).standard_normal(rows, chunks=5_000_000)
    pmhist.fit(sample[:100_000])
    grid = np.linspace(-6, 6, 2001)

    def run():
        start = time.perf_counter()
        density = pmhist.fit(sample)
        seconds = time.perf_counter() - start
        memory = max(client.run(peak_megabytes).values())
        return density.pdf(grid), [seconds, memory, pmhist.l1_distance(density, stats.norm())]

    before = tasks_done(client)
    first, figures = run()
    yield "undisturbed", *figures, ""
    workers, done = set(client.run(os.getpid).values()), tasks_done(client)
    with ThreadPoolExecutor(1) as pool:
        # That is halfway through the last of the three passes, which does the counting.
        pool.submit(kill_a_worker, client, done + (done - before) * 5 / 6)
        second, figures = run()
        assert set(client.run(os.getpid).values()) != workers, "No worker was lost during the run."
    yield "one worker killed", *figures, np.abs(second - first).max()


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
            runs(client, int(float(sys.argv[1])) if sys.argv[1:] else 10**9),
        )
