"""More questions of a saved fit."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from bayescli.analysis.questions import answer_questions
from bayescli.analysis.results import Answer
from bayescli.dataset.newdata import cases_from_table
from bayescli.dataset.table import Cases, Table
from bayescli.errors import NOWHERE, Located, Place, UserError
from bayescli.outputs.predictions import Columns, csv_parts, draws_columns
from bayescli.spec.records import QuestionSpec
from bayescli.spec.tables import NewLevelPolicy
from bayescli.workflow.stored.folder import write_whole
from bayescli.workflow.stored.saved import Saved

PARQUET_SUFFIXES = (".parquet", ".pq")


def ask(
    saved: Saved,
    expression: str,
    tables: Mapping[str, Table | Cases] | None = None,
    groups: NewLevelPolicy | None = None,
    quantiles: tuple[float, ...] = (),
    interval: float | None = None,
    every_draw: bool = True,
) -> Answer:
    """It is named by its expression, which may also read these `tables`. `groups` is for them alone."""
    text, given = Located(expression, Place(key="the question")), {}
    for name, table in (tables or {}).items():
        if name == "data" or name in saved.spec.newdata:
            raise UserError(NOWHERE, f'the fit has a table "{name}" already', "Give yours another name.")
        cases = table if isinstance(table, Cases) else cases_from_table(table, saved.dataset, NOWHERE, groups)
        given[name] = replace(cases, origin=name)
    question = QuestionSpec(text, text, quantiles, interval)
    [found] = answer_questions(saved.spec, saved.dataset, saved.fits, [question], given, every_draw)
    return found


def _draws_of(saved: Saved, answer: Answer) -> Iterator[Columns]:
    if answer.bayes_factors:
        raise UserError(
            answer.question.ask.place, "a Bayes factor has no draws", "Ask for the quantity itself."
        )
    return draws_columns(answer, sum(fit.posterior.chains for fit in saved.fits))


def draws_csv(saved: Saved, answer: Answer) -> Iterable[bytes]:
    return csv_parts(_draws_of(saved, answer))


def write_draws(saved: Saved, answer: Answer, path: Path) -> None:
    """As Parquet or CSV, by the end of the name."""
    if path.suffix.lower() not in PARQUET_SUFFIXES:
        return write_whole(path, partial(write_parts, draws_csv(saved, answer)))
    from bayescli.outputs.arrow_table import arrow_table, write_parquet

    return write_whole(path, partial(write_parquet, map(arrow_table, _draws_of(saved, answer))))


def write_parts(parts: Iterable[bytes], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(parts)
