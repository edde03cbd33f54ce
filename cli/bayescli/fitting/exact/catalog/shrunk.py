"""For least squares under a horseshoe or R2D2 prior: a chain on its scales, the rest integrated out."""

import math
from typing import Self

from bayescli.fitting.exact.base import Chains, ExactSampler, Thinned
from bayescli.fitting.exact.linear import is_least_squares
from bayescli.immutable import immutable
from bayescli.model.model import Model

_FEWEST_COLUMNS = 30


@immutable(eq=False)
class Shrunk(ExactSampler):
    method, warmup = "collapsed Hamiltonian Monte Carlo", 120

    @classmethod
    def of(cls, model: Model) -> Self | None:
        if not is_least_squares(model) or model.effects:
            return None
        # The sampler takes the Stan program's coordinate for sigma to be its logarithm.
        [sigma] = model.layout["sigma"].priors
        if sigma.name == "constant" or (sigma.lower, sigma.upper) != (0, math.inf):
            return None
        return cls(model) if len({prior.key for prior in model.b.priors if prior.shrinks}) == 1 else None

    @property
    def pays(self) -> bool:
        return sum(prior.shrinks for prior in self.model.b.priors) >= _FEWEST_COLUMNS

    def sample(self, wanted: Chains) -> Thinned:
        from bayescli.fitting.exact.linear.hamiltonian import Hamiltonian
        from bayescli.fitting.exact.linear.squares import checked_squares

        with checked_squares(self.model, wanted.rng) as squares:
            return Hamiltonian(squares, wanted).posterior(self.warmup)


SAMPLER = Shrunk
