"""One YAML or JSON file to a tree. It is built from the parser's events, so limits apply as it grows."""

import json
import re
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from bayescli import limits
from bayescli.errors import Located, Place, UserError
from bayescli.spec.tree import NULL_WORDS, Entries, Entry, Items, Node, Scalar, is_blank, is_null

_KEY_SHOWN = 60
# JSON writes an emoji as two escapes, which YAML refuses.
_ESCAPED_PAIR = re.compile(r"(?<!\\)\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_QUOTES = "YAML gives it another meaning, so put this in quotes."
_SPLIT = "Inside { } and [ ] a comma ends the value, so put this in quotes."
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ODD_SPACE = re.compile(r"^[\xa0\u2000-\u200b\u202f\u3000\ufeff]|:[\xa0\u202f]")
_CURLY_OPENING, _CURLY_CLOSING = tuple("“‘„"), tuple("”’“")


def read_document(path: Path, named_at: Place) -> Entries:
    text = _read_text(path, named_at)
    composer = _Composer(str(path), text)
    try:
        return composer.document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, composer.pointing_at(_blamed_mark(error))) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        problem = "this holds a control character, so it is not a YAML file"
        raise UserError(Place(str(path), line), problem, "Save the spec as plain UTF-8 text.") from None


def _read_text(path: Path, named_at: Place) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limits.SPEC_BYTES + 1)
    except OSError as error:
        remedy = "Check the path."
        raise UserError(named_at, f"cannot read the spec {path}: {error.strerror}", remedy) from None
    if content.startswith(b"\x89HDF"):
        remedy = "Name the spec. A saved fit serves only to ask, predict and score."
        raise UserError(Place(str(path)), "this looks like a saved fit, and not a spec", remedy)
    if len(content) > limits.SPEC_BYTES:
        problem = f"this is larger than a spec's limit of {limits.SPEC_BYTES:,} bytes"
        raise UserError(Place(str(path)), problem, "Keep tables in data files, and name them in the spec.")
    try:
        # YAML and JSON announce their encodings in the same way.
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        place = Place(str(path), content.count(b"\n", 0, error.start) + 1)
        raise UserError(place, "this is not UTF-8 text", "Save the spec with the UTF-8 encoding.") from None


class _Composer:
    def __init__(self, file: str, text: str) -> None:
        self._file, self._text = file, text
        self._parser = yaml.CSafeLoader(_ESCAPED_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text))
        # For each anchor: its node, and the values and levels that an alias to it adds.
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._values = 0
        self._deepest = 0

    def document(self) -> Entries:
        self._parser.get_event()
        root = self._next_document()
        if not isinstance(root, Entries):
            problem = 'this is not a spec: it has no lines of the form "key: value"'
            raise UserError(Place(self._file), problem, "A spec gives at least `dataset` and `formula`.")
        while extra := self._next_document():
            if not is_null(extra):
                remedy = "Keep one spec in a file."
                raise UserError(extra.place, 'a second document starts after "---"', remedy)
        return root

    def pointing_at(self, mark: Any, key: str = "") -> Place:
        line = "".join(self._text.splitlines()[mark.line : mark.line + 1])
        span = (mark.column, mark.column + 1) if line else None
        return Place(self._file, mark.line + 1, key, line, span)

    def _next_document(self) -> Node | None:
        if isinstance(self._parser.get_event(), yaml.StreamEndEvent):
            return None
        root = self._node("", 0, False)
        self._parser.get_event()
        return root

    def _node(self, key: str, depth: int, in_brackets: bool) -> Node:
        event: Any = self._parser.get_event()
        place = Place(self._file, event.start_mark.line + 1, key)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", place, depth)
        if event.tag is not None:
            place = self.pointing_at(event.start_mark, key)
            raise UserError(place, "a value that starts with ! is a tag, and a spec has none", _QUOTES)
        values_before, deepest_before = self._values, self._deepest
        self._deepest = depth
        self._count(place, 1, depth)
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            _check_scalar(event, place, in_brackets)
            node = Scalar(place, event.value, not event.style and event.value in NULL_WORDS)
            self._count(place, len(event.value) // limits.SPEC_CHARACTERS_IN_A_VALUE, depth)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._items(place, depth + 1, bool(event.flow_style))
        else:
            node = self._entries(place, depth + 1, bool(event.flow_style))
        if event.anchor:
            self._anchors[event.anchor] = (node, self._values - values_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _alias(self, anchor: str, place: Place, depth: int) -> Node:
        if anchor not in self._anchors:
            raise UserError(place, f"*{anchor} names no finished &{anchor} above it", _QUOTES)
        node, values, levels = self._anchors[anchor]
        self._count(place, values, depth + levels)
        return node

    def _count(self, place: Place, values: int, depth: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > limits.SPEC_DEPTH:
            raise too_deep(place)
        if self._values > limits.SPEC_VALUES:
            problem = f"with its aliases written out, this passes the limit of {limits.SPEC_VALUES:,} values"
            raise UserError(place, problem, "Keep tables in data files, and name them in the spec.")

    def _items(self, place: Place, depth: int, in_brackets: bool) -> Items:
        items = []
        while not self._parser.check_event(yaml.SequenceEndEvent):
            items.append(self._node(place.key, depth, in_brackets))
        self._parser.get_event()
        return Items(place, tuple(items))

    def _entries(self, place: Place, depth: int, in_brackets: bool) -> Entries:
        entries: dict[str, Entry] = {}
        while not self._parser.check_event(yaml.MappingEndEvent):
            key = self._key(place.key, depth, in_brackets)
            if key.text in entries:
                problem = f"this key is repeated; it is also on line {entries[key.text].key.place.line}"
                raise UserError(key.place, problem, "Keep one of them.")
            value = self._node(key.place.key, depth, in_brackets)
            if in_brackets and is_blank(value):
                raise _key_without_value(key.text, replace(key.place, key=place.key))
            entries[key.text] = Entry(key, value)
        self._parser.get_event()
        return Entries(place, _with_merge_key_applied(entries))

    def _key(self, parent: str, depth: int, in_brackets: bool) -> Located:
        node = self._node(parent, depth, in_brackets)
        if not isinstance(node, Scalar) or not node.text.strip():
            raise UserError(node.place, "a key must be a name", _QUOTES)
        name = unicodedata.normalize("NFC", node.text)
        path = f"{parent}.{name[:_KEY_SHOWN]}" if parent else name[:_KEY_SHOWN]
        return Located(name, replace(node.place, key=path))


def _with_merge_key_applied(entries: dict[str, Entry]) -> dict[str, Entry]:
    """YAML's `<<: *other`. A mapping's own keys win, then the earlier of the merged ones."""
    if (merge := entries.pop("<<", None)) is None:
        return entries
    merged: dict[str, Entry] = {}
    for other in merge.value.items if isinstance(merge.value, Items) else [merge.value]:
        if not isinstance(other, Entries):
            raise UserError(merge.key.place, "<< takes an alias to a mapping")
        merged.update({name: entry for name, entry in other.entries.items() if name not in merged})
    return merged | entries


def _blamed_mark(error: yaml.MarkedYAMLError) -> Any:
    """An open quote or a lost colon is noticed lines later; other mistakes, where they are."""
    noticed_later = "simple key" in str(error.context) or "found unexpected" in str(error.problem)
    return error.context_mark if noticed_later and error.context_mark else error.problem_mark


def _syntax_error(error: yaml.MarkedYAMLError, place: Place) -> UserError:
    """`place` points at the blamed mark."""
    column = place.span[0] if place.span else 0
    before, found = place.text[:column], place.text[column : column + 1]
    problem, context = error.problem or "", error.context or ""
    if place.text.startswith("```"):
        return UserError(place, "this is a Markdown fence, not YAML", "Delete the lines of backticks.")
    if place.text.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        remedy = "Keep one version, and delete the marks."
        return UserError(place, "this is left from a merge conflict", remedy)
    if found == "\t" or "tab character" in problem:
        return UserError(place, "a tab is used to indent", "Indent with spaces.")
    if _ODD_SPACE.search(place.text):
        return _odd_space(place)
    if "escape" in problem or "hexdecimal" in problem:
        return UserError(place, "a backslash inside double quotes starts an escape", "Use 'single quotes'.")
    if "nesting depth" in problem:
        return too_deep(place)
    if "cannot start any token" in problem:
        return UserError(place, f"a YAML value cannot start with {found}", _QUOTES)
    if "quoted scalar" in context:
        return UserError(place, "this quote is never closed", "Close it.")
    if "simple key" in context:
        return UserError(place, 'this line is not "key: value"', "Put a colon and a space after the key.")
    remedy = "Check the indentation, the brackets and the space after each colon, here and on the line above."
    if ":" in before or before.lstrip().startswith("-"):
        remedy += " If the value holds quotes, brackets or a colon, put this in quotes."
    return UserError(place, f"this is not valid YAML: {problem}", remedy)


def _check_scalar(event: yaml.ScalarEvent, place: Place, in_brackets: bool) -> None:
    text = event.value
    if control := CONTROL.search(text):
        problem = f"this holds the control character U+{ord(control[0]):04X}"
        raise UserError(place, problem, "If a backslash was meant, use 'single quotes'.")
    if event.style:
        return
    if _ODD_SPACE.search(text):
        raise _odd_space(place)
    if text.startswith(_CURLY_OPENING) and (in_brackets or text.endswith(_CURLY_CLOSING)):
        raise UserError(place, "YAML does not read curly quotes as quotes", 'Use straight ones: "...".')
    if in_brackets and text.count("(") > text.count(")"):
        raise UserError(place, f'"{text[:60]}" ends inside its round brackets', _SPLIT)


def _key_without_value(key: str, place: Place) -> UserError:
    """In `{income: 100,000}` YAML sees a second key, `000`."""
    remedy = "Put a space after the colon." if ":" in key else _SPLIT
    return UserError(place, f'"{key[:60]}" is read as a key with no value', remedy)


def too_deep(place: Place) -> UserError:
    return UserError(place, f"this is nested deeper than the limit of {limits.SPEC_DEPTH} levels")


def _odd_space(place: Place) -> UserError:
    problem = "this has a no-break or invisible space, as text pasted from a page may"
    return UserError(place, problem, "Type ordinary spaces.")
