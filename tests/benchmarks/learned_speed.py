"""The time that `Learned` takes, beside the same regression with a fixed family.

Run ``python -m tests.benchmarks.learned_speed STUDY [--rows N ...]``.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pymc as pm
from pymc.blocking import DictToArrayBijection

import pmhist
from tests.benchmarks.timing import best_times, print_table

FAMILIES = "Learned", "fixed"


def regression(family, rows, columns=1, is_count=False):
    """Fresh data each time, so that PyTensor's cache never holds the whole model."""
    rng = np.random.default_rng()
    x, errors = rng.normal(size=(rows, columns)), rng.gamma(3, size=rows)
    y = rng.poisson(errors * np.exp(x[:, 0] / 3)) if is_count else x[:, 0] + errors
    with pm.Model() as model:
        slopes, y = pm.Normal("b", 0, 10, shape=columns), pm.Data("response", y)
        line = pm.Normal("a", rng.normal(), 10) + pm.Data("x", x) @ slopes
        if family == "Learned" and is_count:
            pmhist.Learned("y", loc=pm.math.exp(line), bounds=(0, None), resolution=1, observed=y)
        elif family == "Learned":
            pmhist.Learned("y", loc=line, observed=y)
        elif is_count:
            pm.NegativeBinomial("y", mu=pm.math.exp(line), alpha=pm.HalfNormal("s"), observed=y)
        else:
            scale = pm.HalfNormal("s")
            pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), mu=line, sigma=scale, observed=y)
    return model


def cost(options):
    """The CPU time of one gradient as rows and predictors grow."""

    def gradient(model):
        function = model.logp_dlogp_function(ravel_inputs=True)
        function.set_extra_values({})
        point = DictToArrayBijection.map(model.initial_point()).data
        return partial(function, point + np.random.default_rng(0).normal(0, 0.1, point.size))

    def rows(columns, is_count):
        models = [regression(family, 1000, columns, is_count) for family in FAMILIES]
        calls = [gradient(model) for model in models]
        data = [{name: model[name].get_value() for name in ("x", "response")} for model in models]
        for size in options.rows or (1000, 10_000, 100_000, 1_000_000):
            for model, own in zip(models, data, strict=True):
                pm.set_data({k: v[np.arange(size) % 1000] for k, v in own.items()}, model)
            number = max(10_000 // size, 1)
            ours, theirs = best_times(*calls, repeats=5, number=number, clock=time.thread_time)
            kind = "counts" if is_count else "real"
            yield [kind, columns, f"{size:,}", 1e9 * ours / size, ours / theirs]

    designs = (1, False), (10, False), (1, True)
    header = ["outcome", "predictors", "rows", "ns a row", "over the fixed family"]
    print_table(header, (row for design in designs for row in rows(*design)))


def one_run(family, rows):
    """Print the seconds from building a model to its draws: on the wall, and on two idle cores."""

    def clocks():
        everywhere = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) + time.process_time()
        return np.array([time.perf_counter(), time.thread_time(), everywhere])

    start = clocks()
    idata = pm.sample(model=regression(family, rows), chains=2, cores=2, quiet=True)
    wall, serial, everywhere = clocks() - start
    print(wall, serial + (everywhere - serial) / 2, float(idata.sample_stats["n_steps"].mean()))


def waiting(options):
    """``pm.sample`` in a new process. With ``--cold``, nothing has ever been compiled."""

    def run(family, rows):
        code = f"from {__spec__.name} import one_run; one_run({family!r}, {rows})"
        with tempfile.TemporaryDirectory() as folder:
            empty = {"NUMBA_CACHE_DIR": folder, "PYTENSOR_FLAGS": f"base_compiledir={folder}"}
            environment = os.environ | (empty if options.cold else {})
            output = subprocess.check_output([sys.executable, "-c", code], env=environment)
        return [float(word) for word in output.split()[-3:]]

    def row(rows):
        (wall, idle, steps), theirs = (run(family, rows) for family in FAMILIES)
        return [f"{rows:,}", wall / theirs[0], idle, theirs[1], idle / theirs[1], steps, theirs[2]]

    header = ["rows", "wall ratio", "seconds", "StudentT", "ratio", "gradients a draw", "StudentT"]
    print_table(header, map(row, options.rows or (1000, 10_000)))


if __name__ == "__main__":
    studies = {study.__name__: study for study in (cost, waiting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--cold", action="store_true")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
