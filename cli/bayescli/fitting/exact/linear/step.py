"""A Metropolis step for some scales, with something normal integrated out, which is then drawn afresh."""

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

import numpy as np

from bayescli.fitting.exact.base import InDoubt, defined
from bayescli.fitting.exact.linear.priors import Priors
from bayescli.fitting.exact.linear.proposal import Proposal, peak
from bayescli.language.values import Floats
from bayescli.parameters.blocks import GaussianBlock
from bayescli.slicing import line_blocks

# By name, with the chains or draws first: "position", "b", "small", "log_prior", "lp", and the scales.
State = dict[str, Floats]
# Of the large terms, shaped (effects, chains).
Effects = Mapping[GaussianBlock, Floats]
# For each set of scales, the log of the integral; and what draws any parts of the state given them.
Integrated = tuple[Floats, Callable[[np.random.Generator], State]]
Given = TypeVar("Given")

_VALUES_AT_ONCE = 200_000
# In log density: a peak this far below the highest holds no mass to speak of.
_NEGLIGIBLE = 12.0
# How much likelier than the highest peak, next to the proposal, another may be.
_MOST_LOG_WEIGHT = 2.0


class Step(Generic[Given]):
    """It moves the scales under `keys`, and holds about `size` numbers for each set of them.

    Proposals do not depend on the state, so the priors' program is asked about many at once.
    """

    proposal: Proposal

    def __init__(self, priors: Priors, keys: list[str], size: int) -> None:
        self._priors, self._keys, self._size = priors, keys, size
        self.places = np.concatenate([priors.places[key] for key in keys])
        self.offers, self.offered, self.accepted = 1, 0, 0

    def given(self, state: State, effects: Effects) -> Given:
        """What it needs of all that it leaves alone, in each chain."""
        raise NotImplementedError

    def integrated(self, scales: State, given: Given) -> Integrated:
        """The sets of scales are for the chains in turn."""
        raise NotImplementedError

    def redrawn(self, state: State, given: Given, rng: np.random.Generator) -> Effects:
        raise NotImplementedError

    def search(self, given: Given, position: Floats, starts: Sequence[Floats]) -> None:
        """Puts the proposal at one chain's highest peak. Chains would miss a rival that it seldom reaches."""
        peaks = [self._climb(given, position)]
        for start in starts:
            if (moved := start != self._priors.start)[self.places].any():
                peaks.append(self._climb(given, np.where(moved, start, position)))
        self.proposal, highest = max(peaks, key=lambda each: each[1])
        for found, height in peaks:
            there, here = self.proposal.log_density(np.array([found.centre, self.proposal.centre]))
            log_weight = height - highest - (there - here)
            if height > highest - _NEGLIGIBLE and log_weight > _MOST_LOG_WEIGHT:
                raise InDoubt("the posterior of the scales has more than one peak")

    def candidates(self, points: Floats) -> State:
        positions = np.tile(self._priors.start, (len(points), 1))
        positions[:, self.places] = points
        found = self._priors.scales(positions)
        return {"points": points, **{key: found[key] for key in [*self._keys, "log_prior"]}}

    def proposed(self, count: int, rng: np.random.Generator) -> State:
        return self.candidates(self.proposal.draw(count, rng))

    def advance(self, state: State, candidates: State, given: Given, rng: np.random.Generator) -> State:
        """Offers the candidates to the chains in turn. Gives the states after each offer, in that order.

        Any coefficients are drawn given a candidate and judged with it, so their priors need not be normal.
        """
        chains, count = len(state["position"]), len(candidates["points"])
        every = {key: np.concatenate([values] * (1 + count // chains)) for key, values in state.items()}
        every["position"][chains:, self.places] = candidates["points"]
        for key in self._keys:
            every[key][chains:] = candidates[key]
        log_height, draw = self.integrated(every, given)
        for key, values in draw(rng).items():
            every[key][chains:] = values[chains:]
        log_prior = self._priors.log_prior(every["position"][chains:], every["b"][chains:])
        every["log_prior"][chains:] = np.where(np.isfinite(candidates["log_prior"]), log_prior, -np.inf)
        every["lp"] = defined(log_height + every["log_prior"])
        weights = (every["lp"] - self.proposal.log_density(every["position"][:, self.places])).tolist()
        chosen = list(range(chains))
        for place, slack in enumerate(rng.standard_exponential(count).tolist(), chains):
            held = chosen[place - chains]
            chosen.append(place if weights[place] + slack > weights[held] else held)
        self.offered += count
        self.accepted += len(set(chosen)) - chains
        return {key: values[chosen[chains:]] for key, values in every.items()}

    @property
    def offers_at_once(self) -> int:
        return max(64, _VALUES_AT_ONCE // self._size)

    def _climb(self, given: Given, position: Floats) -> tuple[Proposal, float]:
        """Coefficients' priors that are not normal are left out, which only guides less well."""

        def log_density(points: Floats) -> Floats:
            found = self.candidates(points)
            parts = [
                self.integrated({key: found[key][some] for key in self._keys}, given)[0]
                for some in line_blocks(len(points), 1, self.offers_at_once)
            ]
            return defined(np.concatenate(parts) + found["log_prior"])

        return peak(log_density, position[self.places])
