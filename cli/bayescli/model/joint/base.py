"""The likelihood of all a model's outcomes. As it stands, they are independent given their predictors."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import add

import numpy as np

from bayescli.component import Component
from bayescli.families.base import Shape, StanRows, Values
from bayescli.immutable import immutable
from bayescli.language.stan import Code
from bayescli.language.values import Floats
from bayescli.model.formulas import Formulas
from bayescli.model.likelihoods.base import Likelihood, StanPredictors
from bayescli.model.likelihoods.exported import Exported, Exporting
from bayescli.model.likelihoods.independent import stan_inputs
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks, ParameterBlock
from bayescli.stan.builder import CodeBuilder
from bayescli.stan.fragment import Fragment
from bayescli.terms.base import PriorContext
from bayescli.terms.latent_values import LatentValues

_MERGING_PAYS_BELOW = 0.8  # the share of rows that are distinct


@immutable(eq=False)
class JointLikelihood(Component):
    """`parts` has each outcome's own likelihood. Arguments with an entry for each follow their order."""

    informs = False  # whether a row's outcomes can be predicted given the residuals of its others

    parts: tuple[Likelihood, ...]

    @classmethod
    def learn(cls, parts: tuple[Likelihood, ...], formulas: Formulas) -> "JointLikelihood | None":
        """None unless the spec asks for it."""
        return cls(parts)

    @property
    def merges_rows(self) -> bool:
        return all(part.merges_rows for part in self.parts)

    @property
    def is_independent(self) -> bool:
        """Whether a row's outcomes are, given their predictors."""
        return type(self) is JointLikelihood

    def tied_to(self, number: int) -> range:
        """The outcomes that are not independent of this one, given their predictors; and itself."""
        return range(number, number + 1)

    @property
    def label(self) -> str:
        """The outcome's name, if this is one of several."""
        return ""

    def check_latent(self, variable: LatentValues) -> None:
        """Raises a `UserError` if it cannot go with this me() or mi()."""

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

    def residual(self, number: int, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        """If one outcome may predict another that it is tied to: the standardised noise in its `draw`."""
        raise NotImplementedError

    def given_residuals(
        self, number: int, observed: Observed, values: Values, residuals: Mapping[int, Floats]
    ) -> Values:
        """The parameters of one outcome's distribution, given some of the others' `residual`.

        A residual is NaN in the rows where it is not given.
        """
        raise NotImplementedError

    def draw_given(
        self,
        number: int,
        observed: Observed,
        values: Values,
        residuals: Mapping[int, Floats],
        rng: np.random.Generator,
        shape: Shape,
    ) -> Floats:
        """As `draw`, under `given_residuals`. Outcomes that are given the same ones are drawn together."""
        raise NotImplementedError

    def stan(self, rows: Rows, predictors: StanPredictors, quick: bool, safe: bool) -> list[Fragment]:
        """Each outcome has rows of its own in the program, so that it can merge or rotate them."""
        each = ((part, rows.of(number, part.outcome)) for number, part in enumerate(self.parts))
        return [fragment for part, own in each for fragment in part.stan(own, predictors, quick, safe)]

    def exported(self, rows: Rows, export: Exporting) -> list[Exported]:
        return [part.exported(seen, export) for part, seen in zip(self.parts, rows.outcomes, strict=True)]


@immutable(eq=False)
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

    def residual(self, number: int, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        return self.whole.residual(self.number, values, rng, shape)

    def given_residuals(
        self, number: int, observed: Observed, values: Values, residuals: Mapping[int, Floats]
    ) -> Values:
        return self.whole.given_residuals(self.number, observed, values, residuals)

    def draw_given(
        self,
        number: int,
        observed: Observed,
        values: Values,
        residuals: Mapping[int, Floats],
        rng: np.random.Generator,
        shape: Shape,
    ) -> Floats:
        return self.whole.draw_given(self.number, observed, values, residuals, rng, shape)


def merged(rows: Rows) -> Rows:
    """Equal rows as one, with their weights added up, if that leaves enough fewer."""
    distinct = rows.distinct
    if len(distinct.rows) > _MERGING_PAYS_BELOW * len(rows):
        return rows
    return distinct.rows.weighted(distinct.weights)


def stan_rows(
    builder: CodeBuilder, outcome: Outcome, observed: Observed, linear: Mapping[str, Code]
) -> StanRows:
    inputs = stan_inputs(outcome, linear)
    return StanRows(builder, observed.modelled, observed.weights, observed.known, outcome.links, *inputs)
