"""How far NUTS goes for a draw of `Learned`: the groups and the ratio of `Paced`.

They change the time and the mixing, and never the posterior. The ``convergence`` and ``mixing``
benchmarks measure what the constants achieve.
"""

from dataclasses import dataclass
from typing import Any

from pmhist.distributions.learned.observations import Observations
from pmhist.distributions.learned.support import Support

# These outvote the other directions in NUTS's test for a U-turn.
_GROUPS = 6
# Latent values vote too, so they need a group for every few of them.
_LATENTS_A_GROUP = 6
# The ratio for smooth errors; with a bound, which takes the place of an edge; and where censoring,
# rounding or noise hides the values.
_PLAIN, _BOUNDED, _HIDDEN = 22, 18, 32
# What an edge or a second peak adds to it, by way of the flexibility and the squared skew.
_ROUGHNESS = 13
# Past the first number of rows the shape varies less, so both fall, down to the second.
_MANY_ROWS, _LEAST = 1000, 8
# Steps shorten with the fourth root of the groups, so past this many latents the ratio gives way.
_MANY_LATENTS = 200


@dataclass(frozen=True)
class Pace:
    """Its ratio is ``least`` for a normal shape, and grows at the rate ``roughness``."""

    groups: int
    least: float
    roughness: float

    @classmethod
    def of_rows(cls, count: int, rows: Observations, support: Support) -> "Pace":
        if rows.ranges is not None or support.ends or support.step:
            # Such rows leave the flexibility too uncertain for the ratio to follow it.
            return cls(_GROUPS, _BOUNDED if support.ends and rows.ranges is None else _HIDDEN, 0)
        share = min(_MANY_ROWS / count, 1) ** 0.5
        return cls(_GROUPS, max(_PLAIN * share, _LEAST), max(_ROUGHNESS * share, _LEAST))

    @classmethod
    def of_latents(cls, count: int) -> "Pace":
        groups = max(count // _LATENTS_A_GROUP, _GROUPS)
        return cls(groups, _HIDDEN * min(_MANY_LATENTS / count, 1) ** 0.25, 0)

    def ratio(self, flexibility: Any, skew: Any) -> Any:
        """It must not double within the posterior, or the tuned step would diverge."""
        return self.least + self.roughness * (flexibility + skew**2)
