from itertools import pairwise
from types import SimpleNamespace

import jax
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pymc.sampling.jax import get_jaxified_logp
from pymc.testing import mock_sample
from scipy import stats
from scipy.special import softmax

import pmhist
from pmhist.distributions.templates.inputs import as_sources
from pmhist.distributions.templates.template_set import TemplateSet

rng = np.random.default_rng(0)
PEAK, SLOPE = stats.norm(1.5, 0.6), stats.gamma(2)
SIGNAL, BACKGROUND = PEAK.rvs(300, random_state=rng), SLOPE.rvs(300, random_state=rng)
ROWS = np.r_[PEAK.rvs(60, random_state=rng), SLOPE.rvs(140, random_state=rng)]
EDGES = np.linspace(-1, 13, 15)
COUNTS = np.histogram(ROWS, EDGES)[0]
WHOLE_LINE = -np.inf, np.inf


@pytest.fixture(autouse=True)
def _without_compiling():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield
    plt.close("all")


def model_of(templates=(SIGNAL, BACKGROUND), fractions=(0.3, 0.7), **kwargs):
    with pm.Model() as model:
        pmhist.Templates("y", templates, fractions, **kwargs)
    return model


def mass_below(template, cut, rival=PEAK):
    """Draws of the mass that a template, beside an exact rival, has below an edge near ``cut``."""
    found = TemplateSet.for_rows(as_sources([template, rival]), WHOLE_LINE, np.empty(0))
    posterior, edge = found.posteriors["0"], np.searchsorted(found.edges, cut)
    normals = np.random.default_rng(1).normal(size=(4000, len(posterior.basis)))
    masses = softmax(posterior.mean + normals @ posterior.basis, axis=1)
    return masses[:, :edge].sum(axis=1), found.edges[edge]


def test_exact_templates_give_the_plain_mixture():
    model = model_of([PEAK, pm.Gamma.dist(2, 1)], 0.3, observed=ROWS)
    x = np.r_[ROWS, -30, 400]
    assert not model.free_RVs
    logs = np.logaddexp(np.log(0.3) + PEAK.logpdf(x), np.log(0.7) + SLOPE.logpdf(x))
    assert_allclose(pm.logp(model["y"], x[:200]).eval(), logs[:200], atol=1e-5)
    assert_allclose(pm.logp(model_of([PEAK, SLOPE])["y"], x).eval(), logs, atol=1e-5)


def test_bounds_cut_each_template_before_mixing():
    y, x = model_of([PEAK, SLOPE], bounds=(1, 4))["y"], np.array([0.9, 1, 2.5, 4, 4.1])
    cut = [law.pdf(x) / (law.cdf(4) - law.cdf(1)) for law in (PEAK, SLOPE)]
    expected = np.dot([0.3, 0.7], cut) * [0, 1, 1, 1, 0]
    assert_allclose(np.exp(pm.logp(y, x).eval()), expected, rtol=1e-5)
    assert pm.draw(y, 200, random_seed=0).min() >= 1


def test_density_cdf_and_draws_agree_at_any_shapes():
    model = model_of(shape=4000)
    y = pm.do(model, {"y_shapes": 2 * rng.normal(size=(2, 24))})["y"]
    x = np.linspace(-6, 30, 4000 * 9).reshape(9, -1)
    density, cdf = (np.exp(f(y, x).eval()).ravel() for f in (pm.logp, pm.logcdf))
    assert_allclose(density.cumsum() * 0.001, cdf, atol=2e-3)
    assert cdf[-1] > 0.999
    draws = pm.draw(y, random_seed=0)
    assert stats.kstest(draws, lambda at: np.interp(at, x.ravel(), cdf)).pvalue > 0.01


def test_each_row_may_have_its_own_fractions():
    shares = pt.as_tensor(np.tile([0.0, 1.0], 100))
    y = model_of({"a": stats.norm(-50), "b": stats.norm(50)}, {"b": 1 - shares, "a": shares})["y"]
    assert_allclose(pm.draw(y, random_seed=0), np.tile([50, -50], 100), atol=6)


@pytest.mark.parametrize("form", ["rows", "density", "histogram"])
def test_uncertainty_is_that_of_a_binomial_share(form):
    forms = {"rows": lambda x: x, "density": pmhist.fit, "histogram": lambda x: np.histogram(x, 30)}
    masses, edge = mass_below(forms[form](BACKGROUND), 2)
    share = np.mean(edge > BACKGROUND)
    error = np.sqrt(share * (1 - share) / 300)
    assert abs(masses.mean() - share) < error
    assert 0.85 < masses.std() / error < 1.05


def test_uncertainty_follows_the_weights_where_they_are():
    # The tail is oversampled, so it is known far better than Kish's effective size suggests.
    values = stats.gamma(2, scale=3).rvs(3000, random_state=np.random.default_rng(2))
    weights = SLOPE.pdf(values) / stats.gamma(2, scale=3).pdf(values)
    masses, edge = mass_below((values, weights), 5)
    terms = weights / weights.sum() * ((values < edge) - SLOPE.cdf(edge))
    error = np.sqrt(terms @ terms)
    assert abs(masses.mean() - SLOPE.cdf(edge)) < 3 * error
    assert 0.8 < masses.std() / error < 1.25


def test_negative_weights_subtract():
    draw = np.random.default_rng(3)
    values = np.r_[SLOPE.rvs(2000, random_state=draw), draw.normal(1, 0.3, 2 * 500)]
    weights = np.repeat([1, -1], [2500, 500])
    masses, edge = mass_below((values, weights), 1.2)
    terms = weights / 2000 * ((values < edge) - SLOPE.cdf(edge))
    error = np.sqrt(terms @ terms)
    assert abs(masses.mean() - SLOPE.cdf(edge)) < 3 * error
    assert 0.8 < masses.std() / error < 1.25


def test_a_small_peak_under_the_signal_is_not_smoothed_away():
    background = np.r_[stats.expon.ppf(np.arange(0.5, 280) / 280), np.linspace(0.9, 1.1, 20)]
    found = TemplateSet.for_rows(as_sources([background, stats.norm(1, 0.08)]), WHOLE_LINE, ROWS)
    inside = (found.edges[:-1] > 0.88) & (found.edges[1:] < 1.12)
    rows = np.histogram(background, found.edges)[0][inside].sum()
    assert abs(300 * softmax(found.posteriors["0"].mean)[inside].sum() - rows) < rows**0.5 / 2


def test_cells_keep_rounding_steps_whole():
    rounded = [(10 * each).round() for each in (SIGNAL, BACKGROUND)]
    found = TemplateSet.for_rows(as_sources(rounded), WHOLE_LINE, np.empty(0))
    assert_allclose(found.edges[1:-1] % 1, 0.5)


class Uhi(SimpleNamespace):
    kind = "COUNT"

    def values(self):
        return self.counts

    def variances(self):
        return self.counts


def as_uhi(counts, edges):
    bins = type("Axis", (list,), {"traits": SimpleNamespace(discrete=False)})
    return Uhi(counts=counts, axes=[bins(pairwise(edges))])


def test_counts_are_poisson_about_exact_templates():
    model = model_of([PEAK, SLOPE], [60, 140], observed=(COUNTS, EDGES))
    shares = [np.diff(law.cdf(EDGES)) / np.ptp(law.cdf(EDGES)) for law in (PEAK, SLOPE)]
    expected = stats.poisson(np.dot([60, 140], shares)).logpmf(COUNTS)
    assert_allclose(model.logp(sum=False)[0].eval(), expected, rtol=1e-7)


def test_every_way_to_pass_bins_gives_one_model():
    samples = SIGNAL, BACKGROUND
    pairs = [np.histogram(each, EDGES) for each in samples]
    finer = [np.histogram(each, np.linspace(-2, 14, 33)) for each in samples]
    models = [
        model_of(samples, [60, 140], observed=(COUNTS, EDGES)),
        model_of(pairs, None, yields=[60, 140], observed=COUNTS),
        model_of(finer, [60, 140], edges=EDGES, observed=COUNTS),
        model_of([as_uhi(*each) for each in pairs], [60, 140], observed=as_uhi(COUNTS, EDGES)),
        model_of([(c / 8, e, c / 64) for c, e in pairs], [60, 140], observed=(COUNTS, EDGES)),
    ]
    point = {"y_shapes": rng.normal(size=(2, 13))}
    logps = [model.compile_logp()(point) for model in models]
    assert_allclose(logps, logps[0], rtol=1e-5)


@pytest.mark.parametrize(
    "counts",
    [
        [40, 60],
        [0, 100],
        [0, 100, 0],
        [0, 30, 0, 0, 70, 0],
        [9000, 100, 5000, 0, 20_000, 300, 7000, 7000],
    ],
)
@pytest.mark.parametrize("open_end", [False, True])
def test_any_histogram_keeps_its_counts_and_rules_no_bin_out(counts, open_end):
    counts, edges = np.array(counts), np.arange(len(counts) + 1.0)
    edges[-1] = np.inf if open_end else edges[-1]
    found = TemplateSet.for_counts(as_sources([(counts, edges), stats.expon()]), edges)
    expected = counts.sum() * softmax(found.posteriors["0"].mean)
    assert expected.min() > 1e-4
    assert np.all(np.abs(expected - counts) < 1.5 * np.sqrt(counts) + 5)


PAIR = np.histogram(SIGNAL, EDGES)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"templates": SIGNAL}, "must be a list"),
        ({"templates": [SIGNAL, []]}, "Template '1'.*0 usable"),
        ({"templates": [SIGNAL, stats.poisson(3)]}, "Template '1'"),
        ({"templates": [SIGNAL, np.r_[np.zeros(200), BACKGROUND]]}, "point mass at 0"),
        ({"templates": [SIGNAL, (BACKGROUND, np.ones(7))]}, "lengths 300 and 7"),
        ({"templates": [SIGNAL, (BACKGROUND, -np.ones(300))]}, "positive total"),
        ({"templates": [SIGNAL, (BACKGROUND, np.where(BACKGROUND > 3, -1, 1))]}, "whole stretch"),
        ({"templates": [SIGNAL, np.histogram(BACKGROUND, density=True)]}, "weighted or scaled"),
        ({"fractions": [0.3, 0.8]}, "sum to one"),
        ({"fractions": [pm.Uniform.dist(), pm.Uniform.dist()]}, "sum to one"),
        ({"fractions": [0.2, 0.3, 0.5]}, "2 templates"),
        ({"fractions": [-0.2, 1.2]}, "negative"),
        ({"fractions": {"a": 0.3, "b": 0.7}}, "has the names"),
        ({"observed": ROWS * 1000}, "outside every template"),
        ({"templates": [SLOPE, SLOPE], "observed": [1, -1]}, "1 observation.*outside every"),
        ({"observed": [1, np.nan]}, "missing"),
        ({"fractions": [0.3, 0.7], "observed": (COUNTS, EDGES)}, "take yields"),
        ({"fractions": [60, 140], "observed": (COUNTS / 3, EDGES)}, "whole numbers"),
        ({"fractions": [60, 140], "observed": ROWS, "edges": EDGES}, "200 values for 14 bins"),
        ({"fractions": None, "yields": [60, 140], "observed": ROWS}, "pass edges="),
        (
            {"templates": [PAIR, PAIR], "fractions": [6, 9], "observed": (COUNTS, EDGES + 0.1)},
            "do not match",
        ),
    ],
)
def test_bad_input_is_refused_and_leaves_the_model_alone(arguments, message):
    with pm.Model() as model, pytest.raises((TypeError, ValueError), match=message):
        pmhist.Templates("y", **{"templates": [SIGNAL, BACKGROUND], "fractions": 0.3} | arguments)
    assert not model.named_vars
    assert not model.coords


def test_compiled_gradients_match_differences_with_rows_that_change():
    with pm.Model() as model:
        rows = pm.Data("rows", ROWS[:50])
        pmhist.Templates("y", [SIGNAL, SLOPE], pm.Uniform("p"), observed=rows)
        pm.set_data({"rows": ROWS})
    point, step = [np.array(-0.5), rng.normal(size=(1, 24))], rng.normal(size=(1, 24))
    plain = model.compile_fn(model.logp(), inputs=model.value_vars, point_fn=False)
    ends = [plain(point[0] + size, point[1] + size * step) for size in (-1e-5, 1e-5)]
    value, gradient = jax.value_and_grad(get_jaxified_logp(model))(point)
    assert_allclose(value, np.mean(ends))
    assert_allclose(gradient[0] + np.vdot(gradient[1], step), np.diff(ends) / 2e-5, rtol=1e-5)


@pytest.mark.parametrize("binned", [False, True])
def test_check_and_plot(binned):
    templates = {"J/psi $": SIGNAL, "_rest": SLOPE}
    amounts, observed = ([60, 140], (COUNTS, EDGES)) if binned else (0.3, ROWS)
    model = model_of(templates, amounts, observed=observed)
    idata = mock_sample(draws=100, chains=2, model=model, random_seed=0)
    assert pmhist.diagnostics.check(idata, model)["calibration"].status == "ok"
    stack, _ = pmhist.diagnostics.plot_templates(idata, model)
    first, second = (patch.get_data() for patch in stack.patches[:2])
    assert_allclose([np.sum(first.values - first.baseline), second.values.sum()], [60, 140], 0.03)
    assert [text.get_text() for text in stack.get_legend().texts][:2] == [r"J/psi \$", " _rest"]


def on_discrete_axis(counts, labels):
    axis = type("Axis", (list,), {"traits": SimpleNamespace(discrete=True)})
    return Uhi(counts=np.array(counts), axes=[axis(labels)])


def test_discrete_axes_are_matched_by_their_labels():
    model = model_of(
        [stats.norm(6), stats.norm(8)], [60, 40], observed=on_discrete_axis([20, 50, 30], [5, 6, 7])
    )
    assert_allclose(model["y_edges"].get_value(), [4.5, 5.5, 6.5, 7.5])
    templates = [on_discrete_axis([30, 5], "ab"), on_discrete_axis([5, 30], "ab")]
    with pytest.raises(ValueError, match="same categories"):
        model_of(templates, [60, 40], observed=on_discrete_axis([20, 50], "ba"))
