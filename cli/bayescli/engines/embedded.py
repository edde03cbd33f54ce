"""Stan inside this process, through stanli. It needs no compiler."""

import contextlib
import os
import re
from collections.abc import Collection, Mapping
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np

from bayescli.engine_records import Draws, Program, Run, ShareDone
from bayescli.engines.threads import has_tape, on_tape, overhearing, stanli
from bayescli.language.values import Floats

_UPDATES_A_CHAIN = 50
_ITERATION = re.compile(r"Chain \[(\d+)\] Iteration: +(\d+) / (\d+)")


class Embedded:
    """A built program. Points are on the unconstrained scale."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._model = on_tape(stanli.Model, mir=_compiled(program.code), data=_UnwrittenJson(program))

    def unconstrain(self, values: Mapping[str, Any]) -> Floats:
        return on_tape(self._model.unconstrain, dict(values))

    def constrain(self, point: Floats) -> dict[str, Floats]:
        return {name: values[0] for name, values in self.constrain_each(point[None]).items()}

    def constrain_each(self, points: Floats) -> dict[str, Floats]:
        """Every variable at each, and the log density as `lp__`. It must be finite.

        stanli has no call for this, so chains take one step of no length.
        """
        settings = {"warmup": 0, "samples": 1, "step_size": 1e-300, "max_depth": 1, "adapt_engaged": False}
        fit = on_tape(
            self._model.sample,
            chains=len(points),
            inits=points,
            metric="unit_e",
            parallel_chains=1,
            refresh=0,
            **settings,
        )
        return {name: fit.draws(name)[:, 0] for name in fit.variables} | {"lp__": fit.sampler_stats[:, 0, 0]}

    def density(self, point: Floats) -> tuple[float, Floats]:
        """The log density and its gradient; minus infinity where either is undefined."""
        with contextlib.suppress(RuntimeError):
            value, gradient = on_tape(self._model.log_prob_grad, point)
            if np.isfinite(value) and np.isfinite(gradient).all():
                return value, gradient
        return -np.inf, np.full(len(point), np.nan)

    def climb(self, point: Floats, steps: int, retreat: float) -> Floats:
        """Towards the mode by L-BFGS. A search that fails, as at a kink, returns nothing: so stop sooner."""
        while steps:
            with contextlib.suppress(RuntimeError):
                return on_tape(self._model.optimize, init=point, iter=steps).unconstrained
            steps = int(steps * retreat)
        return point

    def sample(self, run: Run, wanted: Collection[str], progress: ShareDone | None) -> Draws:
        """stanli has no setting for Stan's windows, but documents that it does as `run.keeps_metric` says."""
        iterations, threads = run.warmup + run.draws * run.thin, run.threads
        # stanli's own threads have tapes, so chains that run on those keep no other fit waiting.
        sample: Any = self._model.sample if run.chains > 1 else partial(on_tape, self._model.sample)
        if not has_tape():
            threads = max(2, threads or os.cpu_count() or 1)
        with overhearing(_Listener(run, progress)) if progress else contextlib.nullcontext():
            fit = sample(
                chains=run.chains,
                seed=run.seed,
                warmup=run.warmup,
                samples=run.draws * run.thin,
                thin=run.thin,
                delta=run.adapt_delta,
                max_depth=run.max_treedepth,
                inits=run.starts,
                metric="dense_e" if run.metric.ndim == 2 else "diag_e",
                inv_metric=run.metric,
                step_size=run.step_size,
                adapt_engaged=run.step_size is None,
                parallel_chains=threads,
                refresh=max(1, iterations // _UPDATES_A_CHAIN) if progress else 0,
            )
        sampler = dict(zip(stanli.SAMPLER_COLUMNS, np.moveaxis(fit.sampler_stats, -1, 0), strict=True))
        return Draws({name: fit.draws(name) for name in fit.variables if name in wanted}, sampler)


@lru_cache(maxsize=8)
def _compiled(code: str) -> str:
    """Tuning, folds and simulations run one program on several sets of data."""
    return stanli.stan_to_mir(code)


class _UnwrittenJson(str):
    """stanli keeps its data's text, and calls `encode` on it to build a model. Here only that call makes it.

    For 200,000 rows by 21 columns, that lowers the peak memory from 427 MB to 348 MB.
    """

    def __new__(cls, program: Program) -> Self:
        text = super().__new__(cls, "{}")
        vars(text)["encode"] = program.json
        return text


class _Listener:
    """stanli reports progress only by printing it."""

    def __init__(self, run: Run, progress: ShareDone) -> None:
        self._shares, self._progress = np.zeros(run.chains), progress

    def __call__(self, text: str) -> None:
        if match := _ITERATION.match(text):
            chain, done, total = map(int, match.groups())
            self._shares[chain - 1] = done / total
            self._progress(float(self._shares.mean()))
