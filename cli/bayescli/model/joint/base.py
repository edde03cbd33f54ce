"""The likelihood of all a model's outcomes. As it stands, they are independent given their predictors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from bayescli.component import Component
from bayescli.families.base import Shape, Values
from bayescli.language.values import Floats
from bayescli.model.formulas import Formulas
from bayescli.model.likelihoods.base import Likelihood, StanPredictors
from bayescli.model.outcome import Observed
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks, ParameterBlock
from bayescli.stan.fragment import Fragment
from bayescli.terms.base import PriorContext


@dataclass(frozen=True, eq=False)
class JointLikelihood(Component):
    """`parts` has each outcome's own likelihood. Arguments with an entry for each follow their order."""

    parts: tuple[Likelihood, ...]

    @classmethod
    def learn(cls, parts: tuple[Likelihood, ...], formulas: Formulas) -> "JointLikelihood | None":
        """None unless the spec asks for it."""
        return cls(parts)

    @property
    def merges_rows(self) -> bool:
        return all(part.merges_rows for part in self.parts)

    @property
    def label(self) -> str:
        """The outcome's name, if this is one of several."""
        return ""

    def blocks(self, context: PriorContext) -> Iterable[ParameterBlock]:
        return ()

    def text(self) -> list[str]:
        """What it adds to the model's equation in plain text."""
        return []

    def log_likelihood(self, observed: Sequence[Observed], values: Sequence[Values]) -> Floats:
        """Of each row's outcomes together, as `Likelihood.log_likelihood` is of one."""
        return reduce(add, map(lambda part, *own: part.log_likelihood(*own), self.parts, observed, values))

    def draw(
        self, number: int, observed: Observed, values: Values, rng: np.random.Generator, shape: Shape
    ) -> Floats:
        """One outcome. Those drawn with generators in the same state are together one draw of them all."""
        own = rng.spawn(len(self.parts))[number] if len(self.parts) > 1 else rng
        return self.parts[number].draw(observed, values, own, shape)

    def stan(self, rows: Rows, predictors: StanPredictors, quick: bool, safe: bool) -> list[Fragment]:
        """Each outcome has rows of its own in the program, so that it can merge or rotate them."""
        each = ((part, rows.of(number, part.outcome)) for number, part in enumerate(self.parts))
        return [fragment for part, own in each for fragment in part.stan(own, predictors, quick, safe)]


@dataclass(frozen=True, eq=False)
class Margin(JointLikelihood):
    """One outcome of several, to ask about. It is still drawn together with the others."""

    whole: JointLikelihood
    number: int

    @property
    def label(self) -> str:
        return self.parts[0].outcome.name

    def constants(self, blocks: Blocks) -> dict[str, Floats]:
        return self.whole.constants(blocks)

    def draw(
        self, number: int, observed: Observed, values: Values, rng: np.random.Generator, shape: Shape
    ) -> Floats:
        return self.whole.draw(self.number, observed, values, rng, shape)
