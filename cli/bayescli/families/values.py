"""A family's parameters in NumPy, for a block of draws and rows."""

from collections.abc import Callable, Mapping
from dataclasses import field, replace
from typing import Any

import numpy as np

from bayescli.errors import UserError
from bayescli.families.links import Link
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices

_FEW_DRAWS = 4


@immutable(eq=False)
class Values:
    """Each parameter on its own scale, computed when first asked for. All broadcast to (draws, rows).

    `known` holds the rows' own numbers, such as trials; `absent`, the error for each that a table lacks.
    """

    links: Mapping[str, Link]
    linear: Mapping[str, Floats]
    constant: Mapping[str, Floats]
    known: Mapping[str, Floats] = field(default_factory=dict)
    absent: Mapping[str, UserError] = field(default_factory=dict)
    view: Callable[[Floats], Floats] = np.asarray
    _computed: dict[str, Floats] = field(default_factory=dict, init=False)

    def __contains__(self, name: str) -> bool:
        return name in self.known or name in self.constant or (name in self.links and name in self.linear)

    def __getitem__(self, name: str) -> Floats:
        if name in self.known:
            return self.known[name]
        if name in self.absent:
            raise self.absent[name]
        if name not in self.linear:
            return self.view(self.constant[name])
        if name not in self._computed:
            with np.errstate(all="ignore"):
                self._computed[name] = self.links[name].inverse(self.predictor(name))
        return self._computed[name]

    def predictor(self, name: str = "mu") -> Floats:
        """On the link's scale."""
        return self.view(self.linear[name])

    def has_formula(self, name: str) -> bool:
        return name in self.linear and name not in self.known

    def log(self, name: str) -> Floats:
        return self.links[name].log(self.predictor(name)) if self.has_formula(name) else np.log(self[name])

    def log1m(self, name: str) -> Floats:
        return (
            self.links[name].log1m(self.predictor(name)) if self.has_formula(name) else np.log1p(-self[name])
        )

    def knowing(self, **known: Floats) -> "Values":
        return replace(self, known={**self.known, **known})

    def take(self, rows: Any) -> "Values":
        return self._seen(lambda array: array[..., rows] if array.shape[-1:] > (1,) else array)

    def where(self, chosen: np.ndarray) -> "Values":
        """Single draws of single rows, as flat arrays."""
        return self._seen(lambda array: np.broadcast_to(array, chosen.shape)[chosen])

    def _seen(self, view: Callable[[Floats], Floats]) -> "Values":
        known = {name: view(array) for name, array in self.known.items()}
        return replace(self, known=known, view=lambda array: view(self.view(array)))


def looked_up(table: Floats, places: Indices) -> Floats:
    """From (entries, draws) to (draws, rows). NumPy is slow unless a long axis lies together in memory."""
    return (
        table.T.take(places, axis=1) if table.shape[1] <= _FEW_DRAWS and places.ndim == 1 else table[places].T
    )
