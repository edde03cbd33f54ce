"""Collapsed sweeps (Papaspiliopoulos, Roberts and Zanella 2020): a step for each large term, in turn.

With one such term or none, nothing that the step reads ever changes. Then many offers are weighed at once,
and the effects are drawn at the end.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from bayescli.fitting.exact.base import Chains, InDoubt, Thinned
from bayescli.fitting.exact.effect_draws import as_reported, block_for
from bayescli.fitting.exact.linear.coefficients import Coefficients
from bayescli.fitting.exact.linear.levels import Levels
from bayescli.fitting.exact.linear.mixing import Mixing
from bayescli.fitting.exact.linear.nesting_step import NestingStep
from bayescli.fitting.exact.linear.priors import Priors, joined
from bayescli.fitting.exact.linear.rows_step import RowsStep
from bayescli.fitting.exact.linear.squares import Squares
from bayescli.fitting.exact.linear.step import Effects, State, Step
from bayescli.language.values import Floats
from bayescli.model.large_blocks import pieces, release
from bayescli.parameters.blocks import GaussianBlock
from bayescli.slicing import line_blocks, on_threads

_SETTLING_SWEEPS, _ROUNDS, _DRAWS_FOR_A_SCALE = 6, 3, 40
# Each draw gets so many offers that about this share of them move.
_MOVING, _LEAST_ACCEPTED = 0.6, 0.08
_THINNINGS = 1, 3, 6  # of the first run, and of those that follow one that has not mixed
_OTHER_SIGMAS = 0.02, 20.0
# Of the outcome's spread. Below it, rounding shows in the sums of squares.
_LEAST_SIGMA = 1e-5
_EFFECTS_AT_ONCE, _EFFECTS_HELD = 2**16, 2**23


class Sweeps:
    """`large` are the terms that get a step. All other effects are drawn with the coefficients."""

    def __init__(self, squares: Squares, large: Sequence[GaussianBlock], wanted: Chains) -> None:
        self._squares, self._large, self._wanted, self._rng = squares, large, wanted, wanted.rng
        self._as_reported = partial(as_reported, squares.model.layout)
        self._priors = priors = Priors(squares)
        self._coefficients = own = Coefficients(squares, [e for e in squares.designs if e not in large])
        self._on_rows = [
            RowsStep(
                priors, own, Levels(effects, squares.designs[effects], own.crossed),
                {other: squares.effect_columns(other) for other in large if other is not effects},
            )
            for effects in large
        ] or [RowsStep(priors, own, None, {})]  # fmt: skip
        pairs = combinations(sorted(large, key=lambda effects: effects.levels), 2)
        nestings = (NestingStep.of(priors, squares, *pair) for pair in pairs)
        self._steps: list[Step[Any]] = [*filter(None, nestings), *self._on_rows]
        self._state: State = priors.scales(position := priors.start[None]) | own.state(
            np.zeros((1, own.size))
        )
        self._state |= {"position": position, "lp": np.zeros(1)}
        self._effects: dict[GaussianBlock, Floats] = {
            effects: np.zeros((effects.size, 1)) for effects in large
        }

    @np.errstate(all="ignore")
    def posterior(self) -> Thinned:
        self._settle()
        self._warm_up()
        blocks = {
            each: self._block(each, step) for each, step in zip(self._large, self._on_rows, strict=False)
        }
        for thinning in _THINNINGS:
            mixing = self._mixing(states := self._kept(blocks, thinning))
            if mixing.is_good or not mixing.is_hopeful:
                break
            self._adapt(states["position"])
        self._priors.refuse_conflict(states["position"][0], states["b"])
        mixing.check()
        if len(self._large) == 1:
            self._draw_effects(states, *blocks.values())
        small, lp = self._coefficients.small_effects(states), states["lp"].reshape(self._wanted.chains, -1)
        blocks |= {each: self._as_reported(each, values) for each, values in small.items()}
        return Thinned(self._priors.posterior(states["position"], states["b"], blocks, lp), thinning)

    def _settle(self) -> None:
        """One chain goes to where the posterior lies, and looks for other peaks there. Then it is copied."""
        model, sweeps = self._squares.model, _SETTLING_SWEEPS * (len(self._steps) > 1)
        moves = [move for part in model.components for move in part.other_starts(model.layout)]
        points = [move(model.start) for move in moves]
        if any(prior.key for prior in self._squares.priors):  # sigma may grow to let a prior have its way
            [prior], [usual] = model.layout["sigma"].priors, model.layout["sigma"].start
            points += [
                {**model.start, "sigma": np.full((1, 1), prior.start(usual * x))} for x in _OTHER_SIGMAS
            ]
        starts = list(map(self._priors.position, points))
        for sweep in range(sweeps + 1):
            for step in reversed(self._steps):
                given = step.given(self._state, self._effects)
                step.search(given, self._state["position"][0], starts * (sweep == sweeps))
                self._state["log_prior"][:] = -np.inf  # so that the offer is taken
                self._take(step, step.candidates(step.proposal.centre[None]), given)
        if self._state["sigma"][0] < _LEAST_SIGMA * self._coefficients.spread:
            raise InDoubt("the formula gives the outcome almost exactly")
        chains = self._wanted.chains
        self._state = {key: values.repeat(chains, axis=0) for key, values in self._state.items()}
        self._effects = {key: values.repeat(chains, axis=1) for key, values in self._effects.items()}

    def _warm_up(self) -> None:
        size = max(4, *(len(step.places) for step in self._steps))
        for turn in range(1, _ROUNDS + 1):
            runs = self._run(math.ceil(_DRAWS_FOR_A_SCALE * size * turn / min(self._wanted.chains, 4)), 1)
            positions = np.concatenate([states["position"] for states, _ in runs])
            best = max(step.accepted / step.offered for step in self._steps)
            if best < _LEAST_ACCEPTED * turn / _ROUNDS:
                raise InDoubt(f"only {best:.0%} of its proposals were accepted")
            self._adapt(positions)

    def _adapt(self, positions: Floats) -> None:
        """Fits the proposals to some draws, and sets how many offers a draw needs."""
        for step in self._steps:
            accepted = np.clip(step.accepted / step.offered, _LEAST_ACCEPTED, _MOVING)
            step.offers = math.ceil(math.log(1 - _MOVING) / math.log(1 - accepted) - 0.25)
            step.proposal, step.accepted, step.offered = (
                step.proposal.adapted(positions[:, step.places]),
                0,
                0,
            )

    def _kept(self, blocks: Effects, thinning: int) -> State:
        """With one chain's draws after another's. Effects that the sweeps draw go into the blocks."""
        chains, draws, parts, done = self._wanted.chains, self._wanted.draws, [], 0
        for states, effects in self._run(draws, thinning):
            some = slice(done, done := done + len(states["lp"]) // chains)
            for each, values in effects.items():
                by_chain = blocks[each].reshape(each.size, chains, draws)
                for lines in pieces(blocks[each], _EFFECTS_AT_ONCE * 32):
                    by_chain[lines, :, some] = values[:, lines].transpose(1, 2, 0)
            parts.append(states)
            self._wanted.progress(done / draws)
        order = self._wanted.order
        return {key: values[order] for key, values in joined(parts).items()}

    def _run(self, draws: int, thinning: int) -> Iterator[tuple[State, Effects]]:
        """Runs of states, draw after draw. Effects are as reported, shaped (draws, effects, chains)."""
        chains, first = self._wanted.chains, self._steps[0]
        if len(self._steps) == 1:
            given, offers = first.given(self._state, {}), first.offers * thinning
            for some in line_blocks(draws, offers * chains, first.offers_at_once):
                places = np.arange(len(range(draws)[some]) * offers * chains).reshape(-1, offers, chains)
                found = self._take(first, first.proposed(places.size, self._rng), given)
                yield {key: values[places[:, -1].ravel()] for key, values in found.items()}, {}
            return
        for some in line_blocks(draws, chains * sum(each.size for each in self._large), _EFFECTS_HELD):
            count, states = len(range(draws)[some]), []
            offered = [self._offers(step, count * thinning) for step in self._steps]
            effects = {each: np.empty((count, each.size, chains)) for each in self._large}
            for draw in range(count):
                for step, own in [*zip(self._steps, offered, strict=True)] * thinning:
                    self._take(step, next(own), step.given(self._state, self._effects))
                states.append(self._state | {"lp": self._state["lp"] + self._log_density_of_effects()})
                for each, values in self._effects.items():
                    effects[each][draw] = self._as_reported(each, values)
            yield joined(states), effects

    def _offers(self, step: Step[Any], sweeps: int) -> Iterator[State]:
        each = step.offers * self._wanted.chains
        proposed = step.proposed(sweeps * each, self._rng)
        for some in line_blocks(sweeps * each, 1, each):
            yield {key: values[some] for key, values in proposed.items()}

    def _take(self, step: Step[Any], candidates: State, given: Any) -> State:
        found, chains = step.advance(self._state, candidates, given, self._rng), len(self._state["lp"])
        self._state = {key: values[-chains:] for key, values in found.items()}
        self._effects.update(step.redrawn(self._state, given, self._rng))
        return found

    def _log_density_of_effects(self) -> Floats:
        """Of those that the last step did not integrate out."""
        total = np.zeros(self._wanted.chains)
        for effects in self._large[:-1]:
            inverse = np.linalg.inv(self._state[effects.key("root")])
            standard = inverse @ self._effects[effects].T.reshape(len(total), effects.width, -1)
            total += effects.levels * np.linalg.slogdet(inverse)[1] - (standard**2).sum(axis=(1, 2)) / 2
        return total

    def _mixing(self, states: State) -> Mixing:
        return Mixing.of(states["position"].T.reshape(-1, self._wanted.chains, self._wanted.draws))

    def _draw_effects(self, states: State, block: Floats) -> None:
        [effects], [step], count = self._large, self._on_rows, len(states["lp"])
        given, by_column = step.given(states, {}), block.reshape(effects.width, effects.levels, count)

        def fill(some: slice, rng: np.random.Generator) -> None:
            by_column[:, some] = self._as_reported(effects, step.effects(states, given, rng, some))
            release(block)

        runs = line_blocks(effects.levels, effects.width * count, _EFFECTS_AT_ONCE)
        parts = list(zip(runs, self._rng.spawn(len(runs)), strict=True))
        list(on_threads(lambda part: fill(*part), parts, self._wanted.threads))

    def _block(self, effects: GaussianBlock, step: RowsStep) -> Floats:
        """Not yet filled. A few draws given the present state show how many digits the effects need."""
        count, given = self._wanted.chains * self._wanted.draws, step.given(self._state, self._effects)
        few = np.concatenate([step.effects(self._state, given, self._rng) for _ in range(4)], axis=2)
        return block_for(self._squares.model.layout, effects, few, count)
