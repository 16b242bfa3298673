import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytensor
import pytest
import xarray as xr
from scipy import stats

import pmhist
from pmhist.diagnostics import density_band, plot_density_band

ERRORS = np.linspace(-40, 60, 12)
LABELS = np.array(["$a", "_b"])


@pytest.fixture(scope="module")
def idata():
    """Prior draws as a posterior, with PyMC's log-likelihood of `ERRORS` under each."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"), pm.Model():
        pmhist.Learned("y", loc=5, center=0.2, observed=5 + ERRORS)
        scale = pm.Deterministic("scaled_scale", pm.math.abs(ERRORS) + 1)
        pmhist.Learned("scaled", scale=scale, observed=ERRORS / 20 * (np.abs(ERRORS) + 1))
        group, reference = np.tile(LABELS, 6), stats.logistic(3, 2)
        pmhist.Learned("grouped", group=group, reference=reference, observed=ERRORS)
        idata = pm.sample_prior_predictive(8, random_seed=0)
        idata["posterior"] = idata.prior
        return pm.compute_log_likelihood(idata, progressbar=False)


def assert_close(density, log_likelihood):
    np.testing.assert_allclose(density, np.exp(log_likelihood), rtol=2e-3, atol=1e-9)


def test_density_is_the_likelihood(idata):
    assert_close(density_band(idata, "y", grid=ERRORS)["density"], idata.log_likelihood["y"])


def test_own_scale_gives_the_standardised_density(idata):
    density = density_band(idata, "scaled", grid=ERRORS / 20)["density"]
    assert_close(density / (np.abs(ERRORS) + 1), idata.log_likelihood["scaled"])


def test_each_group_has_its_density(idata):
    density = density_band(idata, "grouped", grid=ERRORS)["density"].sel(grouped_group="_b")
    assert_close(density[..., 1::2], idata.log_likelihood["grouped"][..., 1::2])


def test_band_summarises_the_draws_over_the_bulk(idata):
    band = density_band(idata, "scaled", prob=0.5)
    ends = np.quantile(band["density"], [0.25, 0.75], axis=(0, 1))
    np.testing.assert_allclose([band["lower"], band["upper"]], ends)
    assert band["mean"].integrate("error") == pytest.approx(0.995, abs=0.005)


def test_plot_draws_a_band_for_each_group_and_keeps_labels_as_text(idata):
    ax = plot_density_band(idata, "grouped")
    ax.figure.canvas.draw()
    plt.close(ax.figure)
    assert len(ax.lines) == len(ax.collections) == 2
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"\$a", " _b"]
    assert "posterior mean" in ax.get_legend().get_title().get_text()


@pytest.mark.parametrize(("name", "divided"), [("y", False), ("scaled", True)])
def test_plot_says_what_it_shows(idata, name, divided):
    ax = plot_density_band(idata, name, group="prior", prob=0.5)
    plt.close(ax.figure)
    assert f"{name} \N{MINUS SIGN} loc" in ax.get_xlabel()
    assert ax.get_xlabel().endswith("/ scale") == divided
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert legend == ["prior mean", "50% pointwise interval"]


@pytest.mark.parametrize("name", ["y", "grouped"])
def test_traces_of_the_first_release_give_the_same_band(name):
    saved = json.loads((Path(__file__).parent / "saved" / "0.1.0.json").read_text())
    groups = {key: xr.Dataset.from_dict(dataset) for key, dataset in saved.items()}
    idata = xr.DataTree.from_dict({key: groups[key] for key in ("posterior", "constant_data")})
    xr.testing.assert_allclose(density_band(idata, name, grid=groups[name]["error"]), groups[name])
    assert density_band(idata, name)["mean"].integrate("error").min() > 0.8


def test_errors_name_the_remedy(idata):
    with pytest.raises(ValueError, match=r"not a Learned variable.*'grouped'"):
        density_band(idata, "z")
    with pytest.raises(ValueError, match="no group"):
        density_band(idata, "y", group="warmup")
    with pytest.raises(ValueError, match="finite"):
        density_band(idata, "y", grid=[np.nan])
    partial = idata.copy()
    del partial.posterior["y_shape"]
    with pytest.raises(ValueError, match="var_names"):
        density_band(partial, "y")
