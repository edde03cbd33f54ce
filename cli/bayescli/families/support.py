"""The values that an outcome can take."""

import math

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats


@immutable
class Support:
    """`atoms` are ends with a probability of their own."""

    description: str
    lower: float = -math.inf
    upper: float = math.inf
    discrete: bool = False
    atoms: tuple[float, ...] = ()

    def holds(self, y: Floats) -> np.ndarray:
        inside = ((y > self.lower) & (y < self.upper)) | np.isin(y, self.atoms)
        return inside & (y == np.floor(y)) if self.discrete else inside

    def wholly_above(self, y: Floats) -> np.ndarray:
        return y < self.lower if self.lower in self.atoms else y <= self.lower


REALS = Support("finite numbers")
POSITIVES = Support("numbers above 0", 0)
PROPORTIONS = Support("numbers strictly between 0 and 1", 0, 1)
COUNTS = Support("whole numbers of 0 or more", 0, discrete=True, atoms=(0,))
