"""Draws of a model's parameters from one NUTS chain, which is carried on while the data under it change."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bayescli.engine_records import Program, Run
from bayescli.engines.embedded import Embedded
from bayescli.fitting.tuning.metric import metric_of
from bayescli.fitting.tuning.tuner import tune
from bayescli.limits import SEED
from bayescli.model.latent.variables import variables_of
from bayescli.model.model import Model
from bayescli.model.program import assemble, observation_model, posterior_of, reported_variables
from bayescli.parameters.blocks import Blocks
from bayescli.stan.tuning import Tuning

_WARMUP = 75
_TRANSITIONS, _TRANSITIONS_TO_CATCH_UP = 4, 16
# Cautious, as the step size must also suit the data to come.
_ADAPT_DELTA = 0.9
_TREEDEPTH = 7


class ParameterChain:
    """Between tunings the changes of variable, metric and step size are fixed, so a draw is a Gibbs step."""

    _tuning: Tuning
    _run: Run
    _program: Program
    _code: object

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._last: dict[str, Any] = {}

    def draw(self, model: Model, retune: bool, catch_up: bool = False) -> Blocks:
        """`model` has the same terms and priors from one tuning to the next.

        With `catch_up`, the chain's last point no longer stands for the parameters that the data were drawn
        with, so it runs on until it has forgotten that point.
        """
        if self._last and not retune:
            built = Embedded(self._program_for(model))
            # A draw that rounds to the very bound of a parameter cannot be started from.
            with suppress(RuntimeError, ValueError):
                draws = _TRANSITIONS_TO_CATCH_UP if catch_up else _TRANSITIONS
                self._run = replace(self._run, draws=draws, starts=built.unconstrain(self._last)[None])
                return self._advance(model, built)
        return self._tuned_draw(model)

    def _program_for(self, model: Model) -> Program:
        """Assembling takes longer than sampling, and mostly only the rows' data have changed."""
        observation = observation_model(model)
        # Elsewhere in the program, only a soft boundary and the latent values read the rows.
        reads_rows = self._tuning.softness or variables_of(model)
        if (code := [each.blocks for each in observation]) != self._code or reads_rows:
            self._code, self._program = code, assemble(model, observation, self._tuning)[0]
        data = {name: value for each in observation for name, value in each.data.items()}
        return replace(self._program, data={**self._program.data, **data})

    def _tuned_draw(self, model: Model) -> Blocks:
        tuned = tune(model, self._rng)
        mode = tuned.found[0].position
        metric = metric_of(tuned.metric_roots[0])
        self._tuning, self._code = tuned.target.tuning, None
        self._run = Run(0, 1, _TRANSITIONS, _WARMUP, _ADAPT_DELTA, _TREEDEPTH, 1, metric, mode[None], 1)
        return self._advance(model, tuned.built)

    def _advance(self, model: Model, built: Embedded) -> Blocks:
        run, declared = replace(self._run, seed=int(self._rng.integers(SEED))), built.program.start
        draws = built.sample(run, [*reported_variables(model), *declared], None)
        self._run = replace(run, warmup=0, step_size=float(draws.sampler["stepsize__"][0, -1]))
        self._last = {
            name: draws.variables[name][0, -1] if name in draws.variables else start
            for name, start in declared.items()
        }
        return posterior_of(model, built.program, draws).at(slice(-1, None))
