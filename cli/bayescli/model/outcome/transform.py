"""An invertible function of the outcome, such as log(y + 1), as a chain of monotonic steps."""

import math
from itertools import takewhile
from typing import Literal

import numpy as np

from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.columns import ColumnScope
from bayescli.language.elementwise import inv_logit, logit
from bayescli.language.evaluator import evaluate_numbers
from bayescli.language.nodes import Binary, Call, Name, Node, Parenthesised, Sum, Unary
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


@immutable
class Step:
    """A line is slope * x + shift. A power is x ^ slope, of x above 0."""

    kind: Literal["line", "log", "power", "logit"]
    slope: float = 1.0
    shift: float = 0.0

    @property
    def domain(self) -> tuple[float, float]:
        return (-math.inf if self.kind == "line" else 0, 1 if self.kind == "logit" else math.inf)

    def forward(self, x: Floats) -> Floats:
        match self.kind:
            case "line":
                return self.slope * x + self.shift
            case "power":
                return x**self.slope
        return np.log(x) if self.kind == "log" else logit(x)

    def inverse(self, x: Floats) -> Floats:
        """What a power cannot reach goes to the end of its range."""
        match self.kind:
            case "line":
                return (x - self.shift) / self.slope
            case "power":
                return np.maximum(x, 0) ** (1 / self.slope)
        return np.exp(x) if self.kind == "log" else inv_logit(x)

    def stan_inverse(self, x: Code) -> Code:
        match self.kind:
            case "line":
                return (x - self.shift) / self.slope
            case "power":
                return apply("pow", apply("fmax", x, 0), 1 / self.slope)
        return apply("exp" if self.kind == "log" else "inv_logit", x)

    def log_slope(self, x: Floats) -> Floats:
        match self.kind:
            case "line":
                return np.full_like(x, math.log(abs(self.slope)))
            case "power":
                return np.log(abs(self.slope) * x ** (self.slope - 1))
        return -np.log(x if self.kind == "log" else x * (1 - x))


@immutable
class Transform:
    """The steps run from the raw outcome to the modelled one."""

    steps: tuple[Step, ...] = ()

    @property
    def increasing(self) -> bool:
        return math.prod(step.slope for step in self.steps) > 0

    @property
    def curves(self) -> list[Step]:
        return [step for step in self.steps if step.kind != "line"]

    @property
    def log_rate(self) -> float:
        """How fast the raw outcome's logarithm grows with the modelled one, if the last curve is a log."""
        if not self.curves or self.curves[-1].kind != "log":
            return 0.0
        lines = takewhile(lambda step: step.kind == "line", reversed(self.steps))
        return 1 / abs(math.prod(step.slope for step in lines))

    def forward(self, y: Floats, clip: bool = False) -> Floats:
        """NaN outside its domain, unless clipped to it."""
        for step in self.steps:
            inside = np.clip(y, *step.domain)
            y = step.forward(inside if clip else np.where(inside == y, y, np.nan))
        return y

    def inverse(self, modelled: Floats) -> Floats:
        for step in reversed(self.steps):
            modelled = step.inverse(modelled)
        return modelled

    def stan_inverse(self, modelled: Code) -> Code:
        for step in reversed(self.steps):
            modelled = step.stan_inverse(modelled)
        return modelled

    def log_jacobian(self, y: Floats) -> Floats:
        total = np.zeros_like(y)
        for step in self.steps:
            total, y = total + step.log_slope(y), step.forward(y)
        return total


_LOG = Step("log")
_FUNCTIONS = {
    "I": (),
    "log": (_LOG,),
    "log1p": (Step("line", 1, 1), _LOG),
    "log2": (_LOG, Step("line", 1 / math.log(2))),
    "log10": (_LOG, Step("line", 1 / math.log(10))),
    "sqrt": (Step("power", 0.5),),
    "logit": (Step("logit"),),
}
_RELABELLINGS = ("factor", "as.factor", "as.numeric")


def learn_transform(node: Node, scope: ColumnScope) -> tuple[Node, Transform]:
    """The raw outcome inside the expression, and what is done to it."""
    steps: tuple[Step, ...] = ()
    while not _is_raw(node):
        inner, outer = _peel(node, scope)
        if not all(step.slope and math.isfinite(step.slope + step.shift) for step in outer):
            raise _not_invertible(node)
        node, steps = inner, outer + steps
    return node, Transform(steps)


def _is_raw(node: Node) -> bool:
    relabelled = isinstance(node, Call) and node.function in _RELABELLINGS and len(node.names()) == 1
    return isinstance(node, Name) or (relabelled and isinstance(node.children[0], Name))


def _peel(node: Node, scope: ColumnScope) -> tuple[Node, tuple[Step, ...]]:
    if isinstance(node, Call) and node.function in ("center", "scale"):
        inner = bind(node, "x")["x"]
        centre, sd = (_statistic(name, inner, node, scope) for name in ("mean", "sd"))
        slope = 1.0 if node.function == "center" else 1 / sd if sd else 0.0
        return inner, (Step("line", slope, -centre * slope),)
    if isinstance(node, Call) and node.function in _FUNCTIONS:
        return bind(node, "x")["x"], _FUNCTIONS[node.function]
    evaluate_numbers(node, scope)  # reports unknown names and functions
    if not isinstance(node, Parenthesised | Unary | Sum | Binary):
        raise _not_invertible(node)
    parts = [evaluate_numbers(child, scope) for child in node.children]
    varying = [place for place, part in enumerate(parts) if part.ndim]
    if len(varying) != 1:
        raise _not_invertible(node)
    constants = [0.0 if part.ndim else float(part) for part in parts]
    return node.children[varying[0]], _arithmetic(node, varying[0], constants)


def _arithmetic(node: Node, place: int, constants: list[float]) -> tuple[Step, ...]:
    other = sum(constants)
    match node:
        case Parenthesised() | Unary(operator="+"):
            return ()
        case Unary(operator="-"):
            return (Step("line", -1),)
        case Sum():
            signs = [1 if sign == "+" else -1 for sign, _ in node.parts]
            return (Step("line", signs[place], float(np.dot(signs, constants))),)
        case Binary(operator="*"):
            return (Step("line", other),)
        case Binary(operator="/") if other:
            return (Step("power", -1), Step("line", other)) if place else (Step("line", 1 / other),)
        case Binary(operator="^") if place == 0:
            return (Step("power", other),)
    raise _not_invertible(node)


def _statistic(name: str, inner: Node, call: Call, scope: ColumnScope) -> float:
    return float(evaluate_numbers(Call(call.place, name, (inner,), ()), scope))


def _not_invertible(node: Node) -> UserError:
    problem = f"{node.text} is not an invertible transform of one column"
    remedy = (
        "To model this quantity itself, make it a column under dataset.derive and use that as the outcome."
    )
    return UserError(node.place, problem, remedy)
