"""A model: what it has learned, and the rows that it is to be fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from bayescli.component import Component
from bayescli.dataset.table import Table
from bayescli.errors import Place
from bayescli.families.base import Values
from bayescli.language.columns import ColumnScope, Frozen
from bayescli.language.values import Floats
from bayescli.model.lazy import Lazy
from bayescli.model.likelihoods.base import Likelihood
from bayescli.model.nonlinear import Nonlinear
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.rows import Rows
from bayescli.parameters.blocks import Blocks, GaussianBlock, Layout, PriorLine
from bayescli.parameters.prior import Prior
from bayescli.terms.base import Design, Predictor, Term
from bayescli.terms.catalog.coefficients import Coefficients
from bayescli.terms.catalog.groups import Groups
from bayescli.terms.coefficient_priors import CoefficientBlock


@dataclass(frozen=True, eq=False)
class Learned:
    """All that predicting needs besides draws. It is plain data, and holds no row.

    `layout` has the blocks of parameters in the order they are shown. `frozen` has what expressions learned,
    such as the mean in `scale(x)`, and `columns` are the table's columns that the model reads.
    """

    likelihood: Likelihood
    coefficients: Coefficients
    other_terms: tuple[Term, ...]
    nonlinear: Nonlinear | None
    layout: Layout
    frozen: Frozen
    columns: tuple[str, ...]

    @property
    def outcome(self) -> Outcome:
        return self.likelihood.outcome

    @property
    def predictors(self) -> Mapping[str, Predictor]:
        return self.coefficients.predictors

    @property
    def place(self) -> Place:
        """Of the first formula's right side."""
        return self.nonlinear.node.place if self.nonlinear else next(iter(self.predictors.values())).place

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.coefficients, *self.other_terms

    @property
    def components(self) -> tuple[Component, ...]:
        """In the order of their declarations in Stan: the coefficients' may depend on any scale."""
        return self.outcome.family, self.likelihood, *self.other_terms, self.coefficients

    @cached_property
    def effects(self) -> tuple[GaussianBlock, ...]:
        return tuple(block for term in self.terms if (block := term.gaussian_block()))

    @property
    def groups(self) -> list[Groups]:
        return [groups for term in self.terms if (groups := term.new_levels())]

    @property
    def effect_count(self) -> int:
        return sum(effects.size for effects in self.effects)

    @property
    def b(self) -> CoefficientBlock:
        return self.coefficients.block(self.layout)

    @property
    def family_layout(self) -> Layout:
        """The blocks of the family's parameters that have no formula."""
        return {key: block for key, block in self.layout.items() if key in self.outcome.links}

    @property
    def names(self) -> list[str]:
        return [name for block in self.layout.values() for name in block.names]

    @property
    def is_main(self) -> list[bool]:
        return [block.main for block in self.layout.values() for _ in block.names]

    @property
    def priors(self) -> list[Prior]:
        return [prior for block in self.layout.values() for prior in block.priors]

    @property
    def prior_lines(self) -> list[PriorLine]:
        return [line for block in self.layout.values() for line in block.prior_lines()]

    @cached_property
    def start(self) -> dict[str, Floats]:
        """A plausible point."""
        return {key: block.start[:, None] for key, block in self.layout.items()}

    def terms_of(self, predictor: str) -> list[Term]:
        return [term for term in self.terms if predictor in term.predictors]

    def scope(self, table: Table) -> ColumnScope:
        return ColumnScope(table, self.frozen)

    def design(self, predictor: str, scope: ColumnScope) -> Design:
        return Design({term: term.design(predictor, scope) for term in self.terms_of(predictor)})

    def read(self, table: Table) -> Rows:
        scope = self.scope(table)
        designs = {key: self.design(key, scope) for key in self.predictors}
        covariates = self.nonlinear.design(scope) if self.nonlinear else {}
        return Rows(designs, covariates, self.outcome.observe(scope), self.likelihood.merges_rows)

    def linear(self, designs: Mapping[str, Design], blocks: Blocks) -> Mapping[str, Floats]:
        """Each predictor's value, shaped (draws, rows)."""
        return Lazy(designs, lambda key: designs[key].value(key, blocks))

    def values(
        self, linear: Mapping[str, Floats], covariates: Mapping[str, Floats], blocks: Blocks
    ) -> Values:
        """The family's parameters, from the predictors' values."""
        if not (nonlinear := self.nonlinear):
            return self.outcome.values(linear, self.constants(blocks))
        with_mean = Lazy(
            [*linear, "mu"], lambda k: nonlinear.value(covariates, linear) if k == "mu" else linear[k]
        )
        return self.outcome.values(with_mean, self.constants(blocks))

    def constants(self, blocks: Blocks) -> dict[str, Floats]:
        """The family's parameters that are the same in every row."""
        return {key: blocks[key].T for key in self.family_layout} | self.outcome.family.constants(blocks)

    def values_on(self, rows: Rows, blocks: Blocks) -> Values:
        return self.values(self.linear(rows.designs, blocks), rows.covariates, blocks)

    def log_likelihood(self, rows: Rows, blocks: Blocks) -> Floats:
        return self.likelihood.log_likelihood(rows.observed, self.values_on(rows, blocks))


@dataclass(frozen=True, eq=False)
class Model(Learned):
    """With `prior_only` the likelihood is left out.

    `population` is `table` together with rows that have no outcome, if questions about the data cover any.
    """

    table: Table
    rows: Rows
    prior_only: bool = False
    population: Table | None = None

    @cached_property
    def centred(self) -> Rows:
        """The rows, re-expressed for parameters on the coordinates that the priors are on."""
        designs = {
            key: Design({term: term.centred(key, own, self.layout) for term, own in design.items()})
            for key, design in self.rows.designs.items()
        }
        return replace(self.rows, designs=designs, same_as=self.rows)

    def on(self, table: Table) -> "Model":
        """The same terms and priors on other rows: a fold, or another imputation."""
        return replace(self, table=table, rows=self.read(table))

    def observing(self, observed: Observed) -> "Model":
        """The same rows with another outcome: a simulated one."""
        return replace(self, rows=replace(self.rows, observed=observed))
