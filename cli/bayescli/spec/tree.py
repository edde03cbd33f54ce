"""A YAML document before it has a meaning: every scalar is still text, and knows where it stands."""

from collections.abc import Iterator, Mapping

import yaml

from bayescli.errors import Located, Place
from bayescli.immutable import immutable

NULL_WORDS = frozenset({"", "~", "null", "Null", "NULL"})
_SHORT_ITEM = 24


@immutable
class Scalar:
    place: Place
    text: str
    is_null: bool = False


@immutable
class Items:
    place: Place
    items: tuple["Node", ...]


@immutable
class Entry:
    key: Located
    value: "Node"


@immutable
class Entries:
    place: Place
    entries: Mapping[str, Entry]


Node = Scalar | Items | Entries


def is_null(node: Node) -> bool:
    return isinstance(node, Scalar) and node.is_null


def is_blank(node: Node) -> bool:
    """Null, because nothing was written."""
    return isinstance(node, Scalar) and node.is_null and not node.text


def as_yaml(node: Node) -> str:
    """The document in one layout, whatever its comments, quotes and indentation were."""
    opening = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    closing = [yaml.DocumentEndEvent(), yaml.StreamEndEvent()]
    events = [*opening, *_events(node), *closing]
    return yaml.emit(events, Dumper=yaml.CSafeDumper, allow_unicode=True, width=1000)


def _events(node: Node) -> Iterator[yaml.Event]:
    if isinstance(node, Scalar):
        style = '"' if node.text in NULL_WORDS and not node.is_null else None
        yield yaml.ScalarEvent(None, None, (True, True), node.text or "null" * node.is_null, style=style)
    elif isinstance(node, Items):
        inline = all(isinstance(item, Scalar) and len(item.text) <= _SHORT_ITEM for item in node.items)
        yield yaml.SequenceStartEvent(None, None, True, flow_style=inline)
        for item in node.items:
            yield from _events(item)
        yield yaml.SequenceEndEvent()
    else:
        yield yaml.MappingStartEvent(None, None, True, flow_style=False)
        for name, entry in node.entries.items():
            yield from _events(Scalar(entry.key.place, name))
            yield from _events(entry.value)
        yield yaml.MappingEndEvent()
