"""`update` on a fit, against the fit of all the rows."""

import numpy as np
import pytest
from scipy import stats

import pmhist
from tests.benchmarks.yardstick.targets import TARGETS

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def reloaded(density, folder):
    density.save(folder / "density")
    return pmhist.load(folder / "density")


@pytest.mark.parametrize("name", ["claw", "uniform", "pareto", "skewed_bimodal"])
@pytest.mark.parametrize("first", [100, 5000])
def test_it_is_as_good_as_a_fit_of_all_the_rows(rng, tmp_path, name, first):
    rows = TARGETS[name].sample(5100, rng)
    density = reloaded(pmhist.fit(rows[:first]), tmp_path).update(rows[first:])
    assert "5,100 rows" in repr(density)
    assert TARGETS[name].l1(density.pdf) < 1.15 * TARGETS[name].l1(pmhist.fit(rows).pdf) + 0.004


def test_many_small_updates_find_what_the_first_fit_missed(rng):
    shape = TARGETS["claw"]
    rows = shape.sample(3000, rng)
    density = pmhist.fit(rows[:50])
    for chunk in np.split(rows[50:], 50):
        density = density.update(chunk)
    assert shape.l1(density.pdf) < 1.15 * shape.l1(pmhist.fit(rows).pdf)


@pytest.mark.parametrize("step", [1e-12, 0.01, 0.5])
def test_large_samples(rng, step):
    rows = (rng.normal(size=300_000) / step).round() * step
    density = pmhist.fit(rows[:200_000]).update(rows[200_000:-1]).update(rows[-1:])
    assert density.tally.total == pytest.approx(rows.size)
    assert pmhist.l1_distance(density, pmhist.fit(rows)) < 0.005


def test_rows_far_from_the_first_ones(rng):
    density = pmhist.fit(rng.normal(size=100)).update(rng.normal(1000, 0.1, 900))
    assert density.cdf([500, 999.9, 1001]) == pytest.approx([0.1, 0.243, 1], abs=0.03)


def test_bounds_ties_and_point_masses_carry_over(rng, tmp_path):
    rows = rng.permutation(np.r_[np.zeros(1000), 1 + rng.gamma(9, 3, 1000).round()])
    with pytest.warns(UserWarning, match="at 0"):
        first = reloaded(pmhist.fit(rows[:1000], bounds=(0, None)), tmp_path)
    with pytest.warns(UserWarning, match="50% at 0"):
        density = first.update(rows[1000:])
    assert density.support() == (0, np.inf)
    with pytest.warns(UserWarning, match="50% at 0"):
        assert pmhist.l1_distance(density, pmhist.fit(rows, bounds=(0, None))) < 0.01
    assert density.pdf(np.linspace(5, 60, 500)).max() < 0.03
    with pytest.raises(ValueError, match="outside the bounds"):
        density.update([-1])


def test_a_given_reference_is_kept_and_gets_more_cells(rng, tmp_path):
    shape = TARGETS["skewed_bimodal"]
    first = pmhist.fit(shape.sample(30, rng), references={"wide": stats.norm(0, 1.5)})
    density = reloaded(first, tmp_path).update(shape.sample(5000, rng))
    assert (density.selection.name, density.reference.std()) == ("wide", 1.5)
    assert shape.l1(density.pdf) < 0.08


def test_uneven_weights_stay_discounted(rng):
    density = pmhist.fit(rng.normal(size=5000), weights=rng.lognormal(0, 2, 5000)).update([0.1])
    assert density.pdf(np.linspace(-3, 3, 2000)).max() < 0.8
