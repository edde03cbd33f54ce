"""Finds the posterior, and fits the proposals to it. None of its states is kept as a draw."""

import math
from dataclasses import replace

import numpy as np

from bayescli.fitting.exact.base import Chains, InDoubt
from bayescli.fitting.exact.groups import checks
from bayescli.fitting.exact.groups.fitter import Fitter, with_skewed_locations
from bayescli.fitting.exact.groups.guide import Guide
from bayescli.fitting.exact.groups.kernel import SELDOM_WIDE, Batch, Kernel
from bayescli.fitting.exact.groups.mains import Mains
from bayescli.fitting.exact.groups.pool import Pool
from bayescli.fitting.exact.groups.rows import GroupedRows
from bayescli.fitting.exact.groups.slices import Slices
from bayescli.fitting.exact.groups.translations import translations_of
from bayescli.fitting.exact.main_parameters import MainParameters
from bayescli.fitting.refusals import has_far_rows
from bayescli.fitting.tuning.approximation import Approximator
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.parameters.blocks import Blocks

PILOTS = 4  # chains
LONGEST_TIME = 3.3  # of autocorrelation, in draws: R-hat often fails by chance beyond it
_MOST_ROUNDS = 25
_FIRST_WINDOW, _MIDDLE_WINDOWS, _LAST_WINDOW = 30, (8,) * 8, 60  # in sweeps
_MOST_TRIES = 4
# Past so many passes over the rows for each draw NUTS is quicker, and the more rows, the later.
_FEWEST_PASSES, _MOST_PASSES, _ROWS_FOR_A_PASS = 12, 40, 1000
_WANTED_MOVES = 0.5  # of the main parameters, in a sweep
_GOOD_ACCEPTANCE = 0.85  # of a group, for each of its effects


class WarmUp:
    def __init__(self, model: Model, wanted: Chains) -> None:
        self.model, self.wanted, self.parameters = model, wanted, MainParameters(model)
        self._approximator, self._translations = Approximator(model), list(translations_of(model))
        self.exact, self.rows = GroupedRows(model, np.float64), GroupedRows(model, np.float32)

    def run(self) -> tuple[Kernel, Pool]:
        fitter, kernel, pool = self._find()
        early = pool.run(kernel, _FIRST_WINDOW)[_FIRST_WINDOW // 3 :]
        proposal = kernel.proposal.fitted_to(early, widening=1.2)
        kernel, runs, points = replace(kernel, proposal=proposal, tries=_tries(pool)), [early], []
        for sweeps in _MIDDLE_WINDOWS:
            runs.append(pool.run(kernel, sweeps))
            points += self._points(*pool.state)
        fitter.centre = np.mean([run[-1] for run in runs[1:]], axis=(0, 1))
        guide = fitter.guide(self._approximator.over(points))
        slices = self._slices(guide, pool)
        proposal = fitter.proposal(fitter.newton(slices)[0]).fitted_to(np.concatenate(runs))
        kernel = replace(kernel, guide=guide, proposal=with_skewed_locations(proposal, slices))
        pool = self.pool(*pool.state, PILOTS)
        runs.append(pool.run(kernel, _LAST_WINDOW))
        rates = (
            rate ** (1 / e.width) for rate, e in zip(pool.group_acceptances, self.model.effects, strict=True)
        )
        wide = [np.clip(3 * (_GOOD_ACCEPTANCE - rate), SELDOM_WIDE, 0.5) for rate in rates]
        kernel = replace(kernel, wide=wide)
        return self.refitted(kernel, pool, np.concatenate(runs), 1), pool

    def refitted(self, kernel: Kernel, pool: Pool, positions: Floats, time: float) -> Kernel:
        """To these draws, and with enough sweeps to shorten their longest `time` of autocorrelation."""
        proposal = kernel.proposal.fitted_to(positions)
        checks.check_tails(proposal, self._slices(kernel.guide, pool))
        tries = max(_tries(pool), kernel.tries * (time > 1))
        thin = math.ceil(min(kernel.thin * time / LONGEST_TIME, 99))
        affordable = min(_FEWEST_PASSES + self.rows.count // _ROWS_FOR_A_PASS, _MOST_PASSES)
        if thin * (tries + len(self.model.effects)) > affordable:
            raise InDoubt("its chains move too slowly")
        return replace(kernel, proposal=proposal, tries=tries, thin=thin)

    def pool(self, mains: Mains, effects: list[Floats], chains: int) -> Pool:
        return Pool(self.rows, mains, effects, chains, self.wanted.rng, self.wanted.threads)

    def _find(self) -> tuple[Fitter, Kernel, Pool]:
        """Newton's method on the main parameters, in turn with steps of the effects."""
        model, parameters = self.model, self.parameters
        approximation = self._approximator.near(model.start)
        fitter = Fitter(parameters, self._approximator, parameters.position(point := approximation.point))
        effects = [np.tile(point[e.key("r")].reshape(e.width, -1), (PILOTS, 1, 1)) for e in model.effects]
        mains = Mains.at(parameters, fitter.centre[None]).take([0] * PILOTS)
        for rounds in range(_MOST_ROUNDS):
            effects = self._stirred(guide := fitter.guide(approximation), mains, effects)
            if not checks.rounds_safely(self.rows, self.exact, mains, effects):
                self.rows = self.exact
            step, gain = fitter.newton(slices := Slices(parameters, self.rows, guide, mains, effects))
            # The effects are random, so some gain is always promised.
            if rounds and gain < 0.5 + 0.1 * len(step):
                break
            fitter.climb(slices, step)
            mains = Mains.at(parameters, fitter.centre[None]).take([0] * PILOTS)
            effects = self._stirred(guide, mains, guide.placed(mains, slices.deviates)[0])
            approximation = self._approximator.over(self._points(mains, effects))
        else:
            raise InDoubt("its search for the posterior did not settle")
        if any(has_far_rows(own, approximation.point) for own in model.by_outcome):
            raise InDoubt("some rows lie very far from the fit")
        checks.check_priors_agree(model, approximation.point)
        kernel = Kernel(parameters, self._translations, guide, fitter.proposal(step))
        return fitter, kernel, self.pool(mains, effects, PILOTS)

    def _stirred(self, guide: Guide, mains: Mains, effects: list[Floats]) -> list[Floats]:
        batch = Batch(self.rows, mains, effects, self.wanted.rng)
        for _ in range(2):
            batch.step_effects(guide, self._translations)
        return batch.effects

    def _slices(self, guide: Guide, pool: Pool) -> Slices:
        return Slices(self.parameters, self.rows, guide, *pool.state)

    def _points(self, mains: Mains, effects: list[Floats]) -> list[Blocks]:
        return [mains.point(self.parameters, chain, effects) for chain in range(len(mains))]


def _tries(pool: Pool) -> int:
    return min(_MOST_TRIES, math.ceil(_WANTED_MOVES / max(pool.acceptance, 0.01)))
