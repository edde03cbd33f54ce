"""A spec to its calibration: truths from the priors, data from the truths, and a fit to each data set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayescli import limits
from bayescli.analysis.calibration.records import Calibration, Trial
from bayescli.analysis.calibration.simulation import (
    RANKS,
    Simulated,
    generative,
    simulated,
    tested_names,
    trial_of,
)
from bayescli.analysis.calibration.verdict import judge
from bayescli.errors import UserError
from bayescli.fitting.sampling import fit_model
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.randomness import stream
from bayescli.spec.records import Sampling, Spec
from bayescli.workflow.pool import Pool, Progress
from bayescli.workflow.prepare import Prepared

_PRIOR_DRAWS_FOR_A_TRUTH = 20


def calibrate_model(
    prepared: Prepared, count: int, pool: Pool, progress: Progress | None = None
) -> Calibration:
    """`prepared` is for the priors alone. The predictors stay as they are, and so do the default priors."""
    spec, model = prepared.spec, generative(prepared.model)
    sampling = spec.sampling
    draws = max(sampling.draws, -(-count * _PRIOR_DRAWS_FOR_A_TRUTH // sampling.chains))
    (prior,) = pool.start_fits([(model, replace(sampling, draws=draws))])(progress)
    return calibrate_against(
        prior, replace(model, prior_only=False), spec, count, pool, progress, _notes(prepared, prior)
    )


def calibrate_against(
    prior: Fitted,
    model: Model,
    spec: Spec,
    count: int,
    pool: Pool,
    progress: Progress | None,
    notes: Sequence[str],
) -> Calibration:
    """Fits `model` to data that are simulated from the draws of `prior`."""
    seed, names, intervals = (
        spec.sampling.seed,
        tested_names(prior),
        tuple(sorted({0.5, spec.report.interval})),
    )
    sampling = replace(spec.sampling, draws=max(spec.sampling.draws, RANKS))
    tasks = []
    for number in range(count):
        rng = stream(seed, "simulated data", number)
        if data := simulated(prior, number * prior.posterior.draws // count, rng):
            own = replace(sampling, seed=int(rng.integers(limits.SEED)))
            tasks.append(pool.start(run_trial, model, data, own, names, intervals, pool.threads))
    _refuse_too_few(len(tasks), count, spec, "outcomes too large or too small for a computer's numbers")
    trials, errors = [], []
    for number, task in enumerate(tasks):
        if progress:
            progress(f"fitting simulated data ({number + 1} of {len(tasks)})", number / len(tasks))
        try:
            trials.append(task())
        except UserError as error:
            errors.append(error.problem)
            _refuse_too_few(
                len(tasks) - len(errors), count, spec, f"data that cannot be fitted ({errors[0]})"
            )
    troubles = {
        "had outcomes too large or too small for a computer's numbers, and were left out": count - len(tasks),
        f"could not be fitted, and were left out ({errors and errors[0]})": len(errors),
        "gave fits that failed the sampler's checks; they are counted": sum(not t.converged for t in trials),
    }
    remarks = [f"{n:,} of the {count:,} simulations {what}." for what, n in troubles.items() if n]
    return judge(spec, names, intervals, trials, [*notes, *remarks])


def run_trial(
    model: Model,
    data: Simulated,
    sampling: Sampling,
    names: list[str],
    intervals: tuple[float, ...],
    threads: int | None,
) -> Trial:
    """Only the ranks and intervals travel back from a worker, not the draws."""
    fit = fit_model(model.observing(data.observed), sampling, threads=threads)
    return trial_of(fit, data.truth, names, intervals, stream(sampling.seed, "tied ranks"))


def _notes(prepared: Prepared, prior: Fitted) -> list[str]:
    censoring = prepared.model.rows.observed.censoring
    notes = [f"The draws of the priors may not be right: {problem.finding}" for problem in prior.problems]
    if censoring is not None and np.any(censoring):
        notes.append(
            "The simulated outcomes are not censored: the spec does not say how censoring comes about."
        )
    if len(prepared.models) > 1:
        notes.append("The predictors are those of the first imputation.")
    return notes


def _refuse_too_few(usable: int, count: int, spec: Spec, reason: str) -> None:
    if usable < count / 2:
        problem = f"in over half of the simulations these priors give {reason}"
        raise UserError(
            spec.formulas[0].place, problem, "State narrower priors; fit --prior-only shows what they imply."
        )
