"""What `Learned` computes in every row, as formulas or as an op that calls a compiled loop."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import floatX
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.learned import centring
from pmhist.distributions.learned.kernels.density import logp_and_gradient
from pmhist.distributions.learned.kernels.mass import mass_and_gradient
from pmhist.distributions.learned.kernels.offset import offset_and_gradient
from pmhist.distributions.learned.kernels.quantile import quantiles
from pmhist.distributions.learned.kernels.tilts import Tilts, as_lines, as_terms
from pmhist.distributions.learned.law import ErrorLaw, SharedParts
from pmhist.ops.fused import Fused


def error_logp(law: ErrorLaw, error: Any, spread: Any, *, centred: bool) -> Any:
    """The log density of ``exp(spread) * z``, less its mean if ``centred``, at ``error``."""
    return Density.of(law, error, spread, int(centred))


def error_mass(law: ErrorLaw, points: Any, signs: Any) -> Any:
    """`ErrorLaw.log_mass`."""
    return Mass.of(law, points, signs, 0)


def error_quantile(law: ErrorLaw, q: Any) -> Any:
    """`ErrorLaw.ppf`."""
    q = q if law.xp is np else pt.as_tensor(np.float64(q) if isinstance(q, float) else q)
    return Quantile.of(law, q, q, 0)


def mean_offset(law: ErrorLaw, target: Any, size: Any, side: int) -> Any:
    """`centring.solve`."""
    return Offset.of(law, target, size, side)


class RowLoop(Fused):
    """A value for each row. Its settings are the lattice and an option.

    It takes two inputs whose last axis is the rows', the masses, the skew with the tail weight, the
    three inputs of `Tilts` and `Lattice.node_table`. The last holds the lattice's step, first cell
    and span, and the option.
    """

    moving, axes = 5, (((0, -1),),)
    #: Whether the two inputs have a first axis, of several points for each row.
    has_points = False

    @staticmethod
    def plainly(law: ErrorLaw, a: Any, b: Any, option: int) -> Any:
        """The value for any arrays or tensors."""
        raise NotImplementedError

    @classmethod
    def of(cls, law: ErrorLaw, a: Any, b: Any, option: int) -> Any:
        """The same from the loop, if these are tensors with one common shape for all rows."""
        shared, lattice = law.shared, law.lattice
        if law.xp is not pt or shared.masses.ndim > 1 or shared.skew.ndim or shared.tail.ndim:
            return cls.plainly(law, a, b, option)
        if cls.has_points:
            rows = a[0] + b[0] + law.tilts[..., 0]
            pair = [as_lines(each, rows) for each in (a, b)]
        else:
            rows = a + b + law.tilts[..., 0]
            pair = [as_lines(each[None], rows)[0] for each in (a, b)]
        numbers = np.array([lattice.step, lattice.first, lattice.span, option])
        common = shared.masses, pt.stack([shared.skew, shared.tail])
        terms = as_terms(law.tilts, rows)
        value = cls((lattice, option))(*pair, *common, *terms, lattice.node_table, numbers)
        return floatX(value if rows.ndim == 1 else value.reshape(tuple(rows.shape)))

    def formula(self, *inputs: Tensor) -> list[Tensor]:
        (a, b, masses, form, *terms, _, _), (lattice, option) = inputs, self.settings
        law = ErrorLaw(SharedParts(lattice, masses, form[0], form[1], pt), *Tilts().formula(*terms))
        return [self.plainly(law, a, b, option)]

    def pullback(self, inputs: Sequence[Tensor], *args: Any) -> list[Variable]:
        gradients = super().pullback(inputs, *args)
        (table, columns, _), count = inputs[4:7], inputs[5].type.shape[0]
        if count and not self.pulled:
            # Only a gradient in the data needs this, which takes all the rows' tilts.
            whole = as_terms(Tilts().formula(*inputs[4:7])[0], columns[0])
            gradients[5] = (
                table[:count] @ super().pullback([*inputs[:4], *whole, *inputs[7:]], *args)[4].T
            )
        return gradients


class Density(RowLoop):
    """Of the errors and the log spreads."""

    loop = logp_and_gradient

    @staticmethod
    def plainly(law: ErrorLaw, a: Any, b: Any, option: int) -> Any:
        return law.logpdf(a * law.xp.exp(-b) + (law.mean() if option else 0)) - b


class Mass(RowLoop):
    """Of the points and the signs."""

    loop, has_points = mass_and_gradient, True

    @staticmethod
    def plainly(law: ErrorLaw, a: Any, b: Any, option: int) -> Any:
        return law.log_mass(a, b)


class Quantile(RowLoop):
    """Of the chances, twice."""

    loop = quantiles

    @staticmethod
    def plainly(law: ErrorLaw, a: Any, b: Any, option: int) -> Any:
        return law.ppf(a)

    def pullback(self, inputs: Sequence[Tensor], *args: Any) -> list[Variable]:
        """By the implicit function theorem: the cdf at a quantile stays equal to its chance."""
        (q, _, *law), ((z,), (cotangent,)) = inputs, args
        zeros = pt.zeros_like(z)
        of_q = cotangent * pt.exp(-Density(self.settings)(z, zeros, *law))
        ends = pt.stack([z, zeros - np.inf]), pt.stack([zeros + 1, zeros - 1])
        cdf = Mass(self.settings).make_node(*ends, *law)
        return [of_q, zeros, *cdf.op.pullback(cdf.inputs, cdf.outputs, [-of_q * q])[2:]]


class Offset(RowLoop):
    """Of the targets and the sizes."""

    loop = offset_and_gradient

    @staticmethod
    def plainly(law: ErrorLaw, a: Any, b: Any, option: int) -> Any:
        return centring.solve(law.rule, a, b, option, law.xp)
