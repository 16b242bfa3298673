"""The 28 benchmark densities of Berlinet and Devroye (1994), with an L1 distance to each.

Needs NumPy and SciPy only. `TARGETS[name].sample(n, rng)` draws data, and
`TARGETS[name].l1(pdf)` scores an estimate.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

Array = NDArray[np.float64]
Curve = Callable[[Array], Array]

_LEVELS = (np.arange(4000) + 0.5) / 4000


@dataclass(frozen=True)
class Part:
    """One mixture component."""

    pdf: Curve
    ppf: Curve


@dataclass(frozen=True)
class Target:
    """A known density: a weighted mixture of parts."""

    weights: tuple[float, ...]
    parts: tuple[Part, ...]

    def pdf(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            return sum(w * part.pdf(x) for w, part in zip(self.weights, self.parts, strict=False))

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        counts = rng.multinomial(n, self.weights)
        draws = [part.ppf(rng.random(k)) for k, part in zip(counts, self.parts, strict=False)]
        return rng.permutation(np.concatenate(draws))

    @cached_property
    def nodes(self) -> tuple[Array, Array, Array]:
        """Quadrature for expectations under this density: points, masses, density there."""
        x = np.concatenate([part.ppf(_LEVELS) for part in self.parts])
        return x, np.repeat(self.weights, _LEVELS.size) / _LEVELS.size, self.pdf(x)

    def l1(self, pdf: Curve) -> float:
        """The L1 distance: by Scheffe's identity, twice the mass by which `pdf` falls short.

        A `pdf` that integrates to more than one is charged its excess, so it gains nothing.
        """
        x, mass, truth = self.nodes
        with np.errstate(all="ignore"):
            gap = np.nan_to_num(pdf(x) / truth, nan=0.0) - 1
        short, excess = mass @ np.maximum(-gap, 0), mass @ np.maximum(gap, 0)
        return float(min(short + max(short, excess), 2.0))


def mixture(*weighted) -> Target:
    """Build a target from (weight, anything with `pdf` and `ppf`) pairs."""
    total = sum(w for w, _ in weighted)
    return Target(
        tuple(w / total for w, _ in weighted), tuple(Part(d.pdf, d.ppf) for _, d in weighted)
    )


def single(law) -> Target:
    return mixture((1, law))


def _mirrored(law, about: float = 0.0) -> Part:
    return Part(lambda x: law.pdf(2 * about - x), lambda p: 2 * about - law.ppf(1 - p))


def _two_sided(law, about: float = 0.0) -> Target:
    return mixture((1, law), (1, _mirrored(law, about)))


def _on(low: float, high: float, pdf: Curve, ppf: Curve) -> Part:
    return Part(lambda x: np.where((x > low) & (x < high), pdf(x), 0.0), ppf)


def _caliper_ppf(p: Array) -> Array:
    root = np.linspace(0, 1, 200_001)
    return 0.1 + np.interp(p, 4 * root**3 - 3 * root**4, root) ** 3


_log_peak = _on(0, 1, lambda x: -np.log(x), lambda p: np.exp(-special.gammainccinv(2, p)))
# Clipped so that the innermost quantiles stay representable.
_matterhorn = _on(
    0, np.exp(-2), lambda x: 2 / (x * np.log(x) ** 2), lambda p: np.exp(np.maximum(-2 / p, -690))
)
_normal_cubed = Part(
    lambda x: stats.norm.pdf(np.cbrt(x)) / (3 * np.cbrt(x) ** 2), lambda p: stats.norm.ppf(p) ** 3
)
_caliper = _on(0.1, 1.1, lambda x: 4 * (1 - np.cbrt(x - 0.1)), _caliper_ppf)
_comb_centres = (-31, 17, 41, 53, 59, 62)

TARGETS: dict[str, Target] = {
    "uniform": single(stats.uniform()),
    "exponential": single(stats.expon()),
    "maxwell": single(stats.rayleigh()),
    "double_exponential": single(stats.laplace()),
    "logistic": single(stats.logistic()),
    "cauchy": single(stats.cauchy()),
    "extreme_value": single(stats.gumbel_r()),
    "infinite_peak": single(stats.beta(0.5, 1)),
    "pareto": single(stats.pareto(0.5)),
    "symmetric_pareto": _two_sided(stats.lomax(0.5)),
    "normal": single(stats.norm()),
    "lognormal": single(stats.lognorm(1)),
    "uniform_scale_mixture": mixture((1, stats.uniform(-0.5, 1)), (1, stats.uniform(-5, 10))),
    "matterhorn": _two_sided(_matterhorn),
    "logarithmic_peak": single(_log_peak),
    "isosceles_triangle": single(stats.triang(0.5, -1, 2)),
    "beta_2_2": single(stats.beta(2, 2)),
    "chi_square_1": single(stats.chi2(1)),
    "normal_cubed": single(_normal_cubed),
    "inverse_exponential": single(stats.invweibull(0.5)),
    "marronite": mixture((1, stats.norm(-20, 0.25)), (2, stats.norm())),
    "skewed_bimodal": mixture((3, stats.norm()), (1, stats.norm(1.5, 1 / 3))),
    "claw": mixture((5, stats.norm()), *((1, stats.norm(k / 2, 0.1)) for k in range(-2, 3))),
    "smooth_comb": mixture(
        *((2.0**-k, stats.norm(c / 21, 2 ** (5 - k) / 63)) for k, c in enumerate(_comb_centres))
    ),
    "caliper": _two_sided(_caliper),
    "trimodal_uniform": mixture(
        (2, stats.uniform(-1, 2)), (1, stats.uniform(20, 0.1)), (1, stats.uniform(-20.1, 0.1))
    ),
    "sawtooth": mixture(*((1, stats.triang(0.5, left, 2)) for left in range(-10, 10, 2))),
    "bilogarithmic_peak": _two_sided(_log_peak, about=0.5),
}
