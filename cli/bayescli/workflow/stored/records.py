"""Our records as JSON and one run of numbers, and back. Reading calls no code that the file names.

Records and arrays are listed once each, after all that they hold, and are referred to by their place. So
what was shared is shared again, and nothing can hold itself.

    text, a number, true, false, null    itself
    [a, b]                               a tuple
    {"list": [a, b]}                     a list
    {"dict": [[key, value]]}             a dict
    {"float": "inf"}                     inf, -inf or nan
    {"link": "log"}                      a link function
    {"at": 3}                            the fourth of the listed entries, which are
    ["Name", {"field": value}]           a record of a class in `record_names`, or
    ["array", [start, shape, type, order]]
"""

import math
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass, replace
from functools import cached_property
from pathlib import PurePath, PureWindowsPath
from typing import Any

import numpy as np

from bayescli.errors import Place
from bayescli.families.links import Link, link_named
from bayescli.language.values import Floats
from bayescli.workflow.stored.record_names import RENAMED_FIELDS, WITHHELD, class_named, name_of

_TYPES = ("bool", "int8", "int32", "int64", "float32", "float64")
_MOST_NESTED, _MOST_DEEP, _MOST_REACHED = 20, 500, 10**9


class Packer:
    def __init__(self) -> None:
        self.entries: list[Any] = []
        self._arrays: list[np.ndarray] = []
        self._size = 0
        self._places: dict[int, tuple[int, object]] = {}  # each is kept, so that its id stays its own
        self._values: dict[str, int] = {}

    def numbers(self) -> Floats:
        return np.concatenate([np.zeros(0), *self._arrays], dtype=float)

    def pack(self, thing: Any) -> Any:
        if isinstance(thing, np.generic):
            thing = thing.item()
        if thing is None or isinstance(thing, str | int):
            return thing
        if isinstance(thing, float):
            return thing if math.isfinite(thing) else {"float": str(thing)}
        if isinstance(thing, tuple):
            return [each if type(each) is str else self.pack(each) for each in thing]
        if isinstance(thing, list):
            return {"list": self.pack(tuple(thing))}
        if isinstance(thing, Mapping):
            return {"dict": self.pack(tuple(thing.items()))}
        if isinstance(thing, Link):
            return {"link": thing.name}
        if id(thing) not in self._places:
            entry = self._array(thing) if isinstance(thing, np.ndarray) else self._record(thing)
            place = len(self.entries)
            # Equal values are listed once, so a copy that came back from a worker gives the same bytes.
            if is_dataclass(thing) and type(thing).__eq__ is not object.__eq__:
                place = self._values.setdefault(repr(entry), place)
            self._places[id(thing)] = place, thing
            self.entries += [entry] * (place == len(self.entries))
        return {"at": self._places[id(thing)][0]}

    def _array(self, array: np.ndarray) -> list[Any]:
        """Its order in memory is kept, as the last digit of a product can depend on it."""
        assert array.dtype.name in _TYPES
        assert array.dtype.kind != "i" or np.abs(array).max(initial=0) <= 2**53
        is_by_columns = array.flags.f_contiguous and not array.flags.c_contiguous
        self._arrays.append((array.T if is_by_columns else array).ravel())
        start, self._size = self._size, self._size + array.size
        return ["array", [start, array.shape, array.dtype.name, "F" if is_by_columns else "C"]]

    def _record(self, thing: Any) -> list[Any]:
        """One that holds rows leaves them out in its `as_saved`."""
        thing = thing.as_saved() if hasattr(thing, "as_saved") else thing
        kind: Any = type(thing)
        if kind is Place:
            thing = replace(thing, file=PureWindowsPath(thing.file).name)
        if is_dataclass(kind):
            state = {field.name: getattr(thing, field.name) for field in fields(kind)}
        else:
            state = {
                k: v for k, v in vars(thing).items() if not isinstance(getattr(kind, k, 0), cached_property)
            }
        name = name_of(kind)
        state |= {key: np.empty(0) for key in WITHHELD.get(name, ())}
        assert not any(isinstance(value, PurePath) for value in state.values())
        return [name, {key: self.pack(value) for key, value in state.items()}]


class Unpacker:
    """What is not well formed raises LookupError, TypeError or ValueError."""

    def __init__(self, entries: list[Any], numbers: Floats) -> None:
        self._numbers, self._unused = numbers, len(numbers)
        self._made: list[tuple[Any, int, int]] = []  # with its depth, and how many records it reaches
        for name, state in entries:
            self._depth = self._reached = 0
            thing = self._array(*state) if name == "array" else self._record(name, state)
            if self._depth > _MOST_DEEP or self._reached > _MOST_REACHED:
                raise ValueError("records hold too many others")
            self._made.append((thing, self._depth + 1, self._reached + 1))
        self._depth = self._reached = 0

    def unpack(self, packed: Any, nesting: int = 0) -> Any:
        if not isinstance(packed, list | dict):
            return packed
        if nesting > _MOST_NESTED:
            raise ValueError("lists are nested too deeply")
        if isinstance(packed, list):
            return tuple(each if type(each) is str else self.unpack(each, nesting + 1) for each in packed)
        match packed:
            case {"at": int(place)} if place >= 0:
                thing, depth, reached = self._made[place]
                self._depth, self._reached = max(self._depth, depth), self._reached + reached
                return thing
            case {"list": list(items)}:
                return list(self.unpack(items, nesting))
            case {"dict": list(items)}:
                return dict(self.unpack(items, nesting))
            case {"float": "inf" | "-inf" | "nan" as text}:
                return float(text)
            case {"link": str(name)}:
                try:
                    return link_named(name)
                except StopIteration:
                    raise LookupError(name) from None
        raise ValueError("an unknown kind of value")

    def _array(self, start: int, shape: list[int], kind: str, order: Any) -> np.ndarray:
        self._unused -= (size := math.prod(map(int, shape)))
        if kind not in _TYPES or self._unused < 0 or min(start, *shape, 0) < 0:
            raise ValueError("an array that the file cannot hold")
        return self._numbers[start : start + size].reshape(shape, order=order).astype(kind)

    def _record(self, name: str, packed: dict[str, Any]) -> Any:
        """A field that the class has gained since takes its default."""
        kind, renamed = class_named(name), RENAMED_FIELDS.get(name, {})
        state = {renamed.get(key, key): self.unpack(value) for key, value in dict(packed).items()}
        if is_dataclass(kind):
            for field in (field for field in fields(kind) if field.name not in state):
                if field.default is not MISSING:
                    state[field.name] = field.default
                elif field.default_factory is not MISSING:
                    state[field.name] = field.default_factory()
            is_sound = state.keys() == {field.name for field in fields(kind)}
        else:
            is_sound = not any(key.startswith("__") or callable(getattr(kind, key, None)) for key in state)
        if not is_sound:
            raise ValueError(f"{name} has other fields")
        thing: Any = object.__new__(kind)
        vars(thing).update(state)
        return thing
