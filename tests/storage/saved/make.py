"""Write one file of each kind in the current format, and the values that each must reload to.

Run ``python -m tests.storage.saved.make`` once, when a format version is fixed. The files of
earlier versions stay as they are.
"""

import json
from pathlib import Path

import numpy as np
from scipy import stats

import pmhist
from pmhist.storage.schemas import VERSION

FOLDER = Path(__file__).parent
POINTS = np.array([[0.3, 0.2], [0.9, 1.1], [1.7, 2.5], [3.1, 8.0]])


def kinds():
    """A density of each kind, which between them hold every record of the format."""
    import pymc as pm

    rng = np.random.default_rng(0)
    x = rng.gamma(3, 0.5, 400)
    pairs = np.column_stack([x, x**2 + 0.3 * rng.normal(size=x.size)])
    smooth_rash = pmhist.rash(x, 0.8, smooth=True)
    on_scipy = pmhist.modified_histogram(x, stats.gamma(2, scale=0.8), 6)
    joint = pmhist.fit(pairs, bounds=[(0, None), None])
    skewed = np.column_stack([np.exp(2 * rng.normal(size=400)), rng.standard_cauchy(400)])
    references = {"normal": stats.multivariate_normal, "wide": stats.multivariate_t([1, 3], 4)}
    return {
        "fit": pmhist.fit(x, bounds=(0, None)),
        "fit_censored": pmhist.fit(pmhist.Intervals.from_events(np.minimum(x, 2.5), x < 2.5)),
        "fit_rounded": pmhist.fit(x.round(1), references={"gamma": stats.gamma(3, -0.1, 0.5)}),
        "select": pmhist.select(x, references=[stats.gamma, stats.norm], cells=range(1, 5)).density,
        "histogram": pmhist.histogram(x, 0.5),
        "ash": pmhist.ash(x, 0.8, 4),
        "spiked_ash": pmhist.ash(np.maximum(x, 1)),
        "rash": pmhist.rash(x, 0.8, 5),
        "smooth_rash": smooth_rash,
        "on_scipy": on_scipy,
        "on_pymc": pmhist.modified_histogram(x, pm.Gamma.dist(3, 2), 4, smooth=True),
        "on_smooth_rash": pmhist.modified_histogram(x, smooth_rash, 3),
        "on_modified": pmhist.modified_histogram(x, on_scipy, 5),
        "marginal": joint.marginal(0),
        "joint_fit": joint,
        "joint_copula": pmhist.fit(skewed),
        "joint_select": pmhist.select(pairs, references=references, cells=[2, (3, 2)]).density,
        "joint_histogram": pmhist.histogram(pairs, [1, 3]),
        "joint_rash": pmhist.rash(pairs, [1, 3], 3),
        "joint_smooth_rash": pmhist.rash(pairs, [2, 6], smooth=True),
    }


def probe(density):
    """The density at a few points."""
    return density.pdf(POINTS if hasattr(density, "dim") else POINTS[:, 0])


if __name__ == "__main__":
    folder = FOLDER / f"version{VERSION}"
    folder.mkdir(exist_ok=True)
    values = {}
    for name, density in kinds().items():
        density.save(folder / f"{name}.pmhist")
        values[name] = probe(density).tolist()
    (folder / "values.json").write_text(json.dumps(values, indent=1) + "\n")
