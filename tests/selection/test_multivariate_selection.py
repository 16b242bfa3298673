import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pmhist
from tests.benchmarks.multivariate_targets import targets

SAMPLE = targets(2)["banana"].sample(300, np.random.default_rng(0))
REFERENCES = {
    "round": stats.multivariate_normal([0, 0], 2),
    "tall": stats.multivariate_normal([0.7, 0], [[1.3, 0.2], [0.2, 1]]),
}
CELLS = [(1, 1), (2, 3), (4, 4)]


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def distance(density, reference):
    x = reference.rvs(4000, random_state=1)
    return np.mean(-np.expm1(np.minimum(density.logpdf(x) - reference.logpdf(x), 0)))


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("criterion", ["yatracos", "l2"])
def test_scores_match_quadrature(criterion, smooth):
    selection = pmhist.select(
        SAMPLE,
        references=REFERENCES,
        cells=CELLS,
        holdout=100,
        shuffle=False,
        criterion=criterion,
        smooth=smooth,
    )
    training = np.unique(SAMPLE[:200], axis=0)  # Sorted, so that the sums round alike.
    estimates = [
        pmhist.modified_histogram(training, reference, cells, smooth=smooth)
        for reference in REFERENCES.values()
        for cells in CELLS
    ]
    axis = np.arange(-7, 7, 0.025) + 0.0125
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    f, held = (np.array([e.pdf(x) for e in estimates]) for x in (grid, SAMPLE[200:]))
    expected = (f * f).sum(axis=1) * 0.025**2 - 2 * held.mean(axis=1)
    if criterion == "yatracos":
        errors = [
            f @ (f[i] > f[j]) * 0.025**2 - np.mean(held[i] > held[j]) for i, j in np.ndindex(6, 6)
        ]
        expected = np.abs(errors).max(axis=0)
    np.testing.assert_allclose(selection.table["score"], expected, atol=0.003)
    assert 0 < selection.error < 0.002
    np.testing.assert_array_equal(selection.density.pdf(SAMPLE[200:]), held[expected.argmin()])


@pytest.mark.parametrize("smooth", [False, True])
def test_kl_leaves_one_row_out(smooth):
    sample, reference = SAMPLE[:30], REFERENCES["tall"]
    selection = pmhist.select(
        sample, references=[reference], cells=CELLS, criterion="kl", smooth=smooth
    )
    for cells, score in zip(CELLS, selection.table["score"], strict=True):
        estimate = partial(
            pmhist.modified_histogram, reference=reference, cells=cells, smooth=smooth
        )
        logs = [estimate(np.delete(sample, i, axis=0)).logpdf(sample[i]) for i in range(30)]
        assert score == pytest.approx(-np.mean(logs))


@pytest.mark.parametrize("criterion", ["yatracos", "kl", "l2"])
def test_families_and_estimators_compete(criterion):
    sample = np.r_[normal(400, 2)[:200] * 0.3 - 2, normal(400, 2)[200:] * 0.3 + [2, 0]]
    selection = pmhist.select(
        sample,
        references=[stats.multivariate_normal],
        cells=[1, 2],
        estimators={"rash": partial(pmhist.rash, width=0.6, smooth=True)},
        criterion=criterion,
        splits=2,
    )
    assert (selection.name, selection.cells) == ("rash", None)
    assert list(selection.table["cells"]) == [(1, 1), (2, 2), None]
    assert selection.density.tally.total == pytest.approx(400)


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("banana", 0.07),
        ("funnel", 0.07),
        ("skewed margins", 0.09),
        ("box", 0.09),
        ("Student 3", 0.08),
        ("normal clusters", 0.13),
    ],
)
def test_fit_is_accurate(name, most):
    target = targets(3)[name]
    density = pmhist.fit(target.sample(3000, np.random.default_rng(1)), bounds=target.bounds)
    assert target.l1(density.logpdf) < most


@pytest.mark.parametrize(("name", "most"), [("banana", 0.025), ("Student clusters", 0.04)])
def test_a_route_chosen_on_some_rows_is_fitted_on_all(name, most):
    target = targets(2)[name]
    assert target.l1(pmhist.fit(target.sample(20_000, np.random.default_rng(1))).logpdf) < most


@pytest.mark.parametrize("df", [1, 5])
def test_degrees_of_freedom_are_recovered(df):
    sample = stats.multivariate_t(np.zeros(4), df=df).rvs(3000, random_state=0)
    assert pmhist.fit(sample).reference.law.components.df == pytest.approx(df, rel=0.15)


def test_a_long_bounded_tail_is_not_taken_for_wild_rows():
    draws = pmhist.fit(np.exp(4 * normal(3000, 2)), bounds=(0, None)).rvs(200_000, 0)
    assert np.log(draws.max()) < 4 * 5.5


def test_a_small_point_mass_warns_once():
    sample = normal(1000, 2)
    sample[:60, 0] = 0.5
    with pytest.warns(UserWarning, match="Column 0") as caught:
        pmhist.fit(sample)
    assert len(caught) == 1


def test_fit_is_repeatable_and_ignores_units():
    density = pickle.loads(pickle.dumps(pmhist.fit(SAMPLE)))
    units = np.array([1e-12, 1e200])
    scaled = pmhist.fit(SAMPLE * units).logpdf(SAMPLE * units) + np.log(units).sum()
    np.testing.assert_allclose(scaled, density.logpdf(SAMPLE), atol=1e-6)
    again = pmhist.modified_histogram(SAMPLE, density.reference, density.cells, smooth=True)
    np.testing.assert_allclose(again.logpdf(SAMPLE), density.logpdf(SAMPLE))


@pytest.mark.parametrize(
    "spoil",
    [lambda x: np.r_[x, [[1e12, 0]]], lambda x: x.round(1), lambda x: x[np.argsort(x[:, 0])]],
    ids=["wild", "rounded", "sorted"],
)
def test_fit_survives_untidy_rows(spoil):
    sample = spoil(normal(1000, 2))
    density = pmhist.fit(sample)
    assert distance(density, stats.multivariate_normal([0, 0])) < 0.05
    assert np.isfinite(density.logpdf(sample)).all()


def test_repeated_rows_are_not_modes():
    sample = normal(300, 2)[np.random.default_rng(0).integers(300, size=3000)]
    assert distance(pmhist.fit(sample), stats.multivariate_normal([0, 0])) < 0.08


@pytest.mark.parametrize("rows", [3, 5, 20])
def test_fit_to_a_few_rows(rows):
    assert np.isfinite(pmhist.fit(normal(rows, 2)).logpdf([[0, 0], [30, -30]])).all()


def test_weights_tilt_the_fit():
    sample = normal(4000, 2)
    density = pmhist.fit(sample, weights=np.exp(0.5 * sample[:, 0]))
    assert distance(density, stats.multivariate_normal([0.5, 0])) < 0.04


def test_a_point_mass_is_named_and_kept():
    sample = normal(1000, 2)
    sample[:, 1] = np.where(np.arange(1000) < 800, 0, np.exp(sample[:, 1] / 2) * 3)
    with pytest.warns(UserWarning, match="Column 1 has a point mass: 80% at 0"):
        draws = pmhist.fit(sample).rvs(5000, 0)
    assert np.mean(np.abs(draws[:, 1]) < 0.05) == pytest.approx(0.8, abs=0.03)


def test_bounds_by_name():
    frame = pd.DataFrame({"x": normal(999), "wait": np.random.default_rng(1).exponential(size=999)})
    frame.loc[0, "wait"] = 0
    density = pmhist.fit(frame, bounds={"wait": (0, None)})
    assert density.pdf([0, -1e-9]) == 0
    assert density.pdf([0, 0.02]) > 0.85 * stats.norm.pdf(0)
    assert np.isfinite(density.logpdf(frame)).all()
    assert density.rvs(1000, 0)[:, 1].min() >= 0
    assert density.marginal("wait").cdf(0) == 0


def test_cells_repair_a_poor_reference():
    target = targets(2)["banana"]
    density = pmhist.fit(target.sample(3000, np.random.default_rng(0)), references=REFERENCES)
    assert min(density.cells) > 3
    assert target.l1(density.logpdf) < 0.4 * target.l1(REFERENCES["tall"].logpdf)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pmhist.fit(normal(100, 21)), "limit of 20"),
        (lambda: pmhist.fit(SAMPLE, bounds=[(0, None), None]), "row.* outside the bounds"),
        (lambda: pmhist.fit(SAMPLE, bounds=[(0, 1)] * 3), "each of the 2 columns"),
        (lambda: pmhist.fit(SAMPLE, bounds=(9, -9)), "low < high"),
        (lambda: pmhist.fit(SAMPLE, bounds=(-99, 99), references=REFERENCES), "beyond the bounds"),
        (lambda: pmhist.select(SAMPLE, estimators=[]), "no candidates"),
        (lambda: pmhist.select(SAMPLE, references=REFERENCES, cells=range(1, 10**9)), "limit"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("cov", [1e-6 * np.eye(2), [[1, 0.9999], [0.9999, 1]]], ids=["dot", "line"])
def test_a_thin_cluster_within_a_wide_one_stays_thin(cov):
    thin, wide = stats.multivariate_normal(cov=cov), stats.multivariate_normal([0, 0])
    density = pmhist.fit(np.r_[thin.rvs(1000, 0), wide.rvs(1000, 1)])
    x = np.r_[thin.rvs(1000, 2), wide.rvs(1000, 3)]
    assert np.median(np.abs(density.logpdf(x) - np.log((thin.pdf(x) + wide.pdf(x)) / 2))) < 0.1


def test_references_far_below_the_best_are_listed_as_set_aside():
    sample = np.random.default_rng(0).normal(size=(500, 2))
    means = {"right": [0, 0], "as good": [0.001, 0], "wrong": [2, 2]}
    references = {name: stats.multivariate_normal(mean) for name, mean in means.items()}
    selection = pmhist.fit(sample, references=references).selection
    assert list(selection.set_aside) == ["wrong"]
    assert list(selection.table["reference"]) == ["right", "as good"]
