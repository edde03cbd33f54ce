"""A call's arguments, matched to its parameters by position and by name."""

from bayescli.errors import UserError, nearest
from bayescli.language.nodes import Call, Node


def bind(call: Call, required: str, optional: str = "") -> dict[str, Node]:
    """`required` and `optional` list the parameters in order, separated by spaces."""
    parameters = required.split() + optional.split()
    usage = ", ".join(required.split() + [f"{name} = ..." for name in optional.split()])
    remedy = f"Write {call.function}({usage})."
    bound: dict[str, Node] = {}
    for name, node in call.named:
        if name not in parameters:
            problem = f'{call.function}() has no argument "{name}"'
            raise UserError(call.place, problem, nearest(name, parameters))
        if name in bound:
            raise UserError(call.place, f'"{name}" is given twice', remedy)
        bound[name] = node
    unfilled = [name for name in parameters if name not in bound]
    if len(call.positional) > len(unfilled):
        raise UserError(call.place, f"{call.function}() has too many arguments", remedy)
    bound.update(zip(unfilled, call.positional, strict=False))
    for name in required.split():
        if name not in bound:
            raise UserError(call.place, f'{call.function}() needs "{name}"', remedy)
    return bound
