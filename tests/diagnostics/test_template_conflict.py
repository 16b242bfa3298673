"""The test of bent templates, on exact posteriors of a normal model."""

import numpy as np
import xarray as xr

from pmhist.diagnostics.template_conflict import template_conflict


def finding(rng, bend):
    variances = np.array([[0.05, 0.2, 0.4, 0.9, 1], [0.1, 0.3, 0.8, 1, 1]])
    truth = rng.normal(size=(2, 5)) + bend * np.eye(2, 5, -1)
    seen = truth + rng.normal(size=(2, 5)) * np.sqrt(variances / (1 - variances + 1e-12))
    draws = (1 - variances) * seen + np.sqrt(variances) * rng.normal(size=(2, 200, 2, 5))
    dims, labels = ("chain", "draw", "y_estimated", "y_mode"), {"y_estimated": ["a", "b"]}
    idata = xr.DataTree.from_dict({"posterior": xr.Dataset({"y_shapes": (dims, draws)}, labels)})
    [found] = template_conflict(idata, "y", 0.1)
    return found


def test_it_has_its_level_and_names_the_bent_template():
    rng = np.random.default_rng(0)
    assert 0.05 < np.mean([finding(rng, 0).status == "warning" for _ in range(200)]) < 0.16
    bent = finding(rng, 7)
    assert bent.status == "warning"
    assert "'b'" in bent.message
