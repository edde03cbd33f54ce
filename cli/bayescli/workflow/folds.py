"""Refits that leave some rows out, and the scores of those rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayescli.analysis.comparison.held_out import held_out_scores
from bayescli.analysis.comparison.partition import Fold
from bayescli.fitting.sampling import fit_model
from bayescli.language.values import Floats
from bayescli.model.fitted import Problem
from bayescli.model.model import Model
from bayescli.randomness import stream
from bayescli.spec.records import Sampling
from bayescli.workflow.pool import Pool, Progress
from bayescli.workflow.prepare import Prepared


@dataclass(frozen=True, eq=False)
class HeldOut:
    """An entry for each of the model's rows, averaged over its folds and the imputations.

    It is NaN for a row that is in no fold.
    """

    elpd: Floats
    predicted: Floats
    problems: tuple[Problem, ...]


def start_folds(
    prepared: Prepared, folds: Sequence[Fold], pool: Pool
) -> Callable[[Progress | None], HeldOut]:
    """Hands the pool a fit for each fold and imputation. Gives a function that waits for them."""
    tasks = [
        (fold, pool.start(score_fold, model, sampling, fold, pool.threads))
        for fold in folds
        for model, sampling in prepared.jobs
    ]

    def wait(progress: Progress | None) -> HeldOut:
        sums, problems = np.zeros((3, len(prepared.model.rows))), []
        for number, (fold, task) in enumerate(tasks):
            if progress:
                progress(
                    f"refitting {prepared.spec.name} ({number + 1} of {len(tasks)})", number / len(tasks)
                )
            own, found = task()
            sums[:, fold.rows] += fold.shares * np.array([*own, np.ones(len(fold.rows))])
            problems += [replace(each, finding=f"In refit {number + 1}: {each.finding}") for each in found]
        elpd, predicted = sums[:2] / np.where(sums[2] > 0, sums[2], np.nan)
        return HeldOut(elpd, predicted, tuple(problems))

    return wait


def score_fold(
    model: Model, sampling: Sampling, fold: Fold, threads: int | None
) -> tuple[Floats, tuple[Problem, ...]]:
    """Only the scores travel back from a worker, not the draws."""
    fit = fit_model(_without(model, fold), sampling, threads=threads)
    rng = stream(sampling.seed, "held-out groups", int(fold.rows[0]))
    return held_out_scores(fit, model.rows.take(fold.rows), rng), fit.problems


def _without(model: Model, fold: Fold) -> Model:
    observed = model.rows.observed
    left = observed.row_weights.copy()
    left[fold.rows] *= 1 - fold.shares
    if observed.weights is not None:
        model = model.observing(replace(observed, known={**observed.known, "weights": left}))
    rest = np.flatnonzero(left)
    return replace(model, table=model.table.take(rest), rows=model.rows.take(rest))
