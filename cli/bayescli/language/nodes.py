"""The syntax tree."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from bayescli.errors import Place
from bayescli.immutable import immutable

LAG = "lag"
_QUOTED_OR_SPACE = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)|\s+""")


@immutable(eq=False)
class Node:
    place: Place

    @cached_property
    def text(self) -> str:
        """The node as it was written, without spaces: the name of a term."""
        return _QUOTED_OR_SPACE.sub(lambda match: match[1] or "", self.place.marked)

    @property
    def children(self) -> tuple["Node", ...]:
        match self:
            case Parenthesised(inner=only) | Unary(operand=only):
                return (only,)
            case Sum():
                return tuple(node for _, node in self.parts)
            case Binary():
                return self.left, self.right
            case Call():
                return (*self.positional, *(node for _, node in self.named))
        return ()

    def walk(self) -> Iterator["Node"]:
        waiting: list[Node] = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting.extend(reversed(node.children))

    def names(self) -> list["Name"]:
        """The columns that a row needs. A lag comes from another row, so it is a column by itself."""
        found, waiting = [], [self]
        while waiting:
            node = waiting.pop()
            if isinstance(node, Name):
                found.append(node)
            elif isinstance(node, Call) and node.function == LAG:
                found.append(Name(node.place, node.text))
            else:
                waiting.extend(reversed(node.children))
        return found


@immutable(eq=False)
class Constant(Node):
    """A number, TRUE or FALSE, "text", or NA (None)."""

    value: float | bool | str | None


@immutable(eq=False)
class Name(Node):
    name: str

    @cached_property
    def text(self) -> str:
        return self.name


@immutable(eq=False)
class Parenthesised(Node):
    inner: Node


@immutable(eq=False)
class Sum(Node):
    """Operands, each with its sign, "+" or "-". Flat, so that a long formula is not a deep tree."""

    parts: tuple[tuple[str, Node], ...]


@immutable(eq=False)
class Unary(Node):
    operator: str
    operand: Node


@immutable(eq=False)
class Binary(Node):
    """Any other operator between two operands, `~` and `x[2]` (as "[") included."""

    operator: str
    left: Node
    right: Node


@immutable(eq=False)
class Member(Node):
    """`table$column`. Neither name is a child, as neither is looked up on its own."""

    table: Name
    column: Name


@immutable(eq=False)
class Call(Node):
    function: str
    positional: tuple[Node, ...]
    named: tuple[tuple[str, Node], ...]


def names_in(nodes: Iterable[Node]) -> list[str]:
    """Each once, in the order that they are written."""
    return list(dict.fromkeys(name.name for node in nodes for name in node.names()))
