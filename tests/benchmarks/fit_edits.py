"""The change in `fit`'s L1 error when one tuned constant moves; run by `fit_tuning --constants`.

Numba freezes constants into its kernels, so each trial edits a copy of the package and runs there.
"""

import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import pmhist

from .fit_cases import SETS, cases, geometric_means, indices
from .timing import print_table

FACTORS = 0.7, 1.4
SAMPLES_A_DENSITY = 1
# By file: what each constant does, and its place in the source with its value in braces.
CONSTANTS = {
    "fitting/univariate/average.py": {
        "penalty among families": "fits, penalty={2.5}",
        "penalty among mixtures": "(fits), penalty={2.2}",
        "penalty of a step": '["linear"], {5.0})',
        "inertia of the transformed spline": "3, inertia={0.7}",
        "inertia of the rough spline": "1, inertia={0.5}",
        "knee of the linear spline": "knee={8.0}",
        "warming of the weights": "WARMING = {0.3}",
    },
    "fitting/univariate/axes.py": {"scale of the asinh axis": "median, {2.5} * spread"},
    "fitting/univariate/families.py": {
        "price of a narrow component": "{1.6} * search",
        "price at which mixtures stop": "{1.2} * estimate.parameters",
    },
    "fitting/univariate/grid.py": {
        "cells of the grid": "min({10} * curve.size**0.3",
        "chi-square of a rough cell": "trend > {22.1}",
        "chi-square of a steep cell": "np.maximum({9.1},",
        "share in the densest interval": "min({0.04} + 6",
    },
    "fitting/univariate/smoother.py": {
        "inertia of the other splines": "inertia: float = {0.3}",
        "forgetting of a spline's stiffness": "_MEMORY = 1 - {0.12}",
    },
    "fitting/univariate/scoring.py": {"rows that any cell expects": "FLOOR = {2e-3}"},
    "fitting/univariate/reference.py": {"rows in the broad tail": "math.log({0.5} / grid.size"},
    "fitting/univariate/shortlist.py": {"price of a cell": "_CELL_PRICE = {0.5}"},
    "sample/ties/bars.py": {"share of strays among ties": "_STRAYS = {0.03}"},
    "sample/ties/layers.py": {"chance excess of a tie": "_CHANCE = {1.2}"},
    "sample/ties/reading.py": {
        "blur of uneven ties": "blur = {8} *",
        "ties too small to ripple": "{40} * regularity",
    },
}
TRIAL = """
import pickle, sys, numpy as np, pmhist
errors = [
    np.abs(np.diff(pmhist.fit(sample).cdf(edges), prepend=0, append=1) - shares).sum()
    for sample, edges, shares in pickle.load(sys.stdin.buffer)
]
pickle.dump(errors, sys.stdout.buffer)
"""


def moved(source, place, factor):
    """The source with the constant at this place multiplied."""
    before, value, after = re.split("[{}]", place)
    if source.count(before + value + after) != 1:
        raise ValueError(f"{place!r} is not in the source exactly once.")
    return source.replace(before + value + after, f"{before}{float(value) * factor:g}{after}")


def print_sensitivities(seed, words):
    """For each factor, the mean change over the tuning sets and the best set's, in per cent."""
    by_density = {}
    for case in cases(seed):
        by_density.setdefault(case[:2], []).append(case)
    chosen = [case for own in by_density.values() for case in own[:SAMPLES_A_DENSITY]]
    samples, weights = pickle.dumps([case[2:] for case in chosen]), [s[-1] for s in SETS.values()]

    def log_errors(folder):
        command, env = [sys.executable, "-Wignore", "-c", TRIAL], os.environ | {"PYTHONPATH": ""}
        found = subprocess.check_output(command, input=samples, cwd=folder, env=env)
        return np.log(geometric_means(pickle.loads(found), *indices(chosen)))

    def rows(folder):
        package = shutil.copytree(Path(pmhist.__file__).parent, Path(folder, "pmhist"))
        present = log_errors(folder)
        for file, places in CONSTANTS.items():
            source = (package / file).read_text()
            for name, place in places.items():
                if words and not any(word in name for word in words):
                    continue
                row = [name]
                for factor in FACTORS:
                    (package / file).write_text(moved(source, place, factor))
                    changes = 100 * np.expm1(log_errors(folder) - present)
                    row.append(f"{np.average(changes, weights=weights):.1f} ({changes.min():.1f})")
                (package / file).write_text(source)
                yield row

    with tempfile.TemporaryDirectory() as folder:
        print_table(["Constant", *(f"Times {factor}" for factor in FACTORS)], rows(folder))
