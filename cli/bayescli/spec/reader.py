"""A spec file, and those it extends, to a Spec."""

import os.path
from pathlib import Path

from bayescli import limits
from bayescli.errors import NOWHERE, Place, UserError
from bayescli.spec.document import read_document
from bayescli.spec.records import Spec
from bayescli.spec.shown import with_public_sources, with_public_titles
from bayescli.spec.spec_shape import SPEC
from bayescli.spec.tree import Entries, Node, as_yaml, is_null


def read_spec(path: Path) -> Spec:
    tree = with_public_titles(_with_inheritance(path, NOWHERE, ()))
    fields = SPEC.read(tree)
    return Spec(path, as_yaml(with_public_sources(tree)), **fields)


def _with_inheritance(path: Path, named_at: Place, heirs: tuple[Path, ...]) -> Node:
    if os.path.realpath(path) in map(os.path.realpath, heirs):
        loop = " -> ".join(spec.name for spec in (*heirs, path))
        raise UserError(named_at, f"these specs extend each other in a loop: {loop}", "Remove one `extends`.")
    if len(heirs) > limits.EXTENDS_DEPTH:
        raise UserError(named_at, f"this chain passes the limit of {limits.EXTENDS_DEPTH} extended specs")
    entries = dict(read_document(path, named_at).entries)
    extends = entries.pop("extends", None)
    own = Entries(Place(str(path)), entries)
    if extends is None or is_null(extends.value):
        return own
    base = SPEC.keys["extends"].shape.read(extends.value)
    return SPEC.merge(_with_inheritance(base, extends.value.place, (*heirs, path)), own)
