"""The smooths and cycles of a formula that could follow a missed pattern, if they had a larger `k`."""

import math
from dataclasses import replace

import numpy as np

from bayescli.analysis.checks.trends import Axis, Pattern
from bayescli.language.evaluator import constant
from bayescli.language.nodes import Call, Name, Node

_USUAL_K = {"s": 10, "fourier": 1}
_LARGEST_K = 100
_DAYS: dict[Pattern, float] = {"weekday": 7, "month": 365.25}
_PARTS = ("weekday", "month", "quarter", "hour")
_MOST_TURNS = 1.5  # past this, a slow curve along a column is a trend, which no cycle can follow


def can_follow(call: Call, axis: Axis) -> bool:
    """Whether this `s()` or `fourier()` is of the axis's column alone, and on its pattern's scale of time."""
    if not call.positional or not reads_only(call, axis.name):
        return False
    variable, period = call.positional[0], _options(call).get("period")
    functions = (node.function for node in variable.walk() if isinstance(node, Call))
    if parts := [name for name in functions if name in _PARTS]:
        return axis.pattern in parts
    if period is None:
        return axis.pattern == "curve"
    if axis.pattern == "labels" or not isinstance(variable, Name):  # its period is in other units
        return False
    if axis.pattern == "curve":
        return bool(np.ptp(axis.places) <= _MOST_TURNS * constant(period))
    return math.isclose(constant(period), _DAYS[axis.pattern], rel_tol=0.01)


def larger_curves(call: Call) -> list[tuple[Call, int]]:
    """The call without an unnamed `k`, and each `k` to try. The data may not allow the largest."""
    k = int(constant(node)) if (node := _options(call).get("k")) else _USUAL_K[call.function]
    sizes = dict.fromkeys(min(size, _LARGEST_K) for size in (2 * k, math.ceil(1.5 * k), k + 1))
    return [(replace(call, positional=call.positional[:2]), size) for size in sizes if size > k]


def reads_only(node: Node, column: str) -> bool:
    return {name.name for name in node.names()} == {column}


def _options(call: Call) -> dict[str, Node]:
    unnamed = call.positional[1:] if call.function == "fourier" else ()
    return dict(zip(("period", "k"), unnamed, strict=False)) | dict(call.named)
