"""Some rows of the outcome, on which a family writes its Stan statements."""

from collections.abc import Callable, Mapping
from dataclasses import field, replace
from typing import Any

import numpy as np

from bayescli.families.links import IDENTITY, Link, negated
from bayescli.immutable import immutable
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats
from bayescli.stan.builder import CodeBuilder


@immutable(eq=False)
class StanRows:
    """`rows[name]` is a parameter on its own scale. Whatever is added to the target is weighted here.

    `label` names a subset, and `positions` are its places among all rows.
    """

    sums = True  # whether only the sum over the rows is wanted, so that a ~ statement will do

    builder: CodeBuilder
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
            label=self.builder.new_label(f"{self.label}_{label}"),
            positions=(self.positions if self.label else np.arange(len(self.y)))[chosen],
        )

    def replacing(self, **parameters: Code) -> "StanRows":
        linear = {name: value for name, value in self.linear.items() if name not in parameters}
        return replace(self, linear=linear, constant={**self.constant, **parameters})

    @property
    def size(self) -> str:
        return (
            str(self.builder.declare("int", f"n{self.label}", len(self.y)))
            if self.label
            else self.builder.size
        )

    def data(self, name: str, array: Floats) -> Code:
        return self.builder.declare(f"vector[{self.size}]", name + self.label, np.asarray(array, dtype=float))

    def integers(self, name: str, array: np.ndarray) -> Code:
        return self.builder.declare(f"array[{self.size}] int", name + self.label, array.astype(np.int64))

    def as_integers(self, data: Code) -> Code:
        """A declared vector once more, for the functions that take counts."""
        return self.builder.declare(
            f"array[{self.size}] int", f"whole_{data}", self.builder.data[data.text].astype(int)
        )

    def local(self, name: str, value: Code) -> Code:
        if value.text.isidentifier():
            return value
        return self.builder.define(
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

    def in_one_row(self, call: str, **arguments: Code) -> str:
        """A call in row `n`. The vector form of a distribution function gives only the sum."""
        return call.format(**{key: self.local(key, argument).at("n") for key, argument in arguments.items()})

    def each(self, name: str, entry: str) -> Code:
        return self.builder.fill(self.size, name + self.label, entry)

    def distinct(self, array: Floats) -> tuple["StanRows", Floats]:
        """One row for each distinct value, as its `y`, and the weight of each. They have no predictors."""
        values, place = np.unique(array, return_inverse=True)
        label = self.builder.new_label(f"{self.label}_distinct")
        rows = replace(self, y=values, weights=None, known={}, linear={}, label=label)
        return rows, np.bincount(place, self.weights).astype(float)

    def add(self, term: Code, factor: Code | None = None, /, **times: Floats) -> None:
        """Adds factor * term of every row. One keyword may give numbers that multiply it, and their name."""
        if not all(array.any() for array in times.values()):
            return
        if factor is not None and factor.per_row:
            term, factor = factor * term, None
        is_negative = len((positive := negated(term)).text) < len(term.text)
        total = -self._total(positive, times) if is_negative else self._total(term, times)
        self.builder.add(total if factor is None else factor * total)

    def leave_out(self, constant: Callable[[], Floats | float]) -> None:
        """Names a term of each row's log density that has no parameter. Only a mixture asks for it."""

    def _total(self, term: Code, times: Mapping[str, Floats]) -> Code:
        name, factor = next(iter(times.items()), ("", None))
        if self.weights is not None and factor is not None:
            name, factor = f"weighted_{name}", factor * self.weights
        elif self.weights is not None:
            name, factor = "weight", self.weights
        if factor is None:
            return Code(f"sum({term})") if term.per_row else Code(self.size) * term
        if term.per_row:
            return Code(f"dot_product({self.data(name, factor)}, {term})")
        return self.builder.declare("real", f"total_{name}{self.label}", float(factor.sum())) * term
