"""A fit of several columns learns from more rows, takes tables, and says what chose it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import pmhist
from pmhist.fitting.joint import cleaning, tally
from pmhist.fitting.joint.references import named_references
from tests.benchmarks.multivariate_targets import targets


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", ["wave", "box"])
def test_a_saved_fit_learns_as_much_as_a_fit_of_all(name, rng, tmp_path):
    target, path = targets(2)[name], tmp_path / "early.pmhist"
    x = target.sample(2100, rng)
    early = pmhist.fit(x[:100], bounds=target.bounds)
    early.save(path)
    updated = pmhist.load(path).update(x[100:])
    assert target.l1(updated.logpdf) < 1.2 * target.l1(pmhist.fit(x, bounds=target.bounds).logpdf)
    np.testing.assert_array_equal(updated.logpdf(x), early.update(x[100:]).logpdf(x))
    assert updated.tally.total == 2100


def test_one_more_row_keeps_a_thin_curve_and_a_bound(rng):
    a = rng.exponential(size=800)
    x = np.c_[a, a**2 + 1e-3 * rng.normal(size=800)]
    density = pmhist.fit(x[:500], bounds=[(0, None), None])
    assert np.median(density.update(x[500:501]).logpdf(x[501:]) - density.logpdf(x[501:])) > -0.2
    with pytest.raises(ValueError, match="outside"):
        density.update([[-1.0, 0.0]])


@pytest.mark.parametrize("pilot_rows", [50_000, 300])
def test_old_and_new_rows_keep_their_proportions(pilot_rows, rng, monkeypatch):
    for module in cleaning, tally:
        monkeypatch.setattr(module, "PILOT_ROWS", pilot_rows)
    old, new = rng.normal(size=(1500, 2)), rng.normal(12, size=(500, 2)).round(1)
    draws = pmhist.fit(old).update(new).rvs(10_000, 0)
    assert np.mean(draws[:, 0] > 6) == pytest.approx(0.25, abs=0.02)


def test_a_file_holds_bins_in_no_order_and_the_reference_holds_none(rng, tmp_path):
    x, path = rng.normal(size=(300, 2)), tmp_path / "fit.pmhist"
    density = pmhist.fit(x)
    np.testing.assert_array_equal(pmhist.fit(x[::-1]).tally.bins, density.tally.bins)
    density.reference.save(path)
    np.testing.assert_array_equal(pmhist.load(path).logpdf(x), density.logpdf(x))
    assert not hasattr(pmhist.load(path).tally, "bins")
    with pytest.raises(ValueError, match="joint fit tally"):
        replace(density, tally=replace(density.tally, bins=density.tally.bins + 1)).save(path)


def test_a_table_gives_the_fit_of_its_rows(rng):
    rows = rng.multivariate_normal([0, 0], [[9, 4], [4, 9]], 600).round()
    values, counts = np.unique(rows, axis=0, return_counts=True)
    table = pmhist.fit(values, counts=counts)
    np.testing.assert_allclose(table.logpdf(values), pmhist.fit(rows).logpdf(values), atol=1e-6)


def test_the_repr_names_what_decided(rng):
    x, normal = targets(2)["banana"].sample(500, rng), stats.multivariate_normal
    clear = pmhist.fit(x)
    assert "by the stacking" in repr(clear)
    assert "by the penalised likelihood" in repr(pmhist.fit(x, references=[normal]))
    assert clear.selection.table["score"].argmin() == 0
    twins = {"a": normal([0.7, 0], 1.2), "b": normal([0.7, 0], 1.2001)}
    assert "from 2 by the yatracos" in repr(pmhist.fit(x, references=twins))


def test_the_named_references_are_the_same_for_any_rows(rng):
    target = targets(2)["banana"]
    x = target.sample(1000, rng).T
    laws = named_references(x, np.ones(1000))
    assert list(named_references(x[:, :5], np.ones(5))) == list(laws)
    ranked = (laws[name] for name in ("flow mixture", "mixture", "normal"))
    errors = [target.l1(lambda rows, law=law: law.logpdf(rows.T)) for law in ranked]
    assert errors == sorted(errors)


def test_a_band_holds_the_true_density(rng):
    lower, upper = pmhist.fit(rng.normal(size=(200, 2))).band([[0.0, 0.0]], 0.95)
    assert lower < 1 / (2 * np.pi) < upper < 1.6 * lower
