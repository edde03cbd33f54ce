"""The shapes of lists and mappings, and how they merge under `extends`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from bayescli.errors import Located, Place, UserError, nearest
from bayescli.immutable import immutable
from bayescli.spec.scalars import Schema, Shape, mismatch
from bayescli.spec.tree import Entries, Entry, Items, Node, is_blank, is_null

_NULL = {"type": "null"}


def _entries(node: Node, expected: str) -> Mapping[str, Entry]:
    if not isinstance(node, Entries):
        raise mismatch(node, expected, 'Write "key: value" lines, indented, with a space after each colon.')
    return node.entries


def _merge_by_key(inherited: Node, given: Node, shape_of: Callable[[str], Shape | None]) -> Node:
    if not (isinstance(inherited, Entries) and isinstance(given, Entries)):
        return given
    entries = dict(inherited.entries)
    for name, entry in given.entries.items():
        if name in entries and is_blank(entry.value):
            remedy = "Write null to remove the inherited value, or delete this line to keep it."
            raise UserError(entry.key.place, "this has no value", remedy)
        if name in entries and is_null(entry.value):
            del entries[name]
        elif name in entries and (shape := shape_of(name)):
            entries[name] = Entry(entry.key, shape.merge(entries[name].value, entry.value))
        else:
            entries[name] = entry
    return Entries(given.place, entries)


def several(item: Shape, may_be_empty: bool = True) -> Shape:
    """A list; one item may stand alone."""

    def read(node: Node) -> tuple[Any, ...]:
        items = node.items if isinstance(node, Items) else (node,)
        if not (items or may_be_empty):
            raise UserError(node.place, "this list is empty", "Give at least one value.")
        return tuple(map(item.read, items))

    listed = {"type": "array", "items": item.schema, "minItems": int(not may_be_empty)}
    return Shape(read, {"anyOf": [item.schema, listed]}, item.merge)


def by_name(value: Shape, takes_null: bool = False) -> Shape:
    """A mapping whose keys the user chooses."""

    def read(node: Node) -> dict[Located, Any]:
        entries = _entries(node, "names with their values").values()
        for entry in entries:
            if is_null(entry.value) and not takes_null:
                remedy = "Give it one. null only removes a key that an extended spec has; check the spelling."
                raise UserError(entry.key.place, "this has no value", remedy)
        return {entry.key: value.read(entry.value) for entry in entries}

    schema = {"type": "object", "additionalProperties": {"anyOf": [value.schema, _NULL]}}
    return Shape(read, schema, partial(_merge_by_key, shape_of=lambda _: value))


def either(mapping: Shape, other: Shape) -> Shape:
    """One shape for a mapping and another for anything else."""
    schema = {"anyOf": [mapping.schema, other.schema]}
    return Shape(
        lambda node: (mapping if isinstance(node, Entries) else other).read(node), schema, mapping.merge
    )


def then(shape: Shape, finish: Callable[[Any, Node], Any]) -> Shape:
    """A shape whose result passes through `finish`, which gets the node too and may refuse it."""
    return replace(shape, read=lambda node: finish(shape.read(node), node))


@immutable
class Key:
    """`field` is the record's name for it, where that differs. It `displaces` inherited keys."""

    shape: Shape
    description: str
    required: bool = False
    field: str = ""
    displaces: tuple[str, ...] = ()


@immutable
class _Record:
    """A mapping with known keys, which `build` receives by name after the place.

    Exactly one of the keys in `one_of` must be given. Anything but a mapping is the value of the key
    `short`, and so, with `short_mappings`, is a mapping that has none of the keys.
    """

    build: Callable[..., Any]
    keys: Mapping[str, Key]
    short: str = ""
    short_mappings: bool = False
    one_of: tuple[str, ...] = ()
    advice: str = ""

    def read(self, node: Node) -> Any:
        entries = _entries(self._long_form(node), f"a mapping with keys such as {next(iter(self.keys))}")
        for name, entry in entries.items():
            if name not in self.keys:
                place = replace(entry.key.place, key=node.place.key)
                longer = [key for key in self.keys if key.startswith(name) and len(name) > 3]
                remedy = f"{nearest(name, longer or self.keys)} {self.advice}".strip()
                raise UserError(place, f'unknown key "{name[:60]}"', remedy)
        given = {name: entry for name, entry in entries.items() if not is_null(entry.value)}
        self._check_presence(given, node.place)
        keys = self.keys
        fields = {keys[name].field or name: keys[name].shape.read(given[name].value) for name in given}
        return self.build(node.place, **fields)

    def schema(self) -> Schema:
        # No key is required here: `extends` may supply it.
        properties = {
            name: {"description": key.description, "anyOf": [key.shape.schema, _NULL]}
            for name, key in self.keys.items()
        }
        long: Schema = {"type": "object", "properties": properties, "additionalProperties": False}
        if not self.short:
            return long
        short = self.keys[self.short].shape.schema
        if self.short_mappings:
            short = {**short, "propertyNames": {"not": {"enum": list(self.keys)}}}
        return {"anyOf": [long, short]}

    def merge(self, inherited: Node, given: Node) -> Node:
        inherited = self._long_form(inherited)
        if not (isinstance(inherited, Entries) and isinstance(given, Entries)):
            return given
        given = self._long_form(given)
        kept = {name: entry for name, entry in inherited.entries.items() if not self._displaced(name, given)}
        shapes = {name: key.shape for name, key in self.keys.items()}
        return _merge_by_key(Entries(inherited.place, kept), given, shapes.get)

    def _displaced(self, name: str, given: Node) -> bool:
        entries = given.entries if isinstance(given, Entries) else {}
        others = [other for other in self.keys if other in entries and not is_null(entries[other].value)]
        return name not in entries and any(
            name in self.keys[other].displaces or {name, other} <= set(self.one_of) for other in others
        )

    def _long_form(self, node: Node) -> Node:
        if not self.short:
            return node
        if isinstance(node, Entries) and (not self.short_mappings or self.keys.keys() & node.entries.keys()):
            return node
        return Entries(node.place, {self.short: Entry(Located(self.short, node.place), node)})

    def _check_presence(self, given: Mapping[str, Entry], place: Place) -> None:
        for name, key in self.keys.items():
            if key.required and name not in given:
                raise UserError(place, f'the key "{name}" is missing', f"Add it. {key.description}")
        chosen = [name for name in given if name in self.one_of]
        if len(chosen) > 1:
            problem = f'"{chosen[0]}" and "{chosen[1]}" cannot both be given'
            raise UserError(given[chosen[1]].key.place, problem, "Keep one of them.")
        if self.one_of and not chosen:
            raise UserError(place, f"this needs one of the keys {', '.join(self.one_of)}", self.advice)


def record(build: Callable[..., Any], keys: Mapping[str, Key], **rules: Any) -> Shape:
    described = _Record(build, keys, **rules)
    return Shape(described.read, described.schema(), described.merge)
