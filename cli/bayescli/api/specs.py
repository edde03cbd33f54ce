"""A path or a dict, with the arguments beside it, to a Spec. A table may stand wherever a data file may."""

import os
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias, get_args

from bayescli.api.tables import Given, Location, Rows, given, is_frame, location
from bayescli.errors import NOWHERE, Place, UserError
from bayescli.immutable import immutable
from bayescli.spec.objects import tree_of
from bayescli.spec.reader import extended, spec_of, whole_tree
from bayescli.spec.records import Spec
from bayescli.spec.scalars import PROBABILITY, Shape, choice
from bayescli.spec.spec_shape import SPEC
from bayescli.spec.tables import Held, NewLevelPolicy, Source
from bayescli.spec.tree import Entries, Node

SpecLike: TypeAlias = Location | Mapping[str, Any]
_GROUPS = choice(*get_args(NewLevelPolicy))


@immutable
class Stated:
    """A spec, and its data as the caller gave them."""

    spec: Spec
    data: Given


def stated(spec: SpecLike, data: "Rows | None", **sampling: Any) -> Stated:
    """`data` and the `sampling` settings that are not None go over the spec's own, as under `extends`."""
    tables = _Tables()
    if isinstance(spec, Mapping):
        tree = tree_of(spec, stand_in=tables.stand_in)
        assert isinstance(tree, Entries)
        path, tree = Path("spec"), extended(tree, ())
    else:
        tree = whole_tree(path := _spec_file(spec))
    over: dict[str, Any] = {}
    if data is not None:
        over["dataset"] = {"path": tables.name_of(given(data, "data", "the data"), "data")}
    if settings := {name: value for name, value in sampling.items() if value is not None}:
        over["sampling"] = settings
    tree = replace(SPEC.merge(tree, tree_of(over)), place=tree.place)
    if isinstance(tree, Entries) and "dataset" not in tree.entries:
        raise UserError(tree.place, "there are no data", "Give data=, or add the key dataset to the spec.")
    found = spec_of(path, tree)
    own = found.dataset.source and found.dataset.source.path
    rows = tables.named.get(own.name if own else "", Given(path))
    return Stated(replace(tables.put_into(found), called="model" * isinstance(spec, Mapping)), rows)


def _spec_file(spec: object) -> Path:
    if not isinstance(spec, str | os.PathLike):
        problem = f"expected a spec, found a value of the type {type(spec).__name__}"
        raise UserError(NOWHERE, problem, 'Give a path, or a dict such as {"formula": "y ~ x"}.')
    path = location(spec, "spec", absolute=False)
    if isinstance(spec, str) and "~" in spec[1:] and not os.path.exists(path):  # noqa: PTH110
        raise UserError(
            NOWHERE, "this looks like a formula, and not a spec", f'Give {{"formula": {spec!r}}}.'
        )
    return path


class _Tables:
    """While the spec is read, each has a name such as <data> in place of a path."""

    def __init__(self) -> None:
        self.named: dict[str, Given] = {}

    def name_of(self, rows: Given, word: str) -> str:
        if isinstance(rows.origin, Path):
            return str(rows.origin)
        name = f"<{word}>" if word == "data" else f"<{word} {len(self.named) + 1}>"
        self.named[name] = rows
        return name

    def stand_in(self, value: Any, keys: tuple[str, ...]) -> Node | None:
        if not is_frame(value):
            return None
        key = ".".join(keys)
        match keys:
            case ("dataset",) | ("dataset", "path"):
                return tree_of(self.name_of(given(value, key, "the data"), "data"), keys)
            case ("dataset", "join", "path"):
                rows = given(value, key, "the joined table")
            case ("newdata", name) | ("newdata", name, "file") | ("matrices", name, "pairs"):
                rows = given(value, key, f'the table "{name}"')
            case ("matrices", name) | ("matrices", name, "path"):
                rows = given(value, key, f'the table "{name}"', with_row_names=True)
            case _:
                remedy = "Give it as data=, or where the path of a file would be: under path, file or pairs."
                raise UserError(Place(key=key), "a DataFrame cannot stand here", remedy)
        name = self.name_of(rows, "table")
        return tree_of({"file": name} if keys[0] == "newdata" and len(keys) == 2 else name, keys)

    def put_into(self, part: Any) -> Any:
        """Every source in a part of the spec gets its table, or a path that needs no working folder."""
        if isinstance(part, Source) and part.path:
            rows = self.named.get(part.path.name)
            if rows and isinstance(rows.origin, Held):
                return replace(part, path=None, held=rows.origin)
            return replace(part, path=part.path.absolute())
        if isinstance(part, tuple):
            return tuple(map(self.put_into, part))
        if isinstance(part, Mapping):
            return {key: self.put_into(value) for key, value in part.items()}
        if is_dataclass(part) and not isinstance(part, type | Place):
            return replace(part, **{own.name: self.put_into(getattr(part, own.name)) for own in fields(part)})
        return part


def argument(name: str, value: Any, shape: Shape) -> Any:
    """It is checked as the same value in a spec would be."""
    return None if value is None else shape.read(tree_of(value, (name,)))


def interval_of(interval: float | None) -> float | None:
    return argument("interval", interval, PROBABILITY)


def groups_of(groups: NewLevelPolicy | None) -> NewLevelPolicy | None:
    return argument("groups", groups, _GROUPS)
