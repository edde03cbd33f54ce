"""Refits that leave some rows out, and the scores of those rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayescli.analysis.comparison.held_out import held_out_scores
from bayescli.fitting.sampling import fit_model
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Problem
from bayescli.model.model import Model
from bayescli.randomness import stream
from bayescli.spec.records import Sampling
from bayescli.workflow.pool import Pool, Progress
from bayescli.workflow.prepare import Prepared


@dataclass(frozen=True, eq=False)
class HeldOut:
    """An entry for each of the model's rows, averaged over the imputations; NaN if it is in no fold."""

    elpd: Floats
    predicted: Floats
    problems: tuple[Problem, ...]


def start_folds(
    prepared: Prepared, folds: Sequence[Indices], pool: Pool
) -> Callable[[Progress | None], HeldOut]:
    """Hands the pool a fit for each fold and imputation. Gives a function that waits for them."""
    tasks = [
        (fold, pool.start(score_fold, model, sampling, fold, pool.threads))
        for fold in folds
        for model, sampling in prepared.jobs
    ]

    def wait(progress: Progress | None) -> HeldOut:
        scores, problems = np.full((2, len(prepared.model.rows)), np.nan), []
        for fold in folds:
            scores[:, fold] = 0
        for number, (fold, task) in enumerate(tasks):
            if progress:
                progress(
                    f"refitting {prepared.spec.name} ({number + 1} of {len(tasks)})", number / len(tasks)
                )
            own, found = task()
            scores[:, fold] += own / len(prepared.models)
            problems += [replace(each, finding=f"In refit {number + 1}: {each.finding}") for each in found]
        return HeldOut(scores[0], scores[1], tuple(problems))

    return wait


def score_fold(
    model: Model, sampling: Sampling, fold: Indices, threads: int | None
) -> tuple[Floats, tuple[Problem, ...]]:
    """Only the scores travel back from a worker, not the draws."""
    rest = np.delete(np.arange(len(model.rows)), fold)
    fit = fit_model(
        replace(model, table=model.table.take(rest), rows=model.rows.take(rest)), sampling, threads=threads
    )
    rng = stream(sampling.seed, "held-out groups", int(fold[0]))
    return held_out_scores(fit, model.rows.take(fold), rng), fit.problems
