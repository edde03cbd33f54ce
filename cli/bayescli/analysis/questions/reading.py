"""A question's syntax tree, to the quantity that it stands for."""

from collections.abc import Mapping
from dataclasses import field, replace
from functools import cached_property

from bayescli.analysis.questions.bands import BANDS, banded
from bayescli.analysis.questions.context import QuestionContext, is_written_out
from bayescli.analysis.questions.contrasts import against_the_best, contrast
from bayescli.analysis.questions.functions import FUNCTIONS, ask_model
from bayescli.analysis.questions.means import means
from bayescli.analysis.questions.names import advice_on, constants_of, refuse_term
from bayescli.analysis.questions.operators import combine, some_rows, stacked
from bayescli.analysis.questions.quantity import Quantity, RowLayout, fixed, layout_of, with_depth
from bayescli.analysis.questions.reductions import reduce_rows
from bayescli.analysis.questions.variance_shares import icc
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.evaluator import COMMON_FUNCTIONS
from bayescli.language.nodes import Binary, Call, Member, Name, Node, Parenthesised
from bayescli.language.statistics import STATISTICS
from bayescli.language.values import Floats, numbers

BAYES_FACTOR = "bayes_factor"
_OF_ROWS = {"contrast": contrast, "best": against_the_best, "loss": against_the_best}
_FUNCTION_NAMES = (*FUNCTIONS, "means", *_OF_ROWS, "icc", BAYES_FACTOR, "c", *STATISTICS, "cut", "factor")


def not_a_distribution(node: Node) -> UserError:
    problem = "a Bayes factor is one number with no draws, so it cannot be part of an expression"
    return UserError(node.place, problem, "Make bayes_factor(...) the whole of a question.")


@immutable(eq=False)
class QuestionReader:
    """`root` is the whole question. `earlier` has the questions before it, with None for a Bayes factor.

    `rows` are those of the value whose rows are being picked or grouped: their columns go by bare names.
    """

    root: Node
    context: QuestionContext
    earlier: Mapping[str, Quantity | None]
    rows: RowLayout = field(default_factory=RowLayout)

    @property
    def _parameters(self) -> Mapping[str, Floats]:
        return self.context.source.posterior.parameters

    def within(self, rows: RowLayout) -> "QuestionReader":
        return replace(self, rows=rows)

    def __call__(self, node: Node) -> Quantity:
        if isinstance(node, Parenthesised):
            return self(node.inner)
        return self._operand(node) or combine(node, self._operands(node), _FUNCTION_NAMES, self.context.draws)

    def _operands(self, node: Node) -> dict[Node, Quantity]:
        if operand := self._operand(node):
            return {node: operand}
        if isinstance(node, Call) and node.function not in COMMON_FUNCTIONS:
            refuse_term(node, self._parameters)
            return {}  # so that the function is what gets reported, and not its arguments
        parts = node.children
        if isinstance(node, Binary) and node.operator in ("%in%", "==", "!="):
            # A list beside == would pair by position, where %in% is nearly always meant.
            parts = tuple(part for part in parts if not is_written_out(part))
        return {part: operand for child in parts for part, operand in self._operands(child).items()}

    def _operand(self, node: Node) -> Quantity | None:
        """None for what the common rules of expressions cover."""
        draws = self.context.draws
        match node:
            case Name():
                return self._named(node)
            case Member():
                return self._column(node)
            case Node() if node.names() and node.text in self.rows.columns:
                return fixed(self.rows.columns[node.text], self.rows)
            case Node() if node.names() and node.text in self._parameters and not self._reads_rows(node):
                return self._unquoted(node)
            case Binary(operator="~"):
                remedy = "Put a parameter's whole name in backticks, as in `sigma~Intercept` > 0."
                raise UserError(node.place, '"~" has no meaning here', remedy)
            case Binary(operator="["):
                return some_rows(node, self)
            case Call() if node.function in FUNCTIONS:
                return ask_model(node, self.context, self)
            case Call() if node.function in STATISTICS:
                return reduce_rows(node, self, draws)
            case Call() if node.function in _OF_ROWS:
                return _OF_ROWS[node.function](node, self, draws)
            case Call() if node.function in BANDS:
                return banded(node, self)
            case Call(function="means"):
                return means(node, self.context, self)
            case Call(function="icc"):
                return icc(node, self.context)
            case Call(function="c"):
                return stacked(node, self)
            case Call() if node.function == BAYES_FACTOR:
                raise not_a_distribution(node)
        return None

    def _reads_rows(self, node: Node) -> bool:
        return all(name.name in self.rows.columns for name in node.names())

    def _named(self, node: Name) -> Quantity | None:
        name, context = node.name, self.context
        if name in self.rows.columns and not ((before := self.earlier.get(name)) and before.is_fixed):
            return fixed(self.rows.columns[name], self.rows)
        if name in self.earlier and name in self._parameters:
            problem = f'"{name}" is both a parameter and an earlier question'
            raise UserError(node.place, problem, "Give the question another name.")
        if name in self.earlier:
            if (quantity := self.earlier[name]) is None:
                raise not_a_distribution(node)
            return quantity
        if name in self._parameters:
            return self._drawn(self._parameters[name])
        if name == "pi":
            return None
        if name in (constants := constants_of(context.source)):
            return self._drawn(constants[name])
        if self.rows.columns:
            remedy = advice_on(name, context, self.earlier, self.rows)
            raise UserError(node.place, f'these rows have no label "{name}"', remedy)
        problem = f'no parameter or earlier question "{name}"'
        raise UserError(node.place, problem, advice_on(name, context, self.earlier, self.rows))

    def _unquoted(self, node: Node) -> Quantity:
        """`threshold[1]` can only be the parameter, but `I(age^2)` could be the square of another."""
        if all(name.name in self._parameters or name.name in self.earlier for name in node.names()):
            remedy = f"For the parameter, write `{node.text}` in backticks; else put its names in (brackets)."
            raise UserError(node.place, f"{node.text} is both a parameter and a formula of others", remedy)
        return self._drawn(self._parameters[node.text])

    def _drawn(self, values: Floats) -> Quantity:
        if self.context.is_rehearsal:
            return Quantity(lambda draws, rows: numbers([0.5]))
        return Quantity(lambda draws, rows: numbers(with_depth(values[draws, None])))

    def _column(self, node: Member) -> Quantity:
        cases = self.context.tables[self.context.table_named(node.table)]
        column = cases.table.column(node.column.name, node.column.place)
        if column.missing.any() and not self._tests_for_missing:
            problem = f"{node.text} is missing in {cases.table.name_rows(column.missing)}"
            raise UserError(node.place, problem, "Filter those rows out of the table, or test with is.na().")
        return fixed(column, layout_of(cases))

    @cached_property
    def _tests_for_missing(self) -> bool:
        return any(isinstance(node, Call) and node.function == "is.na" for node in self.root.walk())
