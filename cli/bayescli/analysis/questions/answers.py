"""A quantity's draws, pooled over imputations and summarised a block of rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayescli import limits
from bayescli.analysis.heavy_tails import NO_LIMIT, USUAL_LIMIT, limit_for
from bayescli.analysis.questions.quantity import Quantity, blocks, joint_inputs
from bayescli.analysis.results import Answer, AnswerKind, Summary
from bayescli.analysis.summaries import joined, pooled, summarise
from bayescli.errors import UserError
from bayescli.language.values import Floats, Indices, Value
from bayescli.limits import DRAWS_GIVEN
from bayescli.model.model import Model
from bayescli.model.prediction.scenario import DrawSource
from bayescli.model.rows import equal_rows
from bayescli.progress import tracked
from bayescli.slicing import evenly_spaced
from bayescli.spec.records import QuestionSpec, Report

_QUANTITIES_IN_FULL = 500
_LEAST_DRAWS_KEPT = 10

Labels = tuple[str, ...]


def answer(
    question: QuestionSpec,
    parts: Sequence[Quantity],
    sources: Sequence[DrawSource],
    report: Report,
    every_draw: bool = False,
) -> Answer:
    """`parts` has the quantity in each imputation."""
    draws = [source.posterior.draws for source in sources]
    quantity, total = parts[0], sum(draws)
    _refuse_other_rows(question, parts)
    like = sample(question, quantity)
    categories = like.levels if like.kind == "label" else quantity.categories
    depth = len(categories) or 1
    first, copy_of = _distinct(parts)
    if every_draw and quantity.rows * depth * total > DRAWS_GIVEN:
        problem = (
            f"this answer has {quantity.rows * depth * total:,} draws in all, "
            f"above the limit of {DRAWS_GIVEN:,} for giving them"
        )
        raise UserError(question.ask.place, problem, "Ask about fewer rows at a time.")
    kept = np.arange(total) if every_draw else _evenly(total, quantity.rows * depth)
    interval = question.interval or report.interval
    quantiles = sorted({*report.quantiles, *question.quantiles})
    by_row = (
        tail_limits_of(quantity, sources[0].model)
        if like.kind in ("number", "date")
        else np.full(quantity.rows, NO_LIMIT)
    )
    limits = np.repeat(by_row[first], depth)
    summaries, thinned, is_whole, done = [], [], True, 0
    for values in _tables(question, parts, draws, first, categories if like.kind == "label" else ()):
        own, done = limits[done : done + len(values)], done + len(values)
        summaries.append(summary := summarise(values, interval, report.kind, quantiles, own))
        if (is_constant := summary.sd == 0).any():
            values = np.where(is_constant[:, None], summary.median[:, None], values)
        thinned.append(values[:, kept])
        is_whole = is_whole and bool((values == np.rint(values)).all() and np.abs(values).max() < 2**53)
    places = (copy_of[:, None] * depth + np.arange(depth)).ravel()
    layout, plot = quantity.layout, question.plot
    named = [*layout.labelled_by, *(name.text for name in (plot.x, plot.y, plot.color, plot.facet) if name)]
    return Answer(
        question=question,
        kind=_kind(like, is_whole and not quantity.categories),
        rows=quantity.rows,
        categories=categories,
        labels={name: layout.columns[name] for name in named if name in layout.columns},
        columns=layout.columns,
        over_grid=layout.over_grid and quantity.rows > 1,
        on_outcome_scale=quantity.on_outcome_scale,
        summary=_taken(joined(summaries), places),
        draws=np.concatenate(thinned)[places],
        outcome=quantity.outcome,
        estimate=(question.estimate or quantity.estimate) if like.kind in ("number", "date") else "mean",
        null=quantity.null,
    )


def tail_limits_of(quantity: Quantity, model: Model) -> Floats:
    return np.where(quantity.row_tail_limits == USUAL_LIMIT, limit_for(model), quantity.row_tail_limits)


def sample(question: QuestionSpec, quantity: Quantity) -> Value:
    """One row in one draw. It shows what kind of value the question has, and any mistake in it."""
    value = quantity.at(slice(0, 1), np.arange(1))
    if value.kind == "label" and (quantity.categories or len(value.levels) > limits.CATEGORIES):
        problem = "this gives too many labels to report"
        raise UserError(question.ask.place, problem, 'Compare it with one, as in x == "label".')
    return value


def _tables(
    question: QuestionSpec, parts: Sequence[Quantity], draws: list[int], rows: Indices, labels: Labels
) -> Iterator[Floats]:
    """Blocks shaped (quantities, draws). A value that is one of `labels` becomes an indicator of each."""
    for block in tracked(f"Answering {question.name.text}", blocks(len(rows), sum(draws) * parts[0].depth)):
        each = zip(parts, draws, strict=True)
        values = pooled([draws_of(question, part, count, rows[block], labels) for part, count in each])
        if not labels:
            yield values
            continue
        for some in blocks(len(values), sum(draws) * len(labels)):
            indicators = values[some, None] == np.arange(len(labels))[:, None]
            yield indicators.reshape(-1, sum(draws)).astype(float)


def draws_of(
    question: QuestionSpec, quantity: Quantity, draws: int, rows: Indices, labels: Labels = ()
) -> Floats:
    """Shaped (quantities, draws)."""
    value = quantity.at(slice(0, draws), rows)
    if not np.isfinite(value.numbers).all():
        raise _undefined(question, quantity, ~np.isfinite(value.numbers), rows)
    return (value.relevelled(labels) if labels else value).numbers.T.reshape(-1, draws)


def _undefined(question: QuestionSpec, quantity: Quantity, bad: np.ndarray, rows: Indices) -> UserError:
    counts = bad.any(axis=1).sum(axis=0)
    worst = int(np.argmax(counts > 0))
    where = f" for row {rows[worst] + 1}" * (quantity.rows > 1)
    problem = f"the answer{where} is undefined or infinite in {counts[worst]:,} of {len(bad):,} draws"
    remedy = (
        "Look for a division by zero or the log of a negative number. If the model's own mean overflows or"
        " does not exist, or its groups differ too widely to be averaged, use narrower priors."
    )
    return UserError(question.ask.place, problem, remedy)


def _refuse_other_rows(question: QuestionSpec, parts: Sequence[Quantity]) -> None:
    if any(part.rows > 1 for part in parts) and not all(
        np.array_equal(part.layout.ids, parts[0].layout.ids) for part in parts
    ):
        problem = "the imputations give this answer different rows, as it filters or groups by imputed values"
        raise UserError(question.ask.place, problem, "Take a statistic over all its rows, as in mean(...).")


def _distinct(parts: Sequence[Quantity]) -> tuple[Indices, Indices]:
    rows = parts[0].rows
    inputs = joint_inputs(parts)
    return (np.arange(rows), np.arange(rows)) if inputs is None else equal_rows(inputs, rows)


def _evenly(draws: int, quantities: int) -> Indices:
    count = min(draws, max(_LEAST_DRAWS_KEPT, draws * _QUANTITIES_IN_FULL // quantities))
    return evenly_spaced(count, draws)


def _kind(like: Value, is_whole: bool) -> AnswerKind:
    if like.kind == "label":
        return "category"
    return "logical" if like.kind == "logical" else "count" if is_whole else "number"


def _taken(summary: Summary, places: Indices) -> Summary:
    figures: dict[str, Any] = {
        name: array[places] for name, array in vars(summary).items() if isinstance(array, np.ndarray)
    }
    return replace(summary, quantiles={p: q[places] for p, q in summary.quantiles.items()}, **figures)
