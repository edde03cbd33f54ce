"""The data and statements of predictors and likelihoods, gathered as they are written."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np

from bayescli.language.stan import Code
from bayescli.language.values import Floats
from bayescli.stan.context import selection
from bayescli.stan.fragment import Fragment, family_function, family_functions, render


@dataclass
class CodeBuilder:
    """Asking twice for the same data or local gives it once. A name that is taken gets a number.

    A `safe` likelihood holds however far out a row lies, and is slower. `suffix` ends each name, and `size`
    is the variable that counts the rows.
    """

    safe: bool = True
    suffix: str = ""
    size: str = "N"
    data: dict[str, Any] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    statements: list[str] = field(default_factory=list)
    _locals: dict[str, Code] = field(default_factory=dict)
    _labels: set[str] = field(default_factory=set)

    def new_label(self, wanted: str) -> str:
        self._labels.add(label := unused(wanted, self._labels))
        return label

    def declare(self, kind: str, name: str, value: Any) -> Code:
        name += self.suffix
        if not (self.types.get(name) == kind and np.array_equal(self.data[name], value)):
            name = self._new_name(name)
            self.types[name], self.data[name] = kind, value
        return Code(name, per_row="[" in kind)

    def define(self, kind: str, name: str, value: Code) -> Code:
        if value.text not in self._locals:
            self._locals[value.text] = local = Code(self._new_name(name + self.suffix), value.per_row)
            self.statements.append(f"{kind} {local} = {value};")
        return self._locals[value.text]

    def fill(self, size: str, name: str, entry: str) -> Code:
        """A vector whose entry `n` is `entry`."""
        if (key := f"{entry} to {size}") not in self._locals:
            self._locals[key] = local = Code(self._new_name(name + self.suffix), per_row=True)
            self.statements += [f"vector[{size}] {local};", f"for (n in 1:{size}) {local}[n] = {entry};"]
        return self._locals[key]

    def series(self, size: str, label: str, first: Code, ratio: Code, terms: int) -> tuple[Code, Code]:
        """The sum and the last term, where each is `ratio` at its number `k` times the one before."""
        key = f"{first} by {ratio} to {terms}"
        if f"sum of {key}" not in self._locals:
            term = self._vector(f"last of {key}", size, f"term{label}", first)
            total = self._vector(f"sum of {key}", size, f"series{label}", term)
            step = f"for (k in 1:{terms}) {{ {term} = {term * ratio}; {total} = {total + term}; }}"
            self.statements += [step] * (terms > 0)
        return self._locals[f"sum of {key}"], self._locals[f"last of {key}"]

    def mend(self, size: str, name: str, value: Code, doubt: Code, entry: str) -> Code:
        """`value`, but `entry` in each row `n` whose doubt is positive. A loop not entered costs nothing."""
        if (key := f"{value} or {entry}") not in self._locals:
            local = self._vector(key, size, name, value)
            loop = f"for (n in 1:{size}) if ({doubt}[n] > 0) {local}[n] = {entry};"
            self.statements.append(f"if (max({doubt}) > 0) {{ {loop} }}")
        return self._locals[key]

    def _vector(self, key: str, size: str, name: str, value: Code) -> Code:
        """One that will be changed, so it is not known by its first value."""
        self._locals[key] = local = Code(self._new_name(name + self.suffix), per_row=True)
        self.statements.append(f"vector[{size}] {local} = {value};")
        return local

    def fragment(self, heading: str) -> Fragment:
        called = (name for name in family_functions() if any(f"{name}(" in line for line in self.statements))
        functions = tuple(family_function(name, self.safe) for name in called)
        return replace(render("likelihood", self.data, builder=self, heading=heading), functions=functions)

    def comment(self, text: str) -> None:
        self.statements.append(f"// {text}")

    def add(self, total: Code) -> None:
        self.statements.append(f"target += {total};")

    def _new_name(self, wanted: str) -> str:
        return unused(wanted, {*self.data, *(local.text for local in self._locals.values())})


def unused(wanted: str, taken: Container[str]) -> str:
    return next(name for n in count(1) if (name := wanted if n == 1 else f"{wanted}_{n}") not in taken)


@dataclass
class RowData:
    """Arrays with an entry for each row. An array that is there already is not sent again."""

    suffix: str = ""
    arrays: dict[str, Any] = field(default_factory=dict)
    declarations: list[tuple[str, str, str]] = field(default_factory=list)

    @property
    def size(self) -> str:
        return "N" + self.suffix

    def numbers(self, name: str, values: Floats, label: str) -> Code:
        stan_type = f"matrix[{self.size}, {values.shape[1]}]" if values.ndim == 2 else f"vector[{self.size}]"
        return Code(self._named(name, values, stan_type, label), per_row=True)

    def table(self, name: str, values: Floats, label: str) -> Code:
        """A matrix whose rows are not the data's."""
        return Code(self._named(name, values, "matrix[{}, {}]".format(*values.shape), label))

    def gathered(self, vector: str, name: str, index: Any, label: str) -> Code:
        """Each row's entry of a Stan vector."""
        places = self._named(name, np.add(index, 1), f"array[{self.size}] int<lower=1>", label)
        return Code(f"{vector}[{places}]", per_row=True)

    def coefficients(self, places: Sequence[int], scalar: bool = False) -> Code:
        """Some of one predictor's, by their places in b. With `scalar`, a single one is a number."""
        return Code("b" + selection(places, 0, scalar))

    def variable(self, key: str) -> str:
        return "eta" if key == "mu" else f"eta_{key}"

    def times(self, value: Code, name: str, values: Floats, label: str) -> Code:
        return value if (values == 1).all() else value * self.numbers(name, values, label)

    def _named(self, name: str, values: np.ndarray, stan_type: str, label: str) -> str:
        for known, array in self.arrays.items():
            if array.dtype == values.dtype and np.array_equal(array, values):
                return known
        name = unused(name.removesuffix(self.suffix) + self.suffix, self.arrays)
        self.arrays[name] = values
        self.declarations.append((stan_type, name, label))
        return name

    def fragment(self, rows: int) -> Fragment:
        return render(
            "rows", {self.size: rows, **self.arrays}, declarations=self.declarations, size=self.size
        )

    def predictor(
        self, key: str, value: Code, label: str = "", by_row: bool = False
    ) -> tuple[Fragment, Code]:
        """Also its variable. With `by_row`, the value is that of row `n`."""
        variable = Code(self.variable(key), by_row or value.per_row)
        context = {"variable": variable, "value": value, "label": label, "by_row": by_row, "size": self.size}
        return replace(render("predictor", {}, **context), defines=variable), variable
