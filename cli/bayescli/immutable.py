"""Frozen dataclasses that are quick to define.

`dataclass(frozen=True)` compiles four to six methods for each class. For the 300 classes that a fit loads,
that took a quarter of a small job. Here `dataclass` only gathers the fields, and all classes share the code.
"""

from collections.abc import Callable
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from typing import Any, NoReturn, TypeVar, dataclass_transform, overload

Record = TypeVar("Record")


@overload
def immutable(cls: type[Record], /) -> type[Record]: ...
@overload
def immutable(*, eq: bool = True, kw_only: bool = False) -> Callable[[type[Record]], type[Record]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(cls: Any = None, /, *, eq: bool = True, kw_only: bool = False) -> Any:
    """As `dataclass(frozen=True)`, but it calls no `__post_init__`."""

    def define(cls: Any) -> Any:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or dataclass would inspect the signature to make one
        dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only)
        methods: dict[str, Any] = {"__init__": _initialiser(fields(cls)), "__repr__": _shown}
        methods |= {"__setattr__": _refuse, "__delattr__": _refuse, **(_BY_VALUE if eq else {})}
        for name in methods.keys() - vars(cls).keys():
            setattr(cls, name, methods[name])
        return cls

    return define(cls) if cls else define


def _initialiser(own: tuple[Field[Any], ...]) -> Callable[..., Any]:
    allowed = {each.name for each in own if each.init}
    positional = [each.name for each in own if each.init and not each.kw_only]

    def initialise(self: Any, /, *values: Any, **named: Any) -> None:
        given = dict(zip(positional, values, strict=False), **named)
        if len(given) < len(values) + len(named) or not allowed.issuperset(named):
            raise TypeError(f"{type(self).__name__} takes each of {sorted(allowed)} at most once")
        vars(self).update({f.name: given[f.name] if f.name in given else _default(f) for f in own})

    return initialise


def _default(absent: Field[Any]) -> Any:
    if absent.default_factory is not MISSING:
        return absent.default_factory()
    if absent.default is MISSING:
        raise TypeError(f"the field {absent.name} needs a value")
    return absent.default


def _shown(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _refuse(self: Any, name: str, *_: Any) -> NoReturn:
    raise FrozenInstanceError(f"{type(self).__name__}.{name} cannot be changed")


def _values(self: Any) -> tuple[Any, ...]:
    return tuple(getattr(self, each.name) for each in fields(self) if each.compare)


_BY_VALUE: dict[str, Callable[..., Any]] = {
    "__eq__": lambda self, other: type(other) is type(self) and _values(self) == _values(other),
    "__hash__": lambda self: hash(_values(self)),
}
