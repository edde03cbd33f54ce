"""Chains whose proposals do not depend on where they are, so that all can be scored before any is judged."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayescli.fitting.exact.base import Chains, InDoubt
from bayescli.fitting.exact.main_parameters import MainParameters
from bayescli.fitting.exact.many_rows.interpolation import Interpolated
from bayescli.fitting.exact.many_rows.likelihood import RowSum
from bayescli.fitting.exact.many_rows.peak import Density
from bayescli.fitting.exact.many_rows.proposal import Heights, Proposal
from bayescli.fitting.refusals import refuse_exact_fit, refuse_lost_tails
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Posterior
from bayescli.model.model import Model

_PILOT, _PILOT_FOR_A_PARAMETER, _MOST_PILOTS = 200, 6, 3
_MOST_STEPS_A_DRAW = 6
_EXPLORING = 1000  # about how many points are scored besides those of the draws
# How many draws are worth one independent draw: what is planned for, and what is put up with.
_PLANNED_TIME, _LONGEST_TIME = 1.6, 2.5
# The draws for which a chain may expect to stay at the heaviest proposal.
_LONGEST_STAY = 12.0


@dataclass(frozen=True, eq=False)
class Weights:
    """Of some proposals: the posterior's density over theirs. They tell how well a chain will mix."""

    shares: Floats
    staying: Floats  # the chance that a step from each is refused

    @classmethod
    def of(cls, log_weights: Floats) -> "Weights":
        if not np.isfinite(np.median(log_weights)):
            raise InDoubt("most of its proposals were impossible")
        weights = np.sort(np.exp(np.maximum(log_weights - log_weights.max(), -300)))
        moving = np.cumsum(weights) / weights + np.arange(len(weights))[::-1]
        return cls(weights / weights.sum(), 1 - moving / len(weights))

    def time(self, steps: int) -> float:
        """The draws that are worth one independent draw, if each takes so many steps."""
        return float(self.shares @ (2 / (1 - self.staying**steps) - 1))

    def longest_stay(self, steps: int) -> float:
        return float(1 / (1 - self.staying[-1] ** steps))

    def steps_needed(self) -> int:
        for steps in range(1, _MOST_STEPS_A_DRAW + 1):
            if self.time(steps) < _PLANNED_TIME and self.longest_stay(steps) < _LONGEST_STAY / 3:
                return steps
        raise InDoubt("the posterior is too far from normal for its proposals")


def draw(model: Model, wanted: Chains, warmup: int) -> Posterior:
    with ThreadPoolExecutor(wanted.threads or os.cpu_count()) as pool:
        density, rng = Density(MainParameters(model), RowSum.of(model, pool)), wanted.rng
        if not len(density.main.position(model.start)):
            raise InDoubt("every parameter is held constant")
        peak = density.peak(rng)
        for own in model.by_outcome:
            refuse_exact_fit(own, point := density.point(peak.position))
            refuse_lost_tails(own, point)
        wanted.progress(0.2)
        quick = Interpolated(density.likelihood, peak, wanted.chains * wanted.draws + _EXPLORING, rng)
        guide = partial(density.heights, total=quick.total)
        proposal, steps = _piloted(Proposal.around(peak, guide), guide, rng)
        proposal.check_tails(density.heights)
        wanted.progress(0.4)
        length = (warmup + wanted.draws) * steps
        positions, own_heights = proposal.at(proposal.noise(wanted.chains * length, rng))
        scored = density.scored(positions)
        heights = scored.log_prior + quick.checked_total(scored.coefficients, scored.log_prior - own_heights)
    weights = Weights.of(log_weights := heights - own_heights)
    if weights.time(steps) > _LONGEST_TIME or weights.longest_stay(steps) > _LONGEST_STAY:
        raise InDoubt("a few of its proposals had far more weight than the rest")
    kept = visited(log_weights.reshape(wanted.chains, length), rng)[:, (warmup + 1) * steps - 1 :: steps]
    variables = {name: values[kept.ravel()] for name, values in scored.variables.items()}
    wanted.progress(1)
    return density.main.posterior(variables, {}, {"lp__": heights[kept]})


def visited(log_weights: Floats, rng: np.random.Generator) -> Indices:
    """Where each chain is after each of its proposals, as a place among those of all the chains."""
    length, found = log_weights.shape[1], []
    weights = log_weights.ravel().tolist()
    at = 0
    for place, slack in enumerate(rng.standard_exponential(len(weights)).tolist()):
        if place % length == 0 or weights[place] + slack > weights[at]:
            at = place
        found.append(at)
    return np.reshape(found, log_weights.shape)


def _piloted(proposal: Proposal, heights: Heights, rng: np.random.Generator) -> tuple[Proposal, int]:
    """The best of a few, and the steps that it needs for a draw. The pilots' proposals are thrown away."""
    tried = []
    for _ in range(_MOST_PILOTS):
        noise = proposal.noise(max(_PILOT, _PILOT_FOR_A_PARAMETER * len(proposal.centre)), rng)
        positions, own_heights = proposal.at(noise)
        weights = Weights.of(log_weights := heights(positions) - own_heights)
        tried.append((proposal, weights))
        if weights.time(1) < _PLANNED_TIME:
            break
        proposal = proposal.adapted(noise, log_weights)
    proposal, weights = min(tried, key=lambda pair: pair[1].time(1))
    return proposal, weights.steps_needed()
