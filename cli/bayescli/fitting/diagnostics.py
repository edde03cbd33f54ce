"""Whether draws can be trusted, and what to try if they cannot."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import stanli

from bayescli.language.values import Floats
from bayescli.model.fitted import Convergence, Problem
from bayescli.model.posterior import Posterior

HIGHEST_RHAT = 1.01
LEAST_ESS_A_CHAIN = 100
_PARAMETERS_AT_ONCE = 32

_DIVERGENCE_ADVICE = (
    "The sampler could not reach part of the posterior. Tighten the priors, above all those of standard "
    "deviations and of nonlinear coefficients, or drop a term that the data cannot support."
)
_MIXING_ADVICE = "Raise sampling.draws; if that does not help, tighten the priors or simplify the model."
_DISAGREEMENT_ADVICE = (
    "The model may fit the data in more than one way. Bound or tighten the priors so that only one is left."
)


def convergence_of(posterior: Posterior, threads: int | None) -> Convergence:
    """Stan's own rank-normalised R-hat and effective sample sizes."""
    parts = [
        block[start : start + _PARAMETERS_AT_ONCE].reshape(-1, *posterior.sampler["lp__"].shape)
        for block in posterior.blocks.values()
        for start in range(0, len(block), _PARAMETERS_AT_ONCE)
    ]
    with ThreadPoolExecutor(threads) as pool:
        return Convergence(*np.hstack(list(pool.map(_measured, parts))))


def _measured(draws: Floats) -> Floats:
    names = [f"p{number}" for number in range(len(draws))]
    summary = stanli.Fit(names, np.moveaxis(draws, 0, -1), None, 0, 0).summary()
    measures = np.array([summary.r_hat, summary.ess_bulk, summary.ess_tail])
    return np.where(np.ptp(draws, axis=(1, 2)) > 0, measures, np.nan)


def divergences(posterior: Posterior) -> int:
    return int(posterior.sampler["divergent__"].sum())


def worst_rhat(convergence: Convergence) -> float:
    return float(np.nan_to_num(convergence.rhat, nan=1).max())


def problems_of(posterior: Posterior, convergence: Convergence) -> tuple[Problem, ...]:
    names, problems = list(posterior.parameters), []
    if count := divergences(posterior):
        problems.append(Problem(f"{count:,} of {posterior.draws:,} draws diverged", _DIVERGENCE_ADVICE))
    if (np.ptp(posterior.sampler["lp__"], axis=1) == 0).any():
        problems.append(Problem("a chain never moved", _MIXING_ADVICE))
    if (rhat := worst_rhat(convergence)) > HIGHEST_RHAT:
        name = names[np.nanargmax(convergence.rhat)]
        finding = f"the chains disagree about {name}: R-hat is {rhat:.3f}, above {HIGHEST_RHAT}"
        problems.append(Problem(finding, _DISAGREEMENT_ADVICE if rhat > 1.2 else _MIXING_ADVICE))
    sizes = np.nan_to_num(np.fmin(convergence.ess_bulk, convergence.ess_tail), nan=np.inf)
    if sizes.min() < (least := LEAST_ESS_A_CHAIN * posterior.chains):
        finding = f"the draws of {names[sizes.argmin()]} are worth only {sizes.min():.0f} independent ones, under {least}"
        problems.append(Problem(finding, _MIXING_ADVICE))
    return tuple(problems)
