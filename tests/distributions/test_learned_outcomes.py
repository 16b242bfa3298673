"""Bounded, rounded and censored laws against sums and quadrature, and their loops against those."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from pmhist.distributions.learned.family import LearnedFamily, Parameters
from pmhist.distributions.learned.kernels.op import RowLoop
from pmhist.distributions.learned.lattice import BANDS, Lattice
from pmhist.distributions.learned.outcome import between
from pmhist.distributions.learned.support import Support

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LATTICE = Lattice(80, BANDS)
SEEDS = st.integers(0, 2**16)
BOUNDED = {
    "positive": Support(low=0),
    "costs": Support(low=-3, inflated=(True, False)),
    "capped": Support(high=5, inflated=(False, True)),
    "shares": Support(0, 4),
    "shares with both ends": Support(0, 4, inflated=(True, True)),
}
STEPPED = {
    "counts": Support(low=0, step=1),
    "inflated counts": Support(low=0, step=1, inflated=(True, False)),
    "rating": Support(0, 4, 0.5, inflated=(True, True)),
    "rounded": Support(step=0.25, origin=0.1),
}
SUPPORTS = {"line": Support()} | BOUNDED | STEPPED


def parameters(seed, rows=(), loc=None):
    rng = np.random.default_rng(seed)
    masses = np.exp(-(LATTICE.cell_scores**2) / 2 + rng.normal(0, 0.3, LATTICE.cells))
    values = (
        *(masses, rng.uniform(-0.6, 0.6), rng.uniform(0.1, 0.6)),
        *(rng.normal(0, 0.5, (*rows, BANDS)), *rng.normal(0, 0.4, (3, *rows))),
        *(rng.uniform(0.1, 3.9, rows) if loc is None else loc, rng.uniform(0.4, 1.2)),
    )
    return Parameters(*map(np.asarray, values))


@given(SEEDS, st.sampled_from(list(BOUNDED.values())))
def test_bounded_laws_have_mass_one_and_the_mean_loc(seed, support):
    params, u = parameters(seed), np.linspace(-30, 30, 60_001)
    law, y = LearnedFamily(LATTICE, "mean", support).law(*params), support.unlink(u, np)
    low, high = (np.exp(law.logp(np.array(end))) for end in (support.low, support.high))
    mass = np.exp(law.logp(y)) / sum(1 / each for each in support.distances(y))
    # What lies within exp(-30) of a bound is beyond the grid.
    first, last = np.exp([between(law, -np.inf, y[0]), between(law, y[-1], np.inf)])
    assert (low > 0, high > 0) == support.inflated
    assert first == pytest.approx(low, abs=5e-3)
    assert last == pytest.approx(high, abs=5e-3)
    cdf = first + integrate.cumulative_simpson(mass, x=u, initial=0)
    assert cdf[-1] + last == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(np.exp(between(law, -np.inf, y[::100])), cdf[::100], atol=1e-5)
    ends = sum(end * (first if side > 0 else last) for side, end in support.ends)
    assert ends + integrate.simpson(mass * y, x=u) == pytest.approx(params.loc, abs=2e-3)


@given(SEEDS, st.sampled_from([Support(low=0), Support(high=5), Support(0, 4)]))
def test_a_bounded_quantile_is_loc_and_the_mean_is_that_of_the_quantiles(seed, support):
    params = parameters(seed)._replace(scale=np.array(0.4))
    law = LearnedFamily(LATTICE, 0.8, support).law(*params)
    assert np.exp(between(law, -np.inf, params.loc)) == pytest.approx(0.8)
    scores = np.linspace(-7.5, 7.5, 3001)
    mean = integrate.simpson(law.ppf(stats.norm.cdf(scores)) * stats.norm.pdf(scores), x=scores)
    assert law.mean() == pytest.approx(mean, abs=2e-3, rel=1e-3)


@given(SEEDS, st.sampled_from(list(STEPPED.values())), st.sampled_from([1e-3, 0.1, 0.7, 2, 3.95]))
def test_steps_sum_to_one_with_the_mean_loc(seed, support, loc):
    law = LearnedFamily(LATTICE, "mean", support).law(*parameters(seed, loc=loc))
    # The sums must reach past heavy tails.
    reach = law.ppf(np.array([1e-10, 1 - 1e-8]))
    first, last = support.step_index(reach, np).clip(-1e5, 1e5)
    y = support.origin + support.step * np.arange(first - 2, last + 3)
    mass = np.exp(law.logp(y))
    assert mass.sum() == pytest.approx(1, abs=1e-6)
    assert not mass[(y < support.low) | (y > support.high)].any()
    assert mass @ y == pytest.approx(
        loc, rel=0.04 if loc < 1 else 0.01, abs=0 if support.ends else support.step / 50
    )
    np.testing.assert_allclose(np.exp(between(law, -np.inf, y + 0.1)), mass.cumsum(), atol=1e-6)
    assert (law.logp(y + support.step / 3) == -np.inf).all()
    levels = np.linspace(0.001, 0.999, 200)
    np.testing.assert_allclose(law.ppf(levels), y[np.searchsorted(mass.cumsum(), levels)])


@given(SEEDS, st.sampled_from(list(BOUNDED.values())))
def test_quantiles_invert_the_cdf_across_point_masses(seed, support):
    law, q = LearnedFamily(LATTICE, "mean", support).law(*parameters(seed)), np.linspace(0.01, 0.99)
    y = law.ppf(q)
    assert (np.exp(between(law, -np.inf, y)) > q - 1e-4).all()
    assert (np.exp(between(law, -np.inf, support.just_below(y, np))) < q + 1e-4).all()


@pytest.mark.parametrize(
    ("mode", "name", "center"),
    [
        *(("FAST_COMPILE", name, "mean") for name in SUPPORTS),
        ("FAST_COMPILE", "line", 0.8),
        ("FAST_COMPILE", "positive", 0.5),
        ("NUMBA", "line", "mean"),
        ("NUMBA", "inflated counts", "mean"),
        ("JAX", "line", "mean"),
        ("JAX", "inflated counts", "mean"),
        ("JAX", "shares with both ends", "mean"),
    ],
)
def test_compiled_values_and_gradients_match_numpy(mode, name, center):
    family, rng = LearnedFamily(LATTICE, center, SUPPORTS[name]), np.random.default_rng(0)
    values, weights = parameters(1, (300,)), rng.random(300)
    y = family.law(*values).ppf(np.r_[rng.random(298), 1e-12, 1 - 1e-9])
    if name == "line":
        y[-2:] = 1e12, -1e5
    low, high = (np.where(rng.random(300) < 0.3, s * np.inf, y + s * abs(y) + s) for s in (-1, 1))

    def formula(*params):
        law = family.law(*params)
        return law.logp(y if law.xp is np else pt.as_tensor(y)) + between(law, low, high)

    inputs = [pt.tensor(shape=value.shape) for value in values]
    logp = formula(*inputs)
    slopes = pt.grad(weights @ logp, inputs, disconnected_inputs="ignore")
    compiled = pytensor.function(inputs, [logp, *slopes], mode=mode, on_unused_input="ignore")
    ours, *gradients = compiled(*values)
    assert np.isfinite(ours).all()
    np.testing.assert_allclose(ours, formula(*values), rtol=1e-7, atol=1e-7)
    for moved, gradient in enumerate(gradients):
        step = 1e-6 * values[moved] * rng.normal(size=gradient.shape)
        up, down = (
            formula(
                *(
                    np.asarray(v + h * (i == moved)) if i == moved else v
                    for i, v in enumerate(values)
                )
            )
            for h in (step, -step)
        )
        difference = weights @ (up - down) / 2
        assert np.sum(gradient * step) == pytest.approx(difference, rel=1e-4, abs=1e-11), moved
    if name == "line" and center == "mean":
        passes = sum(isinstance(node.op, RowLoop) for node in compiled.maker.fgraph.apply_nodes)
        assert passes == {"NUMBA": 2, "JAX": 0, "FAST_COMPILE": 4}[mode]


@pytest.mark.parametrize("xp", [np, pt])
def test_shares_that_crowd_at_both_bounds_keep_their_mean(xp):
    """Two far peaks give the mean a plateau, from which Newton's method alone would fly off."""
    masses = np.exp(-8 * (np.abs(LATTICE.cell_scores) - 2) ** 2)
    loc, levels = np.linspace(0.05, 3.95, 40), (np.arange(2000)[:, None] + 0.5) / 2000
    params = parameters(0)._replace(masses=masses, loc=loc, scale=np.array(3.0))
    family = LearnedFamily(LATTICE, "mean", BOUNDED["shares"])
    if xp is np:
        quantiles = family.law(*params).ppf(levels)
    else:
        quantiles = family.icdf(*map(pt.as_tensor, (levels, *params))).eval(mode="FAST_COMPILE")
    np.testing.assert_allclose(quantiles.mean(axis=0), loc, atol=0.01)
