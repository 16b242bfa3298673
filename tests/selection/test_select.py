import itertools
import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import pmhist

SAMPLE = np.random.default_rng(3).beta(2, 2, 200)
REFERENCES = {
    "uniform": stats.uniform(),
    "triangle": stats.triang(0.37),
    "normal": stats.norm(0.5, 0.25),
    "cauchy": stats.cauchy(0.4, 0.2),
    "arcsine": stats.beta(0.5, 0.5),
}


def brute_force(densities, held_out):
    """Every pair's set from a sign scan and Brent's method; no code shared with the sweep."""
    levels = np.r_[np.geomspace(1e-11, 1e-3, 60), np.linspace(1e-3, 0.5, 400)]
    knots = np.concatenate([np.r_[d.ppf(levels), d.isf(levels), d.law.breaks] for d in densities])
    knots = np.unique(knots.round(14))
    # Probing both sides of every knot brackets the jumps as tightly as the crossings.
    x = np.unique(np.r_[knots - 1e-13, knots + 1e-13])
    logs = [np.maximum(d.logpdf(x), -1e300) for d in densities]
    scores = np.zeros(len(densities))
    for i, j in itertools.permutations(range(len(densities)), 2):
        f, g = densities[i], densities[j]
        inside = np.r_[False, logs[i] > logs[j] + 1e-12, False]
        ends = []
        for k in np.flatnonzero(np.diff(inside)):
            if k in (0, x.size):
                ends.append(np.inf if k else -np.inf)
            elif x[k] - x[k - 1] < 1e-11:
                ends.append(x[k])
            else:
                gap = lambda t, f=f, g=g: f.logpdf(t) - g.logpdf(t) - 1e-12  # noqa: E731
                ends.append(optimize.brentq(gap, x[k - 1], x[k], xtol=1e-10))
        share = np.mean(f.logpdf(held_out) > g.logpdf(held_out) + 1e-12)
        masses = [np.diff(d.cdf(ends))[::2].sum() for d in densities]
        scores = np.maximum(scores, np.abs(np.array(masses) - share))
    return scores


@pytest.mark.parametrize("smooth", [False, True])
def test_scores_match_brute_force(smooth):
    cells = [2, 5]
    selection = pmhist.select(
        SAMPLE, references=REFERENCES, cells=cells, holdout=50, shuffle=False, smooth=smooth
    )
    candidates = [
        pmhist.modified_histogram(SAMPLE[:150], reference, count, smooth=smooth)
        for reference in REFERENCES.values()
        for count in cells
    ]
    expected = brute_force(candidates, SAMPLE[150:])
    assert_allclose(selection.table.score, expected, atol=3e-7, rtol=0)
    best = candidates[np.argmin(expected)]
    assert (selection.reference, selection.cells) == (best.reference, best.cells)
    assert_allclose(selection.density.pdf(SAMPLE), best.pdf(SAMPLE))


def test_ties_and_rows_on_edges_match_brute_force():
    # On a uniform reference these heights coincide over whole cells, and rows sit on the edges.
    rows = np.r_[np.tile([0, 0.25, 0.5, 0.5, 0.6, 0.75, 0.9, 1], 3), 0, 0.25, 0.25, 0.5, 0.75, 1]
    cells = [1, 2, 3, 4, 8]
    table = pmhist.select(
        rows, references=[stats.uniform()], cells=cells, holdout=6, shuffle=False
    ).table
    candidates = [pmhist.modified_histogram(rows[:24], stats.uniform(), count) for count in cells]
    assert_allclose(table.score, brute_force(candidates, rows[24:]), atol=1e-9)


@pytest.mark.parametrize(("modes", "seed"), [((0.5, 0.2), 20), ((0.6, 0.3), 313)])
def test_candidates_that_are_equal_on_a_stretch_form_no_set_there(modes, seed):
    # Triangles are proportional up to the first mode, and here some heights make up for the ratio.
    rows, cells = np.random.default_rng(seed).beta(2, 2, 300), range(2, 9)
    references = [stats.triang(mode) for mode in modes]
    candidates = [pmhist.modified_histogram(rows[:240], g, k) for g in references for k in cells]
    chosen = pmhist.select(rows, references=references, cells=cells, holdout=60, shuffle=False)
    assert_allclose(chosen.table.score, brute_force(candidates, rows[240:]), atol=3e-7, rtol=0)


@pytest.mark.parametrize("smooth", [False, True])
def test_a_reference_entered_twice_in_two_forms_changes_no_score(smooth):
    choose = partial(pmhist.select, SAMPLE, cells=[1, 3], smooth=smooth)
    once = choose(references=[stats.beta(2, 1)]).table.score
    twice = choose(references=[stats.beta(2, 1), stats.powerlaw(2)]).table.score
    assert_allclose(twice, np.tile(once, 2), atol=3e-7)


@settings(max_examples=6)
@given(st.integers(0, 2**32), st.sampled_from([1, 3]), st.booleans())
def test_pruning_keeps_the_answer(seed, splits, smooth):
    rows = np.random.default_rng(seed).beta(2, 3, 300)
    selection = pmhist.select(
        rows, references=REFERENCES, cells=range(1, 22), splits=splits, smooth=smooth, rng=seed
    )
    best = selection.table.loc[selection.table.score.idxmin()]
    assert (selection.name, selection.cells) == (best.reference, best.cells)
    assert selection.score == pytest.approx(best.score, abs=1e-12)


def test_many_cell_counts_on_one_reference_match_the_general_sweep():
    # Rounded rows on a uniform reference give tied heights, and rows on edges.
    rows, cells = np.random.default_rng(0).beta(2, 3, 150).round(2), range(1, 90)
    for rng in range(4):
        one = pmhist.select(rows, references=stats.uniform(), cells=cells, rng=rng)
        two = pmhist.select(
            rows, references=[stats.uniform(), stats.beta(1, 1)], cells=cells, rng=rng
        )
        assert one.score == pytest.approx(two.score, abs=1e-9)
        assert one.score == pytest.approx(one.table.score[one.cells - 1], abs=1e-9)


def test_several_splits_average_the_scores_and_refit_on_all_rows():
    choose = partial(pmhist.select, references=REFERENCES, cells=[3, 6], holdout=40, shuffle=False)
    both = choose(SAMPLE, splits=2)
    each = [choose(np.roll(SAMPLE, shift)).table.score for shift in (0, 40)]
    assert_allclose(both.table.score, np.mean(each, axis=0), atol=1e-7)
    refit = pmhist.modified_histogram(SAMPLE, both.reference, both.cells)
    assert_allclose(both.density.pdf(SAMPLE), refit.pdf(SAMPLE))


def test_default_holdout_and_independence_of_row_order():
    one, other = (
        pmhist.select(rows, references=REFERENCES, cells=[3, 6])
        for rows in (SAMPLE, np.sort(SAMPLE))
    )
    assert one.density.tally.total == 200 - int(200 / np.log(200))
    assert one.table.equals(other.table)


@pytest.mark.parametrize("smooth", [False, True])
def test_kl_is_leave_one_out(smooth):
    rows, reference, cells = SAMPLE[:40].round(2), stats.norm(0.5, 0.3), [1, 2, 7]
    selection = pmhist.select(
        rows, references=[reference], cells=cells, criterion="kl", smooth=smooth
    )
    expected = [
        -np.mean([
            pmhist.modified_histogram(np.delete(rows, i), reference, count, smooth=smooth).logpdf(x)
            for i, x in enumerate(rows)
        ])
        for count in cells
    ]  # fmt: skip
    assert_allclose(selection.table.score, expected)
    assert selection.density.tally.total == 40


@pytest.mark.parametrize("smooth", [False, True])
def test_l2_matches_quadrature(smooth):
    reference = stats.norm(0.5, 0.3)
    selection = pmhist.select(
        SAMPLE, references=[reference], cells=5, criterion="l2", holdout=50, shuffle=False,
        smooth=smooth,
    )  # fmt: skip
    f = selection.density
    square = integrate.quad(lambda x: f.pdf(x) ** 2, -3, 4, points=f.law.breaks)[0]
    assert selection.score == pytest.approx(square - 2 * f.pdf(SAMPLE[150:]).mean(), abs=1e-7)


def own_estimator(rows):
    return stats.norm(rows.mean(), rows.std())


def test_mixed_estimators_match_brute_force():
    estimators = [partial(pmhist.rash, width=0.3, shifts=3), own_estimator]
    estimators.append(partial(pmhist.histogram, width=0.125))
    selection = pmhist.select(
        SAMPLE, references=[stats.uniform()], cells=4, estimators=estimators, holdout=50,
        shuffle=False,
    )  # fmt: skip
    train = SAMPLE[:150]
    candidates = [pmhist.modified_histogram(train, stats.uniform(), 4)]
    candidates += [estimator(train) for estimator in estimators]
    candidates[2] = pmhist.modified_histogram(train, candidates[2], 1)
    assert_allclose(selection.table.score, brute_force(candidates, SAMPLE[150:]), atol=3e-7)
    assert list(selection.table.reference)[1:3] == ["rash(width=0.3, shifts=3)", "own_estimator"]


@pytest.mark.parametrize("criterion", ["yatracos", "kl", "l2"])
def test_every_criterion_finds_the_right_estimator(criterion):
    rng = np.random.default_rng(0)
    rows = rng.normal(rng.choice([-3, 3], 1500))
    selection = pmhist.select(
        rows,
        references=[stats.norm],
        cells=2,
        estimators={"own": own_estimator, "rash": partial(pmhist.rash, smooth=True)},
        criterion=criterion,
    )
    assert (selection.name, selection.cells) == ("rash", None)
    assert selection.density.width > 0


def test_a_family_is_fitted_to_the_training_rows():
    selection = pmhist.select(SAMPLE, references=[stats.norm], cells=3, holdout=50, shuffle=False)
    assert_allclose(selection.reference.stats(), [SAMPLE[:150].mean(), SAMPLE[:150].var()])


def test_a_reference_that_cannot_cover_the_rows_is_set_aside():
    references = {"half": stats.uniform(0, 0.5), "whole": stats.uniform()}
    with pytest.warns(UserWarning, match=f"'half', since {np.sum(SAMPLE > 0.5)} row"):
        selection = pmhist.select(SAMPLE, references=references, cells=[2, 3])
    assert set(selection.table.reference) == {"whole"}
    assert list(selection.set_aside) == ["half"]
    with pytest.raises(ValueError, match="No reference covers"):
        pmhist.select(SAMPLE, references=[references["half"]], cells=2)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"cells": [0, 2]}, ValueError, "at least 1"),
        ({"cells": [2.5]}, ValueError, "whole number"),
        ({"cells": []}, ValueError, "no candidates"),
        ({"cells": range(1, 10**12)}, ValueError, "limit"),
        ({"references": []}, ValueError, "empty"),
        ({"holdout": 200}, ValueError, "leaves nothing"),
        ({"holdout": 0}, ValueError, "holdout"),
        ({"splits": 0}, ValueError, "splits"),
        ({"criterion": "aic"}, ValueError, "criterion"),
        ({"references": [stats.poisson(2)]}, TypeError, "discrete"),
        ({"estimators": [3]}, TypeError, "function"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        pmhist.select(SAMPLE, **{"references": REFERENCES, "cells": [2], **options})


def test_bounds_follow_the_paper():
    selection = pmhist.select(SAMPLE, references=REFERENCES, cells=range(2, 17), holdout=50)
    assert selection.bound() == pytest.approx(8 * np.sqrt(np.log(2 * 5551) / 50) + 3 / 200)
    pairs = 50 * 150
    logs = np.log(2) + 4 * np.log(51) + 4 * 16 * np.log(pairs * (pairs + 1) / 2 + 1)
    assert selection.bound("exponential", 2) == pytest.approx(8 * np.sqrt(logs / 50) + 3 / 200)
    assert "promises nothing" in str(selection.bound())
    many = np.random.default_rng(0).random(20_000)
    assert not pmhist.select(many, references=REFERENCES, cells=2).bound().vacuous


def test_a_selection_pickles_before_its_table_is_computed():
    selection = pmhist.select(SAMPLE, references=REFERENCES, cells=range(2, 20))
    assert pickle.loads(pickle.dumps(selection)).table.equals(selection.table)
