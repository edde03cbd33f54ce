"""`offset(x)`: a term whose coefficient is 1."""

from collections.abc import Callable, Iterator

import numpy as np
from markupsafe import Markup

from bayescli import mathml
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Node
from bayescli.language.stan import Code
from bayescli.language.values import Floats
from bayescli.parameters.blocks import Blocks
from bayescli.stan.builder import RowData
from bayescli.terms.base import Learning, Term, TermDesign
from bayescli.terms.encoding import finite_numbers


@immutable(eq=False)
class Offset(Term):
    stage = 2

    nodes: tuple[Node, ...]

    @classmethod
    def learn(cls, learning: Learning) -> list["Offset"]:
        return [cls({p.key: p}, p.expansion.offsets) for p in learning.predictors if p.expansion.offsets]

    def design(self, predictor: str, scope: ColumnScope) -> TermDesign:
        return TermDesign(np.sum([finite_numbers(node, scope) for node in self.nodes], axis=0)[:, None])

    def value(self, predictor: str, design: TermDesign, blocks: Blocks) -> Floats:
        return design.values

    def offset(self, design: TermDesign) -> Floats:
        return design.values[:, 0]

    def stan(self, predictor: str, design: TermDesign, data: RowData) -> Iterator[Code]:
        yield data.numbers(f"offset_{predictor}", design.values[:, 0], "the offset")

    def text(self, predictor: str, estimate: Callable[[str], str] | None) -> list[str]:
        return [f"offset({node.text})" for node in self.nodes]

    def mathml(self, predictor: str) -> list[Markup]:
        return [mathml.of_row(mathml.words(node.text)) for node in self.nodes]


TERM = Offset
