"""The shapes of single values. A scalar's meaning comes from its shape, never from how it looks."""

import math
import os.path
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bayescli.errors import Located, UserError, nearest
from bayescli.immutable import immutable
from bayescli.spec.tree import Items, Node, Scalar

Schema = dict[str, Any]
_ANY = {"type": ["string", "number", "boolean"]}
_ANY_OR_NULL = {"type": [*_ANY["type"], "null"]}
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@immutable
class Shape:
    """What may stand at one place in a spec: how its node is read, and its JSON Schema.

    `merge` gets the node of the spec that is extended and the one given over it, and says what stands.
    """

    read: Callable[[Node], Any]
    schema: Schema
    merge: Callable[[Node, Node], Node] = lambda inherited, given: given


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


def _number(node: Node, expected: str, is_allowed: Callable[[float], bool] = math.isfinite) -> float:
    with suppress(ValueError):
        if is_allowed(number := float(_text(node, expected))):
            return number
    raise mismatch(node, expected)


def located(expected: str) -> Shape:
    """Text that a later layer interprets, with its place."""
    return Shape(lambda node: Located(unicodedata.normalize("NFC", _text(node, expected)), node.place), _ANY)


def matching(pattern: str, expected: str) -> Shape:
    def read(node: Node) -> str:
        if not re.fullmatch(pattern, text := _text(node, expected, may_be_empty=True)):
            raise mismatch(node, expected)
        return text

    return Shape(read, {"type": "string", "pattern": f"^({pattern})$"})


def choice(*choices: str) -> Shape:
    def read(node: Node) -> str:
        expected = f"{', '.join(choices[:-1])} or {choices[-1]}"
        if (text := _text(node, expected)) not in choices:
            raise mismatch(node, expected, nearest(text, choices))
        return text

    return Shape(read, {"enum": list(choices)})


def whole(least: int, most: int) -> Shape:
    def read(node: Node) -> int:
        expected = f"a whole number from {least:,} to {most:,}"
        return int(_number(node, expected, lambda number: number.is_integer() and least <= number <= most))

    return Shape(read, {"type": "integer", "minimum": least, "maximum": most})


def _cell(node: Node) -> Located | None:
    """A value in a table; None where it is missing."""
    is_missing = isinstance(node, Scalar) and (node.is_null or not node.text.strip())
    return None if is_missing else VALUE.read(node)


def _path(node: Node) -> Path:
    """Resolved against the spec that wrote it, which under `extends` need not be the one being read."""
    text = _text(node, "the path of a file")
    if re.match(r"\w\w+://", text):
        raise mismatch(node, "the path of a file", "For data to download, give `url` and `sha256`.")
    # Path.expanduser would raise for a name such as ~draft.csv.
    return Path(node.place.file).parent / os.path.expanduser(text)  # noqa: PTH111


def _flag(node: Node) -> bool:
    if (text := _text(node, "true or false").lower()) not in _TRUTHS:
        raise mismatch(node, "true or false")
    return _TRUTHS[text]


VALUE = located("a single value")
CELL = Shape(_cell, _ANY_OR_NULL)
VERBATIM = Shape(lambda node: _text(node, "text", may_be_empty=True), _ANY_OR_NULL)
FILE_PATH = Shape(_path, {"type": "string", "minLength": 1})
FLAG = Shape(_flag, {"type": "boolean"})
NUMBER = Shape(lambda node: _number(node, "a number"), {"type": "number"})
PROBABILITY = Shape(
    lambda node: _number(node, "a probability between 0 and 1, such as 0.9", lambda number: 0 < number < 1),
    {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
)
