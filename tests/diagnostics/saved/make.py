"""Write a small trace of `Learned`, with the densities that it must always be read as.

Run ``python tests/diagnostics/saved/make.py`` once for each release that changes such traces.
"""

import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor

import pmhist

if __name__ == "__main__":
    rows = np.linspace(-2, 3, 6)
    with pytensor.config.change_flags(mode="FAST_COMPILE"), pm.Model():
        pmhist.Learned("y", cells=24, observed=rows)
        pmhist.Learned("grouped", cells=24, center=0.3, group=["a", "b"] * 3, observed=rows)
        idata = pm.sample_prior_predictive(2, random_seed=0)
    groups = {"posterior": idata.prior, "constant_data": idata.constant_data}
    for name in ("y", "grouped"):
        groups[name] = pmhist.diagnostics.density_band(idata, name, grid=rows / 9, group="prior")
    saved = {
        name: dataset.to_dict() if name in ("y", "grouped") else dataset.dataset.to_dict()
        for name, dataset in groups.items()
    }
    for dataset in saved.values():
        dataset["attrs"] = {}
    Path(__file__).with_name(f"{version('pmhist')}.json").write_text(json.dumps(saved) + "\n")
