"""A spec's questions, checked before sampling and answered after it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from bayescli import limits
from bayescli.analysis.monte_carlo import answer_errors
from bayescli.analysis.questions.answers import answer, sample
from bayescli.analysis.questions.bayes_factors import Hypothesis, bayes_factors
from bayescli.analysis.questions.context import QuestionContext, sources_of, unfitted
from bayescli.analysis.questions.quantity import Quantity, remembered
from bayescli.analysis.questions.reading import BAYES_FACTOR, QuestionReader
from bayescli.analysis.results import Answer
from bayescli.dataset.loading import Dataset
from bayescli.dataset.newdata import build_cases
from bayescli.dataset.table import Cases
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.evaluator import constant, numbers_of
from bayescli.language.nodes import Call, Node
from bayescli.language.parser import parse
from bayescli.model.fitted import Fitted
from bayescli.model.lazy import Lazy
from bayescli.model.model import Model
from bayescli.model.prediction.checks import check_cases
from bayescli.model.prediction.scenario import DrawSource
from bayescli.spec.records import QuestionSpec, Spec

_REMEMBERED_VALUES = 2**18


def check_questions(spec: Spec, dataset: Dataset, model: Model) -> None:
    """Raises any error in `newdata` and `questions` that does not depend on the draws."""
    if (count := len(spec.questions)) > limits.QUESTIONS:
        problem = f"this spec has {count:,} questions, above the limit of {limits.QUESTIONS:,}"
        remedy = "Ask one question about a table that has a row for each case."
        raise UserError(spec.questions[limits.QUESTIONS].name.place, problem, remedy)
    tables = build_cases(spec.newdata, dataset, model.population or model.table)
    for cases in tables.values():
        check_cases(cases, model, dataset)
    context = QuestionContext(unfitted(model), dataset, tables, is_rehearsal=True)
    written = 0
    for question, quantity in _read(spec.questions, spec.questions, context).items():
        if isinstance(quantity, Hypothesis):
            quantity.check()
            continue
        depth = len(sample(question, quantity).levels) or quantity.depth
        if (written := written + quantity.rows * depth * (not question.hide)) > limits.ANSWER_VALUES:
            problem = (
                f"the answers would have {written:,} values, above the limit of {limits.ANSWER_VALUES:,}"
            )
            remedy = "Use fewer rows, or a statistic such as mean(). For many cases, use bayescli predict."
            raise UserError(question.ask.place, problem, remedy)


def answer_questions(
    spec: Spec,
    dataset: Dataset,
    fits: Sequence[Fitted],
    questions: Sequence[QuestionSpec] | None = None,
    given: Mapping[str, Cases] | None = None,
    every_draw: bool = False,
) -> tuple[Answer, ...]:
    """The spec's questions that are not hidden, or else these, which may use the spec's by name.

    `given` are tables beside the spec's. Unless `every_draw`, a long answer keeps only some of its draws.
    """
    asked = [each for each in spec.questions if not each.hide] if questions is None else questions
    if not asked:
        return ()
    every = list(dict.fromkeys([*spec.questions, *asked]))
    sources = sources_of(fits, spec.sampling.seed)
    read = [_read(every, asked, _context(spec, dataset, source, given or {})) for source in sources]

    def answered(question: QuestionSpec) -> Answer:
        parts: list[Any] = [each[question] for each in read]
        if isinstance(parts[0], Hypothesis):
            return bayes_factors(question, parts, spec.report)
        found = answer(question, parts, sources, spec.report, every_draw)
        return replace(found, errors=answer_errors(found, fits))

    return tuple(map(answered, asked))


def _context(spec: Spec, dataset: Dataset, source: DrawSource, given: Mapping[str, Cases]) -> QuestionContext:
    """A table is built when a question first reads it, as a fit that stands alone cannot build them all."""
    model = source.model

    def table(name: str) -> Cases:
        cases = (
            given.get(name)
            or build_cases(spec.newdata, dataset, model.population or model.table, [name])[name]
        )
        check_cases(cases, model, dataset)
        return cases

    return QuestionContext(source, dataset, Lazy(["data", *spec.newdata, *given], table))


def _read(
    questions: Sequence[QuestionSpec], asked: Sequence[QuestionSpec], context: QuestionContext
) -> dict[QuestionSpec, Quantity | Hypothesis]:
    roots, found = (
        [parse(question.ask) for question in questions],
        dict[QuestionSpec, Quantity | Hypothesis](),
    )
    earlier, wanted = _Earlier(questions, roots, context), set(asked)
    for place, (question, root) in enumerate(zip(questions, roots, strict=True)):
        if question not in wanted:
            continue
        if (quantity := earlier.quantity(place)) is None:
            assert isinstance(root, Call)
            found[question] = _hypothesis(root, place, earlier)
        else:
            found[question] = quantity
    return found


@immutable(eq=False)
class _Earlier:
    """Questions that are read when first needed, each knowing only those before it."""

    questions: Sequence[QuestionSpec]
    roots: Sequence[Node]
    context: QuestionContext

    @cached_property
    def quantity(self) -> Callable[[int], Quantity | None]:
        """Of the question at some place; None for a Bayes factor."""

        def at(place: int) -> Quantity | None:
            if isinstance(root := self.roots[place], Call) and root.function == BAYES_FACTOR:
                return None
            return remembered(self.reader(place)(root), self.context.draws, _REMEMBERED_VALUES)

        return cache(at)

    def reader(self, place: int) -> QuestionReader:
        names = (question.name.text for question in self.questions[:place])
        # A question such as `sigma: sigma` only shows the parameter of that name.
        places = {name: n for n, name in enumerate(names) if self.roots[n].text != name}
        return QuestionReader(
            self.roots[place], self.context, Lazy(places, lambda x: self.quantity(places[x]))
        )


def _hypothesis(call: Call, place: int, earlier: _Earlier) -> Hypothesis:
    bound, context = bind(call, "x", "at"), earlier.context
    node, at = bound["x"], constant(bound["at"]) if "at" in bound else None

    def under(source: DrawSource) -> Quantity:
        return replace(earlier, context=replace(context, source=source, is_rehearsal=False)).reader(place)(
            node
        )

    x = earlier.reader(place)(node)
    numbers_of(x.at(slice(0, 1), np.arange(1)), node)
    return Hypothesis(node, x, (x.null or 0.0) if at is None else at, context.source, under)
