"""A spec's questions, checked before sampling and answered after it."""

from collections.abc import Sequence

from bayescli.analysis.questions.answers import answer, sample
from bayescli.analysis.questions.quantity import Quantity, remembered
from bayescli.analysis.questions.reading import QuestionReader
from bayescli.analysis.questions.subject import Subject, sources_of, unfitted
from bayescli.analysis.results import Answer
from bayescli.dataset.loading import Dataset
from bayescli.dataset.newdata import build_cases
from bayescli.language.parser import parse
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.spec.records import QuestionSpec, Spec

_REMEMBERED_VALUES = 2**18


def check_questions(spec: Spec, dataset: Dataset, model: Model) -> None:
    """Raises any error in `newdata` and `questions` that does not depend on the draws."""
    tables = build_cases(spec.newdata, dataset, model.population or model.table)
    subject = Subject(unfitted(model), dataset, tables, is_rehearsal=True)
    for question, quantity in zip(spec.questions, _read(spec.questions, subject), strict=True):
        sample(question, quantity)


def answer_questions(
    spec: Spec, dataset: Dataset, fits: Sequence[Fitted], questions: Sequence[QuestionSpec] | None = None
) -> tuple[Answer, ...]:
    """The spec's questions, or else these, which may use the spec's by name."""
    asked = spec.questions if questions is None else questions
    if not asked:
        return ()
    every = list(dict.fromkeys([*spec.questions, *asked]))
    sources = sources_of(fits, spec.sampling.seed)
    subjects = [
        Subject(
            source, dataset, build_cases(spec.newdata, dataset, source.model.population or source.model.table)
        )
        for source in sources
    ]
    parts = dict(zip(every, zip(*(_read(every, subject) for subject in subjects), strict=True), strict=True))
    return tuple(answer(question, parts[question], sources, spec.report) for question in asked)


def _read(questions: Sequence[QuestionSpec], subject: Subject) -> list[Quantity]:
    earlier: dict[str, Quantity] = {}
    quantities = []
    for question in questions:
        root, name = parse(question.ask), question.name.text
        quantity = QuestionReader(root, subject, earlier).quantity(root)
        quantities.append(remembered(quantity, subject.draws, _REMEMBERED_VALUES))
        if root.text != name:  # else it only shows the parameter of that name
            earlier[name] = quantities[-1]
    return quantities
