"""A model's program under one tuning, built. A position is a point on its unconstrained scale."""

from functools import cached_property

import numpy as np

from bayescli.engines.embedded import Embedded
from bayescli.errors import UserError
from bayescli.language.values import Floats, Indices
from bayescli.model.model import Model
from bayescli.model.program import assemble, point_of
from bayescli.parameters.blocks import Blocks, GaussianBlock
from bayescli.stan.fragment import Fragment
from bayescli.stan.tuning import Tuning

_CLIMBING_STEPS = 300
_TRIES_FOR_A_START = 200


class NoStart(UserError):
    """The density is zero wherever it was tried."""


class Target:
    def __init__(self, model: Model, observation: list[Fragment], tuning: Tuning) -> None:
        self.model, self.observation, self.tuning = model, observation, tuning
        program, self._starts = assemble(model, observation, tuning)
        self.built = Embedded(program)

    def position(self, point: Blocks, exact: GaussianBlock | None = None) -> Floats:
        """Partially non-centred effects go where the tuning expects them, except those that are `exact`."""
        position = self.built.unconstrain({name: start(point) for name, start in self._starts.items()})
        if exact and exact in self.tuning.partial:
            # Each level's effects are linear in its own standardised ones.
            places, key, shape = self.effect_places(exact), exact.key("r"), (exact.width, exact.levels)
            nudged = [
                position,
                *(position + np.isin(range(len(position)), own) for own in places.reshape(shape)),
            ]
            here, *moved = (self.point(each)[key].reshape(shape).T for each in nudged)
            slopes, wanted = np.stack(moved, axis=-1) - here[..., None], point[key].reshape(shape).T - here
            position[places] += np.linalg.solve(slopes, wanted[..., None])[..., 0].T.ravel()
        return position

    def point(self, position: Floats) -> Blocks:
        return point_of(self.model, self.built.constrain(position))

    @cached_property
    def standardised_places(self) -> dict[str, Indices]:
        """Where each standardised variable lies in a position, column after column."""
        start, places = self.built.program.start, {}
        for name in self.built.program.standardised:
            marks = np.arange(1.0, np.size(start[name]) + 1).reshape(np.shape(start[name]), order="F")
            moved = self.built.unconstrain({**start, name: marks}) - self.built.unconstrain(
                {**start, name: 0 * marks}
            )
            places[name] = np.argsort(moved)[-marks.size :]
        return places

    def effect_places(self, effects: GaussianBlock) -> Indices:
        return self.standardised_places[effects.key("z")]

    def height(self, position: Floats) -> float:
        return self.built.density(position)[0]

    def climb(self, position: Floats, roughly: bool = False) -> Floats:
        return self.built.climb(position, _CLIMBING_STEPS, 0.15 if roughly else 0.5)

    def possible(self, position: Floats, rng: np.random.Generator) -> Floats:
        """This position, or else one near it at which the density is not zero."""
        for tries in range(_TRIES_FOR_A_START):
            moved = position + 3 * tries / _TRIES_FOR_A_START * rng.standard_normal(len(position))
            if self.height(moved) > -np.inf:
                return moved
        raise NoStart(
            self.model.place,
            "no values of the parameters were found under which these rows could occur",
            "Check that the formula is defined in every row, and that the priors and bounds allow the data.",
        )
