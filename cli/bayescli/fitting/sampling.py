"""A Model to its draws: tune, sample, diagnose, and try again if need be."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayescli.engines.choice import engine_for
from bayescli.errors import UserError
from bayescli.fitting.convergence import convergence_of
from bayescli.fitting.diagnostics import health_of
from bayescli.fitting.metric import metric_of, metric_root, scattered
from bayescli.fitting.modes import tune
from bayescli.fitting.retries import first_attempt, next_attempt
from bayescli.limits import SEED
from bayescli.model.fitted import Attempt, Fitted
from bayescli.model.model import Model
from bayescli.randomness import stream
from bayescli.records import Run
from bayescli.spec.records import Sampling
from bayescli.stan.variables import posterior_of, reported_variables


def fit_model(
    model: Model,
    sampling: Sampling,
    progress: Callable[[str, float], None] | None = None,
    threads: int | None = None,
) -> Fitted:
    """`progress` is told the stage and the share of it that is done. `threads` never changes the draws."""
    if model.prior_only:
        _refuse_flat_priors(model)
    if progress:
        progress("Tuning", 0)
    tuned = tune(model, stream(sampling.seed, "tuning"))
    built, modes = tuned.built, tuned.modes
    roots = [metric_root(built, mode, sum(effects.size for effects in model.effects)) for mode in modes]
    engine = engine_for(sampling.engine, built)
    attempts: list[Attempt] = []
    attempt: Attempt | None = first_attempt(sampling, model, tuned.guided)
    while attempt:
        rng = stream(sampling.seed, "attempt", len(attempts))
        starts = [
            scattered(built, modes[n % len(modes)], roots[n % len(modes)], rng)
            for n in range(sampling.chains)
        ]
        run = Run(
            int(rng.integers(SEED)), sampling.chains, sampling.draws, attempt.warmup, attempt.adapt_delta,
            attempt.max_treedepth, attempt.thin, metric_of(roots[0]), np.array(starts), threads,
        )  # fmt: skip
        stage = "Sampling again, more strictly" if attempts else "Sampling"
        report = partial(progress, stage) if progress else None
        posterior = posterior_of(model, built.program, engine.sample(run, reported_variables(model), report))
        convergence = convergence_of(posterior, threads)
        health = health_of(posterior, convergence)
        attempts.append(replace(attempt, problems=tuple(health.problems())))
        attempt = next_attempt(sampling, attempts, health) if attempts[-1].problems else None
    return Fitted(model, posterior, convergence, built.program, tuple(attempts))


def _refuse_flat_priors(model: Model) -> None:
    for prior in model.priors.each():
        if prior.name == "flat" and not np.isfinite([prior.lower, prior.upper]).all():
            problem = f'the flat prior of "{prior.key}" cannot be drawn from'
            raise UserError(
                prior.place, problem, "Give it a distribution, or take it out to get the default."
            )
