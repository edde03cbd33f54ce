"""The posterior of the main parameters alone, as the warm-up and the checks probe it."""

import numpy as np

from bayescli.fitting.exact.groups.guide import Guide
from bayescli.fitting.exact.groups.mains import Mains
from bayescli.fitting.exact.groups.rows import GroupedRows
from bayescli.fitting.exact.main_parameters import MainParameters
from bayescli.language.values import Floats


class Slices:
    """The log posterior as a function of the main parameters, with each of some chains' deviates held."""

    def __init__(
        self, parameters: MainParameters, rows: GroupedRows, guide: Guide, mains: Mains, effects: list[Floats]
    ) -> None:
        self.parameters, self.rows, self.guide, self.chains = parameters, rows, guide, len(mains)
        self.deviates = guide.standardised(mains, effects)[0]

    def in_each(self, positions: Floats) -> Floats:
        """Shaped (positions, chains)."""
        places = np.arange(len(positions)).repeat(self.chains)
        return self._heights(Mains.at(self.parameters, positions).take(places)).reshape(-1, self.chains)

    def in_turn(self, positions: Floats) -> Floats:
        """The chains take the positions in turn."""
        places = np.arange(len(positions) + -len(positions) % self.chains) % len(positions)
        return self._heights(Mains.at(self.parameters, positions).take(places))[: len(positions)]

    def _heights(self, mains: Mains) -> Floats:
        found = []
        for first in range(0, len(mains), self.chains):
            some = mains.take(slice(first, first + self.chains))
            effects, height = self.guide.placed(some, self.deviates)
            found.append(height + self.rows.cells(self.rows.given(some), effects).sum(axis=1, dtype=float))
        return np.nan_to_num(np.concatenate(found), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
