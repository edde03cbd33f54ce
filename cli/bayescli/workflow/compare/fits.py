"""The fits of a comparison, and the refits that leave some rows out.

So that none is sampled twice, they are kept out of sight in each spec's folder. Its results.json is a record,
which only `fit` replaces.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from bayescli.analysis.comparison.cross_validation import Fold, held_out_scores
from bayescli.analysis.scoring.records import RowScores
from bayescli.errors import UserError
from bayescli.fitting.sampling import fit_model
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.fitted import Fitted, Problem
from bayescli.model.model import Model
from bayescli.model.resolution import at_resolutions, resolutions_of
from bayescli.progress import report
from bayescli.randomness import stream
from bayescli.spec.records import Sampling
from bayescli.workflow.pool import Pool
from bayescli.workflow.prepare import Prepared
from bayescli.workflow.stored.cache import (
    cache_key,
    fit_folder,
    keep_unpublished,
    record_of,
    saved_fits,
    source_hash,
)
from bayescli.workflow.stored.folder import digest, write_whole
from bayescli.workflow.stored.saved import Saved

# Where fits may be found: an output folder, or by their names in memory, and then nothing is written.
Store = Path | Mapping[str, Saved]


@immutable(eq=False)
class HeldOut:
    """An entry for each of the model's rows, averaged over its folds and the imputations.

    It is NaN for a row that is in no fold.
    """

    elpd: Floats
    predicted: Floats


Scores = TypeVar("Scores", HeldOut, RowScores)
# Waits for some scores, and for the problems of the refits that gave them.
Waiting = Callable[[], tuple[Scores, tuple[Problem, ...]]]


def _start_folds(prepared: Prepared, folds: Sequence[Fold], pool: Pool) -> Waiting[HeldOut]:
    """Hands the pool a fit for each fold and imputation. Gives a function that waits for them."""
    tasks = [
        (fold, pool.start(_score_fold, model, sampling, fold, pool.threads))
        for fold in folds
        for model, sampling in prepared.jobs
    ]

    def wait() -> tuple[HeldOut, tuple[Problem, ...]]:
        sums, problems = np.zeros((3, len(prepared.model.rows))), []
        for number, (fold, task) in enumerate(tasks):
            report(f"refitting {prepared.spec.name} ({number + 1} of {len(tasks)})", number / len(tasks))
            own, found = task()
            sums[:, fold.rows] += fold.shares * np.array([*own, np.ones(len(fold.rows))])
            problems += [replace(each, finding=f"In refit {number + 1}: {each.finding}") for each in found]
        elpd, predicted = sums[:2] / np.where(sums[2] > 0, sums[2], np.nan)
        return HeldOut(elpd, predicted), tuple(problems)

    return wait


def _score_fold(
    model: Model, sampling: Sampling, fold: Fold, threads: int | None
) -> tuple[Floats, tuple[Problem, ...]]:
    """Only the scores travel back from a worker, not the draws."""
    fit = fit_model(_without(model, fold), sampling, threads=threads)
    rng = stream(sampling.seed, "held-out groups", int(fold.rows[0]))
    model = at_resolutions(model, resolutions_of(fit.model))
    return held_out_scores(fit, model.rows.take(fold.rows), rng), fit.problems


def _without(model: Model, fold: Fold) -> Model:
    rows, left = model.rows, model.rows.row_weights.copy()
    left[fold.rows] *= 1 - fold.shares
    rest, rows = np.flatnonzero(left), rows if rows.weights is None else rows.weighted(left)
    return replace(model, table=model.table.take(rest), rows=rows.take(rest))


def start_whole(prepared: Prepared, out: Store, pool: Pool) -> Callable[[], Sequence[Fitted]]:
    """Gives a function that waits for the fits to all the rows."""
    if not isinstance(out, Path):
        own = out[prepared.spec.name]
        return (lambda: own.fits) if own.prepared is prepared else prepared.start_fits(pool)
    folder, key = fit_folder(out, prepared.spec), cache_key(prepared)
    if saved := saved_fits(prepared, folder, key):
        return lambda: saved
    sample = prepared.start_fits(pool)

    def wait() -> Sequence[Fitted]:
        fits = sample()
        keep_unpublished(prepared, fits, folder, key)
        return fits

    return wait


def start_refits(prepared: Prepared, folds: Sequence[Fold], out: Store, pool: Pool) -> Waiting[HeldOut]:
    """Gives a function that waits for the scores of the rows in these folds."""
    if not folds:
        return _start_folds(prepared, folds, pool)
    dealt = [(fold.rows.tolist(), fold.shares.tolist()) for fold in folds]
    return remembered(prepared, out, dealt, HeldOut, lambda: _start_folds(prepared, folds, pool))


def remembered(
    prepared: Prepared, out: Store, design: object, kind: type[Scores], start: Callable[[], Waiting[Scores]]
) -> Waiting[Scores]:
    """The latest refits' scores are kept. `design` is all that they depend on, besides the model."""
    if not isinstance(out, Path):
        return start()
    path = fit_folder(out, prepared.spec).spare.with_name("refits.json")
    key = digest(ascii([cache_key(prepared), record_of(prepared), source_hash(), design]).encode())
    with suppress(OSError, ValueError, KeyError, TypeError):
        arrays, found = json.loads(path.read_bytes())[key]
        saved = kind(**{n: np.array(x) for n, x in arrays.items()}), tuple(Problem(**x) for x in found)
        return lambda: saved
    refit = start()

    def wait() -> tuple[Scores, tuple[Problem, ...]]:
        held_out = refit()
        content = json.dumps({key: held_out}, default=_plain)
        with suppress(UserError):
            write_whole(path, content.encode())
        return held_out

    return wait


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray) else vars(value)
