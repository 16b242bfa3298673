"""What is particular to Fitted, ModifiedHistogram and RASH: their arguments and their warning."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from pymc.distributions.distribution import support_point
from pymc.distributions.moments.means import mean
from pymc.exceptions import UndefinedMomentException
from scipy import stats

import pmhist
from tests.distributions.cases import ERRORS, PYTHON, case, evaluate

X = np.array([-1.0, 0.3, 2.5])
NAMES = ["Fitted", "ModifiedHistogram", "RASH"]


def test_what_is_left_out_is_selected():
    best, logistic = pmhist.fit(ERRORS), stats.logistic()
    pairs = [
        (pmhist.ModifiedHistogram.dist(ERRORS), best),
        (pmhist.RASH.dist(ERRORS), pmhist.rash(ERRORS, smooth=True)),
        (
            pmhist.ModifiedHistogram.dist(ERRORS, reference=logistic),
            pmhist.fit(ERRORS, references=[logistic]),
        ),
        (
            pmhist.ModifiedHistogram.dist(ERRORS, cells=11),
            pmhist.modified_histogram(ERRORS, best.reference, 11, smooth=True),
        ),
        (
            pmhist.ModifiedHistogram.dist(ERRORS, reference=stats.norm, cells=4, smooth=False),
            pmhist.modified_histogram(ERRORS, stats.norm(ERRORS.mean(), ERRORS.std()), 4),
        ),
    ]
    for dist, density in pairs:
        assert_allclose(evaluate(pm.logp(dist, X)), density.logpdf(X), atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("wrap", [np.sort, pd.Series, lambda rows: pm.Data("rows", rows)])
def test_using_the_data_twice_warns(name, wrap):
    with pm.Model(), pytest.warns(pmhist.DataUsedTwiceWarning, match="Learned") as caught:
        case(name)("y", scale=2 * pm.HalfNormal("scale"), observed=wrap(ERRORS))
    assert caught[0].filename.endswith("cases.py")


@pytest.mark.parametrize("name", NAMES)
def test_other_rows_or_fixed_parameters_do_not_warn(name):
    with pm.Model(), warnings.catch_warnings(action="error", category=pmhist.DataUsedTwiceWarning):
        case(name)("fixed", loc=pm.Data("loc", 0.0), observed=ERRORS)
        case(name)("other", loc=pm.Normal("mu"), observed=ERRORS + 1)


def test_the_support_point_keeps_clear_of_empty_cells():
    density = pmhist.histogram([0.2, 0.7, 5.2, 5.7], width=1)
    point = evaluate(support_point(pmhist.Fitted.dist(density)))
    assert (density.pdf(point + np.array([-1e-3, 1e-3])) > 0).all()


def test_no_mean_under_cauchy_tails():
    with pytest.raises(UndefinedMomentException):
        mean(pmhist.Fitted.dist(stats.cauchy()))


def test_bad_arguments():
    with pytest.raises(TypeError, match="ModifiedHistogram"):
        pmhist.Fitted.dist(ERRORS)
    with pm.Model(), pytest.raises(TypeError, match="rash_logpdf"):
        pmhist.RASH("y", pm.Data("rows", ERRORS))
    with pytest.raises(ValueError, match=r"NaN|missing"):
        pmhist.ModifiedHistogram.dist([0.1, np.nan, 0.3])


def test_mistakes_that_would_build_a_wrong_model():
    density, frame = pmhist.fit(ERRORS), pd.DataFrame({"y": X, "z": X**2})
    joint = pmhist.histogram(frame, width=1)
    with pm.Model():
        with pytest.raises(TypeError, match=r"no argument 'mu'\. Its own are density, loc, scale"):
            pmhist.Fitted("y", density, mu=1)
        with pytest.raises(ValueError, match="square"):
            pmhist.Fitted("y", density, loc=pm.Normal("b") * X, observed=frame[["y"]])
        with pytest.raises(ValueError, match="density's order"):
            pmhist.Fitted("y", joint, observed=frame[["z", "y"]])
        with pytest.raises(ValueError, match="marginal"):
            pmhist.Fitted("y", joint, observed=frame["y"])
        pmhist.Fitted("y", density, loc=X[:, None], observed=frame[["y"]])


def test_jax_is_not_imported_until_it_is_used():
    code = "import sys, pmhist.ops, pmhist.distributions; assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_tables_that_span_the_floats_raise_no_warning():
    density = pmhist.fit(np.exp(ERRORS), bounds=(0, None))
    with pm.Model() as model, warnings.catch_warnings(action="error", category=RuntimeWarning):
        waits = pmhist.Fitted.dist(density, scale=pm.LogNormal("scale"))
        pm.Censored("y", waits, None, 60, observed=[1.0, 60.0])
        model.compile_d2logp(mode=PYTHON, negate_output=False)
