"""A whole run: a warm-up, and then draws from one fixed kernel."""

from functools import partial

import numpy as np

from bayescli.fitting.convergence import measures
from bayescli.fitting.diagnostics import highest_rhat
from bayescli.fitting.exact.base import Chains, InDoubt, Thinned
from bayescli.fitting.exact.effect_draws import as_reported, block_for
from bayescli.fitting.exact.groups import checks
from bayescli.fitting.exact.groups.kernel import Batch, Kernel
from bayescli.fitting.exact.groups.mains import Mains
from bayescli.fitting.exact.groups.pool import Pool
from bayescli.fitting.exact.groups.warmup import LONGEST_TIME, PILOTS, WarmUp
from bayescli.language.values import Floats
from bayescli.model.fitted import Posterior
from bayescli.model.large_blocks import store
from bayescli.model.model import Model

_MOST_STARTS = 3
_DRAWS_AT_ONCE, _VALUES_AT_ONCE = 250, 2**24
_ENOUGH_TO_JUDGE, _ENOUGH_FOR_RHAT = 800, 3000  # draws, over all chains
_FEWEST_TO_JUDGE = 30  # in each
_TOO_SLOW = 1.6 * LONGEST_TIME


@np.errstate(all="ignore")
def draw(model: Model, wanted: Chains) -> Thinned:
    """Draws that prove too alike become more warm-up."""
    warm_up = WarmUp(model, wanted)
    try:
        kernel, pool = warm_up.run()
    except (np.linalg.LinAlgError, RuntimeError):
        raise InDoubt("no normal approximation to the posterior was found") from None
    kept = _Kept(model, wanted, *pool.state)
    for _ in range(_MOST_STARTS):
        pool = warm_up.pool(*pool.state, wanted.chains)
        if wanted.chains > PILOTS:  # Chains that begin together must first drift apart.
            pool.run(kernel, 15)
        if (time := kept.fill(kernel, pool)) is None:
            if not checks.rounds_safely(warm_up.rows, warm_up.exact, *pool.state):
                raise InDoubt("single precision proved too coarse for the rows")
            return Thinned(kept.posterior(kernel), kernel.thin)
        kernel = warm_up.refitted(kernel, pool, kept.positions, time)
    raise InDoubt("its chains move too slowly")


class _Kept:
    """The draws. Effects gather in small buffers, as their blocks may be on disk."""

    def __init__(self, model: Model, wanted: Chains, mains: Mains, effects: list[Floats]) -> None:
        self._model, self._wanted, self._places = model, wanted, mains.places
        shape, count = (wanted.chains, wanted.draws), wanted.chains * wanted.draws
        self._tables, self._heights = np.empty((*shape, mains.table.shape[1])), np.empty(shape)
        self._blocks = [
            block_for(model.layout, each, np.moveaxis(own, 0, -1), count)
            for each, own in zip(model.effects, effects, strict=True)
        ]
        self._at_once = int(
            np.clip(_VALUES_AT_ONCE // (wanted.chains * model.effect_count), 1, _DRAWS_AT_ONCE)
        )
        self._buffers = [np.empty((wanted.chains, self._at_once, len(b)), b.dtype) for b in self._blocks]

    def fill(self, kernel: Kernel, pool: Pool) -> float | None:
        """None if all went well, and else the time of autocorrelation of the `positions` so far."""
        wanted, runs = self._wanted, []
        for done in range(0, wanted.draws, self._at_once):
            count = min(self._at_once, wanted.draws - done)
            runs.append(pool.run(kernel, count, partial(self._keep, done)))
            self.positions = np.concatenate(runs)
            if time := self._slowness(pool, count):
                return time
            for block, buffer in zip(self._blocks, self._buffers, strict=True):
                for chain, values in enumerate(buffer[:, :count]):
                    first = chain * wanted.draws + done
                    store(block, slice(first, first + count), values.T)
            wanted.progress(len(self.positions) / wanted.draws)
        return None

    def posterior(self, kernel: Kernel) -> Posterior:
        variables = Mains(np.concatenate(self._tables), self._places).variables
        effects = dict(zip(self._model.effects, self._blocks, strict=True))
        return kernel.parameters.posterior(variables, effects, {"lp__": self._heights})

    def _keep(self, done: int, batch: Batch, chains: slice, number: int) -> None:
        self._tables[chains, done + number] = batch.mains.table
        self._heights[chains, done + number] = batch.log_posterior()
        for each, buffer, values in zip(self._model.effects, self._buffers, batch.effects, strict=True):
            reported = as_reported(self._model.layout, each, values.swapaxes(0, 1)).swapaxes(0, 1)
            buffer[chains, number] = reported.reshape(len(values), -1)

    def _slowness(self, pool: Pool, latest: int) -> float | None:
        draws, chains, _ = self.positions.shape
        if checks.stood_still(pool.batches, draws):
            return 2 * LONGEST_TIME
        is_enough, time = draws * chains >= _ENOUGH_TO_JUDGE, 0.0
        # Terms that stand in for each other slow the effects, though all their steps succeed.
        if draws == latest >= _FEWEST_TO_JUDGE:
            times = np.concatenate([_times(buffer[:, :latest]) for buffer in self._buffers])
            time = float(np.quantile(times, 1 if is_enough else 0.9))
        if not is_enough:
            return time if time > _TOO_SLOW else None
        rhat, bulk, tail = measures(self.positions.T)
        time = max(time, float(draws * chains / min(bulk.min(), 1.5 * tail.min())))
        is_whole = draws == self._wanted.draws and draws * chains >= _ENOUGH_FOR_RHAT
        disagree = is_whole and rhat.max() > highest_rhat(np.array(len(rhat)))
        return max(time, _TOO_SLOW) if disagree or time > _TOO_SLOW else None


def _times(draws: Floats) -> Floats:
    """Of autocorrelation, from the first lag of draws shaped (chains, draws, effects)."""
    steps, variances = np.square(np.diff(draws, axis=1)).mean(axis=(0, 1)), draws.var(axis=(0, 1))
    return 4 * variances / np.maximum(steps, 0.01 * variances) - 1
