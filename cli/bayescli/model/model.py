"""A model: what it has learned, and the rows that it is to be fitted to."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from bayescli.component import Component
from bayescli.dataset.table import Table
from bayescli.errors import Place
from bayescli.families.base import Values
from bayescli.families.links import Link
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope, Frozen
from bayescli.language.values import Floats
from bayescli.model.joint.base import JointLikelihood, Margin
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
from bayescli.terms.latent_values import LatentValues


@immutable(eq=False)
class Learned:
    """All that predicting needs besides draws. It is plain data, and holds no row.

    `layout` has the blocks of parameters in the order they are shown. `frozen` has what expressions learned,
    such as the mean in `scale(x)`, and `columns` are the table's columns that the model reads.
    """

    joint: JointLikelihood
    coefficients: Coefficients
    other_terms: tuple[Term, ...]
    layout: Layout
    frozen: Frozen
    columns: tuple[str, ...]

    @property
    def outcomes(self) -> list[Outcome]:
        return [part.outcome for part in self.joint.parts]

    @property
    def likelihood(self) -> Likelihood:
        """Of a lone outcome, as `outcome` and `values` are. Of several, take each of `Model.by_outcome`."""
        [only] = self.joint.parts
        return only

    @property
    def outcome(self) -> Outcome:
        return self.likelihood.outcome

    @property
    def independent(self) -> bool:
        """Whether rows are, given their parameters."""
        return all(part.independent for part in self.joint.parts)

    def outcome_of(self, key: str) -> Outcome:
        """The first that reads this predictor, or this parameter of a family."""
        return next(outcome for outcome in self.outcomes if outcome.namespace.owns(key))

    @cached_property
    def predictors(self) -> Mapping[str, Predictor]:
        own = {outcome.namespace for outcome in self.outcomes}
        return {key: each for key, each in self.coefficients.predictors.items() if each.namespace in own}

    @cached_property
    def nonlinear(self) -> dict[str, Nonlinear]:
        """The nonlinear formulas, by the key of the mean that each gives."""
        return {outcome.key("mu"): outcome.nonlinear for outcome in self.outcomes if outcome.nonlinear}

    @cached_property
    def links(self) -> dict[str, Link]:
        return {each.key(name): link for each in self.outcomes for name, link in each.links.items()}

    @property
    def place(self) -> Place:
        """Of the first formula's right side."""
        first = self.outcomes[0].nonlinear
        return first.node.place if first else next(iter(self.predictors.values())).place

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.coefficients, *self.other_terms

    @property
    def components(self) -> tuple[Component, ...]:
        """In the order of their declarations in Stan: the coefficients' may depend on any scale."""
        families = {outcome.namespace: outcome.family for outcome in self.outcomes}.values()
        return *families, *self.joint.parts, self.joint, *self.other_terms, self.coefficients

    @cached_property
    def effects(self) -> tuple[GaussianBlock, ...]:
        return tuple(block for term in self.terms if (block := term.gaussian_block()))

    @property
    def groups(self) -> list[Groups]:
        return [groups for term in self.terms if (groups := term.new_levels())]

    @property
    def latent_values(self) -> list[LatentValues]:
        """Those of each me() and mi(), once, however many terms read them."""
        return list({each.key: each for term in self.terms for each in term.latent_values()}.values())

    @property
    def effect_count(self) -> int:
        return sum(effects.size for effects in self.effects)

    @property
    def b(self) -> CoefficientBlock:
        return self.coefficients.block(self.layout)

    @property
    def family_layout(self) -> Layout:
        """The blocks of the families' parameters that have no formula."""
        return {key: block for key, block in self.layout.items() if key in self.links}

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

    def covariates(self, scope: ColumnScope) -> dict[str, Floats]:
        return {text: x for formula in self.nonlinear.values() for text, x in formula.design(scope).items()}

    def read(self, table: Table) -> Rows:
        scope = self.scope(table)
        designs = {key: self.design(key, scope) for key in self.predictors}
        observed = tuple(part.observe(scope) for part in self.joint.parts)
        return Rows(designs, self.covariates(scope), observed, self.joint.merges_rows)

    def linear(self, designs: Mapping[str, Design], blocks: Blocks) -> Mapping[str, Floats]:
        """Each predictor's value, shaped (draws, rows)."""
        return Lazy(designs, lambda key: designs[key].value(key, blocks))

    def with_means(
        self, linear: Mapping[str, Floats], covariates: Mapping[str, Floats]
    ) -> Mapping[str, Floats]:
        """The predictors' values, and those of the nonlinear formulas."""
        formulas = self.nonlinear
        return Lazy(
            [*linear, *formulas],
            lambda k: formulas[k].value(covariates, linear) if k in formulas else linear[k],
        )

    def each_values(self, inputs: Mapping[str, Floats], blocks: Blocks) -> list[Values]:
        """Each outcome's parameters, from what `with_means` gives."""
        return [part.outcome.values(inputs, self._constants(part, blocks)) for part in self.joint.parts]

    def values(
        self, linear: Mapping[str, Floats], covariates: Mapping[str, Floats], blocks: Blocks
    ) -> Values:
        [only] = self.each_values(self.with_means(linear, covariates), blocks)
        return only

    def inputs_on(self, rows: Rows, blocks: Blocks) -> Mapping[str, Floats]:
        return self.with_means(self.linear(rows.designs, blocks), rows.covariates)

    def values_on(self, rows: Rows, blocks: Blocks) -> Values:
        return self.values(self.linear(rows.designs, blocks), rows.covariates, blocks)

    def log_likelihood(self, rows: Rows, blocks: Blocks) -> Floats:
        return self.joint.log_likelihood(
            rows.outcomes, self.each_values(self.inputs_on(rows, blocks), blocks)
        )

    def _constants(self, part: Likelihood, blocks: Blocks) -> dict[str, Floats]:
        """An outcome's parameters that are the same in every row."""
        keys = {name: part.outcome.key(name) for name in part.outcome.links}
        found = {name: blocks[key].T for name, key in keys.items() if key in self.layout}
        return (
            found
            | part.outcome.family.constants(blocks)
            | part.constants(blocks)
            | self.joint.constants(blocks)
        )


@immutable(eq=False)
class Model(Learned):
    """With `prior_only` the likelihood is left out.

    `population` is `table` together with rows that have no outcome, if questions about the data cover any.
    """

    table: Table
    rows: Rows
    prior_only: bool = False
    population: Table | None = None
    whole: "Model | None" = None  # if this is one outcome of several

    @cached_property
    def centred(self) -> Rows:
        """The rows, re-expressed for parameters on the coordinates that the priors are on."""
        designs = {
            key: Design({term: term.centred(key, own, self.layout) for term, own in design.items()})
            for key, design in self.rows.designs.items()
        }
        return replace(self.rows, designs=designs, same_as=self.rows)

    @property
    def by_outcome(self) -> "tuple[Model, ...]":
        """Each outcome as a model to ask about. They share this one's layout and draws."""
        return self._margins if len(self.outcomes) > 1 else (self,)

    @property
    def by_namespace(self) -> "list[Model]":
        """As `by_outcome`, with only one of the outcomes that share their parameters."""
        return list({own.outcome.namespace: own for own in self.by_outcome}.values())

    @cached_property
    def _margins(self) -> "tuple[Model, ...]":
        return tuple(
            replace(
                self,
                joint=Margin((part,), self.joint, number),
                other_terms=tuple(
                    t for t in self.other_terms if any(map(part.outcome.namespace.owns, t.predictors))
                ),
                rows=self.rows.of(number, part.outcome),
                whole=self,
            )
            for number, part in enumerate(self.joint.parts)
        )

    def on(self, table: Table) -> "Model":
        """The same terms and priors on other rows: a fold, or another imputation."""
        return replace(self, table=table, rows=self.read(table))

    def observing(self, outcomes: Sequence[Observed]) -> "Model":
        """The same rows with other outcomes: simulated ones."""
        return replace(self, rows=replace(self.rows, outcomes=tuple(outcomes)))
