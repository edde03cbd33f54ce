"""Fixed effects as products of encoded variables, coded as R's model.matrix codes them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import cast

import numpy as np
import scipy

from bayescli import limits
from bayescli.errors import Place, UserError
from bayescli.factored_matrix import FactoredMatrix, refuse_large_design
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.degrees import Degrees
from bayescli.language.formula import Product
from bayescli.language.nodes import Call, Node
from bayescli.language.values import Floats
from bayescli.spec.tables import Contrast
from bayescli.terms.catalog import encodings, term_classes
from bayescli.terms.catalog.labels import Categorical
from bayescli.terms.encoding import Encoding, levels_of, present

# Below so many numbers, or with less of a saving than this, the full matrix is quicker.
LARGE_DESIGN, HUGE_DESIGN, _SAVING = 200_000, 20_000_000, 5
# Looking up a few labels is slower than multiplying their columns, so it pays only where memory counts.
_MANY_LABELS, _SOME_LABELS = 40, 6


@immutable(eq=False)
class FixedEffect:
    """With no factors, the intercept. The first factor's columns vary fastest."""

    factors: tuple[Encoding, ...] = ()
    empty_cells: tuple[str, ...] = ()  # the combinations of its labels that no row has

    @property
    def name(self) -> str:
        return ":".join(factor.node.text for factor in self.factors) or "Intercept"

    @property
    def steady(self) -> bool:
        return all(factor.steady for factor in self.factors)

    def names(self) -> list[str]:
        combinations = product(*(factor.names() for factor in reversed(self.factors)))
        return [":".join(reversed(names)) or "Intercept" for names in combinations]

    def degrees(self) -> list[Degrees]:
        return [sum(each, Counter()) for each in product(*(f.degrees() for f in reversed(self.factors)))]

    def matrix(self, scope: ColumnScope, without: Encoding | None = None) -> Floats:
        columns = np.ones((len(scope.table), 1))
        for factor in self.factors:
            if factor is not without:
                crossed = factor.matrix(scope)[:, :, None] * columns[:, None, :]
                columns = crossed.reshape(len(crossed), crossed.shape[1] * crossed.shape[2])
        return columns

    def held(self, fewest: int) -> int:
        """How many entries a row has in `factored`."""
        return math.prod(len(factor.names()) for factor in self.factors if factor.lookup(fewest) is None)

    def factored(self, scope: ColumnScope, fewest: int) -> FactoredMatrix:
        """Factors with at least `fewest` labels are looked up."""
        entries = FixedEffect(tuple(f for f in self.factors if f.lookup(fewest) is None)).matrix(scope)
        places, mix = np.zeros((len(entries), 1), np.intp), scipy.sparse.eye_array(1)
        for factor in self.factors:
            if (own := factor.lookup(fewest)) is None:
                own = scipy.sparse.eye_array(width := len(factor.names()))
                positions = np.arange(width)[None]
            else:
                positions = factor.positions(scope)[:, None]
            places = (positions[:, :, None] * mix.shape[0] + places[:, None, :]).reshape(len(entries), -1)
            mix = scipy.sparse.kron(own, mix, format="csr")
        return FactoredMatrix(entries, places, mix)


def design_of(terms: Sequence[FixedEffect], scope: ColumnScope, place: Place) -> Floats:
    """As `matrix_of`, but factored where that saves much."""
    rows, width = len(scope.table), sum(len(term.names()) for term in terms)
    tries = (LARGE_DESIGN, _MANY_LABELS, _SAVING), (HUGE_DESIGN, _SOME_LABELS, _SAVING)
    for size, fewest, saving in (*tries, (limits.DESIGN_NUMBERS + 1, _SOME_LABELS, 1)):
        if rows * width >= size and (held := sum(term.held(fewest) for term in terms)) * saving <= width:
            refuse_large_design(rows, held, place)
            return cast(Floats, FactoredMatrix.side_by_side([term.factored(scope, fewest) for term in terms]))
    refuse_large_design(rows, width, place)
    return matrix_of(terms, scope)


def matrix_of(terms: Sequence[FixedEffect], scope: ColumnScope) -> Floats:
    matrix = np.empty((len(scope.table), sum(len(term.names()) for term in terms)), order="F")
    filled = 0
    for term in terms:
        columns = term.matrix(scope)
        matrix[:, filled : filled + columns.shape[1]] = columns
        filled += columns.shape[1]
    return matrix


def learn_fixed_effects(
    products: Sequence[Product], intercept: bool, scope: ColumnScope, contrasts: Mapping[str, Contrast]
) -> list[FixedEffect]:
    """A label gets contrasts if an earlier term covers the rest of its product; else all its indicators."""
    terms, earlier, has_constant, width = [FixedEffect()] * intercept, [set[str]()], intercept, 0
    for nodes in products:
        texts, factors = {node.text for node in nodes}, []
        for node in nodes:
            factor = _learn_variable(node, scope, contrasts)
            if factor.labelled:
                covered = any(texts - {node.text} <= term for term in earlier)
                if not (covered and has_constant):
                    factor = factor.with_every_level()
                has_constant |= covered
            factors.append(factor)
        if len(changing := [factor.written for factor in factors if not factor.steady]) > 1:
            problem = f"two {changing[0]} terms cannot interact"
            raise UserError(nodes[-1].place, problem, "Make one of them a factor.")
        width += math.prod(len(factor.names()) for factor in factors)
        if width > limits.MODEL_COLUMNS:
            problem = (
                f"with this term there are {width:,} model columns; the limit is {limits.MODEL_COLUMNS:,}"
            )
            raise UserError(
                nodes[-1].place, problem, "A column with many labels belongs in a group term: (1 | g)."
            )
        terms.append(FixedEffect(tuple(factors), _empty_cells(factors, scope)))
        earlier.append(texts)
    return terms


def _empty_cells(factors: Sequence[Encoding], scope: ColumnScope) -> tuple[str, ...]:
    if not (labelled := [factor for factor in factors if factor.labelled]):
        return ()
    if math.prod(shape := [len(factor.levels) for factor in labelled]) > limits.MODEL_COLUMNS:
        return ()
    filled = np.zeros(shape, dtype=bool)
    filled[tuple(factor.positions(scope) for factor in labelled)] = True
    return tuple(
        ":".join(f"{f.node.text}[{f.levels[n]}]" for f, n in zip(labelled, cell, strict=True))
        for cell in np.argwhere(~filled)
    )


def _learn_variable(node: Node, scope: ColumnScope, contrasts: Mapping[str, Contrast]) -> Encoding:
    if isinstance(node, Call) and node.function in encodings():
        return encodings()[node.function](node, scope)
    for kind in term_classes():
        if isinstance(node, Call) and node.function in kind.functions:
            raise UserError(node.place, f"{node.function}() must be a term of its own", kind.in_a_product)
    value = present(node, scope)
    is_factor_call = isinstance(node, Call) and node.function in ("factor", "as.factor")
    contrast = contrasts.get(node.children[0].text if is_factor_call else node.text)
    if value.is_categorical or contrast:
        return Categorical(node, contrast or "treatment", levels=levels_of(value, node))
    return Encoding(node)
