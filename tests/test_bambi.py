"""The Bambi family: its predictions against the PyMC model's, and one real fit."""

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from pymc.testing import mock_sample
from scipy import stats

import pmhist.bambi
from pmhist.diagnostics import check

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RNG.normal(3, 1, 120), "site": RNG.choice(list("abcd"), 120)})
TABLE["days"] = RNG.uniform(1, 3, 120)
TABLE["real"] = 5000 + 100 * TABLE.x + 10 * TABLE.x * RNG.gumbel(size=120)
TABLE["cost"] = RNG.gamma(2, TABLE.x.abs()) * (RNG.random(120) < 0.8)
TABLE["visits"] = RNG.poisson(TABLE.days * np.exp(TABLE.x / 4))
TABLE["rating"] = RNG.integers(1, 6, 120)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("real ~ x + site", {}),
        (bmb.Formula("real ~ x", "sigma ~ x"), {"by": None}),
        ("cost ~ scale(x) + (days | site)", {"bounds": (0, None)}),
        ("visits ~ 0 + x + offset(log(days))", {"bounds": (0, None), "resolution": 1}),
        ("rating ~ x", {"bounds": (1, 5), "resolution": 1}),
    ],
)
def test_new_rows_get_the_law_that_the_pymc_model_gives_them(formula, options):
    options = {"family": pmhist.bambi.family(**options), "noncentered": False}
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        model = bmb.Model(formula, TABLE, **options)
        model.build()
        backend, name = model.backend.model, model.response_term.name
        idata = mock_sample(3, model=backend, var_names=[v.name for v in backend.free_RVs])
        for key, draws in idata.posterior.data_vars.items():
            if "sigma" not in key or draws.ndim > 2:
                idata.posterior[key] = (
                    draws if key.startswith(name) or name == "real" else draws / 20
                )
        expected = pm.compute_log_likelihood(idata.copy(), model=backend, progressbar=False)
        idata = model.backend._clean_results(idata, True, False)
        model.compute_log_likelihood(idata, data=TABLE.iloc[::-7])
        model.predict(idata, kind="response", data=TABLE.iloc[:5], random_seed=0)
    ours, theirs = (each.log_likelihood[name].values for each in (idata, expected))
    assert np.isfinite(ours).all()
    np.testing.assert_allclose(ours, theirs[..., ::-7], rtol=1e-6)
    draws = idata.posterior_predictive[name]
    assert draws.shape == (1, 3, 5)
    assert name == "real" or (draws >= TABLE[name].min()).all()


def test_fit_finds_least_squares_slope_and_passes_check():
    model = bmb.Model("real ~ x", TABLE, family=pmhist.bambi.family())
    idata = model.fit(300, 300, chains=2, cores=1, random_seed=0, progressbar=False)
    line = stats.linregress(TABLE.x, TABLE.real)
    assert idata.posterior["x"].mean() == pytest.approx(line.slope, abs=line.stderr)
    assert idata.posterior["Intercept"].mean() == pytest.approx(
        line.intercept, abs=line.intercept_stderr
    )
    report = check(idata, model)
    assert {finding.name for finding in report.warnings} <= {"convergence", "loo"}
    assert report["calibration"].status == "ok"
    assert "posterior_predictive" not in idata.children
    with pytest.raises(ValueError, match=r"pass the bambi\.Model"):
        check(idata, model.backend.model)


def test_a_censored_response_is_refused():
    table = TABLE.assign(status="right")
    with pytest.raises(ValueError, match="Intervals"):
        bmb.Model("censored(real, status) ~ x", table, family=pmhist.bambi.family()).build()
