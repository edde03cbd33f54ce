"""Where each item's thresholds lie in their one vector. Without thres(), all rows are of one item.

Threshold `step` lies between the categories at the positions `step` and `step + 1`, which count from 0.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from bayescli.families.base import StanRows, Values
from bayescli.families.values import looked_up
from bayescli.immutable import immutable
from bayescli.language.stan import Code
from bayescli.language.values import Floats, Indices


@immutable
class Thresholds:
    """Each item's categories run from its `lowest` to its `highest`."""

    lowest: tuple[int, ...]
    highest: tuple[int, ...]

    @cached_property
    def steps(self) -> list[tuple[int, int]]:
        """The item and the step of each threshold."""
        spans = enumerate(zip(self.lowest, self.highest, strict=True))
        return [(item, step) for item, span in spans for step in range(*span)]

    @cached_property
    def parts(self) -> list[range]:
        """Each item's places."""
        sizes = np.subtract(self.highest, self.lowest)
        return [range(end - size, end) for size, end in zip(sizes, sizes.cumsum(), strict=True)]

    def ends(self, known: Mapping[str, Floats] | Values) -> tuple[Indices, Indices]:
        """The lowest and the highest category of each row."""
        item = self._item(known)
        return np.array(self.lowest)[item], np.array(self.highest)[item]

    def places(self, known: Mapping[str, Floats] | Values, step: np.ndarray | int) -> Indices:
        """Counting from 1. A step below the row's item has 0, and one above it the place after the last."""
        (lowest, highest), step = self.ends(known), np.asarray(step, dtype=np.intp)
        own = np.array([part.start for part in self.parts])[self._item(known)] + step - lowest + 1
        return np.where(step < lowest, 0, np.where(step < highest, own, len(self.steps) + 1))

    def at(self, values: Values, step: Floats | int) -> Floats:
        """It broadcasts to (draws, rows), and is infinite where the row's item lacks that step."""
        inner = values["threshold"][:, :, 0]
        edge = np.full((1, inner.shape[1]), np.inf, inner.dtype)
        return looked_up(np.vstack([-edge, inner, edge]), np.atleast_1d(self.places(values, step)))

    def stan_at(self, name: str, rows: StanRows, step: np.ndarray | int) -> Code:
        """Every row must have that step."""
        return stan_thresholds(name, rows, self.places(rows.known, step))

    def _item(self, known: Mapping[str, Floats] | Values) -> Indices:
        return np.asarray(known["item"] if len(self.lowest) > 1 else 0, dtype=np.intp)


def stan_thresholds(name: str, rows: StanRows, places: np.ndarray) -> Code:
    if not places.ndim:
        return Code(f"{rows['threshold']}[{places}]")
    return Code(f"{rows['threshold']}[{rows.integers(name, places)}]", per_row=True)
