"""A spec file, and those it extends, to a Spec. What it shows has no secret and no folder of this machine."""

import os.path
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from bayescli import limits
from bayescli.errors import NOWHERE, Place, UserError
from bayescli.privacy import without_secrets, without_secrets_in_links
from bayescli.spec.document import read_document
from bayescli.spec.records import Spec
from bayescli.spec.scalars import FILE_PATH
from bayescli.spec.spec_shape import SPEC
from bayescli.spec.tree import Entries, Entry, Items, Node, Scalar, as_yaml, is_null

Keys = tuple[str, ...]


def read_spec(path: Path) -> Spec:
    return spec_of(path, whole_tree(path))


def spec_of(path: Path, whole: Node) -> Spec:
    tree = with_public_titles(whole)
    fields = SPEC.read(tree)
    return Spec(path, as_yaml(with_public_sources(tree)), **fields)


def whole_tree(path: Path, named_at: Place = NOWHERE, heirs: tuple[Path, ...] = ()) -> Node:
    """With `extends` applied."""
    if os.path.realpath(path) in map(os.path.realpath, heirs):
        loop = " -> ".join(spec.name for spec in (*heirs, path))
        raise UserError(named_at, f"these specs extend each other in a loop: {loop}", "Remove one `extends`.")
    if len(heirs) > limits.EXTENDS_DEPTH:
        raise UserError(named_at, f"this chain passes the limit of {limits.EXTENDS_DEPTH} extended specs")
    return extended(Entries(Place(str(path)), read_document(path, named_at).entries), (*heirs, path))


def extended(given: Entries, heirs: tuple[Path, ...]) -> Node:
    entries = dict(given.entries)
    extends = entries.pop("extends", None)
    own = Entries(given.place, entries)
    if extends is None or is_null(extends.value):
        return own
    base = FILE_PATH.read(extends.value)
    return SPEC.merge(whole_tree(base, extends.value.place, heirs), own)


def with_public_titles(tree: Node) -> Node:
    return _rewritten(tree, (), _title)


def with_public_sources(tree: Node) -> Node:
    """Other text must stay: its hash tells whether the outputs are still right. Data have their own hash."""
    return _rewritten(tree, (), _source)


def _title(keys: Keys, scalar: Scalar) -> str:
    match keys:
        case ("title",) | ("questions" | "plots", _, *_, "title" | "subtitle" | "label"):
            return without_secrets_in_links(scalar.text)
    return scalar.text


def _source(keys: Keys, scalar: Scalar) -> str:
    match keys:
        case (
            ("dataset", "join", *rest)
            | ("dataset", *rest)
            | ("newdata", _, "file", *rest)
            | ("matrices", _, "pairs", *rest)
            | ("matrices", _, *rest)
        ):
            if rest == ["url"]:
                return without_secrets(scalar.text)
            if rest in ([], ["path"]) and _tells_of_this_machine(scalar):
                return PureWindowsPath(scalar.text).name  # which takes either slash
    return scalar.text


def _tells_of_this_machine(path: Scalar) -> bool:
    """A relative path does so if it climbs to the root."""
    whole = os.path.abspath(Path(path.place.file).parent / path.text)  # noqa: PTH100
    return bool(PureWindowsPath(path.text).anchor) or path.text.startswith("~") or whole in path.text


def _rewritten(node: Node, keys: Keys, text_of: Callable[[Keys, Scalar], str]) -> Node:
    if isinstance(node, Scalar):
        return node if (text := text_of(keys, node)) == node.text else replace(node, text=text)
    if isinstance(node, Items):
        return Items(node.place, tuple(_rewritten(item, keys, text_of) for item in node.items))
    entries = node.entries.items()
    return Entries(
        node.place, {n: Entry(e.key, _rewritten(e.value, (*keys, n), text_of)) for n, e in entries}
    )
