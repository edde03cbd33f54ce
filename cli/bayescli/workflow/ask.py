"""More questions of a saved fit: an expression, or the rows of a file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayescli.analysis.questions import answer_questions
from bayescli.analysis.questions.asking import predict_cases
from bayescli.dataset.files import read_as_written
from bayescli.dataset.loading import Dataset
from bayescli.dataset.newdata import cases_from_file, is_file_of
from bayescli.dataset.table import Table
from bayescli.errors import NOWHERE, Located, Place
from bayescli.language.nodes import names_in
from bayescli.model.model import Model
from bayescli.model.prediction.checks import behind
from bayescli.model.prediction.dependence import right_sides
from bayescli.outputs.document import Document, answers_part
from bayescli.outputs.tables import predictions_csv
from bayescli.spec.records import QuestionSpec
from bayescli.spec.tables import NewLevelPolicy, Source
from bayescli.workflow.stored.cache import Saved


def ask_saved(
    saved: Saved, expression: str, quantiles: tuple[float, ...], interval: float | None
) -> Document:
    """The answer as results.json would hold it, but unrounded, and named by its expression."""
    spec, text = saved.prepared.spec, Located(expression, Place(key="the question"))
    question = QuestionSpec(text, text, quantiles, interval)
    answers = answer_questions(spec, saved.prepared.dataset, saved.fits, [question])
    return answers_part(answers, spec.report, every_digit=True)


def predict_file(
    saved: Saved,
    path: Path,
    groups: NewLevelPolicy | None,
    interval: float | None,
    reading: Mapping[str, Any],
) -> tuple[bytes, tuple[str, ...]]:
    """The CSV, and the notes on it and on how the file was read."""
    spec, dataset = saved.prepared.spec, saved.prepared.dataset
    spec = replace(spec, report=replace(spec.report, interval=interval or spec.report.interval))
    source = replace(like_the_dataset(path, spec.dataset.source), **reading)
    cases = cases_from_file(source, dataset, groups)
    absent = _absent_mediators(saved.prepared.model, dataset, cases.table)
    cases = replace(cases, simulate=tuple(Located(name, cases.place) for name in absent))
    predictions = predict_cases(spec, dataset, saved.fits, cases)
    written = read_as_written(source, cases.table)
    drawn = (
        f"{cases.table.name} has no {name}, so the outcomes that need it use its predictions."
        for name in absent
    )
    notes = (*cases.table.notes, *drawn, *(note for own in predictions for note in own.notes))
    return predictions_csv(written, predictions), notes


def _absent_mediators(model: Model, dataset: Dataset, table: Table) -> list[str]:
    """The outcomes that predict others, and that the table lacks."""
    read = behind(names_in(right_sides(model)), dataset)
    names = (outcome.name for outcome in model.outcomes if len(model.outcomes) > 1)
    return [name for name in names if name in read and name not in table and name not in table.faults]


def like_the_dataset(path: Path, own: Source | None) -> Source:
    """The dataset's own file is read as the spec says. Another shares only its words for missing."""
    if own and is_file_of(own, path):
        return replace(own, place=NOWHERE)
    return Source(NOWHERE, path, na=own.na if own else None)
