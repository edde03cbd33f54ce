"""The shapes of single values. A scalar's meaning comes from its shape, never from how it looks."""

import math
import os.path
import re
import unicodedata
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from bayescli.errors import Located, UserError, nearest
from bayescli.spec.tree import Items, Node, Scalar

Schema = dict[str, Any]
_ANY_SCALAR = ["string", "number", "boolean"]
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Shape(ABC):
    """What may stand at one place in a spec. It reads a node, and describes itself as JSON Schema."""

    @abstractmethod
    def read(self, node: Node) -> Any: ...

    @abstractmethod
    def schema(self) -> Schema: ...

    def merge(self, inherited: Node, given: Node) -> Node:
        """What stands here when a spec gives a value over that of the spec it extends."""
        return given


def mismatch(node: Node, expected: str, remedy: str = "") -> UserError:
    if isinstance(node, Scalar):
        found = f'"{node.text[:60]}"' if node.text else "nothing"
    else:
        found = "a list" if isinstance(node, Items) else "a mapping"
    return UserError(node.place, f"expected {expected}, found {found}", remedy)


def _text(node: Node, expected: str, may_be_empty: bool = False) -> str:
    if not isinstance(node, Scalar):
        raise mismatch(node, expected, "If it is one piece of text, put this in quotes.")
    if not (may_be_empty or node.text.strip()):
        raise mismatch(node, expected)
    return node.text


class Text(Shape):
    """Text that a later layer interprets, with its place."""

    def __init__(self, expected: str) -> None:
        self._expected = expected

    def read(self, node: Node) -> Located:
        return Located(unicodedata.normalize("NFC", _text(node, self._expected)), node.place)

    def schema(self) -> Schema:
        return {"type": _ANY_SCALAR}


class Cell(Shape):
    """A value in a table; None where it is missing."""

    def read(self, node: Node) -> Located | None:
        if isinstance(node, Scalar) and (node.is_null or not node.text.strip()):
            return None
        return Text("a single value").read(node)

    def schema(self) -> Schema:
        return {"type": [*_ANY_SCALAR, "null"]}


class Verbatim(Shape):
    def read(self, node: Node) -> str:
        return _text(node, "text", may_be_empty=True)

    def schema(self) -> Schema:
        return {"type": [*_ANY_SCALAR, "null"]}


class Pattern(Shape):
    def __init__(self, pattern: str, expected: str) -> None:
        self._pattern, self._expected = pattern, expected

    def read(self, node: Node) -> str:
        if not re.fullmatch(self._pattern, text := _text(node, self._expected, may_be_empty=True)):
            raise mismatch(node, self._expected)
        return text

    def schema(self) -> Schema:
        return {"type": "string", "pattern": f"^({self._pattern})$"}


class FilePath(Shape):
    """Resolved against the spec that wrote it, which under `extends` need not be the one being read."""

    def read(self, node: Node) -> Path:
        text = _text(node, "the path of a file")
        if re.match(r"\w\w+://", text):
            raise mismatch(node, "the path of a file", "For data to download, give `url` and `sha256`.")
        # Path.expanduser would raise for a name such as ~draft.csv.
        return Path(node.place.file).parent / os.path.expanduser(text)  # noqa: PTH111

    def schema(self) -> Schema:
        return {"type": "string", "minLength": 1}


class Choice(Shape):
    def __init__(self, *choices: str) -> None:
        self._choices = choices

    def read(self, node: Node) -> str:
        expected = f"{', '.join(self._choices[:-1])} or {self._choices[-1]}"
        if (text := _text(node, expected)) not in self._choices:
            raise mismatch(node, expected, nearest(text, self._choices))
        return text

    def schema(self) -> Schema:
        return {"enum": list(self._choices)}


class Flag(Shape):
    def read(self, node: Node) -> bool:
        if (text := _text(node, "true or false").lower()) not in _TRUTHS:
            raise mismatch(node, "true or false")
        return _TRUTHS[text]

    def schema(self) -> Schema:
        return {"type": "boolean"}


def _number(node: Node, expected: str) -> float:
    try:
        number = float(_text(node, expected))
    except ValueError:
        raise mismatch(node, expected) from None
    if not math.isfinite(number):
        raise mismatch(node, expected)
    return number


class Number(Shape):
    def read(self, node: Node) -> float:
        return _number(node, "a number")

    def schema(self) -> Schema:
        return {"type": "number"}


class Probability(Shape):
    def read(self, node: Node) -> float:
        expected = "a probability between 0 and 1, such as 0.9"
        if not 0 < (number := _number(node, expected)) < 1:
            raise mismatch(node, expected)
        return number

    def schema(self) -> Schema:
        return {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}


class Whole(Shape):
    def __init__(self, least: int, most: int) -> None:
        self._least, self._most = least, most

    def read(self, node: Node) -> int:
        expected = f"a whole number from {self._least:,} to {self._most:,}"
        number = _number(node, expected)
        if not (number.is_integer() and self._least <= number <= self._most):
            raise mismatch(node, expected)
        return int(number)

    def schema(self) -> Schema:
        return {"type": "integer", "minimum": self._least, "maximum": self._most}
