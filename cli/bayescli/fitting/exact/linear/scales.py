"""The scales' positions, priors and values, by the program of the main parameters."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayescli.fitting.exact.linear.squares import Squares
from bayescli.fitting.exact.main_parameters import MainParameters
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Posterior
from bayescli.parameters.blocks import Blocks, GaussianBlock
from bayescli.slicing import line_blocks

_VALUES_AT_ONCE = 500_000
_UNMOVED = 1e-200  # the engine gives a zero as some such number


class Scales:
    """In this program the coefficients have no bounds, so that a position holds their very values.

    Nor does it take them back from centred predictors, which is far quicker in NumPy.
    """

    def __init__(self, squares: Squares) -> None:
        self._model = model = squares.model
        unbounded = (replace(p, lower=-np.inf, upper=np.inf) for p in model.b.priors)
        b = replace(model.b, priors=tuple(unbounded), to_original=np.eye(len(model.b.names)))
        self._main = MainParameters(replace(model, layout={**model.layout, "b": b}))
        self._bounds = np.reshape([(prior.lower, prior.upper) for prior in squares.priors], (-1, 2)).T
        self.start = self.position(model.start)
        moved = self.position({**model.start, "b": 2 * np.abs(model.start["b"]) + 1})
        self.coefficients: Indices = np.flatnonzero(moved != self.start)
        others = np.flatnonzero(moved == self.start)
        nudged = np.tile(self.start, (len(others) + 1, 1))
        nudged[range(len(others)), others] += 0.1
        self.places: dict[str, Indices] = {
            key: others[~np.isclose(own[:-1], own[-1], atol=_UNMOVED).reshape(len(others), -1).all(axis=1)]
            for key, own in self.at(nudged).items()
        }

    def position(self, point: Blocks) -> Floats:
        return self._main.position(point)

    def at(self, positions: Floats) -> dict[str, Floats]:
        """Sigma, and the Cholesky factor of each term's covariance. The priors must allow the positions."""
        variables = self._variables(positions)
        found = {"sigma": variables["sigma"]}
        for effects in self._model.effects:
            key = effects.key("root")
            found[key] = variables[key] if effects.width > 1 else variables[effects.key("sd")][..., None]
        return found

    def log_prior(self, positions: Floats) -> Floats:
        values, (lower, upper) = positions[:, self.coefficients], self._bounds
        inside = ((lower < values) & (values < upper)).all(axis=1)
        return np.where(inside, self._main.log_prior(positions), -np.inf)

    def posterior(self, positions: Floats, effects: Mapping[GaussianBlock, Floats], lp: Floats) -> Posterior:
        found = self._main.posterior(self._variables(positions), effects, {"lp__": lp})
        blocks = {**found.blocks, "b": self._model.b.to_original @ found.blocks["b"]}
        return replace(found, layout=self._model.layout, blocks=blocks)

    def _variables(self, positions: Floats) -> dict[str, Floats]:
        parts = [self._main.variables(positions[x]) for x in line_blocks(*positions.shape, _VALUES_AT_ONCE)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
