"""Several specs' fits, compared on the rows of a file that none of them has seen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from bayescli.analysis.comparison.comparable import caveats, refuse_incomparable, unscaled_outcomes
from bayescli.analysis.comparison.records import Comparison, Method
from bayescli.analysis.comparison.standings import standings
from bayescli.analysis.loo.metrics import outcome_values
from bayescli.analysis.questions.context import sources_of
from bayescli.analysis.scoring.dependence import coarsest, dates_of, outcome_lags, units_of
from bayescli.analysis.scoring.pointwise import follow_up_of, observing, score_rows
from bayescli.errors import Place, UserError, counted
from bayescli.workflow.compare.candidates import held_out_candidate, whole_of
from bayescli.workflow.compare.fits import Store, start_whole
from bayescli.workflow.pool import Pool
from bayescli.workflow.prepare import Prepared
from bayescli.workflow.score import HeldOutFile, follow_up_notes, measure_notes, read_rows

_LEAST_ROWS = 2


def compare_on_file(prepared: Sequence[Prepared], file: HeldOutFile, out: Store, pool: Pool) -> Comparison:
    """Each model keeps the rows that it is fitted to by itself. All are scored on the same ones."""
    _refuse_unequal_sight(prepared)
    read = [read_rows(each, file) for each in prepared]
    rows = reduce(np.intersect1d, [each.cases.table.source_rows for each in read])
    tables = [each.cases.table.take(np.isin(each.cases.table.source_rows, rows)) for each in read]
    if len(rows) < _LEAST_ROWS or len(set(map(len, tables))) > 1:
        problem = f"these models can all score {counted(len(rows), 'row')} of {tables[0].name}"
        raise UserError(Place(key="--test"), problem, "Give more rows, and give the models the same filter.")
    ends, every = follow_up_of([each.model for each in prepared]), np.ones(len(tables[0]), dtype=bool)
    held = [observing(each.model, table, ends) for each, table in zip(prepared, tables, strict=True)]
    for each, other in zip(prepared[1:], held[1:], strict=True):
        refuse_incomparable(held[0], prepared[0].spec.name, other, each.spec.formulas[0].place, every)
    fitting = [start_whole(each, out, pool) for each in prepared]
    interval, unscaled, candidates = prepared[0].spec.report.interval, unscaled_outcomes(held, every), []
    for each, own, model in zip(prepared, read, held, strict=True):
        fits, cases = fitting.pop(0)(), replace(own.cases, table=model.table)
        scores = score_rows(sources_of(fits, each.spec.sampling.seed), cases, model, interval)
        whole = whole_of(each, fits, each.completion.complete)
        candidates.append(held_out_candidate(whole, model, every, scores, unscaled))
    units = coarsest(
        [units_of(each.model, each.dataset, own) for each, own in zip(prepared, tables, strict=True)]
    )
    notes = [
        note if all(note in other.notes for other in read) else f"For {each.spec.name}: {note}"
        for each, own in zip(prepared, read, strict=True)
        for note in own.notes
    ]
    if any(len(each.cases.table) > len(every) for each in read):
        notes.append(f"Only the {len(every):,} rows that every model can score are compared.")
    sizes = {each.spec.name: len(each.model.table) for each in prepared}
    if len(set(sizes.values())) > 1:
        counts = ", ".join(f"{name} to {size:,}" for name, size in sizes.items())
        notes.append(f"The models were fitted to different numbers of rows: {counts}.")
    notes += [*follow_up_notes(held[0], tables[0], ends), *measure_notes(held)]
    method, weights = Method("test", tables[0].name, options=tuple(file.options)), held[0].rows.row_weights
    rows = tables[0].source_rows
    return Comparison(
        method,
        standings(candidates, rows, weights, units),
        rows,
        weights,
        {own.outcome.name: outcome_values(own, every) for own in held[0].by_outcome},
        tuple(dict.fromkeys([*notes, *caveats(candidates, method, weights, units, unscaled)])),
        interval=interval,
        dates=dates_of([(each.model, each.dataset) for each in prepared], tables[0]),
        stacked=tables[0].stacked,
    )


def _refuse_unequal_sight(prepared: Sequence[Prepared]) -> None:
    """A lag reads the file's earlier outcomes, which a series is not given."""
    series = [each for each in prepared if any(own.time_columns() for own in each.model.components)]
    for blind in (each for each in series if not outcome_lags(each.model, each.dataset)):
        for lag in (lag for each in prepared for lag in outcome_lags(each.model, each.dataset)):
            problem = f"{lag.name} would read the test file's outcomes, which {blind.spec.name} is not given"
            remedy = f"Compare them with --cv time:{lag.time.node.text} --horizon {lag.steps}."
            raise UserError(lag.x.node.place, problem, remedy)
