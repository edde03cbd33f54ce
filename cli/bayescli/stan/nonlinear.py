"""A nonlinear formula printed as Stan."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

from bayescli.errors import UserError, nearest
from bayescli.language.arguments import bind
from bayescli.language.elementwise import COMPARISONS, FUNCTIONS, OPERATORS
from bayescli.language.evaluator import constant
from bayescli.language.nodes import Binary, Call, Name, Node, Parenthesised, Sum, Unary
from bayescli.language.stan import Code, apply, code
from bayescli.language.values import Floats
from bayescli.model.nonlinear import Nonlinear
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.predictors import RowData, variable_name

_LOGICAL = {"&": "&&", "|": "||", "||": "||"} | {operator: operator for operator in COMPARISONS}


def nonlinear_predictor(
    formula: Nonlinear, covariates: Mapping[str, Floats], linear: Mapping[str, Code], data: RowData
) -> tuple[Fragment, Code]:
    leaves = {
        text: data.numbers(f"x_{n}", values, text) for n, (text, values) in enumerate(covariates.items(), 1)
    }
    leaves |= {name: linear[key] for name, key in formula.keys.items()}
    # Stan's comparisons and conditions take one number at a time.
    by_row = _branches(formula.node, leaves)
    value = _Printer({text: leaf.at("n") for text, leaf in leaves.items()} if by_row else leaves).print(
        formula.node
    )
    variable = Code(variable_name("mu"), by_row or value.per_row)
    return render("predictor", {}, variable=variable, value=value, label="", by_row=by_row), variable


def _branches(node: Node, leaves: Mapping[str, Code]) -> bool:
    if node.text in leaves or not node.names():
        return False
    is_test = isinstance(node, Binary | Unary) and node.operator in (*_LOGICAL, "!")
    is_choice = isinstance(node, Call) and node.function == "ifelse"
    return is_test or is_choice or any(_branches(child, leaves) for child in node.children)


@dataclass(frozen=True)
class _Printer:
    leaves: Mapping[str, Code]

    def print(self, node: Node) -> Code:
        if node.text in self.leaves:
            return self.leaves[node.text]
        if not any(isinstance(each, Name) for each in node.walk()):
            return code(constant(node))
        match node:
            case Parenthesised():
                return self.print(node.inner)
            case Sum():
                first, *rest = ((sign, self.print(part)) for sign, part in node.parts)
                start = first[1] if first[0] == "+" else -first[1]
                return reduce(
                    lambda total, part: total + part[1] if part[0] == "+" else total - part[1], rest, start
                )
            case Unary(operator="!"):
                return _indicator(f"{self.print(node.operand)} == 0")
            case Unary():
                return -self.print(node.operand) if node.operator == "-" else self.print(node.operand)
            case Binary():
                return self._operation(node)
            case Call():
                return self._call(node)
        raise _not_smooth(node)

    def _operation(self, node: Binary) -> Code:
        if node.operator not in _LOGICAL and not (
            node.operator in OPERATORS and OPERATORS[node.operator].stan
        ):
            raise _not_smooth(node)
        left, right = self.print(node.left), self.print(node.right)
        if node.operator in COMPARISONS:
            return _indicator(f"{left} {node.operator} {right}")
        if node.operator in _LOGICAL:
            return _indicator(f"{left} != 0 {_LOGICAL[node.operator]} {right} != 0")
        return (
            apply("pow", left, right)
            if node.operator == "^"
            else left * right
            if node.operator == "*"
            else left / right
        )

    def _call(self, call: Call) -> Code:
        if call.function == "I":
            return self.print(bind(call, "x")["x"])
        if call.function == "ifelse":
            bound = bind(call, "test yes no")
            test, yes, no = (self.print(bound[name]) for name in ("test", "yes", "no"))
            return Code(f"({test} != 0 ? {yes}{'.0' * yes.text.lstrip('-').isdigit()} : {no})")
        smooth = {name: function for name, function in FUNCTIONS.items() if function.stan}
        if call.function not in smooth:
            problem = f"{call.function}() cannot be applied to a parameter"
            raise UserError(call.place, problem, nearest(call.function, [*smooth, "ifelse"]))
        function = smooth[call.function]
        bound = bind(call, function.parameters)
        return apply(str(function.stan), *(self.print(bound[name]) for name in function.parameters.split()))


def _indicator(test: str) -> Code:
    return Code(f"({test} ? 1.0 : 0.0)")


def _not_smooth(node: Node) -> UserError:
    return UserError(node.place, f"{node.text} cannot be applied to a parameter", "Use it on columns only.")
