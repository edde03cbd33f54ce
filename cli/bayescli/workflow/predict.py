"""A saved fit's predictions for a table of cases."""

import gc
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from bayescli.analysis.checks.predictors import predictor_columns
from bayescli.analysis.questions.predictions import predict_cases
from bayescli.analysis.results import Predictions
from bayescli.analysis.scoring import dependence
from bayescli.dataset.loading import Dataset
from bayescli.dataset.newdata import cases_from_table
from bayescli.dataset.raw_values import FAR, changed_columns
from bayescli.dataset.segments import notes_on_other_segments
from bayescli.dataset.sources import with_all_sources, with_sources
from bayescli.dataset.table import Cases, Table
from bayescli.errors import NOWHERE, Located, UserError, counted
from bayescli.immutable import immutable
from bayescli.language.nodes import names_in
from bayescli.language.values import Floats, Mask, Value
from bayescli.model.formulas import read_formulas
from bayescli.model.latent.variables import name_of, variables_of
from bayescli.model.prediction.checks import group_columns
from bayescli.model.prediction.dependence import right_sides
from bayescli.outputs.predictions import idle_medians, prediction_columns
from bayescli.progress import part_of_whole
from bayescli.slicing import line_blocks
from bayescli.spec.tables import NewLevelPolicy
from bayescli.terms.latent_values import Measured
from bayescli.workflow.stored.saved import Saved

ROWS_AT_ONCE = 8192


@immutable(eq=False)
class Predicted:
    """Each column has an entry for each row. `cautions` are the notes on what nobody asked for."""

    columns: dict[str, Floats]
    notes: tuple[str, ...]
    cautions: tuple[str, ...]


def predict_table(
    saved: Saved,
    rows: Table | Cases,
    groups: NewLevelPolicy | None = None,
    interval: float | None = None,
    keep_missing: bool = False,
) -> Predicted:
    """With `keep_missing`, a row that lacks a predictor gets no answers, and is no error.

    Cases must have been made with `dataset_to_read_by`.
    """
    predictor = Predictor(saved, interval, keep_missing)
    cases = rows if isinstance(rows, Cases) else cases_from_table(rows, predictor.dataset, NOWHERE, groups)
    parts = list(predictor.pieces(cases))
    columns = {name: np.concatenate([own.get(name, own[""]) for own in parts]) for name in predictor.names()}
    return Predicted(columns, predictor.notes(), predictor.cautions())


class Predictor:
    """Predicts any number of tables in turn, and gathers what is to be said of them all."""

    def __init__(self, saved: Saved, interval: float | None, keep_missing: bool) -> None:
        spec, self.model = saved.spec, saved.model
        self.spec = replace(spec, report=replace(spec.report, interval=interval or spec.report.interval))
        self.dataset = dataset_to_read_by(saved, keep_missing)
        self.fits, self.keep_missing = saved.fits, keep_missing
        self._notes: dict[str, str] = {}
        self._found: Sequence[Predictions] = ()
        self._heavy, self._far, self._gaps = Counter[tuple[int, str]](), Counter[str](), Counter[str]()
        self._empty, self._title = 0, ""

    def reads_other_rows(self, table: Table | None = None) -> bool:
        """Whether a case's prediction can rest on the other cases, which must then come all at once."""
        model = self.model
        is_series = not model.independent or any(term.is_noise for term in model.terms)
        draws_outcomes = table is not None and bool(self._absent_mediators(table))
        return is_series or model.joint.informs or draws_outcomes

    def columns_read(self) -> set[str]:
        """Those that a prediction can rest on, and all that they come from."""
        model = self.model
        read = [*dependence.predictor_columns(model), *names_in(right_sides(model))]
        return set(with_all_sources(model.columns if self.reads_other_rows() else read, self.dataset))

    def pieces(self, cases: Cases) -> Iterator[dict[str, Floats]]:
        """The figures of some rows at a time. The key "" has an empty column, for any name that is absent."""
        table, absent = cases.table, self._absent_mediators(cases.table)
        if not len(table):
            raise UserError(cases.place, f"{table.name} has no rows", "Give at least one case.")
        self._title, cases = (
            table.name,
            replace(cases, simulate=tuple(Located(x, cases.place) for x in absent)),
        )
        idle = set(changed_columns(self.dataset)) - self.columns_read()
        for note in (*table.notes, *notes_on_other_segments(table, self.dataset.spec)):
            if table.subjects.get(note) not in idle:
                self._notes.setdefault(table.subjects.get(note, note), note)
        for name in absent:
            note = f"{table.name} has no {name}, so the outcomes that need it use its predictions."
            self._notes[note] = note
        gaps = self._gaps_in(cases)
        incomplete = np.any([np.zeros(len(table), dtype=bool), *gaps.values()], axis=0)
        self._gaps.update({name: int(own.sum()) for name, own in gaps.items()} if self.keep_missing else {})
        blocks = line_blocks(len(table), 1, len(table) if self.reads_other_rows(table) else ROWS_AT_ONCE)
        for number, some in enumerate(blocks):
            rows = np.arange(*some.indices(len(table)))
            kept = ~(incomplete[some] & self.keep_missing)
            self._empty += int((~kept).sum())
            try:
                with part_of_whole(table.name, number, len(blocks)) if blocks[1:] else nullcontext():
                    found = self._figures(replace(cases, table=table.take(rows[kept]))) if kept.any() else {}
            except UserError as error:
                if incomplete[some][kept].any() and "missing" in error.problem:
                    remedy = f"{error.remedy} To leave such rows' answers empty, add --missing keep."
                    raise UserError(error.place, error.problem, remedy.strip()) from None
                raise
            columns = {name: np.full(len(rows), np.nan) for name in ("", *found)}
            for name, own in found.items():
                columns[name][kept] = own
            yield columns
            if len(rows) == ROWS_AT_ONCE:
                gc.collect(1)  # a scenario refers to itself, and a few large arrays prompt no collection

    def names(self) -> list[str]:
        """Of the columns to give, once all rows have been seen."""
        if not self._found:
            problem = f"every row of {self._title} lacks a value ({self._gap_counts()})"
            raise UserError(NOWHERE, problem, "Give at least one complete row.")
        idle = idle_medians(self._with_all_heavy_rows())
        return [name for name in prediction_columns(self._found) if name not in idle]

    def notes(self) -> tuple[str, ...]:
        empty = f"The answers are empty in {counted(self._empty, 'row')} ({self._gap_counts()})."
        return (*self.cautions(), *[empty] * bool(self._empty))

    def cautions(self) -> tuple[str, ...]:
        notes = [*self._notes.values(), *(note for own in self._with_all_heavy_rows() for note in own.notes)]
        for name, count in self._far.items():
            fitted = self.model.table.columns[name].numbers
            notes.append(
                f"In {counted(count, 'row')} {name} lies far outside the fitted values, which run from "
                f"{np.nanmin(fitted):.6g} to {np.nanmax(fitted):.6g}."
            )
        return tuple(notes)

    def _figures(self, cases: Cases) -> dict[str, Floats]:
        self._found = predict_cases(self.spec, self.dataset, self.fits, cases)
        for number, own in enumerate(self._found):
            for part in ("expected", "forecast"):
                if summary := getattr(own, part):
                    self._heavy[number, part] += int(summary.heavy_tails.sum())
        self._far += self._far_outside(cases.table.sound_columns)
        return prediction_columns(self._found)

    def _with_all_heavy_rows(self) -> list[Predictions]:
        """The last rows' predictions, with as many means withheld as in all the rows together."""
        found = list(self._found)
        for (number, part), count in self._heavy.items():
            summary = replace(getattr(found[number], part), mean=np.broadcast_to(np.nan, count))
            found[number] = replace(found[number], **{part: summary})
        return found

    def _gap_counts(self) -> str:
        return "missing: " + ", ".join(f"{name} in {count:,}" for name, count in self._gaps.items())

    def _gaps_in(self, cases: Cases) -> dict[str, Mask]:
        """In the columns that a prediction needs. mi() fills its own, and `groups` may explain a group's."""
        model, columns = self.model, cases.table.sound_columns
        if not any(columns[name].missing.any() for name in model.columns if name in columns):
            return {}
        weights = names_in(node for each in model.outcomes if (node := each.left.arguments.get("weights")))
        read = {*dependence.predictor_columns(model)}.difference(weights).union(names_in(right_sides(model)))
        read -= {name_of(each) for each in variables_of(model) if not isinstance(each, Measured)}
        read -= {*(group_columns(model) if cases.groups else ())}
        formulas = read_formulas(self.spec, self.dataset.table, self.dataset.bookkeeping)
        needed = (
            name for name in formulas.required_columns(self.dataset.table) if name in read & columns.keys()
        )
        return {name: columns[name].missing for name in needed if columns[name].missing.any()}

    def _far_outside(self, columns: Mapping[str, Value]) -> Counter[str]:
        """A forecast has to leave the fitted times, and so gets no note."""
        model, found = self.model, Counter[str]()
        read = (name for own in model.by_outcome for name in predictor_columns(own, with_offsets=False))
        exempt = {*dependence.time_columns(model, self.dataset), *group_columns(model)}
        for name in dict.fromkeys(name for name in read if name in columns and name not in exempt):
            asked, fitted = columns[name], model.table.columns[name]
            if asked.kind == fitted.kind == "number" and not fitted.missing.all():
                low, high = np.nanmin(fitted.numbers), np.nanmax(fitted.numbers)
                found[name] = int(
                    (np.maximum(low - asked.numbers, asked.numbers - high) > FAR * (high - low)).sum()
                )
        return found

    def _absent_mediators(self, table: Table) -> list[str]:
        """The outcomes that predict others, and that the table lacks."""
        model = self.model
        read = with_sources(names_in(right_sides(model)), self.dataset)
        names = (outcome.name for outcome in model.outcomes if len(model.outcomes) > 1)
        return [name for name in names if name in read and name not in table and name not in table.faults]


def dataset_to_read_by(saved: Saved, keep_missing: bool) -> Dataset:
    """With `keep_missing`, a lag that only the fitted rows could give is one more missing value."""
    if not (dataset := saved.dataset).recipe.lags or not keep_missing:
        return dataset
    lags = {name: replace(lag, withheld=None) for name, lag in dataset.recipe.lags.items()}
    return replace(dataset, recipe=replace(dataset.recipe, lags=lags))
