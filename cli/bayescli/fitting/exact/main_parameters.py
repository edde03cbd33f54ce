"""The priors of all parameters but single effects, by a Stan program that has neither those nor any rows.

So a sampler in NumPy needs no second copy of any prior, bound or change of coordinates.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayescli.engine_records import Draws
from bayescli.engines.embedded import Embedded
from bayescli.fitting.exact.base import InDoubt
from bayescli.language.values import Floats
from bayescli.model.fitted import Posterior
from bayescli.model.model import Model
from bayescli.model.program import assemble, posterior_of
from bayescli.parameters.blocks import Blocks, GaussianBlock


class MainParameters:
    """Positions are on Stan's unconstrained scale, shaped (positions, size).

    Blocks are on the priors' coordinates, which are those of `model.centred`.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        program, self._starts = assemble(model, [], None, effects=False)
        self.built = Embedded(program)

    def position(self, point: Blocks) -> Floats:
        return self.built.unconstrain({name: start(point) for name, start in self._starts.items()})

    def log_prior(self, positions: Floats) -> Floats:
        """With the Jacobian, and up to a constant."""
        return np.array([self.built.density(position)[0] for position in positions])

    def variables(self, positions: Floats) -> dict[str, Floats]:
        """The program's, with the positions along the first axis. `lp__` is their `log_prior`."""
        return self.built.constrain_each(positions)

    def variables_and_log_prior(self, positions: Floats) -> tuple[dict[str, Floats], Floats]:
        """Stan cannot start from an impossible position, so a possible one lends it its variables."""
        try:
            return (variables := self.variables(positions)), variables["lp__"]
        except RuntimeError:
            if not (possible := np.isfinite(log_prior := self.log_prior(positions))).any():
                raise InDoubt("the priors are not defined where it looked") from None
            stand_ins = np.where(possible[:, None], positions, positions[possible.argmax()])
            return self.variables(stand_ins), log_prior

    def blocks(self, variables: Mapping[str, Floats]) -> dict[str, Floats]:
        """Without correlations, for which see `covariance_root`."""
        layout = self.model.layout.items()
        return {k: b.read(variables[k]) for k, b in layout if k in variables and not b.is_correlation}

    def posterior(
        self,
        variables: Mapping[str, Floats],
        effects: Mapping[GaussianBlock, Floats],
        sampler: Mapping[str, Floats],
    ) -> Posterior:
        """`variables` and `effects`, which are blocks as reported, have one chain's draws after another's.

        `sampler` has at least `lp__`, shaped (chains, draws).
        """
        shape = sampler["lp__"].shape
        by_chain = {name: values.reshape(*shape, *values.shape[1:]) for name, values in variables.items()}
        found = posterior_of(self.model, self.built.program, Draws(by_chain, sampler))
        return replace(found, blocks={**found.blocks, **{e.key("r"): own for e, own in effects.items()}})


def covariance_root(variables: Mapping[str, Floats], effects: GaussianBlock) -> Floats:
    """The Cholesky factor of the effects' covariance, at each position."""
    return variables[effects.key("root")] if effects.width > 1 else variables[effects.key("sd")][..., None]
