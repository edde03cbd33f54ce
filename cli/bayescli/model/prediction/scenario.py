"""A table of cases as a fitted model reads it. A predictor's columns are looked up when first needed."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from bayescli.dataset.table import Cases
from bayescli.errors import UserError
from bayescli.language.columns import ColumnScope
from bayescli.language.values import Floats
from bayescli.model.fitted import Posterior
from bayescli.model.lazy import Lazy
from bayescli.model.model import Model
from bayescli.model.outcome import Observed
from bayescli.randomness import stream
from bayescli.terms.base import Design, Term
from bayescli.terms.random_parts import CaseContext, RandomPart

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

    @property
    def by_outcome(self) -> "list[DrawSource]":
        return [replace(self, model=own) for own in self.model.by_outcome]


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a draw settles of a predictor, and the parts that are drawn anew or averaged over."""

    design: Design
    new: tuple[RandomPart, ...]
    averaged: tuple[RandomPart, ...]

    def arrays(self) -> list[np.ndarray]:
        return [*self.design.arrays(), *(a for part in self.new + self.averaged for a in part.arrays())]

    def with_averaged_as(self, new: Callable[[RandomPart], RandomPart]) -> "Inputs":
        return Inputs(self.design, (*self.new, *map(new, self.averaged)), ())


class Scenario:
    """Its source has one outcome."""

    continues = False

    def __init__(self, source: DrawSource, cases: Cases) -> None:
        self.source, self.model, self.cases = source, source.model, cases
        self.scope = ColumnScope(cases.table, dict(self.model.frozen))
        self.inputs = Lazy(self.model.predictors, self._read)

    def __len__(self) -> int:
        return len(self.cases.table)

    @cached_property
    def conditions(self) -> Observed:
        given = self.model.outcome.conditions(self.scope)
        return replace(given, absent={name: self._blamed(error) for name, error in given.absent.items()})

    @cached_property
    def covariates(self) -> dict[str, Floats]:
        return self._design(self.model.covariates)

    def continued(self) -> "Scenario":
        """For questions about outcomes, which carry on from the fitted rows of a series. Means do not."""
        model = self.model
        if model.independent and not any(term.is_noise for term in model.terms):
            return self
        onward = copy(self)
        onward.continues, onward.inputs = True, Lazy(model.predictors, onward._read)
        onward.conditions = self._design(
            lambda scope: model.likelihood.located(self.conditions, scope, self.cases)
        )
        return onward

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
        if error.place == self.cases.place:
            return error
        table, name = self.cases.table, error.place.marked.strip("`")
        if name in self.model.columns and name not in table and name not in table.faults:
            remedy = "Give it, or the columns that it is derived from. No column is filled in for you."
            return UserError(
                self.cases.place, f'no column "{name}" in {table.name}; the model needs it', remedy
            )
        problem = error.problem if table.name in error.problem else f"in {table.name}, {error.problem}"
        return UserError(self.cases.place, problem, error.remedy)

    def _read(self, key: str) -> Inputs:
        return self._inputs(key, self.model.terms_of(key), typical=False)

    def _inputs(self, key: str, terms: Sequence[Term], typical: bool) -> Inputs:
        context = CaseContext(
            self.cases, self.scope, self.model.rows.designs, self.source.stream, typical, self.continues
        )
        read = self._design(lambda _: {term: term.on_cases(key, context) for term in terms})
        parts = [part for _, own in read.values() for part in own]
        return Inputs(
            Design({term: design for term, (design, _) in read.items()}),
            tuple(part for part in parts if part.seeds is not None),
            tuple(part for part in parts if part.seeds is None),
        )


class TypicalScenario(Scenario):
    """Cases in no group in particular, even if a column names one, and with one trial each."""

    @cached_property
    def conditions(self) -> Observed:
        given = self.model.outcome.conditions(self.scope)
        if "trials" not in self.model.outcome.family.wrappers:
            return given
        absent = {name: error for name, error in given.absent.items() if name != "trials"}
        return replace(given, known={**given.known, "trials": np.ones(len(self))}, absent=absent)

    def _read(self, key: str) -> Inputs:
        terms = [term for term in self.model.terms_of(key) if not term.new_levels()]
        return self._inputs(key, terms, typical=True)
