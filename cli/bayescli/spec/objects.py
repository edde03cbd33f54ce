"""A spec that is written as Python objects, to the tree that its YAML would give."""

import datetime
import numbers
import os
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any

from bayescli import limits
from bayescli.errors import Located, Place, UserError
from bayescli.spec.document import CONTROL, too_deep
from bayescli.spec.tree import Entries, Entry, Items, Node, Scalar

# Gives the node that stands for a value that only the caller understands, and None for any other.
StandIn = Callable[[Any, tuple[str, ...]], Node | None]


def tree_of(value: Any, keys: tuple[str, ...] = (), stand_in: StandIn = lambda *_: None) -> Node:
    """`keys` are those above the value. They are its place, as it has no file or line."""
    count = 0

    def node_of(value: Any, keys: tuple[str, ...], depth: int) -> Node:
        nonlocal count
        place = Place(key=".".join(keys))
        if depth > limits.SPEC_DEPTH:
            raise too_deep(place)
        count += 1 + (len(value) // limits.SPEC_CHARACTERS_IN_A_VALUE if isinstance(value, str) else 0)
        if count > limits.SPEC_VALUES:
            problem = f"this passes a spec's limit of {limits.SPEC_VALUES:,} values"
            raise UserError(place, problem, "Give a large table as a DataFrame.")
        if node := stand_in(value, keys) or _scalar(value, place):
            return node
        if isinstance(value, Mapping):
            entries: dict[str, Entry] = {}
            for key, own in value.items():
                name = _name(key, place, entries)
                located = Located(name, Place(key=".".join((*keys, name))))
                entries[name] = Entry(located, node_of(own, (*keys, name), depth + 1))
            return Entries(place, entries)
        if isinstance(value, Iterable) and not isinstance(value, Set | bytes):
            return Items(place, tuple(node_of(item, keys, depth + 1) for item in value))
        remedy = "Use text, numbers, dates, lists and dicts."
        raise UserError(place, f"a value of the type {type(value).__name__} cannot stand here", remedy)

    return node_of(value, keys, 0)


def _scalar(value: Any, place: Place) -> Scalar | None:
    """None if it is no single value. NumPy's and pandas' are known by their looks, to spare an import."""
    if getattr(value, "shape", None) == () and hasattr(value, "dtype"):
        value = value if isinstance(value, str | bytes) else value[()]
        kind = getattr(getattr(value, "dtype", None), "kind", "")
        value = value.astype("M8[us]").item() if kind == "M" else value.item() if kind == "b" else value
    is_measured = isinstance(value, numbers.Number | datetime.date)
    if value is None or type(value).__name__ == "NAType" or (is_measured and value != value):
        return Scalar(place, "null", is_null=True)
    if isinstance(value, bool):
        return Scalar(place, str(value).lower())
    if not (is_measured or isinstance(value, str | os.PathLike)):
        return None
    text = str(value).removesuffix(" 00:00:00") if is_measured else "".join(os.fsdecode(value))
    if control := CONTROL.search(text):
        problem = f"this holds the control character U+{ord(control[0]):04X}"
        raise UserError(place, problem, 'If a backslash was meant, use a raw string: r"...".')
    if text != text.encode(errors="replace").decode():
        raise UserError(place, "this is not valid Unicode text")
    return Scalar(place, text)


def _name(key: Any, place: Place, taken: Mapping[str, Entry]) -> str:
    scalar = _scalar(key, place)
    if scalar is None or scalar.is_null or not scalar.text.strip():
        raise UserError(place, f"a key must be a name, and {repr(key)[:60]} is not")
    if (name := unicodedata.normalize("NFC", scalar.text)) in taken:
        raise UserError(place, f'the key "{name[:60]}" is repeated', "Keep one of them.")
    return name
