"""Values of the main parameters, with all that follows from them in one table: a step only copies rows."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from bayescli.fitting.exact.main_parameters import MainParameters, covariance_root
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.program import point_of
from bayescli.parameters.blocks import Blocks


@immutable(eq=False)
class Mains:
    """`places` gives each entry's columns of the table, and its shape.

    The entries are the program's variables, each block as ("block", key), "position" and "log density",
    and for the n-th term the Cholesky factor of its covariance as ("root", n), with its ("inverse", n).
    """

    table: Floats
    places: Mapping[Any, tuple[slice, tuple[int, ...]]]

    @classmethod
    def at(cls, parameters: MainParameters, positions: Floats) -> "Mains":
        variables, log_prior = parameters.variables_and_log_prior(positions)
        variables, log_prior = {k: x for k, x in variables.items() if k != "lp__"}, log_prior.copy()
        entries: dict[Any, Floats] = {"position": positions, "log density": log_prior}
        entries |= variables | {("block", k): block.T for k, block in parameters.blocks(variables).items()}
        for n, effects in enumerate(parameters.model.effects):
            root = covariance_root(variables, effects)
            singular = (np.diagonal(root, axis1=1, axis2=2) == 0).any(axis=1)
            log_prior[singular], root[singular] = -np.inf, np.eye(effects.width)
            entries["root", n], entries["inverse", n] = root, np.linalg.inv(root)
        flat = [entry.reshape(len(positions), -1) for entry in entries.values()]
        stops = accumulate(each.shape[1] for each in flat)
        places = {
            name: (slice(stop - each.shape[1], stop), entry.shape[1:])
            for (name, entry), each, stop in zip(entries.items(), flat, stops, strict=True)
        }
        return cls(np.hstack(flat), places)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: Any) -> Floats:
        columns, shape = self.places[name]
        return self.table[:, columns].reshape(len(self.table), *shape)

    def take(self, rows: Any) -> "Mains":
        return Mains(self.table[rows], self.places)

    @property
    def variables(self) -> dict[str, Floats]:
        return {name: self[name] for name in self.places if isinstance(name, str)}

    def point(self, parameters: MainParameters, row: int, effects: list[Floats]) -> Blocks:
        """With that chain's effects."""
        model = parameters.model
        found = point_of(model, {name: values[row] for name, values in self.variables.items()})
        pairs = zip(model.effects, effects, strict=True)
        return found | {each.key("r"): values[row].reshape(-1, 1) for each, values in pairs}
