"""Whether draws can be trusted, and what to try if they cannot."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayescli.model.fitted import Convergence, Problem
from bayescli.model.posterior import Posterior

HIGHEST_RHAT = 1.01
LEAST_ESS_A_CHAIN = 100

_DIVERGENCE_ADVICE = (
    "The sampler could not reach part of the posterior. Tighten the priors, above all those of standard "
    "deviations and of nonlinear coefficients, or drop a term that the data cannot support."
)
_MIXING_ADVICE = "Raise sampling.draws; if that does not help, tighten the priors or simplify the model."
_DISAGREEMENT_ADVICE = (
    "The model may fit the data in more than one way. Bound or tighten the priors so that only one is left."
)


@dataclass(frozen=True)
class Health:
    """The worst of each diagnostic, with the name of the parameter that has it."""

    chains: int
    draws: int
    divergences: int
    stuck: bool
    steps_a_draw: float
    rhat: float
    rhat_of: str
    ess: float
    ess_of: str

    @property
    def enough_draws(self) -> bool:
        return self.ess >= LEAST_ESS_A_CHAIN * self.chains

    @property
    def long_enough(self) -> bool:
        """In shorter chains, even independent draws would often fail R-hat."""
        return self.draws >= 2 * LEAST_ESS_A_CHAIN * self.chains

    def problems(self) -> Iterator[Problem]:
        if self.divergences:
            yield Problem(f"{self.divergences:,} of {self.draws:,} draws diverged", _DIVERGENCE_ADVICE)
        if self.stuck:
            yield Problem("a chain never moved", _MIXING_ADVICE)
        if self.rhat > HIGHEST_RHAT:
            finding = f"the chains disagree about {self.rhat_of}: R-hat is {self.rhat:.4g}"
            advice = _DISAGREEMENT_ADVICE if self.rhat > 1.2 and self.long_enough else _MIXING_ADVICE
            yield Problem(f"{finding}, above {HIGHEST_RHAT}", advice)
        if not self.enough_draws:
            finding = f"the draws of {self.ess_of} are worth only {self.ess:.0f} independent ones"
            yield Problem(f"{finding}, under {LEAST_ESS_A_CHAIN} a chain", _MIXING_ADVICE)


def health_of(posterior: Posterior, convergence: Convergence) -> Health:
    names, sampler = list(posterior.parameters), posterior.sampler
    rhats = np.nan_to_num(convergence.rhat, nan=1)
    sizes = np.nan_to_num(np.fmin(convergence.ess_bulk, convergence.ess_tail), nan=np.inf)
    return Health(
        posterior.chains,
        posterior.draws,
        int(sampler["divergent__"].sum()),
        bool((np.ptp(sampler["lp__"], axis=1) == 0).any()),
        float(sampler["n_leapfrog__"].mean()),
        float(rhats.max()),
        names[rhats.argmax()],
        float(sizes.min()),
        names[sizes.argmin()],
    )
