"""The shape that every likelihood has."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from bayescli.component import Component
from bayescli.dataset.table import Cases
from bayescli.families.base import Shape, Values
from bayescli.families.slopes import Slopes
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.stan import Code
from bayescli.language.values import Floats, Indices
from bayescli.mathml import Line
from bayescli.model.likelihoods.conditional import Conditional
from bayescli.model.likelihoods.exported import Exported, Exporting
from bayescli.model.likelihoods.notation import row_mathml, row_text
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import ParameterBlock
from bayescli.stan.fragment import Fragment
from bayescli.terms.base import Learning, PriorContext

# Declares some rows' data and predictors, with a suffix to their names. Gives each predictor's variable.
StanPredictors = Callable[[Rows, str], tuple[list[Fragment], Mapping[str, Code]]]


@immutable(eq=False)
class Likelihood(Component):
    """`merges_rows` says that equal rows may stand in for each other, and that a few may stand for all.

    Unless rows are `independent` given their parameters, a method that is given some rows takes them to be
    all that were observed. `neighbours` says which rows it must be given.
    """

    merges_rows = False
    independent = True
    skips_gaps = False  # whether it leaves out the rows that mi() keeps without an outcome

    outcome: Outcome

    @classmethod
    def learn(cls, outcome: Outcome, learning: Learning) -> "Likelihood | None":
        """None unless the formulas ask for it."""
        raise NotImplementedError

    def blocks(self, context: PriorContext) -> Iterable[ParameterBlock]:
        return ()

    def observe(self, scope: ColumnScope) -> Observed:
        """The outcome, and whatever else it reads of each row."""
        return self.outcome.observe(scope)

    def notes(self) -> list[str]:
        """What a reader should know of how it was understood."""
        return []

    def scoring_notes(self) -> list[str]:
        """What a reader should know of its pointwise scores."""
        return []

    def text(self) -> str:
        return row_text(self.outcome)

    def mathml(self, predictors: Iterable[str]) -> Line:
        return row_mathml(self.outcome, predictors)

    def log_likelihood(self, observed: Observed, values: Values) -> Floats:
        """Shaped (draws, rows), weighted, on the raw outcome's scale. The rows add up to the joint one."""
        raise NotImplementedError

    def slopes(self, observed: Observed, values: Values, counts: Floats) -> Slopes | None:
        """Of `log_likelihood` times `counts`, in one draw, if they have a closed form."""
        return None

    @property
    def row_by_row(self) -> "Likelihood":
        """That of each row by itself, under the values that a `Conditional` gives."""
        return self

    def neighbours(self, known: Observed, asked: Observed) -> Indices:
        """Those of the known rows that bear on any of the asked ones."""
        return np.empty(0, dtype=np.intp)

    def given_others(self, observed: Observed, values: Values) -> Conditional:
        """Each row's distribution given the outcomes of all the other rows."""
        return Conditional()

    def given_earlier(self, observed: Observed, values: Values) -> Conditional:
        """Each row's distribution given those before it. Their densities multiply to the joint one."""
        return Conditional()

    def given_rows(self, known: Observed, values: Values, asked: Observed) -> Conditional:
        """Each asked row's distribution given the known rows, whose `values` these are."""
        return Conditional()

    def coupling(self, observed: Observed, values: Values) -> Any:
        """In one draw, the curvature between the rows' means, as a sparse matrix with a diagonal of 1."""
        return None

    def located(self, conditions: Observed, scope: ColumnScope, cases: Cases) -> Observed:
        """Cases to be predicted, with what relates them to each other and to the fitted rows."""
        return conditions

    def rests_on_fitted_rows(self, asked: Observed) -> bool:
        """Whether any of these `located` cases is in a series that the fit has rows of."""
        return not self.independent

    def informed(
        self,
        fitted: Observed,
        reported: Observed,
        kinds: Callable[[], Indices],
        scope: ColumnScope,
        cases: Cases,
    ) -> "Informed | None":
        """None unless some `located` cases have outcomes that bear on those whose outcome is NaN.

        `kinds` gives equal numbers to the cases that are copies of each other.
        """
        return None

    def forecast(self, fitted: Observed, asked: Observed, rng: np.random.Generator) -> "Forecast | None":
        """None if each of the `located` cases can be drawn alone."""
        return None

    def draw(self, observed: Observed, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        raise NotImplementedError

    def stan(self, rows: Rows, predictors: StanPredictors, quick: bool, safe: bool) -> list[Fragment]:
        """If `quick`, in any form with the same density. Unless `safe`, it may overflow for a row far out."""
        raise NotImplementedError

    def exported(self, observed: Observed, export: Exporting) -> Exported:
        """As people would write it, with the rows in their order. Its scores are those that LOO takes."""
        raise NotImplementedError


@immutable(eq=False)
class Informed:
    """Cases and the rows that they are given, as `given_rows` and `forecast` take them.

    `sources` has each known row's place among the fitted rows and then the cases. Fitted ones come first.
    """

    known: Observed
    sources: Indices
    asked: Observed


class Forecast:
    """One joint draw of some cases' outcomes given the fitted rows, of which any part can be had alone."""

    def neighbours(self, rows: Indices) -> Indices:
        """The fitted rows that are needed to draw these cases."""
        raise NotImplementedError

    def draw(self, rows: Indices, draws: Indices, values: Values, fitted: Values) -> Floats:
        """`values` are those of the cases, and `fitted` those of their `neighbours`."""
        raise NotImplementedError
