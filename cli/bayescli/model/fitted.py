"""A model with its draws, and how the sampling went."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli.engine_records import Program
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices, Mask
from bayescli.model.large_blocks import some_draws
from bayescli.model.model import Model
from bayescli.parameters.blocks import Layout

NUTS = "NUTS"


@immutable(eq=False)
class Posterior:
    """`blocks` are shaped (parameters, draws), with one chain's draws after another's.

    A block of thousands of effects may be in single precision, and on disk: see `large_blocks`.
    `log_priors` holds the log density of each prior in each draw, under a description of what it covers.
    `sampler` holds statistics by Stan's names, shaped (chains, draws). Only `lp__` is there for every method.
    """

    layout: Layout
    blocks: Mapping[str, Floats]
    log_priors: Mapping[str, Floats]
    sampler: Mapping[str, Floats]

    @property
    def chains(self) -> int:
        return self.sampler["lp__"].shape[0]

    @property
    def draws(self) -> int:
        """Over all chains."""
        return self.sampler["lp__"].size

    @property
    def diverged(self) -> Mask:
        """Shaped (chains, draws)."""
        return self.sampler.get("divergent__", np.zeros_like(self.sampler["lp__"])) > 0

    @cached_property
    def parameters(self) -> dict[str, Floats]:
        return {
            name: draws
            for key, block in self.layout.items()
            for name, draws in zip(block.names, self.blocks[key], strict=True)
        }

    def at(self, draws: slice) -> dict[str, Floats]:
        return {key: block[:, draws] for key, block in self.blocks.items()}

    def copied_at(self, draws: slice | Indices) -> dict[str, Floats]:
        """Quicker to read many times than `at`, and leaves a block that is on disk there."""
        return {key: some_draws(block, draws) for key, block in self.blocks.items()}


@immutable(eq=False)
class Convergence:
    """One entry for each of `Posterior.parameters`, in order; NaN for one that is held constant."""

    rhat: Floats
    ess_bulk: Floats
    ess_tail: Floats


@immutable
class Problem:
    """A diagnostic that failed, and what to try, in plain words."""

    finding: str
    advice: str


@immutable
class Attempt:
    """One run of a sampler. Every `thin`-th draw was kept. Only NUTS has the two settings before that.

    `took_over` says why an exact sampler that was tried first left the job to NUTS.
    """

    warmup: int
    adapt_delta: float | None
    max_treedepth: int | None
    thin: int
    problems: tuple[Problem, ...] = ()
    method: str = NUTS
    took_over: str = ""


@immutable(eq=False)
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

    @property
    def by_outcome(self) -> "list[Fitted]":
        return [replace(self, model=own) for own in self.model.by_outcome]
