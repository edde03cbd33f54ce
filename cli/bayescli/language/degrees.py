"""An expression's degree in each of its inputs: `I(x^2 * z)` is of degree 2 in x and 1 in z."""

from collections import Counter

from bayescli.language.nodes import Binary, Call, Constant, Node, Parenthesised, Sum, Unary
from bayescli.language.statistics import STATISTICS

Degrees = Counter[str]


def degrees(node: Node) -> Degrees:
    """Whatever is not a polynomial, such as `log(x)`, counts as an input of its own."""
    match node:
        case Constant():
            return Counter()
        case Call(named=()) if node.function in STATISTICS:
            return Counter()
        case (
            Parenthesised()
            | Sum()
            | Unary(operator="+" | "-")
            | Call(function="I" | "center" | "scale", named=())
        ):
            highest: Degrees = Counter()
            for child in node.children:
                highest |= degrees(child)
            return highest
        case Binary(operator="*"):
            return degrees(node.left) + degrees(node.right)
        case Binary(operator="/") if not degrees(node.right):
            return degrees(node.left)
        case Binary(operator="^", right=Constant(value=float(power))) if power.is_integer():
            return raised(degrees(node.left), int(power))
    return Counter([node.text])


def raised(base: Degrees, power: int) -> Degrees:
    return Counter({name: degree * power for name, degree in base.items()})
