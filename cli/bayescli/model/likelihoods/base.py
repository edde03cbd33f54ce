"""The shape that every likelihood has."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from bayescli.component import Component
from bayescli.families.base import Shape, Values
from bayescli.language.stan import Code
from bayescli.language.values import Floats
from bayescli.mathml import Line
from bayescli.model.likelihoods.notation import row_mathml, row_text
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import ParameterBlock
from bayescli.stan.fragment import Fragment
from bayescli.terms.base import Learning, PriorContext

# Declares some rows' data and predictors, with a suffix to their names. Gives each predictor's variable.
StanPredictors = Callable[[Rows, str], tuple[list[Fragment], Mapping[str, Code]]]


@dataclass(frozen=True, eq=False)
class Likelihood(Component):
    """`merges_rows` says that equal rows may stand in for each other, and that a few may stand for all."""

    merges_rows = False

    outcome: Outcome

    @classmethod
    def learn(cls, outcome: Outcome, learning: Learning) -> "Likelihood | None":
        """None unless the formulas ask for it."""
        raise NotImplementedError

    def blocks(self, context: PriorContext) -> Iterable[ParameterBlock]:
        return ()

    def text(self) -> str:
        return row_text(self.outcome)

    def mathml(self, predictors: Iterable[str]) -> Line:
        return row_mathml(self.outcome, predictors)

    def log_likelihood(self, observed: Observed, values: Values) -> Floats:
        """Of each row given the others, shaped (draws, rows), weighted, on the raw outcome's scale."""
        raise NotImplementedError

    def draw(self, observed: Observed, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        raise NotImplementedError

    def stan(self, rows: Rows, predictors: StanPredictors, quick: bool, safe: bool) -> list[Fragment]:
        """If `quick`, in any form with the same density. Unless `safe`, it may overflow for a row far out."""
        raise NotImplementedError
