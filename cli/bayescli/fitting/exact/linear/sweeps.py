"""Collapsed sweeps (Papaspiliopoulos, Roberts and Zanella 2020): a step for each large term, in turn.

With one such term or none, nothing that the step reads ever changes. Then many offers are weighed at once,
and the effects are drawn at the end.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bayescli.fitting.exact.base import Chains, InDoubt
from bayescli.fitting.exact.linear.coefficients import Coefficients
from bayescli.fitting.exact.linear.levels import Levels
from bayescli.fitting.exact.linear.scales import Scales
from bayescli.fitting.exact.linear.squares import Squares
from bayescli.fitting.exact.linear.step import State, Step, Sums
from bayescli.language.values import Floats
from bayescli.model.fitted import Posterior
from bayescli.model.large_blocks import new_block, pieces, precision_for, release
from bayescli.parameters.blocks import GaussianBlock
from bayescli.slicing import line_blocks

WARMUP_ROUNDS, ROUND = 3, 80
_SETTLING_SWEEPS = 6
# Each draw gets so many offers that about this share of them move.
_MOVING, _LEAST_ACCEPTED = 0.6, 0.08
# A chain that stays longer has found a place that is proposed too seldom.
_LONGEST_STAY, _LONGEST_STAY_SHARE = 30, 0.0075
_EFFECTS_AT_ONCE, _EFFECTS_HELD = 2**16, 2**24


class Sweeps:
    """`large` are the terms that get a step. All other effects are drawn with the coefficients."""

    def __init__(self, squares: Squares, large: Sequence[GaussianBlock], wanted: Chains) -> None:
        self._squares, self._large, self._wanted, self._rng = squares, large, wanted, wanted.rng
        self._scales = Scales(squares)
        self._coefficients = own = Coefficients(squares, [e for e in squares.designs if e not in large])
        self._steps = [
            Step(
                self._scales, own, Levels(effects, squares.designs[effects], own.columns),
                [squares.effect_columns(other) for other in large if other is not effects],
            )
            for effects in large
        ] or [Step(self._scales, own, None, [])]  # fmt: skip
        self._offers, self._moves = dict.fromkeys(self._steps, 1), dict.fromkeys(self._steps, 0)
        position = self._scales.start[None].copy()
        self._state: State = self._scales.at(position) | {
            "position": position,
            "coefficients": np.zeros((1, own.size)),
        }
        # No weight, so that the first offer is taken.
        self._state |= {"log_prior": np.full(1, -np.inf), "lp": np.zeros(1)}
        self._effects = {effects: np.zeros((effects.size, 1)) for effects in large}

    @np.errstate(all="ignore")
    def posterior(self) -> Posterior:
        self._settle()
        self._warm_up()
        chains, draws = self._wanted.chains, self._wanted.draws
        blocks = self._blocks() if len(self._steps) > 1 else {}
        parts, done = list[State](), 0
        for states, effects in self._run(draws):
            some = slice(done, done := done + len(states["lp"]) // chains)
            for each, values in effects.items():
                by_chain = blocks[each].reshape(each.size, chains, draws)
                for lines in pieces(blocks[each]):
                    by_chain[lines, :, some] = values[:, lines].transpose(1, 2, 0)
            parts.append(states)
            self._wanted.progress(done / draws)
        order = np.arange(chains * draws).reshape(draws, chains).T.ravel()
        states = {key: values[order] for key, values in _joined(parts).items()}
        self._check(states["position"].reshape(chains, draws, -1))
        if len(self._large) == 1:
            blocks = self._drawn_last(states)
        small = {
            each: states["coefficients"][:, own].T.copy() for each, own in self._coefficients.places.items()
        }
        found = self._scales.posterior(states["position"], small, states["lp"].reshape(chains, draws))
        blocks_by_key = {**found.blocks, **{each.key("r"): block for each, block in blocks.items()}}
        return Posterior(found.layout, blocks_by_key, found.log_priors, found.sampler)

    def _settle(self) -> None:
        """One chain goes to where the posterior lies, and looks for other peaks there. Then it is copied."""
        model, sweeps = self._squares.model, _SETTLING_SWEEPS * (len(self._steps) > 1)
        moves = [move for part in model.components for move in part.other_starts(model.layout)]
        starts = [self._scales.position(move(model.start)) for move in moves]
        for sweep in range(sweeps + 1):
            for step in self._steps:
                sums, position = self._sums(step), self._state["position"][0].copy()
                position[self._scales.coefficients] = self._scales.start[self._scales.coefficients]
                step.search(sums, position, starts * (sweep == sweeps))
                self._state["log_prior"][:] = -np.inf
                self._take(step, step.candidates(step.proposal.centre[None], position), sums)
        chains = self._wanted.chains
        self._state = {key: values.repeat(chains, axis=0) for key, values in self._state.items()}
        self._effects = {key: values.repeat(chains, axis=1) for key, values in self._effects.items()}

    def _warm_up(self) -> None:
        """Each round fits the proposals to its draws, and sets how many offers a draw needs."""
        chains = self._wanted.chains
        for turn in range(WARMUP_ROUNDS):
            size = max(len(step.places) for step in self._steps)
            sweeps = math.ceil(ROUND * max(4, size) / min(chains, 4))
            self._moves = dict.fromkeys(self._steps, 0)
            positions = np.concatenate([states["position"] for states, _ in self._run(sweeps)])
            for step, offers in self._offers.items():
                accepted = self._moves[step] / (len(positions) * offers)
                if accepted < _LEAST_ACCEPTED * (turn + 1) / WARMUP_ROUNDS:
                    raise InDoubt(f"only {accepted:.0%} of the proposed scales were accepted")
                self._offers[step] = math.ceil(
                    math.log(1 - _MOVING) / math.log(1 - min(max(accepted, _LEAST_ACCEPTED), 0.99))
                )
                step.proposal = step.proposal.adapted(positions[:, step.places])

    def _run(self, sweeps: int) -> Iterator[tuple[State, dict[GaussianBlock, Floats]]]:
        """Runs of states, sweep after sweep. Effects are as reported, shaped (sweeps, effects, chains)."""
        chains, first = self._wanted.chains, self._steps[0]
        if len(self._steps) == 1:
            sums, offers = self._sums(first), self._offers[first]
            for some in line_blocks(sweeps, offers, first.offers_at_once(chains)):
                count = len(range(sweeps)[some]) * offers * chains
                kept = np.arange(count).reshape(-1, offers, chains)[:, -1].ravel()
                found = self._take(first, first.proposed(count, self._rng), sums)
                yield {key: values[kept] for key, values in found.items()}, {}
            return
        for some in line_blocks(sweeps, chains * sum(each.size for each in self._large), _EFFECTS_HELD):
            count, states = len(range(sweeps)[some]), []
            proposed = {
                step: step.proposed(count * n * chains, self._rng) for step, n in self._offers.items()
            }
            effects = {each: np.empty((count, each.size, chains)) for each in self._large}
            for sweep in range(count):
                for step, offers in self._offers.items():
                    own = slice(sweep * offers * chains, (sweep + 1) * offers * chains)
                    self._take(
                        step, {key: values[own] for key, values in proposed[step].items()}, self._sums(step)
                    )
                states.append(self._state | {"lp": self._state["lp"] + self._log_density_of_effects()})
                for each, values in self._effects.items():
                    effects[each][sweep] = self._as_reported(each, values)
            yield _joined(states), effects

    def _sums(self, step: Step) -> Sums:
        own = step.levels and step.levels.effects
        return step.sums([values for effects, values in self._effects.items() if effects is not own])

    def _take(self, step: Step, candidates: State, sums: Sums) -> State:
        chains = len(self._state["lp"])
        found = step.advance(self._state, candidates, sums, self._rng)
        self._moves[step] += int(
            (found["position"][:, step.places] == candidates["points"]).all(axis=1).sum()
        )
        self._state = {key: values[-chains:] for key, values in found.items()}
        if step.levels and len(self._steps) > 1:
            self._effects[step.levels.effects] = step.effects(self._state, sums, self._rng).reshape(
                -1, chains
            )
        return found

    def _log_density_of_effects(self) -> Floats:
        """Of those that the last step did not integrate out."""
        total = np.zeros(self._wanted.chains)
        for effects in self._large[:-1]:
            inverse = np.linalg.inv(self._state[effects.key("root")])
            standard = inverse @ self._effects[effects].T.reshape(len(total), effects.width, -1)
            total += (
                effects.levels * np.linalg.slogdet(inverse)[1]
                - np.einsum("nij,nij->n", standard, standard) / 2
            )
        return total

    def _check(self, positions: Floats) -> None:
        longest = max(_LONGEST_STAY, _LONGEST_STAY_SHARE * positions[..., 0].size)
        for own in (chain[:, step.places] for chain in positions for step in self._steps):
            moved = np.flatnonzero(np.diff(own, axis=0).any(axis=1))
            if own.size and (stay := np.diff(moved, prepend=-1, append=len(own) - 1).max()) > longest:
                raise InDoubt(f"a chain stayed in one place for {stay} draws")

    def _drawn_last(self, states: State) -> dict[GaussianBlock, Floats]:
        [effects], [step], count = self._large, self._steps, len(states["lp"])
        sums, blocks = self._sums(step), self._blocks()
        by_column = blocks[effects].reshape(effects.width, effects.levels, count)

        def fill(some: slice, rng: np.random.Generator) -> None:
            by_column[:, some] = self._as_reported(effects, step.effects(states, sums, rng, some))
            release(by_column)

        runs = line_blocks(effects.levels, effects.width * count, _EFFECTS_AT_ONCE)
        with ThreadPoolExecutor(self._wanted.threads) as pool:
            list(pool.map(fill, runs, self._rng.spawn(len(runs))))
        return blocks

    def _blocks(self) -> dict[GaussianBlock, Floats]:
        """Not yet filled. A few draws given the present state show how many digits the effects need."""
        count, blocks = self._wanted.chains * self._wanted.draws, {}
        for effects, step in zip(self._large, self._steps, strict=True):
            sums = self._sums(step)
            few = np.array(
                [
                    self._as_reported(effects, step.effects(self._state, sums, self._rng)[..., 0])
                    for _ in range(6)
                ]
            )
            precision = precision_for(effects.size, count, np.abs(few).max(), few.std(axis=0).min())
            blocks[effects] = new_block(effects.size, count, precision)
        return blocks

    def _as_reported(self, effects: GaussianBlock, values: Floats) -> Floats:
        if (to_original := self._squares.model.layout[effects.key("sd")].to_original) is None:
            return values
        return (to_original @ values.reshape(effects.width, -1)).reshape(values.shape)


def _joined(parts: Sequence[State]) -> State:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
