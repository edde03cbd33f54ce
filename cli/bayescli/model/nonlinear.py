"""A first formula that is an ordinary expression of columns and of other predictors."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial, reduce
from operator import mul, truediv

from bayescli.errors import UserError, nearest
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.columns import ColumnScope
from bayescli.language.elementwise import FUNCTIONS
from bayescli.language.evaluator import constant, evaluate_numbers
from bayescli.language.nodes import Binary, Call, Constant, Name, Node, Parenthesised, Sum, Unary
from bayescli.language.stan import Code, apply, code
from bayescli.language.values import Floats, Value, numbers
from bayescli.stan.builder import RowData
from bayescli.stan.fragment import Fragment
from bayescli.terms.encoding import finite_numbers

_ALWAYS_FINITE = {"I", "ifelse", "abs", "pmin", "pmax", "sin", "cos", "tanh", "inv_logit", "pnorm"}


@immutable(eq=False)
class Nonlinear:
    """`keys` gives the predictor that each name stands for."""

    node: Node
    keys: Mapping[str, str]

    @cached_property
    def covariates(self) -> dict[str, Node]:
        """The largest pieces that read the data and no parameter, by their text. Stan gets them as data."""
        found, waiting = {}, [self.node]
        while waiting:
            node = waiting.pop()
            if any(name.name in self.keys for name in node.names()):
                waiting.extend(reversed(node.children))
            elif node.names():
                found[node.text] = node
        return found

    @property
    def compares_unknowns(self) -> bool:
        tests = (node for node in self.node.walk() if isinstance(node, Binary) and node.operator[0] in "<>")
        return any(name.name in self.keys for test in tests for name in test.names())

    def design(self, scope: ColumnScope) -> dict[str, Floats]:
        return {text: finite_numbers(node, scope) for text, node in self.covariates.items()}

    def value(self, covariates: Mapping[str, Floats], linear: Mapping[str, Floats]) -> Floats:
        parameters = {name: linear[key] for name, key in self.keys.items()}
        return evaluate_numbers(self.node, _Inputs(covariates, parameters))

    def stan(
        self, key: str, covariates: Mapping[str, Floats], linear: Mapping[str, Code], data: RowData
    ) -> tuple[Fragment, Code]:
        leaves = {
            text: data.numbers(f"x_{n}", covariates[text], text) for n, text in enumerate(self.covariates, 1)
        }
        leaves |= {name: linear[own] for name, own in self.keys.items()}
        # Stan's `?:` takes one number at a time, and is slow. It serves only to skip what may be undefined.
        by_row = any(
            _is_choice(node) and not _always_finite(node, leaves) for node in _pieces(self.node, leaves)
        )
        value = _Printer({t: leaf.at("n") for t, leaf in leaves.items()} if by_row else leaves, by_row).print(
            self.node
        )
        return data.predictor(key, value, by_row=by_row)


@immutable
class _Inputs:
    covariates: Mapping[str, Floats]
    parameters: Mapping[str, Floats]

    def resolve(self, node: Node) -> Value | None:
        if isinstance(node, Name) and node.name in self.parameters:
            return numbers(self.parameters[node.name])
        return numbers(self.covariates[node.text]) if node.text in self.covariates else None

    def function_names(self) -> list[str]:
        return []


def _pieces(node: Node, leaves: Mapping[str, Code]) -> Iterator[Node]:
    """The operations that Stan carries out on parameters."""
    if node.text not in leaves and node.names():
        yield node
        for child in node.children:
            yield from _pieces(child, leaves)


def _is_choice(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "ifelse"


def _always_finite(whole: Node, leaves: Mapping[str, Code]) -> bool:
    for node in _pieces(whole, leaves):
        match node:
            case Binary(operator="^", right=Constant(value=2 | 3)) | Binary(operator="/", right=Constant()):
                continue
            case Binary(operator="^" | "/"):
                return False
            case Call() if node.function not in _ALWAYS_FINITE:
                return False
    return True


@immutable
class _Printer:
    leaves: Mapping[str, Code]
    by_row: bool

    def print(self, node: Node) -> Code:
        if node.text in self.leaves:
            return self.leaves[node.text]
        if not node.names():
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
                return 1 - self.print(node.operand)
            case Unary():
                return -self.print(node.operand) if node.operator == "-" else self.print(node.operand)
            case Binary():
                return self._operation(node)
            case Call():
                return self._call(node)
        raise _not_smooth(node)

    def _operation(self, node: Binary) -> Code:
        if node.operator not in _OPERATIONS:
            raise _not_smooth(node)
        return _OPERATIONS[node.operator](self.print(node.left), self.print(node.right))

    def _call(self, call: Call) -> Code:
        if call.function == "I":
            return self.print(bind(call, "x")["x"])
        if call.function == "ifelse":
            bound = bind(call, "test yes no")
            test, yes, no = (self.print(bound[name]) for name in ("test", "yes", "no"))
            if not self.by_row:
                return test * yes + (1 - test) * no
            return Code(f"({test} != 0 ? {yes}{'.0' * yes.text.lstrip('-').isdigit()} : {no})")
        smooth = {name: function for name, function in FUNCTIONS.items() if function.stan}
        if call.function not in smooth:
            problem = f"{call.function}() cannot be applied to a parameter"
            raise UserError(call.place, problem, nearest(call.function, [*smooth, "ifelse"]))
        function = smooth[call.function]
        bound = bind(call, function.parameters)
        return apply(str(function.stan), *(self.print(bound[name]) for name in function.parameters.split()))


def _above(left: Code, right: Code) -> Code:
    """1 or 0. Unlike Stan's comparisons, this takes vectors."""
    return apply("ceil", apply("fmin", apply("fmax", left - right, 0), 1))


_OPERATIONS: dict[str, Callable[[Code, Code], Code]] = {
    "*": mul,
    "/": truediv,
    "^": partial(apply, "pow"),
    "&": mul,
    "|": partial(apply, "fmax"),
    ">": _above,
    "<": lambda left, right: _above(right, left),
    ">=": lambda left, right: 1 - _above(right, left),
    "<=": lambda left, right: 1 - _above(left, right),
}


def _not_smooth(node: Node) -> UserError:
    return UserError(node.place, f"{node.text} cannot be applied to a parameter", "Use it on columns only.")
