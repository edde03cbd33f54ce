"""A model with its draws, and how the sampling went."""

from dataclasses import dataclass

from bayescli.engine_records import Program
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.model.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Convergence:
    """One entry for each of `Posterior.parameters`, in order; NaN for one that is held constant."""

    rhat: Floats
    ess_bulk: Floats
    ess_tail: Floats


@dataclass(frozen=True)
class Problem:
    """A diagnostic that failed, and what to try, in plain words."""

    finding: str
    advice: str


@dataclass(frozen=True)
class Attempt:
    """One run of the sampler. Every `thin`-th draw was kept."""

    warmup: int
    adapt_delta: float
    max_treedepth: int
    thin: int
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True, eq=False)
class Fitted:
    """The draws come from `program`, in the last of `attempts`. There is one for each imputation."""

    model: Model
    posterior: Posterior
    convergence: Convergence
    program: Program
    attempts: tuple[Attempt, ...]

    @property
    def problems(self) -> tuple[Problem, ...]:
        return self.attempts[-1].problems
