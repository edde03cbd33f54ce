"""A saved fit and a file of held-out rows, to their scores and the output folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bayescli.analysis.loo.metrics import outcome_values, why_no_total
from bayescli.analysis.questions.context import sources_of
from bayescli.analysis.scoring.dependence import outcome_lags, units_of
from bayescli.analysis.scoring.measures import covers_too_few, measures_of, total_over
from bayescli.analysis.scoring.pointwise import follow_up_of, observing, rehearse, score_rows
from bayescli.analysis.scoring.records import Score
from bayescli.dataset.held_out import read_held_out
from bayescli.dataset.missing import complete_rows
from bayescli.dataset.newdata import is_file_of, source_of
from bayescli.dataset.outline import Outline
from bayescli.dataset.sources import with_all_sources
from bayescli.dataset.table import Cases, Table
from bayescli.errors import UserError, counted, listing
from bayescli.immutable import immutable
from bayescli.language.values import Mask
from bayescli.model.formulas import read_formulas
from bayescli.model.model import Model
from bayescli.model.outcome.syntax import read_left_side
from bayescli.model.prediction.checks import check_cases
from bayescli.model.rows import equal_rows
from bayescli.outputs.csv_table import csv_bytes
from bayescli.outputs.findings import by_column
from bayescli.outputs.json_text import json_bytes
from bayescli.outputs.score import pointwise_columns, score_document
from bayescli.spec.records import Spec
from bayescli.spec.tables import Held, NewLevelPolicy
from bayescli.workflow.prepare import Prepared
from bayescli.workflow.stored.cache import fit_folder
from bayescli.workflow.stored.folder import Folder, picture_files
from bayescli.workflow.stored.saved import Saved


@immutable
class HeldOutFile:
    """`reading` has the options for reading it. `groups` says what a group means that the fit never saw."""

    path: Path | Held
    reading: Mapping[str, Any]
    groups: NewLevelPolicy | None = None
    filtered: bool = True

    @property
    def options(self) -> list[str]:
        """As a command line has them."""
        pairs = [(x, own) for x, y in self.reading.items() for own in (y if isinstance(y, tuple) else [y])]
        pairs += [("groups", self.groups)] * bool(self.groups)
        return [x for name, own in pairs for x in (f"--{name}", str(own))] + ["--no-filter"] * (
            not self.filtered
        )


@immutable(eq=False)
class HeldOutRows:
    """The rows that one model can score. `counts` says what became of the others."""

    cases: Cases
    counts: Mapping[str, Any]
    notes: tuple[str, ...]


def read_rows(prepared: Prepared | Saved, file: HeldOutFile) -> HeldOutRows:
    """Every mistake in the file that can be found without draws is found here."""
    dataset, model, own = prepared.dataset, prepared.model, prepared.spec.dataset.source
    source = replace(source_of(file.path, own), **file.reading)
    table, read = read_held_out(source, dataset, file.filtered)
    is_own = bool(own and is_file_of(own, source.path) and own.part == source.part)
    cases = Cases(table, source.place, file.groups, recipe=dataset.recipe)
    return usable_rows(
        prepared, cases, read, np.isin(table.source_rows, model.table.source_rows) if is_own else None
    )


def usable_rows(
    prepared: Prepared | Saved, cases: Cases, read: int, fitted: Mask | None = None
) -> HeldOutRows:
    """`fitted` marks the cases that the model was fitted to, if that is known."""
    dataset, model, given = prepared.dataset, prepared.model, cases.table
    has_rows = not isinstance(model.table, Outline)
    table, missing = complete_rows(given, _required(prepared, cases))
    if len(table):
        rows = observing(model, table, follow_up_of([model])).rows
        table = table.take((rows.row_weights > 0) & ~np.all([each.gaps for each in rows.outcomes], axis=0))
    if not len(table):
        problem = (
            f"every row of {table.name} lacks a value in one of {listing(list(missing or model.columns))}"
        )
        raise UserError(
            cases.place, problem, "Only rows with an outcome and all its predictors can be scored."
        )
    check_cases(cases := replace(cases, table=table), model, dataset)
    rehearse(model, cases)
    if fitted is not None:
        seen = fitted[np.isin(given.source_rows, table.source_rows)]
    else:
        seen = _seen(table, model.table) if has_rows else np.zeros(len(table), dtype=bool)
    counts = {"read": read, "filtered_out": read - len(given), "dropped": len(given) - len(table)}
    counts |= {"scored": len(table), "in_training_data": int(seen.sum())}
    used = with_all_sources(model.columns, dataset)
    notes = [note for note in table.notes if note not in table.subjects or table.subjects[note] in used]
    if not has_rows:
        notes.append("A saved fit holds no rows, so nothing has checked that these are not among them.")
    if seen.any():
        notes.append(
            f"The fit has seen {int(seen.sum()):,} of these {counted(len(table), 'row')} "
            f"({table.name_rows(seen)}). They are not held out, so they flatter its scores."
        )
    if left_out := counts["filtered_out"]:
        conditions = " and ".join(text.text for text in dataset.spec.filters)
        notes.append(
            f"The spec's filter ({conditions}) leaves out {counted(left_out, 'row')}; --no-filter keeps all."
        )
    if dropped := counts["dropped"]:
        reason = f"missing: {by_column(missing)}" if missing else "no outcome, or a weight of 0"
        notes.append(f"{counted(dropped, 'row')} could not be scored ({reason}).")
    notes += _meaning(prepared, table)
    return HeldOutRows(cases, counts | {"missing": missing}, tuple(dict.fromkeys(notes)))


def _required(prepared: Prepared | Saved, cases: Cases) -> list[str]:
    """The columns in which a row may have no gap. A group column may be absent, if a policy explains it."""
    dataset, table = prepared.dataset, cases.table
    formulas = read_formulas(prepared.spec, dataset.table, dataset.bookkeeping)
    groups = {name for each in prepared.model.groups for name in each.grouping.columns if name not in table}
    for name in (name for name in prepared.model.columns if name not in table and name not in groups):
        remedy = "A score needs the outcome and every predictor, or the columns that they are derived from."
        raise UserError(cases.place, f'no column "{name}" in {table.name}', remedy)
    sides = (left for each in formulas.outcomes if (left := read_left_side(each.left)).gaps)
    spared = groups | {name.name for left in sides for name in left.response.names()}
    return [name for name in formulas.required_columns(dataset.table) if name not in spared]


def _seen(table: Table, fitted: Table) -> Mask:
    """The rows that equal a fitted one in every shared column, unless chance explains so many."""
    columns = []
    for name in (name for name in fitted.sound_columns if name in table.sound_columns):
        known, own = fitted.columns[name], table.columns[name]
        if "label" in (known.kind, own.kind):
            own = own.relevelled((known := known.as_labels()).levels)
        columns.append(np.nan_to_num(np.concatenate([known.numbers, own.numbers]) + 0.0, nan=np.inf))
    kinds = equal_rows(columns, len(fitted) + len(table))[1]
    copies = np.bincount(kinds[: len(fitted)], minlength=len(kinds))[kinds]
    chance, seen = np.mean(copies[: len(fitted)] > 1), copies[len(fitted) :] > 0
    variance = chance * (1 - chance) * len(table) * (1 + 2 * len(table) / len(fitted))
    return seen & (seen.sum() > chance * len(table) + 4 * np.sqrt(variance))


def _meaning(prepared: Prepared | Saved, table: Table) -> list[str]:
    model, notes = prepared.model, []
    if not model.independent or any(term.is_noise for term in model.terms):
        notes.append(
            "Each row is scored given the fitted rows of its series, and not the other held-out ones. "
            "So later rows are forecasts from the end of the fitted series."
        )
    notes += [
        f"{lag.name} reads earlier outcomes in {table.name} too, so these are forecasts from only "
        f"{counted(lag.steps, 'step')} before."
        for lag in outcome_lags(model, prepared.dataset)
    ]
    return notes


def follow_up_notes(model: Model, table: Table, follow_up: Mapping[str, float]) -> list[str]:
    late = {
        each.name: int((model.scope(table).numbers(each.raw) > follow_up[each.name]).sum())
        for each in model.outcomes
        if each.name in follow_up
    }
    return [
        f"In {counted(count, 'row')} {name} is past the last fitted follow-up, at {follow_up[name]:g}, "
        "and is scored as censored there."
        for name, count in late.items()
        if count
    ]


def score_fit(saved: Saved, rows: HeldOutRows, interval: float | None = None) -> Score:
    spec, model, table = saved.spec, saved.fits[0].model, rows.cases.table
    held, interval = observing(model, table, follow_up_of([model])), interval or spec.report.interval
    scores = score_rows(sources_of(saved.fits, spec.sampling.seed), rows.cases, held, interval)
    every, units = np.ones(len(table), dtype=bool), units_of(model, saved.dataset, table)
    withheld = why_no_total(held, scores.elpd, every)
    elpd, se = (np.nan, np.nan) if withheld else total_over(scores.elpd, scores.weights, units)
    notes = [f"The standard error is taken over {units.count:,} {units.noun}."] if units else []
    if (scores.weights != 1).any():
        notes.append(f"By their weights, the {len(table):,} rows count as {scores.weights.sum():,.10g}.")
    notes += [*follow_up_notes(model, table, follow_up_of([model])), *measure_notes([held])]
    measures = measures_of(held.outcomes, scores)
    shortfalls = {
        own.outcome: covers_too_few(covered, scores.weights, interval, units)
        for own, covered in zip(measures, scores.covered, strict=True)
        if own.coverage is not None and covers_too_few(covered, scores.weights, interval, None)
    }
    return Score(
        spec,
        table.name,
        interval,
        table.source_rows,
        {own.outcome.name: outcome_values(own, every) for own in held.by_outcome},
        scores,
        elpd,
        se,
        withheld,
        measures,
        rows.counts,
        (*rows.notes, *notes),
        tuple(problem for fit in saved.fits for problem in fit.problems),
        shortfalls,
        table.stacked,
    )


def measure_notes(models: Sequence[Model]) -> list[str]:
    """Of models that are `observing` held-out rows."""
    notes = []
    for own in (own for model in models for own in model.by_outcome):
        outcome, censored = own.outcome, own.rows.observed.censored.any()
        if censored:
            notes.append(f"{outcome.name} is censored in some rows, so it has no RMSE or MAE.")
        if (censored or outcome.family.discrete or outcome.family.support.atoms) and not outcome.categories:
            notes.append(
                f"For coverage, a value of {outcome.name} that straddles an end of the interval counts by "
                "its share inside. A right model then has the stated coverage, and no more."
            )
    for model in models:
        read = {n.name for p in model.predictors.values() for v in p.expansion.variables() for n in v.names()}
        notes += [
            f"The outcomes that {each.name} predicts are measured given its observed value."
            for each in model.outcomes
            if each.name in read and len(model.outcomes) > 1
        ]
    return list(dict.fromkeys(notes))


def score_folder(out: Path, spec: Spec, file: Path) -> Folder:
    own = fit_folder(out / "score", spec)
    return replace(
        own, path=own.path.with_name(f"{own.path.name[:50]}_on_{file.name.partition('.')[0][:50]}")
    )


def score_files(score: Score, plots: bool) -> dict[str, bytes]:
    files = {
        "scores.json": json_bytes(score_document(score)),
        "pointwise.csv": csv_bytes(pointwise_columns(score)),
    }
    if plots:
        from bayescli.outputs.plots.score import score_pictures

        files |= picture_files(score_pictures(score), score.spec.report.image)
    return files
