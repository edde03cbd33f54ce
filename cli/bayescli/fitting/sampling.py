"""A Model to its draws: tune, sample, diagnose, and try again if need be."""

from dataclasses import replace
from functools import partial
from itertools import count, cycle, islice

import numpy as np

from bayescli.engine_records import Draws, Run
from bayescli.engines import engine_for
from bayescli.fitting.convergence import convergence_of
from bayescli.fitting.diagnostics import Diagnosis
from bayescli.fitting.exact.base import InDoubt
from bayescli.fitting.exact.choice import exact_fit, sampler_for
from bayescli.fitting.modes.hidden import hidden_problems
from bayescli.fitting.refinement import shortfalls, sized
from bayescli.fitting.refusals import refuse_lost_tails, refuse_unfittable
from bayescli.fitting.retries import first_attempt, is_strict, next_attempt, only_lengthens
from bayescli.fitting.target import Target
from bayescli.fitting.tuning.metric import metric_of, scattered
from bayescli.fitting.tuning.tuner import Tuned, non_centred, tune
from bayescli.immutable import immutable
from bayescli.limits import SEED
from bayescli.model.fitted import Attempt, Fitted, Posterior, Problem
from bayescli.model.model import Model
from bayescli.model.program import posterior_of, reported_variables
from bayescli.model.resolution import at_resolutions, finest, resolutions_of
from bayescli.progress import Progress
from bayescli.randomness import stream
from bayescli.spec.records import Sampling
from bayescli.terms.resolution import Resolution, Shortfall

# Chains this far apart suggest that the mode misled the partial non-centring, which no metric can mend.
_MISLED_RHAT = 1.2
# Where modes are in the likelihood's nature, chains this far apart do not meet in any retry.
_APART_RHAT = 1.1
_MOST_REFITS, _LEAST_GAIN = 4, 1.05


@immutable(eq=False)
class Sampled:
    """A fit, with the program that was run and that program's own variables."""

    fit: Fitted
    target: Target
    draws: Draws
    shortfalls: list[Shortfall | None]


def fit_model(
    model: Model,
    sampling: Sampling,
    progress: Progress | None = None,
    threads: int | None = None,
) -> Fitted:
    """`progress` is told the stage and the share of it that is done. `threads` never changes the draws.

    The fit's model is this one with its approximate terms at the resolutions that they turned out to need.
    One that is too coarse for the draws is made finer, or else the fit fails its checks.
    """
    model, took_over = sized(model), ""
    if sampler := sampler_for(model, sampling):
        refuse_unfittable(model)
        try:
            return exact_fit(sampler, sampling, progress, threads)
        except InDoubt as doubt:
            took_over = f"NUTS took over from {sampler.method}, because {doubt}."
    for refits in count():
        sampled = sample_model(model, sampling, progress, threads)
        fit, found = sampled.fit, sampled.shortfalls
        if not (wanted := _finer(model, found)) or refits == _MOST_REFITS:
            break
        model = at_resolutions(model, wanted)
    problems = (*(Problem(each.finding, each.advice) for each in found if each), *fit.problems)
    last = replace(fit.attempts[-1], problems=problems, took_over=took_over)
    return replace(fit, attempts=(*fit.attempts[:-1], last))


def _finer(model: Model, found: list[Shortfall | None]) -> list[Resolution] | None:
    """None if no term can gain much."""
    present = resolutions_of(model)
    wanted = [each.wanted if each else own for each, own in zip(found, present, strict=True)]
    gains = (np.divide(new, old).max() for new, old in zip(wanted, present, strict=True))
    return finest([present, wanted]) if max(gains, default=0) > _LEAST_GAIN else None


def sample_model(
    model: Model,
    sampling: Sampling,
    progress: Progress | None,
    threads: int | None,
    declared: bool = False,
) -> Sampled:
    """Draws that find a term too coarse are not tried again: no setting of the sampler mends that.

    With `declared`, the draws also hold each parameter as the program declares it.
    """
    refuse_unfittable(model)
    if progress:
        progress("Tuning", 0)
    tuned = tune(model, stream(sampling.seed, "tuning"), threads)
    attempts: list[Attempt] = []
    attempt: Attempt | None = first_attempt(sampling, model, tuned.guided)
    sound: Draws | None = None  # too few, but to be kept
    coarser: Posterior | None = None  # of the last run with longer steps
    while attempt:
        stage = "Sampling" + (" further" if sound else " again, more strictly" if attempts else "")
        wanted = replace(sampling, draws=(sampling.draws + 1) // 2) if sound else sampling
        run = _run(tuned, wanted, attempt, stream(sampling.seed, "attempt", len(attempts)), threads)
        engine, program = engine_for(sampling.engine, tuned.built), tuned.built.program
        report = partial(progress, stage) if progress else None
        draws = engine.sample(run, [*reported_variables(model), *(program.start if declared else ())], report)
        draws = sound.halved_before(draws) if sound else draws
        posterior = posterior_of(model, program, draws)
        convergence = convergence_of(posterior, threads)
        rivals = [(tuned.target.point(mode.position), mode.share) for mode in tuned.found if mode.share < 1]
        diagnosis = Diagnosis(model, posterior, convergence, rivals)
        health = diagnosis.health
        for own in model.by_outcome if health.divergences and not model.prior_only else ():
            refuse_lost_tails(own, tuned.point, diverged=True)
        excused = (
            health.divergences and is_strict(attempt) and coarser and diagnosis.outlives_divergences(coarser)
        )
        attempts.append(last := replace(attempt, problems=() if excused else tuple(diagnosis.problems())))
        found = shortfalls(fit := Fitted(model, posterior, convergence, program, tuple(attempts)))
        attempt = next_attempt(sampling, attempts, health) if fit.problems and not any(found) else None
        if not attempt or (rivals and health.rhat > _APART_RHAT and _has_modes_by_nature(model)):
            break
        # Draws from separate modes, or from chains that are far apart, are no part of a sound run.
        sound = draws if only_lengthens(last, attempt) and not rivals and health.rhat < _APART_RHAT else None
        coarser = coarser if attempt.adapt_delta == last.adapt_delta else posterior
        if tuned.guided and model.effects and health.rhat > _MISLED_RHAT:
            tuned = non_centred(tuned, stream(sampling.seed, "non-centred"))
    hidden = hidden_problems(model, posterior, stream(sampling.seed, "hidden modes"))
    attempts[-1] = replace(attempts[-1], problems=(*hidden, *attempts[-1].problems))
    return Sampled(replace(fit, attempts=tuple(attempts)), tuned.target, draws, found)


def _has_modes_by_nature(model: Model) -> bool:
    return any(each.family.multimodal for each in model.outcomes)


def _run(
    tuned: Tuned,
    sampling: Sampling,
    attempt: Attempt,
    rng: np.random.Generator,
    threads: int | None,
) -> Run:
    """The chains take the modes in turn."""
    turns = islice(cycle(zip(tuned.found, tuned.metric_roots, strict=True)), sampling.chains)
    starts = np.array([scattered(tuned.built, mode.position, root, rng) for mode, root in turns])
    assert attempt.adapt_delta and attempt.max_treedepth
    return Run(
        int(rng.integers(SEED)), sampling.chains, sampling.draws, attempt.warmup, attempt.adapt_delta,
        attempt.max_treedepth, attempt.thin, metric_of(tuned.metric_roots[0]), starts, threads,
    )  # fmt: skip
