"""`me(x, se)` and `mi(x)`: predictors whose true values are parameters in some rows.

Their ordinary columns hold stand-ins, so that they are centred and given priors as any others are. The term
here adds what the true values' deviations from the stand-ins do to a predictor.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from operator import mul

import numpy as np
from markupsafe import Markup

from bayescli.dataset.table import Table
from bayescli.errors import UserError, counted
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Call, Name, Node
from bayescli.language.stan import Code
from bayescli.language.values import Floats, Indices
from bayescli.mathml import Line
from bayescli.parameters.blocks import Blocks, Layout, ParameterBlock
from bayescli.stan.builder import RowData
from bayescli.stan.naming import tagged
from bayescli.terms.base import Learning, Predictor, PriorContext, Term, TermDesign
from bayescli.terms.catalog.coefficients import Coefficients
from bayescli.terms.encoding import Encoding, finite_numbers
from bayescli.terms.fixed_effects import FixedEffect
from bayescli.terms.latent_values import LatentValues, Measured, standard_errors
from bayescli.terms.random_parts import CaseContext, RandomPart

_MOST_IN_A_PRODUCT = 3


@immutable(eq=False)
class Uncertain(Encoding):
    """A gap holds `fill`. Cases may give the true values, in a column such as `me(x)`."""

    node: Call
    x: Node
    se: Node | None = None
    fill: float = np.nan

    @property
    def identity(self) -> str:
        return self.x.text

    @property
    def subject(self) -> Node:
        return self.x

    def matrix(self, scope: ColumnScope) -> Floats:
        if (true := f"{self.node.function}({self.x.text})") in scope.table:
            return finite_numbers(Name(self.node.place, true), scope)[:, None]
        if self.se is None:
            return np.where(np.isnan(x := scope.numbers(self.x)), self.fill, x)[:, None]
        return finite_numbers(self.x, scope)[:, None]

    def values(self, number: int, scope: ColumnScope) -> LatentValues:
        x, sources = self.matrix(scope)[:, 0], scope.table.source_rows
        if self.se is None:
            rows = np.flatnonzero(np.isnan(scope.numbers(self.x)))
            return LatentValues(f"mi_{number}", self.node, self.x, rows, sources[rows], x[rows], x.std())
        errors = standard_errors(self.se, scope)
        rows, spread = np.flatnonzero(errors), float(x.std() or errors.max() or 1)
        shared = f"me_{number}", self.node, self.x, rows, sources[rows], x[rows], spread
        return Measured(*shared, self.se, errors[rows], x[errors == 0])


def learn_measured(call: Call, scope: ColumnScope) -> Uncertain:
    bound = bind(call, "x se")
    return Uncertain(call, bound["x"], bound["se"])


def learn_missing(call: Call, scope: ColumnScope) -> Uncertain:
    if not isinstance(x := bind(call, "x")["x"], Name):
        remedy = "Make it a column under dataset.derive, and give that a formula with | mi()."
        raise UserError(x.place, "mi() takes the name of an outcome", remedy)
    seen = (values := scope.numbers(x))[~np.isnan(values)]
    return Uncertain(call, x, fill=float(seen.mean()) if len(seen) else np.nan)


@immutable(eq=False)
class LatentTerm(Term):
    """The product of some `variables`' deviations, times what multiplies it in one predictor.

    `rows` are the fitted rows where they all deviate. The design's index counts those from 1, and is 0 in the
    others. Its columns go with the coefficients `own` of `b`. `declared` are the variables that it brings in.
    """

    stage = 2

    variables: tuple[LatentValues, ...]
    declared: tuple[LatentValues, ...]
    effects: tuple[FixedEffect, ...]
    own: tuple[int, int]
    rows: Indices
    source_rows: Indices

    @classmethod
    def learn(cls, learning: Learning) -> Iterator["LatentTerm"]:
        coefficients, found = Coefficients.among(learning.terms), dict[str, LatentValues]()
        for predictor in learning.predictors:
            effects, places = coefficients.effects[predictor.key], coefficients.places[predictor.key]
            _refuse_misplaced(predictor, effects)
            subsets, new = dict[tuple[str, ...], None](), dict[str, LatentValues]()
            for factors in map(_uncertain, effects):
                for factor in factors:
                    if (name := factor.identity) not in found:
                        found[name] = new[name] = factor.values(len(found) + 1, learning.scope)
                    _refuse_another_meaning(factor, found[name])
                names = sorted(factor.identity for factor in factors)
                subsets |= dict.fromkeys(c for n in range(len(names)) for c in combinations(names, n + 1))
            for subset in subsets:
                variables = tuple(found[name] for name in subset)
                declared = tuple(new.pop(name) for name in subset if name in new)
                rows = reduce(np.intersect1d, (each.rows for each in variables))
                own, sources = (places.start, places.stop), learning.scope.table.source_rows[rows]
                yield cls({predictor.key: predictor}, variables, declared, effects, own, rows, sources)

    def latent_values(self) -> Sequence[LatentValues]:
        return self.variables

    def blocks(self, context: PriorContext) -> Iterator[ParameterBlock]:
        return (block for each in self.declared for block in each.blocks(context.stated))

    def design(self, predictor: str, scope: ColumnScope) -> TermDesign:
        wanted, columns = {each.x.text for each in self.variables}, []
        for effect in self.effects:
            left_out = [factor for factor in _uncertain(effect) if factor.identity in wanted]
            rest = FixedEffect(tuple(factor for factor in effect.factors if factor not in left_out))
            zeros = np.zeros((len(scope.table), len(effect.names())))
            columns.append(rest.matrix(scope) if len(left_out) == len(wanted) else zeros)
        index = self._index(scope.table.source_rows)
        return TermDesign(np.hstack(columns) * (index > 0)[:, None], index)

    def on_cases(self, predictor: str, context: CaseContext) -> tuple[TermDesign, Sequence[RandomPart]]:
        """Nothing: prediction puts the true values in the ordinary columns."""
        count = len(context.scope.table)
        return TermDesign(np.zeros((count, 0)), np.zeros(count, dtype=np.intp)), ()

    def centred(self, predictor: str, design: TermDesign, layout: Layout) -> TermDesign:
        to_original, own = layout["b"].to_original, slice(*self.own)
        return (
            design if to_original is None else replace(design, values=design.values @ to_original[own, own])
        )

    def slope(self, design: TermDesign, blocks: Blocks) -> Floats:
        """What multiplies the deviations, shaped (rows, draws)."""
        return design.values @ blocks["b"][self.own[0] : self.own[0] + design.values.shape[1]]

    def value(self, predictor: str, design: TermDesign, blocks: Blocks) -> Floats:
        if not np.any(design.index):
            return np.zeros((1, 1))
        rows = self.rows[np.maximum(np.asarray(design.index) - 1, 0)]
        deviations = (each.deviations(blocks, np.searchsorted(each.rows, rows)) for each in self.variables)
        return reduce(mul, deviations, self.slope(design, blocks))

    def stan_names(self) -> dict[str, str]:
        return {k: v for x in self.declared for k, v in tagged({x.key: x.function}, x.x.text).items()}

    def stan_slope(self, design: TermDesign, data: RowData) -> Code | None:
        if not (used := np.flatnonzero(design.values.any(axis=0))).size:
            return None
        label, places = ":".join(each.name for each in self.variables), (self.own[0] + used).tolist()
        name = f"Z_{'_'.join(each.key for each in self.variables)}"
        if len(used) == 1:
            return data.times(data.coefficients(places, scalar=True), name, design.values[:, used[0]], label)
        return data.numbers(name, design.values[:, used], label) * data.coefficients(places)

    def stan(self, predictor: str, design: TermDesign, data: RowData) -> Iterator[Code]:
        if not np.any(design.index) or (total := self.stan_slope(design, data)) is None:
            return
        rows = self.rows[np.maximum(np.asarray(design.index) - 1, 0)]
        for each in self.variables:
            places, deviations = np.searchsorted(each.rows, rows), f"({each.key} - stand_in_{each.key})"
            total *= (
                Code(deviations, per_row=True)
                if np.array_equal(places, np.arange(len(each.rows)))
                else data.gathered(deviations, f"place_{each.key}", places, each.name)
            )
        yield total

    def text(self, predictor: str, estimate: Callable[[str], str] | None) -> list[str]:
        """It is shown with its coefficients."""
        return []

    def mathml(self, predictor: str) -> list[Markup]:
        return []

    def equations(self) -> list[Line]:
        return [line for each in self.declared for line in each.equations()]

    def notes(self, table: Table, layout: Layout, noise: str | None) -> Iterator[str]:
        for each in (each for each in self.declared if len(each.rows)):
            yield (
                f"{each.name} is a parameter in {counted(len(each.rows), 'row')}. Fitted values and scores "
                "average over it, without the help of the row's own outcome."
            )

    def _index(self, source_rows: Indices) -> Indices:
        index, found = np.zeros(len(source_rows), dtype=np.intp), self.source_rows
        if len(found) and self.rows[-1] < len(index) and np.array_equal(source_rows[self.rows], found):
            index[self.rows] = np.arange(len(found)) + 1
        elif (known := np.isin(source_rows, found)).any():
            order = np.argsort(found)
            index[known] = order[np.searchsorted(found, source_rows[known], sorter=order)] + 1
        return index


def _uncertain(effect: FixedEffect) -> list[Uncertain]:
    return [factor for factor in effect.factors if isinstance(factor, Uncertain)]


def _refuse_misplaced(predictor: Predictor, effects: Sequence[FixedEffect]) -> None:
    """Anywhere else, the stand-ins would pass for the true values."""
    for bar in predictor.expansion.bars:
        for node in bar.varying.variables():
            if isinstance(node, Call) and node.function in ENCODINGS:
                problem = f"{node.function}() cannot vary by group"
                raise UserError(node.place, problem, "Use it outside the group term.")
    for effect in effects:
        if (factors := _uncertain(effect)) and not effect.steady:
            problem = f"{factors[0].node.function}() cannot interact with mo()"
            raise UserError(factors[0].node.place, problem, "Write factor() in place of mo().")
        if len(factors) > min(_MOST_IN_A_PRODUCT, len({factor.identity for factor in factors})):
            problem = f"a product can hold up to {_MOST_IN_A_PRODUCT} different me() and mi() terms"
            raise UserError(factors[-1].node.place, problem, "Take one out.")


def _refuse_another_meaning(factor: Uncertain, first: LatentValues) -> None:
    errors = [node.text for node in (factor.se, first.se if isinstance(first, Measured) else None) if node]
    if factor.node.function != first.function or len(set(errors)) > 1:
        problem = (
            f"{factor.x.text} has one true value, but is in both {first.call.text} and {factor.node.text}"
        )
        raise UserError(factor.node.place, problem, "Write it the same way everywhere.")


ENCODINGS, TERM = {"me": learn_measured, "mi": learn_missing}, LatentTerm
