"""What passes between the Stan layer and the engines."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import orjson

from bayescli.immutable import immutable
from bayescli.language.values import Floats

# Told the share of the work that is done.
ShareDone = Callable[[float], None]


@immutable(eq=False)
class Program:
    """Stan code, its data, and a plausible value of each parameter, on the scale it is declared on.

    `priors` says what each element of its variable `log_prior` is the prior of. `standardised` names the long
    vectors of parameters that are near standard normal, and so need no measuring.
    """

    code: str
    data: Mapping[str, Any]
    start: Mapping[str, Any]
    priors: tuple[str, ...] = ()
    standardised: tuple[str, ...] = ()

    def json(self) -> bytes:
        """The data, as Stan reads it."""
        # orjson hands `default` the arrays that are not laid out in C's order.
        return orjson.dumps(self.data, default=np.ascontiguousarray, option=orjson.OPT_SERIALIZE_NUMPY)


@immutable(eq=False)
class Run:
    """How to run NUTS once. `metric` (dense or diagonal) and `starts` are on the unconstrained scale.

    With a `step_size` nothing is adapted, so that the embedded engine can carry a chain on.
    """

    seed: int
    chains: int
    draws: int
    warmup: int
    adapt_delta: float
    max_treedepth: int
    thin: int
    metric: Floats
    starts: Floats
    threads: int | None
    step_size: float | None = None

    @property
    def keeps_metric(self) -> bool:
        """A warm-up too short for Stan's three stages tunes only the step size."""
        return self.warmup < 150


@immutable(eq=False)
class Draws:
    """Stan's variables, each shaped (chains, draws, ...), and the sampler's statistics by Stan's names."""

    variables: Mapping[str, Floats]
    sampler: Mapping[str, Floats]

    def halved_before(self, later: "Draws") -> "Draws":
        """In each chain, every second one of these draws, and then the later ones."""

        def joined(first: Mapping[str, Floats], second: Mapping[str, Floats]) -> dict[str, Floats]:
            return {name: np.concatenate([first[name][:, 1::2], second[name]], axis=1) for name in first}

        return Draws(joined(self.variables, later.variables), joined(self.sampler, later.sampler))
