"""A spec to its calibration: truths from the priors, data from the truths, and a fit to each data set."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from bayescli import limits
from bayescli.analysis.calibration.records import Calibration, Trial
from bayescli.analysis.calibration.simulation import RANKS, generative, simulated, tested_names, trial_of
from bayescli.analysis.calibration.verdict import judge
from bayescli.errors import Place, UserError
from bayescli.fitting.sampling import fit_model
from bayescli.immutable import immutable
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.model.resolution import at_resolutions, resolutions_of
from bayescli.outputs.calibration import calibration_csv, simulations_csv
from bayescli.parameters.blocks import Blocks
from bayescli.progress import report
from bayescli.randomness import stream
from bayescli.slicing import evenly_spaced
from bayescli.spec.records import Sampling
from bayescli.terms.resolution import Resolution
from bayescli.workflow.pool import Pool, Result
from bayescli.workflow.prepare import Prepared
from bayescli.workflow.stored.folder import picture_files

_PRIOR_DRAWS_FOR_A_TRUTH = 20


@immutable(eq=False)
class Plan:
    """What all the trials share. The truths are drawn at `resolutions`, and each fit chooses its own."""

    model: Model
    sampling: Sampling
    names: list[str]
    intervals: tuple[float, ...]
    resolutions: list[Resolution]


def calibrate_model(prepared: Prepared, count: int, pool: Pool) -> Calibration:
    """`prepared` is for the priors alone. The predictors stay as they are, and so do the default priors."""
    spec, model = prepared.spec, generative(prepared.models[0])
    place, sampling = spec.formulas[0].place, replace(spec.sampling, draws=max(spec.sampling.draws, RANKS))
    prior = prior_draws(model, sampling, count, pool)
    if not (names := tested_names(prior)):
        problem = "every main parameter is held constant, so there is nothing to recover"
        raise UserError(place, problem, "Give one of them a prior other than constant().")
    intervals = tuple(sorted({0.5, spec.report.interval}))
    plan = Plan(replace(model, prior_only=False), sampling, names, intervals, resolutions_of(prior.model))
    places = evenly_spaced(count, prior.posterior.draws).tolist()
    tasks = [
        pool.start(run_trial, plan, prior.posterior.at(slice(n, n + 1)), n, pool.threads) for n in places
    ]
    trials, remarks = _collect(tasks, place)
    return judge(spec, names, plan.intervals, trials, [*_notes(prepared, prior), *remarks])


def prior_draws(model: Model, sampling: Sampling, truths: int, pool: Pool) -> Fitted:
    """So many that evenly spaced ones are as good as independent."""
    draws = max(sampling.draws, math.ceil(truths * _PRIOR_DRAWS_FOR_A_TRUTH / sampling.chains))
    (prior,) = pool.start_fits([(model, replace(sampling, draws=draws))])()
    return prior


def run_trial(plan: Plan, truth: Blocks, number: int, threads: int | None) -> Trial:
    """Neither the simulated data nor the draws leave the worker."""
    rng = stream(plan.sampling.seed, "calibration", number)
    source = at_resolutions(plan.model, plan.resolutions)
    model = plan.model.observing(outcomes := simulated(source, truth, rng))
    fit = fit_model(model, replace(plan.sampling, seed=int(rng.integers(limits.SEED))), threads=threads)
    return trial_of(fit, source.observing(outcomes), truth, plan.names, plan.intervals, rng)


def collect_simulations(
    tasks: Sequence[Callable[[], Result]], what: str, place: Place, remedy: str
) -> tuple[list[Result], Counter[str]]:
    """The results, and how often each problem stopped a task. If most are stopped, so is the command."""
    results, failures = [], Counter[str]()
    for number, task in enumerate(tasks):
        report(f"fitting {what} ({number + 1} of {len(tasks)})", number / len(tasks))
        try:
            results.append(task())
        except UserError as error:
            failures[error.problem] += 1
        if failures.total() > len(tasks) / 2:
            problem = f"over half of the simulations failed: {failures.most_common(1)[0][0]}"
            raise UserError(place, problem, remedy)
    return results, failures


def _collect(tasks: Sequence[Callable[[], Trial]], place: Place) -> tuple[list[Trial], list[str]]:
    """Leaving out a data set for its data alone keeps the ranks uniform."""
    remedy = "State narrower priors. fit --prior-only shows what they imply."
    trials, failures = collect_simulations(tasks, "simulated data", place, remedy)
    remarks = [f"Left out {count:,} of the simulations: {why}." for why, count in failures.most_common(3)]
    if unconverged := sum(not trial.converged for trial in trials):
        remarks.append(f"Sampling failed its checks in {unconverged:,} of the fits. They are still counted.")
    return trials, remarks


def _notes(prepared: Prepared, prior: Fitted) -> list[str]:
    notes = [f"The draws of the priors may not be right. {problem.finding}" for problem in prior.problems]
    if any(observed.censored.any() for observed in prepared.model.rows.outcomes):
        notes.append("The simulated outcomes are not censored: a spec does not say how censoring arises.")
    if len(prepared.models) > 1:
        notes.append("The predictors are those of the first imputation.")
    return notes


def calibration_files(calibration: Calibration, plots: bool) -> dict[str, bytes]:
    files = {"calibration.csv": calibration_csv(calibration), "simulations.csv": simulations_csv(calibration)}
    if plots:
        from bayescli.outputs.plots.calibration import calibration_pictures

        files |= picture_files(calibration_pictures(calibration), calibration.spec.report.image)
    return files
