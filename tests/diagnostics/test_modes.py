"""The search for a better mode, on chains that are put where the modes are known to be."""

import arviz as az
import numpy as np
import pymc as pm
import pytest

from pmhist.diagnostics.modes import better_mode
from tests.distributions.test_start import X, Y, peaked, regression

TRUE, FALSE = (10.05, 1.02), (1.9, 4.05)


def chains_at(*modes):
    a, s = np.transpose(modes)[:, :, None] * np.ones(4)
    return az.from_dict({"posterior": {"a": a, "s": s}})


def best_log_likelihood_near(a, s):
    a, s = a + s * np.linspace(-0.2, 0.2, 41)[:, None, None], s * np.linspace(0.8, 1.2, 41)[:, None]
    return (peaked().logpdf((Y - a - 2 * X) / s) - np.log(s)).sum(axis=-1).max()


def test_a_chain_in_a_false_mode_is_told_how_much_better_the_true_one_is():
    finding = better_mode(chains_at(TRUE, FALSE), regression(known=True))
    assert finding.status == "warning"
    assert "1 of 2 chains" in finding.message
    gain = best_log_likelihood_near(*TRUE) - best_log_likelihood_near(*FALSE)
    assert finding.value == pytest.approx(gain, abs=3)


def test_chains_in_the_true_mode_pass():
    assert better_mode(chains_at(TRUE, (9.9, 0.95)), regression(known=True)).status == "ok"


def test_nothing_is_said_of_a_likelihood_with_one_peak():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a"), pm.HalfNormal("s"), observed=Y)
    assert better_mode(chains_at(FALSE), model) is None
