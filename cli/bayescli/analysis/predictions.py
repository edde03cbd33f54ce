"""What `predict` reports for each row of a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bayescli.analysis.questions.answers import answer
from bayescli.analysis.questions.outcomes import expected_outcome, predicted_outcome
from bayescli.analysis.questions.quantity import Quantity
from bayescli.analysis.questions.subject import sources_of
from bayescli.analysis.results import Summary
from bayescli.dataset.cases import Cases
from bayescli.dataset.loading import Dataset
from bayescli.errors import Located, UserError, counted
from bayescli.model.fitted import Fitted
from bayescli.model.prediction.checks import check_cases
from bayescli.model.prediction.scenario import Scenario
from bayescli.spec.records import QuestionSpec, Spec


@dataclass(frozen=True, eq=False)
class Predictions:
    """`expected` runs through the rows, and within a row through the probabilities of any `categories`.

    It is None if the outcome has no mean. `predicted` summarises a simulated outcome for each row, so its
    interval is the prediction interval; it is None for categories.
    """

    categories: tuple[str, ...]
    expected: Summary | None
    predicted: Summary | None

    @property
    def notes(self) -> tuple[str, ...]:
        if not (self.expected and (heavy := int(self.expected.heavy_tails.sum()))):
            return ()
        where = f"expected is empty in {counted(heavy, 'row')}"
        return (f"The column {where}, as the tails are too heavy for a mean. Use expected_median.",)


def predict_cases(spec: Spec, dataset: Dataset, fits: Sequence[Fitted], cases: Cases) -> Predictions:
    model, outcome = fits[0].model, fits[0].model.outcome
    check_cases(cases, model, dataset)
    if not len(cases.table):
        raise UserError(cases.place, f"{cases.table.name} has no rows", "Give at least one case.")
    sources = sources_of(fits, spec.sampling.seed)
    scenarios = [Scenario(source, cases) for source in sources]

    def summary(parts: list[Quantity] | None) -> Summary | None:
        question = QuestionSpec(Located("predict"), Located("predict", cases.place))
        report = replace(spec.report, quantiles=())
        return answer(question, parts, sources, report).summary if parts else None

    expected = [expected_outcome(each) for each in scenarios] if outcome.has_mean else None
    predicted = None if outcome.categories else [predicted_outcome(each, "") for each in scenarios]
    return Predictions(outcome.categories, summary(expected), summary(predicted))
