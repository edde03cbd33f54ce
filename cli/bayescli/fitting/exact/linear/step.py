"""A Metropolis step for some scales, with the coefficients and one large term's effects integrated out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from bayescli.fitting.exact.base import InDoubt
from bayescli.fitting.exact.linear.coefficients import Coefficients, Integrated
from bayescli.fitting.exact.linear.levels import Levels, dense
from bayescli.fitting.exact.linear.proposal import Proposal, peak
from bayescli.fitting.exact.linear.scales import Scales
from bayescli.language.values import Floats
from bayescli.slicing import line_blocks

# By name, with the chains or draws first: "position", "coefficients", "log_prior", "lp" and the scales.
State = dict[str, Floats]

_VALUES_AT_ONCE = 200_000
# In log density: a peak this far below the highest holds no mass to speak of.
_NEGLIGIBLE = 12.0
# How much likelier than the highest peak, next to the proposal, another may be.
_MOST_LOG_WEIGHT = 2.0
# Of the outcome's spread. Below it, rounding shows in the sums of squares.
_LEAST_SIGMA = 1e-5


@dataclass(frozen=True, eq=False)
class Sums:
    """Of the outcome less the other large terms. The last axis has each chain, or one entry for them all.

    `within` has its products with the columns and with itself, in the rows that no effect of this term
    reaches. `pooled` has the same in the `rotated` rows, which they do reach.
    """

    rotated: Floats
    within: Floats
    pooled: Floats


class Step:
    """With no large term, `levels` is None. `others` are the columns of the other large terms."""

    proposal: Proposal

    def __init__(
        self, scales: Scales, coefficients: Coefficients, levels: Levels | None, others: Sequence[Any]
    ) -> None:
        self._scales, self._coefficients, self.levels = scales, coefficients, levels
        terms = [*coefficients.places, *([levels.effects] if levels else [])]
        self._keys = ["sigma", *(effects.key("root") for effects in terms)]
        self.places = np.concatenate([scales.places[key] for key in self._keys])
        inputs: Any = coefficients.outcome[:, None]
        if others:
            inputs = scipy.sparse.hstack([scipy.sparse.csr_array(inputs), *others], format="csr")
        self._with_columns, self._squares = dense(coefficients.columns.T @ inputs), inputs.T @ inputs
        self._within, self._size = coefficients.products, coefficients.size**2 if terms else coefficients.size
        if levels:
            self._rotation = levels.basis.T @ inputs
            self._rotated_columns = np.vstack(list(levels.columns))
            self._within = self._within - self._rotated_columns.T @ self._rotated_columns
            self._pooled = levels.pooled(levels.columns)
            self._size += len(self._pooled)

    def sums(self, others: Sequence[Floats]) -> Sums:
        """`others` are those terms' effects, shaped (effects, chains)."""
        weights = np.vstack([np.ones((1, others[0].shape[1] if others else 1)), *(-each for each in others)])
        squares = np.einsum("in,in->n", weights, self._squares @ weights)
        whole = np.vstack([self._with_columns @ weights, squares])
        if not (levels := self.levels):
            return Sums(np.empty(0), whole, np.empty(0))
        flat = self._rotation @ weights
        rotated = flat.reshape(levels.effects.width, levels.effects.levels, -1)
        own = levels.pooled_squares(rotated)
        within = whole - np.vstack([self._rotated_columns.T @ flat, np.einsum("in,in->n", flat, flat)])
        return Sums(rotated, within, np.concatenate([levels.pooled(rotated), own[:, None]], axis=1))

    def climb(self, sums: Sums, position: Floats) -> tuple[Proposal, float]:
        """`sums` are of one chain. Priors that are not normal are left out, which only guides less well."""

        def log_density(points: Floats) -> Floats:
            found = self.candidates(points, position)
            parts = (
                self._integrated({key: found[key][some] for key in self._keys}, sums)[0]
                for some in line_blocks(len(points), self._size, _VALUES_AT_ONCE)
            )
            return np.nan_to_num(
                np.concatenate(list(parts)) + found["log_prior"], nan=-np.inf, neginf=-np.inf
            )

        found, height = peak(log_density, position[self.places])
        if self.candidates(found.centre[None], position)["sigma"] < _LEAST_SIGMA * self._coefficients.spread:
            raise InDoubt("the formula gives the outcome almost exactly")
        return found, height

    def search(self, sums: Sums, position: Floats, starts: Sequence[Floats]) -> None:
        """Puts the proposal at the highest peak. Chains would miss a rival that it seldom reaches."""
        peaks = [self.climb(sums, position)]
        for start in starts:
            if (moved := start != self._scales.start)[self.places].any():
                peaks.append(self.climb(sums, np.where(moved, start, position)))
        self.proposal, highest = max(peaks, key=lambda each: each[1])
        for found, height in peaks:
            log_weight = height - highest - self.proposal.log_density(found.centre[None])[0]
            if height > highest - _NEGLIGIBLE and log_weight > _MOST_LOG_WEIGHT:
                raise InDoubt("the posterior of the scales has more than one peak")

    def candidates(self, points: Floats, position: Floats) -> State:
        """The scales at some points. Those that the priors rule out have a `log_prior` of minus infinity."""
        positions = np.tile(position, (len(points), 1))
        positions[:, self.places] = points
        log_prior = self._scales.log_prior(positions)
        found = self._scales.at(np.where(np.isfinite(log_prior)[:, None], positions, position))
        return {"points": points, "log_prior": log_prior, **{key: found[key] for key in self._keys}}

    def proposed(self, count: int, rng: np.random.Generator) -> State:
        return self.candidates(self.proposal.draw(count, rng), self._scales.start)

    def advance(self, state: State, candidates: State, sums: Sums, rng: np.random.Generator) -> State:
        """Offers the candidates to the chains in turn. Gives the states after each offer, in that order.

        Each comes with coefficients drawn given its scales, so their priors need not be normal.
        """
        chains, coefficients = len(state["position"]), self._coefficients
        turns = 1 + len(candidates["points"]) // chains
        every = {key: np.concatenate([values] * turns) for key, values in state.items()}
        for key in self._keys:
            every[key][chains:] = candidates[key]
        log_height, draw = self._integrated(every, sums)
        drawn = draw(rng.standard_normal(every["coefficients"].shape))[chains:]
        offered = every["position"][chains:]
        offered[:, self.places] = candidates["points"]
        offered[:, self._scales.coefficients] = drawn[:, : coefficients.fitted] + coefficients.origin
        every["coefficients"][chains:] = drawn
        log_prior = self._scales.log_prior(offered) - coefficients.log_normal_prior(drawn)
        every["log_prior"][chains:] = np.where(np.isfinite(candidates["log_prior"]), log_prior, -np.inf)
        every["lp"] = np.where(np.isnan(lp := log_height + every["log_prior"]), -np.inf, lp)
        weights = (every["lp"] - self.proposal.log_density(every["position"][:, self.places])).tolist()
        chosen = list(range(chains))
        for place, slack in enumerate(rng.standard_exponential(len(offered)).tolist(), chains):
            held = chosen[place - chains]
            chosen.append(place if weights[place] + slack > weights[held] else held)
        return {key: values[chosen[chains:]] for key, values in every.items()}

    def offers_at_once(self, chains: int) -> int:
        return max(16, _VALUES_AT_ONCE // (self._size * chains))

    def effects(
        self, state: State, sums: Sums, rng: np.random.Generator, some: slice = slice(None)
    ) -> Floats:
        """Of some levels, given all else. Shaped (width, levels, draws)."""
        assert self.levels
        residuals = sums.rotated[:, some] - self.levels.columns[:, some] @ state["coefficients"].T
        return self.levels.draw(self._relative_root(state), state["sigma"], residuals, rng, some)

    def _relative_root(self, scales: Mapping[str, Floats]) -> Floats:
        return scales[self._keys[-1]] / scales["sigma"][:, None, None]

    def _integrated(self, scales: Mapping[str, Floats], sums: Sums) -> Integrated:
        if len(self._keys) == 1:
            return self._coefficients.integrated_alone(scales["sigma"])
        count, size, chains = len(scales["sigma"]), self._coefficients.size, sums.within.shape[1]
        products, log_root = np.zeros((count, size + 1, size + 1)), np.zeros(count)
        products[:, :size, :size], products[:, size] = (
            self._within,
            np.tile(sums.within.T, (count // chains, 1)),
        )
        if self.levels:
            precisions, log_root = self.levels.precisions(self._relative_root(scales))
            pooled = precisions.T @ self._pooled.reshape(len(precisions), -1)
            products[:, :size, :size] += pooled.reshape(count, size, size)
            for chain in range(chains):
                products[chain::chains, size] += precisions[:, chain::chains].T @ sums.pooled[..., chain]
        log_height, draw = self._coefficients.integrated(scales, products)
        return log_height + log_root, draw
