"""Chains whose proposals do not depend on where they are, so that all can be scored before any is judged."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import compress

import numpy as np

from bayescli.fitting.exact.base import Chains, InDoubt, Thinned
from bayescli.fitting.exact.main_parameters import MainParameters
from bayescli.fitting.exact.many_rows.interpolation import Interpolated
from bayescli.fitting.exact.many_rows.likelihood import RowSum
from bayescli.fitting.exact.many_rows.peak import Density
from bayescli.fitting.exact.many_rows.proposal import Heights, Proposal
from bayescli.fitting.exact.many_rows.rivals import unrivalled
from bayescli.fitting.refusals import refuse_exact_fit, refuse_lost_tails
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.model import Model

_SMALL_PILOT, _LARGE_PILOT, _PILOT_FOR_A_PARAMETER, _SMALL_PILOTS = 250, 800, 6, 2
_STEPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
# What all its runs may cost together, in passes over the rows: less than NUTS would take.
_GRADIENTS_A_DRAW = 6
_USUAL_DRAWS = 1000
_EXPLORING = 1000  # about how many points are scored besides those of the draws
# How many draws are worth one independent draw: what is planned for, and what is put up with.
_PLANNED_TIME, _LONGEST_TIME = 1.6, 2.5
# The draws for which a chain may expect to stay at the heaviest proposal.
_EVEN_STAY, _LONGEST_STAY = 2.5, 12.0


@immutable(eq=False)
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

    def steps_needed(self) -> float:
        """For each draw, with room to spare."""
        enough = (self.time(n) < _PLANNED_TIME and self.longest_stay(n) < _LONGEST_STAY / 3 for n in _STEPS)
        return next(compress(_STEPS, enough), math.inf)


@immutable(eq=False)
class _Trial:
    """Some draws of a proposal's `noise`, scored."""

    proposal: Proposal
    noise: Floats
    log_weights: Floats

    @cached_property
    def weights(self) -> Weights:
        return Weights.of(self.log_weights)


def draw(model: Model, wanted: Chains, warmup: int) -> Thinned:
    try:
        return _draw(model, wanted, warmup)
    except np.linalg.LinAlgError:
        raise InDoubt("the posterior has no clear curvature at its mode") from None


def _draw(model: Model, wanted: Chains, warmup: int) -> Thinned:
    with ThreadPoolExecutor(wanted.threads or os.cpu_count()) as pool:
        density, rng = Density(MainParameters(model), RowSum.of(model, pool)), wanted.rng
        if not len(density.main.position(model.start)):
            raise InDoubt("every parameter is held constant")
        peak = unrivalled(density, density.peak(rng), rng)
        for own in model.by_outcome:
            refuse_exact_fit(own, point := density.point(peak.position))
            refuse_lost_tails(own, point)
        wanted.progress(0.2)
        quick = Interpolated(density.likelihood, peak, wanted.chains * wanted.draws + _EXPLORING, rng)
        guide = partial(density.heights, total=quick.total)
        affordable = max(2, _GRADIENTS_A_DRAW * quick.speed)
        pilot = _piloted(Proposal.around(peak, guide), guide, affordable, rng)
        proposal, needed = pilot.proposal, pilot.weights.steps_needed()
        # A short run can pass R-hat only if its draws are all but independent.
        needed = max(needed, min(_USUAL_DRAWS // wanted.draws, affordable))
        wanted.progress(0.5)
        while needed <= affordable:
            proposal.check_tails(density.heights)
            steps = int(needed)
            noise = proposal.noise(wanted.chains * (warmup + wanted.draws) * steps, rng)
            positions, own_heights = proposal.at(noise)
            scored = density.scored(positions)
            heights = scored.log_prior + quick.checked_total(
                scored.coefficients, scored.log_prior - own_heights
            )
            weights = Weights.of(log_weights := heights - own_heights)
            if weights.time(steps) < _LONGEST_TIME and weights.longest_stay(steps) < _LONGEST_STAY:
                kept = visited(log_weights.reshape(wanted.chains, -1), rng)[
                    :, (warmup + 1) * steps - 1 :: steps
                ]
                variables = {name: values[kept.ravel()] for name, values in scored.variables.items()}
                return Thinned(density.main.posterior(variables, {}, {"lp__": heights[kept]}), steps)
            # The run becomes a pilot, which has found a region that the proposals slighted.
            pilot = _tried(proposal.widened(noise, log_weights), _LARGE_PILOT, guide, rng)
            proposal, affordable = pilot.proposal, affordable - steps
            needed = max(pilot.weights.steps_needed(), 2 * steps)
            needed = needed if needed <= _STEPS[-1] else math.inf
    raise InDoubt("the posterior is too far from normal for its proposals")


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


def _tried(proposal: Proposal, count: int, heights: Heights, rng: np.random.Generator) -> _Trial:
    noise = proposal.noise(max(count, _PILOT_FOR_A_PARAMETER * len(proposal.centre)), rng)
    positions, own_heights = proposal.at(noise)
    return _Trial(proposal, noise, heights(positions) - own_heights)


def _piloted(proposal: Proposal, heights: Heights, affordable: float, rng: np.random.Generator) -> _Trial:
    """Light tails are kept only if a small pilot finds the weights even. No pilot gives a draw."""
    for _ in range(_SMALL_PILOTS):
        pilot = _tried(proposal, _SMALL_PILOT, heights, rng)
        if pilot.weights.time(1) < _PLANNED_TIME and pilot.weights.longest_stay(1) < _EVEN_STAY:
            return pilot
        proposal = proposal.adapted(pilot.noise, pilot.log_weights)
    if pilot.weights.steps_needed() > affordable:
        return pilot
    light = _tried(proposal, _LARGE_PILOT, heights, rng)
    heavy = _tried(proposal.widened(light.noise, light.log_weights), _LARGE_PILOT, heights, rng)
    return light if 2 * light.weights.steps_needed() < heavy.weights.steps_needed() else heavy
