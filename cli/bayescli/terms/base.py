"""The shape that every term has."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from markupsafe import Markup

from bayescli.component import Component
from bayescli.dataset.table import Table
from bayescli.errors import Place
from bayescli.factored_matrix import FactoredMatrix
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.formula import Expansion
from bayescli.language.nodes import Call
from bayescli.language.stan import Code
from bayescli.language.values import Floats, Indices
from bayescli.parameters.blocks import Blocks, GaussianBlock, Layout, ParameterBlock
from bayescli.parameters.namespace import LONE_OUTCOME, Namespace
from bayescli.parameters.prior import PredictorScale
from bayescli.parameters.stated import StatedPriors
from bayescli.spec.tables import Contrast
from bayescli.stan.builder import RowData
from bayescli.terms.random_parts import CaseContext, RandomPart
from bayescli.terms.resolution import Resolution, RowInformation, Shortfall

if TYPE_CHECKING:
    from bayescli.dataset.matrices import Matrix
    from bayescli.terms.catalog.groups import Groups
    from bayescli.terms.fixed_effects import FixedEffect
    from bayescli.terms.grouping import Group
    from bayescli.terms.latent_values import LatentValues


@immutable(eq=False)
class Predictor:
    """A formula's right side. `key` is its name in Stan, and `prefix` goes before its parameters' names.

    `intercept_block` names the block that stands in for its intercept, as an ordinal family's thresholds do.
    `absorbed_by` lists the places in it that do, if not all. `patterns`, such as `cs({})[1]`, take the
    prefix's place in names: the first is shown, and each is a key of priors.
    """

    key: str
    prefix: str
    role: Literal["mean", "family", "nonlinear"]
    place: Place
    expansion: Expansion
    intercept_block: str | None = None
    namespace: Namespace = LONE_OUTCOME
    patterns: tuple[str, ...] = ()
    absorbed_by: tuple[int, ...] = ()
    has_residuals: bool = False  # whether its outcome's family does

    @property
    def parameter(self) -> str:
        """Its key as its own outcome knows it, such as mu or sigma."""
        return self.key.removesuffix(self.namespace.suffix)

    def qualified(self, name: str) -> str:
        return self.namespace.qualified(self._prefixed(name))

    def prior_keys(self, text: str) -> list[str]:
        """The ways to write a key for it. A bare one covers the outcome's predictors, in every category."""
        texts = [self._prefixed(text), *(pattern.format(text) for pattern in self.patterns)]
        texts += [text] * (self.role == "mean" or bool(self.patterns))
        return list(dict.fromkeys(key for each in texts for key in self.namespace.prior_keys(each)))

    def calls(self, functions: Sequence[str]) -> list[Call]:
        """Those that stand alone, outside any product."""
        alone = (product[0] for product in self.expansion.products if len(product) == 1)
        return [node for node in alone if isinstance(node, Call) and node.function in functions]

    def _prefixed(self, name: str) -> str:
        if self.patterns:
            return self.patterns[0].format(name)
        return f"{self.prefix}~{name}" if self.prefix else name


@immutable(eq=False)
class TermDesign:
    """A term's inputs on some rows. Its value is linear in `values`, for each `index` that a row looks up.

    `unknown` has the levels that the fit never saw, which are numbered after the known ones. If a row
    looks up several levels, `index` has a column for each, and `values` has an equal run of columns for each.
    Under a factor of many labels, the ordinary coefficients' `values` are a `FactoredMatrix`.
    """

    values: Floats
    index: Indices | None = None
    unknown: tuple["Group", ...] = ()

    def take(self, rows: Any) -> "TermDesign":
        return replace(self, values=self.values[rows], index=None if self.index is None else self.index[rows])

    def arrays(self) -> list[np.ndarray]:
        if isinstance(self.values, FactoredMatrix):
            return [*self.values.entries.T, *self.values.places.T]
        return [*self.values.T, *self.indices()]

    def indices(self) -> list[Indices]:
        return [] if self.index is None else list(np.atleast_2d(self.index.T))

    def lookups(self) -> list["TermDesign"]:
        """Designs that look up at most one level each, and whose values add up to this one's."""
        if self.index is None or self.index.ndim == 1:
            return [self]
        pairs = zip(np.hsplit(self.values, self.index.shape[1]), self.index.T, strict=True)
        return [replace(self, values=values, index=index) for values, index in pairs]


class Design(dict["Term", TermDesign]):
    """The inputs of all the terms of one predictor."""

    def take(self, rows: Any) -> "Design":
        return Design({term: design.take(rows) for term, design in self.items()})

    def arrays(self) -> list[np.ndarray]:
        """Everything that the predictor's value depends on, with an entry for each row."""
        return [array for design in self.values() for array in design.arrays()]

    def value(self, predictor: str, blocks: Blocks) -> Floats:
        """Shaped (draws, rows), with each row's draws together in memory."""
        first, *others = self
        total = first.value(predictor, self[first], blocks)
        for term in others:
            total += term.value(predictor, self[term], blocks)
        return total.T


@immutable(eq=False)
class Learning:
    """What a term learns from. `terms` are those that have been learned before it."""

    predictors: Sequence[Predictor]
    scope: ColumnScope
    contrasts: Mapping[str, Contrast]
    terms: list["Term"] = field(default_factory=list)
    matrices: Mapping[str, "Matrix"] = field(default_factory=dict)

    @property
    def next_gaussian_block(self) -> int:
        return 1 + sum(term.gaussian_block() is not None for term in self.terms)


@immutable(eq=False)
class PriorContext:
    """What a term's priors come from, by the predictors' keys. `layout` has the blocks declared so far."""

    stated: StatedPriors
    scales: dict[str, PredictorScale]
    designs: Mapping[str, Design]
    weights: Floats
    layout: Layout


@immutable(eq=False)
class Term(Component):
    """A summand of each of `predictors`. Its methods are given the key of one of them.

    `functions` are the calls that it stands for in a formula. Terms of a lower `stage` are learned first:
    the ordinary coefficients are at 1. `in_a_product` says what to write in place of a product with it.
    """

    functions: ClassVar[tuple[str, ...]] = ()
    stage: ClassVar[int] = 0
    is_noise: ClassVar[bool] = False  # a mean is averaged over it, and an outcome carries it on
    in_a_product: ClassVar[str] = "Add it to the formula with +."

    predictors: Mapping[str, Predictor]

    @classmethod
    def learn(cls, learning: Learning) -> Iterable["Term"]:
        """All the terms of its kind in the model."""
        raise NotImplementedError

    def blocks(self, context: PriorContext) -> Iterable[ParameterBlock]:
        return ()

    def design(self, predictor: str, scope: ColumnScope) -> TermDesign:
        raise NotImplementedError

    def on_cases(self, predictor: str, context: CaseContext) -> tuple[TermDesign, Sequence[RandomPart]]:
        """The design for what a draw settles in cases to be predicted, and the parts that stay random."""
        return self.design(predictor, context.scope), ()

    def centred(self, predictor: str, design: TermDesign, layout: Layout) -> TermDesign:
        """The design for parameters on the coordinates that their priors are on."""
        return design

    def value(self, predictor: str, design: TermDesign, blocks: Blocks) -> Floats:
        """It broadcasts to (rows, draws)."""
        raise NotImplementedError

    def stan(self, predictor: str, design: TermDesign, data: RowData) -> Iterable[Code]:
        """Its summands. The rows in `design` may have been rotated, so none need look like the data's."""
        raise NotImplementedError

    def text(self, predictor: str, estimate: Callable[[str], str] | None) -> list[str]:
        """Its summands in plain text. `estimate` gives the value of the parameter with some name."""
        raise NotImplementedError

    def mathml(self, predictor: str) -> list[Markup]:
        raise NotImplementedError

    def fixed_effects(self, predictor: str) -> Sequence["FixedEffect"]:
        """The columns that it adds to the predictor's ordinary coefficients."""
        return ()

    def offset(self, design: TermDesign) -> Floats | float:
        """Its value with every parameter at 0, which default priors allow for."""
        return 0.0

    def notes(self, table: Table, layout: Layout, noise: str | None) -> Iterable[str]:
        """What a reader should know of how it was understood. `noise` names the residual's scale."""
        return ()

    @property
    def resolution(self) -> Resolution:
        """How fine it is, if it approximates something. Such a term has the next four members too."""
        return ()

    @property
    def is_sized(self) -> bool:
        """False until a resolution has been chosen for it."""
        return True

    def at_resolution(self, resolution: Resolution, layout: Layout) -> tuple["Term", Layout]:
        """Also those of its blocks that change. Its priors and main parameters do not."""
        raise NotImplementedError

    def foreseen(self, rows: RowInformation, point: Blocks, layout: Layout) -> Resolution:
        """What it expects to need, from a rough fit at `point`."""
        raise NotImplementedError

    def shortfall(self, rows: RowInformation, draws: Blocks) -> Shortfall | None:
        """None if it is fine enough for these draws."""
        raise NotImplementedError

    def gaussian_block(self) -> GaussianBlock | None:
        """With one, the term's effects are sampled in coordinates that the tuner chooses."""
        return None

    def latent_values(self) -> Sequence["LatentValues"]:
        """The predictors that it reads whose true values are parameters."""
        return ()

    def new_levels(self) -> "Groups | None":
        """Itself, if new data can have levels that the fit has no effects for."""
        return None
