"""Everything that the likelihood reads of some rows, and the same with equal rows merged."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.outcome import Observed, Outcome
from bayescli.terms.base import Design

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@immutable(eq=False)
class Rows:
    """`outcomes` has what was observed of each outcome.

    `same_as` are rows that these only re-express, and that may already know which of them are equal.
    """

    designs: Mapping[str, Design]
    covariates: Mapping[str, Floats]
    outcomes: tuple[Observed, ...]
    mergeable: bool
    same_as: "Rows | None" = None

    def __len__(self) -> int:
        return len(self.outcomes[0])

    @property
    def observed(self) -> Observed:
        """Of a lone outcome."""
        [only] = self.outcomes
        return only

    @property
    def weights(self) -> Floats | None:
        """All outcomes have the same."""
        return self.outcomes[0].weights

    @property
    def row_weights(self) -> Floats:
        return self.outcomes[0].row_weights

    def weighted(self, weights: Floats | None) -> "Rows":
        return replace(self, outcomes=tuple(each.weighted(weights) for each in self.outcomes), same_as=None)

    def of(self, number: int, outcome: Outcome) -> "Rows":
        """As one of the outcomes reads them."""
        if len(self.outcomes) == 1:
            return self
        designs = {key: design for key, design in self.designs.items() if outcome.namespace.owns(key)}
        covariates = (
            {text: self.covariates[text] for text in outcome.nonlinear.covariates}
            if outcome.nonlinear
            else {}
        )
        return Rows(designs, covariates, (self.outcomes[number],), self.mergeable)

    def take(self, rows: Any) -> "Rows":
        designs = {key: design.take(rows) for key, design in self.designs.items()}
        covariates = {text: values[rows] for text, values in self.covariates.items()}
        return Rows(designs, covariates, tuple(each.take(rows) for each in self.outcomes), self.mergeable)

    def arrays(self) -> list[np.ndarray]:
        in_designs = [array for design in self.designs.values() for array in design.arrays()]
        return [*in_designs, *self.covariates.values(), *(a for each in self.outcomes for a in each.arrays())]

    @cached_property
    def distinct(self) -> "Distinct":
        if self.same_as is not None:
            return replace(found := self.same_as.distinct, rows=self.only(found.first))
        first, copy_of = (
            equal_rows(self.arrays(), len(self)) if self.mergeable else [np.arange(len(self))] * 2
        )
        return Distinct(self.only(first), np.bincount(copy_of).astype(float), copy_of, first)

    def only(self, rows: Indices) -> "Rows":
        """As `take` for rows in their order, without a copy if they are all there."""
        return self if len(rows) == len(self) else self.take(rows)


@immutable(eq=False)
class Distinct:
    """Each stands for `counts` rows, the `first` among them; `copy_of` gives every row's place here."""

    rows: Rows
    counts: Floats
    copy_of: Indices
    first: Indices

    @property
    def weights(self) -> Floats:
        """How many cases each stands for."""
        return self.counts * self.rows.row_weights


def equal_rows(arrays: list[np.ndarray], count: int) -> tuple[Indices, Indices]:
    """The first row of each kind, in the rows' order, and each row's kind."""
    digest = np.zeros(count, dtype=np.uint64)
    for array in arrays:
        digest = (digest ^ _bits(array)) * _MIXER
        digest ^= digest >> np.uint64(32)
    _, first, kind = np.unique(digest, return_index=True, return_inverse=True)
    # Sorting one hash is far quicker than sorting rows, and the comparison makes it exact.
    if len(first) == count or not all(np.array_equal(_bits(a)[first][kind], _bits(a)) for a in arrays):
        return np.arange(count), np.arange(count)
    order = np.argsort(first)
    return first[order], np.argsort(order)[kind]


def parent_levels(finer: Indices, coarser: Indices, levels: int) -> Indices | None:
    """The coarser group that each of the finer grouping's `levels` lies in. None unless they are nested."""
    parents = np.zeros(levels, dtype=np.intp)
    parents[finer] = coarser
    return parents if np.array_equal(parents[finer], coarser) else None


def _bits(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, dtype=np.float64).view(np.uint64)
