import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import pmhist
from pmhist.diagnostics import plot_ppc, plot_ratio

pytestmark = pytest.mark.filterwarnings("error")


def predictive(law, name="y"):
    y = law.rvs((1, 201, 500), random_state=0)
    return az.from_dict(
        {
            "posterior": {"mu": np.zeros((1, 200))},
            "posterior_predictive": {name: y[:, 1:]},
            "observed_data": {name: y[0, 0]},
        }
    )


@pytest.mark.parametrize(
    "law", [stats.norm(), stats.cauchy(1e6, 3), stats.lognorm(3), stats.poisson(4), stats.t(0.5)]
)
def test_ppc_shows_every_observation_and_does_not_crush_the_bulk(law):
    ax = plot_ppc(predictive(law))
    ax.figure.draw_without_rendering()
    wide, _, observed = (patch.get_data() for patch in ax.patches)
    assert observed.values.sum() == pytest.approx(1)
    assert np.mean((wide.baseline <= observed.values) & (observed.values <= wide.values)) > 0.75
    quartiles = (ax.transScale + ax.transLimits).transform([(law.ppf(q), 0) for q in (0.25, 0.75)])
    assert np.ptp(quartiles[:, 0]) > 1 / observed.values.size


def test_ppc_keeps_names_as_text_and_uses_the_given_axes():
    _, ax = plt.subplots()
    assert plot_ppc(predictive(stats.norm(), r"$\bad{$"), ax=ax) is ax
    ax.figure.draw_without_rendering()


def test_ratio_is_the_weight_of_equation_1():
    density = pmhist.modified_histogram([0.1, 0.2, 0.5, 0.9], stats.uniform(), cells=2)
    x, ratio = plot_ratio(density).lines[0].get_data()
    np.testing.assert_allclose(ratio, np.where(x <= 0.5, 4 / 3, 2 / 3))


def test_ratio_to_a_guess():
    density = pmhist.histogram([0.5, 1.5, 1.7, 1.9], width=1)
    x, ratio = plot_ratio(density, stats.expon()).lines[0].get_data()
    np.testing.assert_allclose(ratio, density.pdf(x) * np.exp(x))
    with pytest.raises(ValueError, match="no reference"):
        plot_ratio(density)
