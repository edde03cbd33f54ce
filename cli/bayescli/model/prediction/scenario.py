"""A table of cases as a fitted model reads it. A predictor's columns are looked up when first needed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from bayescli.dataset.cases import Cases
from bayescli.errors import UserError
from bayescli.language.columns import ColumnScope
from bayescli.language.values import Floats
from bayescli.model.lazy import Lazy
from bayescli.model.model import Model
from bayescli.model.outcome import Observed
from bayescli.model.posterior import Posterior
from bayescli.model.prediction.fresh_groups import group_seeds
from bayescli.model.prediction.meanings import meaning_of
from bayescli.model.prediction.unseen import Unseen, split
from bayescli.model.predictor import Design
from bayescli.randomness import stream

Read = TypeVar("Read")


@dataclass(frozen=True, eq=False)
class DrawSource:
    """A model and its draws. `imputation` keeps its random numbers apart from the other fits'."""

    model: Model
    posterior: Posterior
    seed: int
    imputation: int = 0
    imputations: int = 1

    def stream(self, *purpose: str | int) -> np.random.Generator:
        return stream(self.seed, *purpose, self.imputation)


@dataclass(frozen=True, eq=False)
class Inputs:
    """A predictor's design with unseen groups at zero, and the groups that are new or to be averaged over."""

    design: Design
    new: tuple[Unseen, ...]
    averaged: tuple[Unseen, ...]

    def arrays(self) -> list[np.ndarray]:
        return [*self.design.arrays(), *(a for unseen in self.new + self.averaged for a in unseen.arrays())]


class Scenario:
    def __init__(self, source: DrawSource, cases: Cases) -> None:
        self.source, self.model, self.cases = source, source.model, cases
        self.scope = ColumnScope(cases.table, dict(self.model.frozen))
        self.inputs = Lazy(self.model.structure.by_key, self._read)

    def __len__(self) -> int:
        return len(self.cases.table)

    @cached_property
    def conditions(self) -> Observed:
        given = self.model.outcome.conditions(self.scope)
        return replace(given, absent={name: self._blamed(error) for name, error in given.absent.items()})

    @cached_property
    def covariates(self) -> dict[str, Floats]:
        return self._design(self.model.nonlinear.design) if self.model.nonlinear else {}

    def require_every_column(self) -> None:
        """Reading is what finds a column absent or unsound."""
        _ = dict(self.inputs), self.covariates
        for error in self.conditions.absent.values():
            raise error

    def _design(self, read: Callable[[ColumnScope], Read]) -> Read:
        try:
            return read(self.scope)
        except UserError as error:
            raise self._blamed(error) from None

    def _blamed(self, error: UserError) -> UserError:
        """The formula worked on the data, so what has to change is the table."""
        table, name = self.cases.table, error.place.marked.strip("`")
        if name in self.model.columns and name not in table and name not in table.faults:
            remedy = "Give it, or the columns that it is derived from. No column is filled in for you."
            return UserError(
                self.cases.place, f'no column "{name}" in {table.name}; the model needs it', remedy
            )
        problem = error.problem if table.name in error.problem else f"in {table.name}, {error.problem}"
        return UserError(self.cases.place, problem, error.remedy)

    def _read(self, key: str) -> Inputs:
        predictor = self.model.structure.by_key[key]
        design = self._design(predictor.design)
        parts, new, averaged = list(design.parts), [], []
        for number, (part, given) in enumerate(zip(predictor.parts, design.parts, strict=True)):
            if not (given.unknown and part.effects.grouping):
                continue
            meaning = meaning_of(part.effects.grouping, given.unknown, self.cases)
            parts[number], unseen, place = split(part, given)
            if meaning == "new":
                seeds = group_seeds(given.unknown, self.source.stream("new groups", part.effects.number))
                new.append(replace(unseen, seeds=seeds[place]))
            elif meaning == "average":
                averaged.append(unseen)
        return Inputs(replace(design, parts=tuple(parts)), tuple(new), tuple(averaged))
