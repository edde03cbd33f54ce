"""The data and statements of a likelihood, gathered as they are written."""

from collections.abc import Container
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from bayescli.language.stan import Code


@dataclass
class StanSheet:
    """Asking twice for the same data or local gives it once. A name that is taken gets a number.

    A `safe` likelihood holds however far out a row lies, and is slower.
    """

    safe: bool = True
    data: dict[str, Any] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    statements: list[str] = field(default_factory=list)
    _locals: dict[str, Code] = field(default_factory=dict)
    _labels: set[str] = field(default_factory=set)

    def new_label(self, wanted: str) -> str:
        self._labels.add(label := _unused(wanted, self._labels))
        return label

    def declare(self, kind: str, name: str, value: Any) -> Code:
        if not (self.types.get(name) == kind and np.array_equal(self.data[name], value)):
            name = self._new_name(name)
            self.types[name], self.data[name] = kind, value
        return Code(name, per_row="[" in kind)

    def define(self, kind: str, name: str, value: Code) -> Code:
        if value.text not in self._locals:
            self._locals[value.text] = local = Code(self._new_name(name), value.per_row)
            self.statements.append(f"{kind} {local} = {value};")
        return self._locals[value.text]

    def fill(self, size: str, name: str, entry: str) -> Code:
        """A vector whose entry `n` is `entry`."""
        if (key := f"{entry} to {size}") not in self._locals:
            self._locals[key] = local = Code(self._new_name(name), per_row=True)
            self.statements += [f"vector[{size}] {local};", f"for (n in 1:{size}) {local}[n] = {entry};"]
        return self._locals[key]

    def calls(self, function: str) -> bool:
        return any(f"{function}(" in statement for statement in self.statements)

    def comment(self, text: str) -> None:
        self.statements.append(f"// {text}")

    def add(self, total: Code) -> None:
        self.statements.append(f"target += {total};")

    def _new_name(self, wanted: str) -> str:
        return _unused(wanted, {*self.data, *(local.text for local in self._locals.values())})


def _unused(wanted: str, taken: Container[str]) -> str:
    return next(name for n in count(1) if (name := wanted if n == 1 else f"{wanted}_{n}") not in taken)
