"""What the families of fixed laws share, for one variable or several."""

from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable as Tensor

from pmhist.distributions.family import Family
from pmhist.distributions.peaks import outline
from pmhist.distributions.stand_ins import JointStandIn, StandIn
from pmhist.distributions.transforms import transform_for
from pmhist.laws.base import Law
from pmhist.laws.joint.law import JointLaw


class LawFamily(Family):
    """A family whose shape is known, so that samplers can be helped past its valleys."""

    law: Law | JointLaw

    def transform(self, size: Tensor | None) -> Transform | None:
        return transform_for(self.law, size)

    @property
    def has_separate_peaks(self) -> bool:
        return outline(self.law).has_separate_peaks

    def stand_in(self, freedom: float) -> Family:
        kind = JointStandIn if isinstance(self.law, JointLaw) else StandIn
        return kind(outline(self.law), freedom)
