"""What `Learned` takes for its predictors, and how new values reach them."""

import numpy as np
import pandas as pd
import polars as pl
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.model.fgraph import clone_model

import pmhist
from pmhist.distributions.learned.design import _Scaling
from tests.distributions.test_learned import evaluate

RNG = np.random.default_rng(0)
X, Z, Y = RNG.normal(size=(3, 120))
SITE = np.arange(120) % 5
NAMES = np.array(list("edcba"))[SITE]


@pytest.fixture(autouse=True)
def interpreted():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def terms(model):
    """The columns along which the shape may change, and the factors."""
    factors = [name[2:-12] for name in model.named_vars if name.endswith("_spread_size")]
    return [*model.coords.get("y_tilt_term", ()), *factors]


def b(*shape):
    return pm.Normal(f"b{len(pm.modelcontext(None).free_RVs)}", shape=shape)


def imputed():
    with pytest.warns(pm.exceptions.ImputationWarning):
        return pm.Normal("x", observed=np.r_[np.nan, X[1:]])


LOCATIONS = {
    "none": (lambda: b() + np.ones(120), []),
    "constants": (lambda: b() * X + b() * X + b() * pd.Series(Z), ["x1", "x2"]),
    "data": (lambda: pt.exp(b() * pt.log(pm.Data("dose", np.exp(X)))), ["dose"]),
    "matrix": (lambda: pm.Data("X", np.c_[np.ones(120), X, Z]) @ b(3), ["X[1]", "X[2]"]),
    "transposed": (lambda: b(2) @ pm.Data("X", np.array([X, Z])), ["X[0]", "X[1]"]),
    "index": (lambda: (b(5) + b() * np.arange(5))[pm.Data("site", SITE)], ["site"]),
    "indicators": (lambda: pm.Data("X", np.c_[np.eye(5)[SITE], X]) @ b(6), ["X[5]", "X"]),
    "one row a level": (lambda: b(120)[np.arange(120)], []),
    "observed": (lambda: b() * pm.Normal("x", b(), observed=X), ["x"]),
    "imputed": (lambda: b() * imputed(), ["x"]),
    "lags of the outcome": (lambda: pt.roll(b() * Y, 1), []),
    "in the order of the outcome": (lambda: b() * np.exp(Y), ["x1"]),
    "an index called group": (lambda: b(60)[pm.Data("group", np.arange(120) // 2)], []),
    "a computed basis": (lambda: pt.sin(pm.Data("t", X)[:, None] * np.arange(30)) @ b(30), ["t"]),
    "latent": (lambda: pm.Normal("u", b() * X), []),
}


@pytest.mark.parametrize("case", LOCATIONS)
def test_auto_takes_the_data_beneath_loc(case):
    loc, expected = LOCATIONS[case]
    with pm.Model() as model:
        pmhist.Learned("y", loc=loc(), observed=Y)
    assert terms(model) == expected
    assert np.isfinite(model.compile_logp()(model.initial_point()))


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        (None, []),
        (Z, ["x"]),
        (list(Z), ["x"]),
        ("dose", ["dose"]),
        (["dose", Z], ["dose", "x2"]),
        (np.c_[X, Z], ["x[0]", "x[1]"]),
        ({"age": Z, "a/site": NAMES}, ["age", "a_site"]),
        (pd.DataFrame({"age": Z, "site": pd.Categorical(SITE)}), ["age", "site"]),
        (pl.DataFrame({"age": Z, "site": NAMES}), ["age", "site"]),
    ],
)
def test_by_names_other_predictors(by, expected):
    with pm.Model() as model:
        pmhist.Learned("y", loc=b() * pm.Data("dose", X), by=by, observed=Y)
    assert terms(model) == expected


def test_rows_may_form_a_table_and_have_named_dimensions():
    with pm.Model() as table:
        loc = b() * X[:40, None] + b(3) + b() * Z.reshape(40, 3)
        pmhist.Learned("y", loc=loc, observed=Y.reshape(40, 3))
    with pm.Model(coords={"row": range(120), "site": range(5)}) as named:
        x, site = (pmd.Data(name, data, dims="row") for name, data in (("x", X), ("at", SITE)))
        loc = pmd.Normal("b") * x + pmd.Normal("a", dims="site").isel(site=site)
        pmhist.Learned("y", loc=loc, observed=pmd.Data("r", Y, dims="row"))
    assert (terms(table), terms(named)) == (["x1", "x2"], ["x", "at"])
    for model in (table, named):
        assert np.isfinite(model.compile_logp()(model.initial_point()))


def test_minibatches_take_groups_and_priors_from_all_rows():
    def priors(x, group, y, **options):
        with pm.Model() as model:
            pmhist.Learned("y", loc=b() * x, group=group, observed=y, **options)
        point = {name: 0 * value + 0.3 for name, value in model.initial_point().items()}
        return model.coords["y_group"], model.compile_logp(model.free_RVs)(point)

    arrays = X, np.r_[SITE[:-1], 5], Y
    batches = pm.Minibatch(*arrays, batch_size=4)
    assert priors(*batches, total_size=120) == priors(*map(pt.as_tensor, arrays))


def test_units_and_origins_of_a_predictor_do_not_matter():
    def logp(x):
        with pm.Model() as model:
            y = pmhist.Learned("y", by=np.c_[x, np.exp(Z)], observed=Y)
        return evaluate(model, pm.logp(y, Y, warn_rvs=False))

    np.testing.assert_allclose(logp(1.7e9 + 1e4 * X), logp(1e-9 * X), atol=1e-8)


def test_set_data_gives_new_rows_the_law_of_old_ones_with_their_predictors():
    with pm.Model() as model:
        x = pm.Data("x", X)
        pmhist.Learned(
            "y", loc=b() * x, by={"x": x, "z": Z}, group=NAMES, shape=x.shape, observed=Y
        )
    model, rows = clone_model(model), [7, 3, 3, 100]

    def logp(values):
        return evaluate(model, pm.logp(model["y"], values, warn_rvs=False))

    before = logp(Y)
    with model:
        pm.set_data({"x": X[rows], "y_by_z": Z[rows], "y_by_group": pd.Series(NAMES[rows])})
        np.testing.assert_allclose(logp(Y[rows]), before[rows])
        with pytest.raises(ValueError, match="no level 'f'"):
            pm.set_data({"y_by_group": pd.Series(["f"])})


@pytest.mark.parametrize("codes", [SITE, 100 + 7 * SITE])
def test_an_unseen_level_gets_the_typical_law(codes):
    with pm.Model() as model:
        y = pmhist.Learned("y", group=pm.Data("g", codes))
        pm.set_data({"g": np.array([-3, 103, 999, codes[0]])})
    logp = pm.logp(y, 0.4, warn_rvs=False)
    typical = evaluate(model, logp, y_group_spread=np.zeros(4), y_group_tilt=np.zeros((4, 10)))
    np.testing.assert_array_equal(np.isclose(evaluate(model, logp), typical), [1, 1, 1, 0])


def test_a_parameter_is_no_predictor():
    with pm.Model(), pytest.raises(ValueError, match="pass scale="):
        pmhist.Learned("y", by=b(120), observed=Y)


def test_a_design_matrix_is_columns_however_many_outcomes_there_are():
    with pm.Model() as model:
        pmhist.Learned("y", loc=pm.Data("X", np.c_[X, Z]) @ b(2, 2), observed=np.c_[Y, -Y])
    assert terms(model) == ["X[0]", "X[1]"]


def test_by_reuses_the_data_of_loc_and_its_use_as_an_index():
    with pm.Model() as model:
        loc = b(5)[SITE] + b() * pm.Data("x", X)
        pmhist.Learned("y", loc=loc, by={"x": X, "group": SITE}, group=Z > 0, observed=Y)
    assert terms(model) == ["x", "group", "group2"]
    assert "y_by_x" not in model


def test_single_precision_gives_the_same_logp():
    def logp(dtype):
        with pytensor.config.change_flags(floatX=dtype), pm.Model() as model:
            pmhist.Learned("y", loc=b() * X, group=SITE, observed=Y)
            point = {name: 0 * value + 0.25 for name, value in model.initial_point().items()}
            return sum(model.point_logps(point, round_vals=6).values())

    assert logp("float32") == pytest.approx(logp("float64"), rel=1e-5)


@pytest.mark.parametrize("order", [1, -1])
def test_a_square_leaves_no_cusp_at_the_centre_and_a_skewed_column_is_logged(order):
    x, income = np.linspace(-1, 1.5, 200), np.random.default_rng(0).lognormal(size=200)
    columns = np.array([x, x**2, income])[::order]
    _, square, logged = _Scaling(columns)(columns, np)[::order]
    assert np.corrcoef(square, x**2)[0, 1] == pytest.approx(1)
    assert np.corrcoef(logged, np.log(income))[0, 1] > 0.98
