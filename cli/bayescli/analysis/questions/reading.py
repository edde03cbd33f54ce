"""A question's syntax tree, to the quantity that it stands for."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from bayescli.analysis.questions.context import QuestionContext
from bayescli.analysis.questions.functions import FUNCTIONS, ask_model
from bayescli.analysis.questions.operators import combine, some_rows
from bayescli.analysis.questions.quantity import Quantity, fixed, layout_of, with_depth
from bayescli.analysis.questions.reductions import reduce_rows
from bayescli.errors import UserError, nearest
from bayescli.language.evaluator import COMMON_FUNCTIONS
from bayescli.language.nodes import Binary, Call, Member, Name, Node, Parenthesised
from bayescli.language.statistics import STATISTICS
from bayescli.language.values import Floats, numbers

_FUNCTION_NAMES = (*FUNCTIONS, *STATISTICS)


@dataclass(frozen=True, eq=False)
class QuestionReader:
    """`root` is the whole question, and `earlier` has the questions before it."""

    root: Node
    context: QuestionContext
    earlier: Mapping[str, Quantity]

    @property
    def _parameters(self) -> Mapping[str, Floats]:
        return self.context.source.posterior.parameters

    def quantity(self, node: Node) -> Quantity:
        if isinstance(node, Parenthesised):
            return self.quantity(node.inner)
        return self._operand(node) or combine(node, self._operands(node), _FUNCTION_NAMES, self.context.draws)

    def _operands(self, node: Node) -> dict[Node, Quantity]:
        if operand := self._operand(node):
            return {node: operand}
        if isinstance(node, Call) and node.function not in COMMON_FUNCTIONS:
            return {}  # so that the function is what gets reported, and not its arguments
        return {part: operand for child in node.children for part, operand in self._operands(child).items()}

    def _operand(self, node: Node) -> Quantity | None:
        """None for what the common rules of expressions cover."""
        match node:
            case Name():
                return self._named(node)
            case Member():
                return self._column(node)
            case Node() if node.names() and node.text in self._parameters:
                return self._unquoted(node)
            case Binary(operator="["):
                return some_rows(node, self.quantity)
            case Call() if node.function in FUNCTIONS:
                return ask_model(node, self.context, self.quantity)
            case Call() if node.function in STATISTICS:
                return reduce_rows(node, self.quantity, self.context.draws)
        return None

    def _named(self, node: Name) -> Quantity | None:
        name = node.name
        if name in self.earlier and name in self._parameters:
            problem = f'"{name}" is both a parameter and an earlier question'
            raise UserError(node.place, problem, "Give the question another name.")
        if name in self.earlier:
            return self.earlier[name]
        if name in self._parameters:
            return self._parameter(name)
        if name == "pi":
            return None
        raise UserError(node.place, f'no parameter or earlier question "{name}"', self._advice(name))

    def _advice(self, name: str) -> str:
        if name in self.context.tables:
            return f"It is a table: write expected({name}), predicted({name}) or {name}$column."
        similar = [known for known in self._parameters if known.startswith(f"{name}[")]
        if similar:
            return f"Did you mean `{similar[0]}`, in backticks?"
        if any(known.startswith(f"{name}~") for known in self._parameters):
            return f'For its value in the rows of a table t, write parameter(t, "{name}").'
        if name in self.context.dataset.table:
            return f"For the column, name its table too, as in data${name}."
        return nearest(name, [*self.earlier, *self._parameters])

    def _unquoted(self, node: Node) -> Quantity:
        """`threshold[1]` can only be the parameter, but `I(age^2)` could be the square of another."""
        if all(name.name in self._parameters or name.name in self.earlier for name in node.names()):
            remedy = f"For the parameter, write `{node.text}` in backticks; else put its names in (brackets)."
            raise UserError(node.place, f"{node.text} is both a parameter and a formula of others", remedy)
        return self._parameter(node.text)

    def _parameter(self, name: str) -> Quantity:
        if self.context.is_rehearsal:
            return Quantity(lambda draws, rows: numbers([0.5]))
        values = self._parameters[name]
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
