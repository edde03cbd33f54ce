"""The value of an answer that means no difference, followed through the arithmetic of its question."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from bayescli.language.nodes import Binary, Call, Constant, Name, Node, Parenthesised, Sum, Unary
from bayescli.language.parser import parse
from bayescli.outputs.plots.wording import is_true
from bayescli.spec.records import QuestionSpec


class _NoComparisonError(Exception):
    pass


def no_difference(
    question: QuestionSpec, questions: Sequence[QuestionSpec], effects: Collection[str]
) -> float | None:
    """Of a contrast that is scaled or shifted, one answer over its like, or the exponential of an effect."""
    earlier = {each.name.text: parse(each.ask) for each in questions if each.name.text != question.name.text}
    with suppress(_NoComparisonError, ArithmeticError, ValueError):
        value, compares = _at_null(parse(question.ask), earlier, effects, in_exponent=False)
        return value + 0.0 if compares else None
    return None


def _at_null(
    node: Node, earlier: Mapping[str, Node], effects: Collection[str], in_exponent: bool
) -> tuple[float, bool]:
    """Its value if nothing differs, and whether it compares anything."""

    def of(part: Node) -> tuple[float, bool]:
        return _at_null(part, earlier, effects, in_exponent)

    match node:
        case Parenthesised():
            return of(node.inner)
        case Constant(value=int() | float() as number):
            return float(number), False
        case Name() if node.name in earlier:
            others = {name: own for name, own in earlier.items() if name != node.name}
            return _at_null(earlier[node.name], others, effects, in_exponent)
        case Name() if in_exponent and node.name in effects:
            return 0, True
        case Call(function="contrast"):
            return float(is_true(dict(node.named).get("ratio"))), True
        case Call(function="c") if len(found := set(map(of, node.children))) == 1:
            return found.pop()
        case Call(function="exp" | "log", positional=(inner,), named=()):
            value, compares = _at_null(inner, earlier, effects, node.function == "exp")
            return (math.exp if node.function == "exp" else math.log)(value), compares
        case Unary(operator="-"):
            value, compares = of(node.children[0])
            return -value, compares
        case Sum():
            parts = [(-1 if sign == "-" else 1, *of(part)) for sign, part in node.parts]
            return sum(sign * value for sign, value, _ in parts), any(each[2] for each in parts)
        case Binary(operator="/") if _are_alike(node.left, node.right):
            return 1, True
        case Binary(operator="*" | "/"):
            (left, one), (right, other) = of(node.left), of(node.right)
            return left * right if node.operator == "*" else left / right, one or other
    raise _NoComparisonError


def _are_alike(*sides: Node) -> bool:
    top, bottom = ([(type(n), getattr(n, "function", "")) for n in side.walk()] for side in sides)
    return top == bottom and any(function for _, function in top)
