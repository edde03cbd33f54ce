"""Several specs to a comparison of how well they predict, and its output folder."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bayescli.analysis.comparison.comparable import caveats, unscaled_outcomes
from bayescli.analysis.comparison.cross_validation import FOLDS, deal_groups, deal_rows, single_rows
from bayescli.analysis.comparison.records import Candidate, Comparison, Method
from bayescli.analysis.comparison.standings import standings
from bayescli.analysis.loo.metrics import outcome_values
from bayescli.analysis.scoring.dependence import dates_of, time_columns
from bayescli.analysis.scoring.records import Units
from bayescli.errors import Place, UserError
from bayescli.language.values import Indices, Mask
from bayescli.outputs.bayes_factors import bayes_factors_csv
from bayescli.outputs.comparison_tables import pointwise_columns, standings_columns
from bayescli.outputs.csv_table import csv_bytes
from bayescli.randomness import stream
from bayescli.spec.records import Spec
from bayescli.workflow.bayes_factors import bayes_factors, refuse_without_evidence
from bayescli.workflow.compare.candidates import (
    Whole,
    cross_validated_candidate,
    held_out_candidate,
    whole_of,
)
from bayescli.workflow.compare.fits import Store, start_refits, start_whole
from bayescli.workflow.compare.forecasts import ForecastPlan, plan_forecasts, start_forecasts
from bayescli.workflow.compare.rows import SharedRows, groups_of
from bayescli.workflow.pool import Pool
from bayescli.workflow.prepare import Prepared
from bayescli.workflow.score import measure_notes
from bayescli.workflow.stored.cache import record_of
from bayescli.workflow.stored.folder import Folder, digest, picture_files

# With more rows to refit than this, k-fold cross-validation takes fewer fits.
MOST_REFITS = FOLDS
_LONGEST_NAME = 200  # bytes; most disks allow 255


def method_named(text: str, horizon: int | None, origins: int | None) -> Method:
    match text.partition(":"):
        case ("time", ":", column) if column and horizon:
            return Method("time", column, origins or 0, horizon)
        case ("time", ":", column) if column:
            remedy = "Say how many steps ahead you mean to forecast, as in --horizon 7."
            raise UserError(Place(key="--cv"), "forecasts need a horizon", remedy)
        case _ if horizon or origins:
            place = Place(key="--horizon" if horizon else "--origins")
            raise UserError(place, "this is about forecasts", "Give --cv time:COLUMN too.")
        case ("loo" | "kfold" as kind, "", ""):
            return Method("loo" if kind == "loo" else "kfold")
        case ("group", ":", column) if column:
            return Method("group", column)
    remedy = "Choose from loo, kfold, group:COLUMN and time:COLUMN, as in --cv group:school."
    raise UserError(Place(key="--cv"), f'no method "{text}"', remedy)


def compare_models(
    shared: SharedRows, method: Method, out: Store, pool: Pool, bayes_factor: bool = False
) -> Comparison:
    if bayes_factor:
        refuse_without_evidence(shared.prepared)
    groups = groups_of(shared, method.column) if method.kind == "group" else None
    plan = plan_forecasts(shared, method) if method.kind == "time" else None
    fitting = [start_whole(each, out, pool) for each in shared.prepared]
    wholes = [whole_of(each, fitting.pop(0)(), shared.scored) for each in shared.prepared]
    if plan:
        found = _by_forecasts(shared, wholes, method, plan, out, pool)
    else:
        found = _by_folds(shared, wholes, method, groups, out, pool)
    if not bayes_factor:
        return found
    return replace(found, evidence=bayes_factors([(each.prepared, each.fitted_as) for each in wholes], pool))


def _by_folds(
    shared: SharedRows,
    wholes: Sequence[Whole],
    method: Method,
    groups: Indices | None,
    out: Store,
    pool: Pool,
) -> Comparison:
    scored, notes, worst = shared.scored, [], max(wholes, key=lambda whole: len(whole.doubtful))
    if method.kind == "loo" and len(worst.doubtful) > MOST_REFITS:
        method = Method("kfold")
        notes.append(
            f"In {worst.prepared.spec.name}, {len(worst.doubtful):,} rows have a Pareto k above "
            f"{worst.scores.k_limit:.2g}. At most {MOST_REFITS} are refitted one by one, so every model was "
            f"scored by {FOLDS}-fold cross-validation instead."
        )
    # The folds do not depend on the order in which the specs are named.
    seed = min(each.spec.sampling.seed for each in shared.prepared)
    weights, rng = shared.prepared[0].model.rows.row_weights * scored, stream(seed, "folds")
    folds = []
    if method.kind != "loo":
        folds = deal_rows(weights, rng) if groups is None else deal_groups(groups, weights, rng)
    refitting = [
        start_refits(each.prepared, folds or single_rows(each.doubtful, weights), out, pool)
        for each in wholes
    ]
    unscaled = unscaled_outcomes([each.model for each in shared.prepared], scored)
    candidates = [
        cross_validated_candidate(whole, *wait(), scored, unscaled, 0 if folds else len(whole.doubtful))
        for whole, wait in zip(wholes, refitting, strict=True)
    ]
    units = None if groups is None else Units(np.unique(groups[scored], return_inverse=True)[1], "groups")
    found = _comparison(shared, scored, candidates, replace(method, folds=len(folds)), units, notes)
    times = (name for each in shared.prepared for name in time_columns(each.model, each.dataset))
    return replace(found, time_column=next(times, ""))


def _by_forecasts(
    shared: SharedRows, wholes: Sequence[Whole], method: Method, plan: ForecastPlan, out: Store, pool: Pool
) -> Comparison:
    interval, scored, candidates = shared.prepared[0].spec.report.interval, plan.scored, []
    pairs = zip(shared.prepared, plan.refits, strict=True)
    forecasting = [start_forecasts(each, refits, plan, interval, out, pool) for each, refits in pairs]
    unscaled = unscaled_outcomes([each.model for each in shared.prepared], scored)
    for whole, wait in zip(wholes, forecasting, strict=True):
        scores, problems = wait()
        candidates.append(held_out_candidate(whole, whole.prepared.model, scored, scores, unscaled, problems))
    notes = [*plan.notes, *measure_notes([each.held for refits in plan.refits for each in refits])]
    method, units = replace(method, folds=len(plan.origins)), Units(plan.forecasts.origin, "origins")
    found = _comparison(shared, scored, candidates, method, units, notes)
    return replace(found, forecasts=plan.forecasts, interval=interval)


def _comparison(
    shared: SharedRows,
    scored: Mask,
    candidates: Sequence[Candidate],
    method: Method,
    units: Units | None,
    notes: Sequence[str],
) -> Comparison:
    first = shared.prepared[0].model
    rows, weights = first.table.source_rows[scored], first.rows.row_weights[scored]
    unscaled = unscaled_outcomes([each.model for each in shared.prepared], scored)
    return Comparison(
        method,
        standings(candidates, rows, weights, units),
        rows,
        weights,
        {own.outcome.name: outcome_values(own, scored).take(scored) for own in first.by_outcome},
        (*shared.notes, *notes, *caveats(candidates, method, weights, units, unscaled)),
        dates=dates_of([(each.model, each.dataset) for each in shared.prepared], first.table.take(scored)),
        stacked=first.table.stacked,
    )


def compare_folder(out: Path, specs: Sequence[Spec]) -> Folder:
    name = "_vs_".join(spec.name for spec in specs)
    if len(os.fsencode(name)) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME // 4]}-{digest(os.fsencode(name))[:8]}"
    return Folder(out / "compare" / name, [spec.path for spec in specs])


def comparison_files(comparison: Comparison, prepared: Sequence[Prepared], plots: bool) -> dict[str, bytes]:
    tables = {"loo_compare.csv": standings_columns, "pointwise.csv": pointwise_columns}
    files = {name: csv_bytes(columns(comparison)) for name, columns in tables.items()}
    if comparison.evidence:
        files["bayes_factors.csv"] = bayes_factors_csv(comparison.evidence)
    if plots:
        from bayescli.outputs.plots.comparison import comparison_pictures
        from bayescli.outputs.report.comparison import comparison_report

        pictures, image = comparison_pictures(comparison), prepared[0].spec.report.image
        records = {
            each.spec.name: {**record_of(each), "source": each.dataset.table.name} for each in prepared
        }
        files |= picture_files(pictures, image)
        report = comparison_report(comparison, pictures, image, records)
        files["report.html"] = report.encode(errors="replace")
    return files
