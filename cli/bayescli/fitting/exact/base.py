"""The shape of a sampler that takes NUTS's place on a large job. Its draws are of the very same posterior."""

from typing import ClassVar, Self

import numpy as np

from bayescli.engine_records import ShareDone
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Posterior
from bayescli.model.model import Model


class InDoubt(Exception):
    """A sampler failed one of its own checks, so NUTS takes over. The message is a clause that says which."""


@immutable(eq=False)
class Chains:
    """What is asked for. `threads` never changes the draws."""

    chains: int
    draws: int
    rng: np.random.Generator
    threads: int | None
    progress: ShareDone

    @property
    def order(self) -> Indices:
        """Takes states that came draw after draw to one chain's after another's."""
        return np.arange(self.chains * self.draws).reshape(self.draws, self.chains).T.ravel()


def defined(log_density: Floats) -> Floats:
    """Minus infinity wherever it is not finite, so that such a proposal is refused."""
    return np.where(np.isfinite(log_density), log_density, -np.inf)


@immutable(eq=False)
class Thinned:
    """One draw was kept for about so many steps of a chain."""

    posterior: Posterior
    thin: int


@immutable(eq=False)
class ExactSampler:
    """`method` is its name in the outputs, where it follows "drawn by"."""

    method: ClassVar[str]
    warmup: ClassVar[int] = 0

    model: Model

    @classmethod
    def of(cls, model: Model) -> Self | None:
        """None unless it can draw from this model's posterior. This must cost next to nothing."""
        raise NotImplementedError

    @property
    def pays(self) -> bool:
        """Whether the job is so large that NUTS would take clearly longer."""
        raise NotImplementedError

    def sample(self, wanted: Chains) -> Thinned:
        """Raises `InDoubt`, and as early as it can. R-hat and ESS are checked afterwards."""
        raise NotImplementedError
