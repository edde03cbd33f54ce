"""What other rows say of a row's outcome."""

from collections.abc import Sequence

import numpy as np

from bayescli.families.base import Values
from bayescli.families.links import IDENTITY
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices


@immutable(eq=False)
class Conditional:
    """It moves mu by `shift` sigmas, multiplies sigma by `scale`, and adds `freedom` to nu.

    Each is shaped (draws, rows). With none of them, the other rows say nothing.
    """

    shift: Floats | None = None
    scale: Floats | None = None
    freedom: Floats | None = None

    @classmethod
    def over_draws(cls, parts: Sequence["Conditional"]) -> "Conditional":
        return cls(*map(np.concatenate, zip(*(part._arrays for part in parts), strict=True)))

    @property
    def _arrays(self) -> list[Floats]:
        return [array for array in (self.shift, self.scale, self.freedom) if array is not None]

    def take(self, rows: Indices) -> "Conditional":
        return Conditional(*(array[:, rows] for array in self._arrays))

    def of(self, values: Values) -> Values:
        """From the rows' own parameters, those under which the family's is their conditional distribution."""
        if self.shift is None or self.scale is None:
            return values
        others = {"sigma": values["sigma"] * self.scale}
        if self.freedom is not None:
            others["nu"] = values["nu"] + self.freedom
        mean = values["mu"] + values["sigma"] * self.shift
        return Values({**values.links, "mu": IDENTITY}, {"mu": mean}, others)
