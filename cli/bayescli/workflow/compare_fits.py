"""The fits and refits of a comparison, kept so that none is sampled twice.

They are kept out of sight in each spec's folder. Its results.json is a record, which only `fit` replaces.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np

from bayescli.analysis.comparison.partition import Fold
from bayescli.errors import UserError
from bayescli.model.fitted import Fitted, Problem
from bayescli.workflow.cache import cache_key, fit_folder, keep_unpublished, saved_fits
from bayescli.workflow.folds import HeldOut, start_folds
from bayescli.workflow.pool import Pool, Progress
from bayescli.workflow.prepare import Prepared
from bayescli.workflow.record import record_of, source_hash
from bayescli.workflow.single_file import write_whole


def start_whole(prepared: Prepared, out: Path, pool: Pool) -> Callable[[Progress | None], Sequence[Fitted]]:
    """Gives a function that waits for the fits to all the rows."""
    folder, key = fit_folder(out, prepared.spec), cache_key(prepared)
    if saved := saved_fits(prepared, folder, key):
        return lambda _: saved
    sample = prepared.start_fits(pool)

    def wait(progress: Progress | None) -> Sequence[Fitted]:
        fits = sample(progress)
        keep_unpublished(prepared, fits, folder, key)
        return fits

    return wait


def start_refits(
    prepared: Prepared, folds: Sequence[Fold], out: Path, pool: Pool
) -> Callable[[Progress | None], HeldOut]:
    """Gives a function that waits for the scores of the rows in these folds."""
    if not folds:
        return start_folds(prepared, folds, pool)
    path = fit_folder(out, prepared.spec).spare.with_name("refits.json")
    dealt = [(fold.rows.tolist(), fold.shares.tolist()) for fold in folds]
    inputs = [cache_key(prepared), record_of(prepared), source_hash(), dealt]
    key = hashlib.sha256(ascii(inputs).encode()).hexdigest()
    if saved := _saved_refits(path, key):
        return lambda _: saved
    refit = start_folds(prepared, folds, pool)

    def wait(progress: Progress | None) -> HeldOut:
        held_out = refit(progress)
        with suppress(UserError):
            write_whole(path, json.dumps({key: asdict(held_out)}, default=np.ndarray.tolist).encode())
        return held_out

    return wait


def _saved_refits(path: Path, key: str) -> HeldOut | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        saved = json.loads(path.read_bytes())[key]
        problems = tuple(Problem(**each) for each in saved["problems"])
        return HeldOut(np.array(saved["elpd"]), np.array(saved["predicted"]), problems)
    return None
