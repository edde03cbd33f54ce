"""Some rows of the outcome, on which a family writes its Stan statements."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayescli.families.links import IDENTITY, Link, negated
from bayescli.families.stan_sheet import Sheet
from bayescli.language.stan import Code, Operand, apply, code
from bayescli.language.values import Floats


@dataclass(frozen=True, eq=False)
class StanRows:
    """`rows[name]` is a parameter on its own scale. Whatever is added to the target is weighted here.

    `label` names a subset, and `positions` are its places among all rows.
    """

    sheet: Sheet
    y: Floats
    weights: Floats | None
    known: Mapping[str, Floats]
    links: Mapping[str, Link]
    linear: Mapping[str, Code]
    constant: Mapping[str, Code]
    label: str = ""
    positions: Any = field(default_factory=lambda: slice(None))

    def where(self, chosen: np.ndarray, label: str) -> "StanRows":
        """`chosen` is a mask, or positions that may repeat."""
        if chosen.dtype == bool and chosen.all():
            return self
        return replace(
            self,
            y=self.y[chosen],
            weights=None if self.weights is None else self.weights[chosen],
            known={name: array[chosen] for name, array in self.known.items()},
            label=self.sheet.new_label(f"{self.label}_{label}"),
            positions=(self.positions if self.label else np.arange(len(self.y)))[chosen],
        )

    def replacing(self, **parameters: Code) -> "StanRows":
        linear = {name: value for name, value in self.linear.items() if name not in parameters}
        return replace(self, linear=linear, constant={**self.constant, **parameters})

    @property
    def size(self) -> str:
        return str(self.sheet.declare("int", f"n{self.label}", len(self.y))) if self.label else "N"

    def data(self, name: str, array: Floats) -> Code:
        return self.sheet.declare(f"vector[{self.size}]", name + self.label, np.asarray(array, dtype=float))

    def integers(self, name: str, array: np.ndarray) -> Code:
        return self.sheet.declare(f"array[{self.size}] int", name + self.label, array.astype(np.int64))

    def local(self, name: str, value: Code) -> Code:
        if value.text.isidentifier():
            return value
        return self.sheet.define(
            f"vector[{self.size}]" if value.per_row else "real", name + self.label, value
        )

    def __getitem__(self, name: str) -> Code:
        if name not in self.linear:
            return self.constant[name]
        return self.local(name, self.links[name].stan_inverse(self.predictor(name)))

    def predictor(self, name: str = "mu") -> Code:
        """On the link's scale."""
        linear, link = self.linear[name], self.links[name]
        if not (self.label and linear.per_row):
            return linear
        gathered = linear.at(str(self.integers("index", self.positions + 1)), per_row=True)
        return self.local(name if link is IDENTITY else f"{link.name}_{name}", gathered)

    def log(self, name: str) -> Code:
        if name not in self.linear:
            return apply("log", self[name])
        return self.links[name].stan_log(self.predictor(name))

    def log1m(self, name: str) -> Code:
        if name not in self.linear:
            return apply("log1m", self[name])
        return self.links[name].stan_log1m(self.predictor(name))

    def each(self, name: str, function: str, *arguments: Operand) -> Code:
        """A distribution function row by row, as its vector form gives only the sum."""
        first, *rest = (code(argument).at("n") for argument in arguments)
        call = f"{function}({first} | {', '.join(map(str, rest))})"
        return self.sheet.fill(self.size, name + self.label, call)

    def add(self, term: Code, **times: Floats) -> None:
        """Adds the term of every row. One keyword may give numbers that multiply it, and their name."""
        if not all(array.any() for array in (np.ones_like(self.y), *times.values())):
            return
        positive = negated(term)
        if len(positive.text) < len(term.text):
            self.sheet.add(-self._total(positive, times))
        else:
            self.sheet.add(self._total(term, times))

    def add_by_value(self, name: str, array: Floats, term: Callable[[Code], Code]) -> None:
        """Adds term(value) of every row, computing it once for each distinct value."""
        distinct, place = np.unique(array, return_inverse=True)
        tallies = np.bincount(place, self.weights).astype(float)
        own = replace(self, y=distinct, weights=None, label=self.sheet.new_label(f"{self.label}_distinct"))
        own.add(term(own.data(name, distinct)), tally=tallies)

    def _total(self, term: Code, times: Mapping[str, Floats]) -> Code:
        name, factor = next(iter(times.items()), ("", None))
        if self.weights is not None:
            name, factor = (f"weighted_{name}", factor * self.weights) if times else ("weight", self.weights)
        if factor is None:
            return Code(f"sum({term})") if term.per_row else Code(self.size) * term
        if term.per_row:
            return Code(f"dot_product({self.data(name, factor)}, {term})")
        return self.sheet.declare("real", f"total_{name}{self.label}", float(factor.sum())) * term
