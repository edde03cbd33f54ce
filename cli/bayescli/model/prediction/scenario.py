"""A table of cases as a fitted model reads it. A predictor's columns are looked up when first needed."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from bayescli.dataset.table import Cases, Table
from bayescli.errors import UserError
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Name
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Posterior
from bayescli.model.latent.variables import name_of, variables_of
from bayescli.model.lazy import Lazy
from bayescli.model.model import Model
from bayescli.model.outcome import Observed
from bayescli.model.prediction.common_numbers import CommonNumbers
from bayescli.model.prediction.drawn_terms import DrawnTable
from bayescli.randomness import stream
from bayescli.terms.base import Design, Term, TermDesign
from bayescli.terms.latent_values import Measured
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
    common: str | None = None  # the name of the streams that several tables share

    def stream(self, *purpose: str | int) -> np.random.Generator:
        rng = stream(self.seed, *purpose, self.imputation)
        return CommonNumbers(rng.bit_generator) if self.common in purpose else rng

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
        self.source, self.model, self.cases = replace(source, common=cases.identity), source.model, cases
        self.scope_as_given = ColumnScope(cases.table, dict(self.model.frozen))
        self.inputs = Lazy(self.model.predictors, self._read)

    def __len__(self) -> int:
        return len(self.cases.table)

    @cached_property
    def drawn(self) -> DrawnTable:
        # A drawn column is itself predicted, from a scenario of its own.
        from bayescli.model.prediction.drawn_columns import drawn_columns

        return DrawnTable(self.cases, self.scope_as_given, self._design(lambda _: dict(drawn_columns(self))))

    @property
    def scope(self) -> ColumnScope:
        return self.drawn.scope

    def stream_name(self, name: str) -> str:
        """An outcome that is drawn as a predictor, or is correlated with one, is that very draw."""
        whole, own = self.model.whole or self.model, self.model.outcome.name
        gaps = [name_of(each) for each in variables_of(whole) if not isinstance(each, Measured)]
        drawn = [*(each.text for each in self.cases.simulate), *(x for x in gaps if self.cases.lacks(x))]
        if own in drawn or (drawn and not whole.joint.is_independent):
            return self.cases.identity
        return name

    def seeded(self, part: RandomPart, name: str) -> RandomPart:
        """A case that is to be averaged over groups gets a new one of its own, which its outcomes share."""
        if part.seeds is not None:
            return part
        rng = self.source.stream("groups of cases", name, part.source)
        return replace(part, seeds=rng.integers(2**64, size=len(self), dtype=np.uint64))

    def nudged(self, table: Table, name: Name) -> "Scenario":
        """After a small step in one column. It carries on through the outcomes that are drawn."""
        cases = replace(self.cases, table=table, labelled_by=(*self.cases.labelled_by, name.name))
        for own in (self.model.whole or self.model).by_outcome:
            drawn, family = own.outcome.name, own.outcome.family
            if not {drawn, f"mi({drawn})"} & set(self.drawn.columns):
                continue
            if drawn == name.name:
                raise UserError(name.place, f"{drawn} is drawn anew")
            by_rejection = family.draws_by_rejection and len(own.predictors) > 1
            if not family.draws_smoothly or by_rejection or "trunc" in own.outcome.left.calls:
                raise UserError(name.place, f"the draws of {drawn} from the {family.name} family may jump")
        return Scenario(self.source, cases)

    def covariate(self, text: str, draws: slice, rows: Indices) -> Floats:
        """Shaped (rows,), or (draws, rows) if it reads a drawn column."""
        node = next(
            each.covariates[text] for each in self.model.nonlinear.values() if text in each.covariates
        )
        usual, read = self.covariates[text][rows], self.drawn.watch(lambda scope: scope.column(node))[1]
        if not read or np.isnan(self.source.posterior.blocks["b"]).all():
            return usual
        pairs = self.drawn.pairs(self.drawn.needed(read), draws, rows)
        return np.concatenate([scope.numbers(node) for _, scope in pairs]).reshape(-1, len(rows))

    @cached_property
    def conditions(self) -> Observed:
        given, read = self.drawn.watch(self.model.outcome.conditions)
        if read:
            problem = f"{self.model.outcome.left.written.text} has a wrapper that reads a simulated column"
            raise UserError(self.cases.place, problem, "Give that column, and take it out of simulate.")
        return replace(given, absent={name: self._blamed(error) for name, error in given.absent.items()})

    @cached_property
    def covariates(self) -> dict[str, Floats]:
        return self._design(lambda _: self.model.covariates(self.scope))

    def continued(self) -> "Scenario":
        """For questions about outcomes, which carry on from the fitted rows of a series. Means do not."""
        model = self.model
        if model.independent and not any(term.is_noise for term in model.terms):
            return self
        onward = copy(self)
        onward.continues, onward.inputs = True, Lazy(model.predictors, onward._read)
        onward.conditions = self._design(
            lambda _: model.likelihood.located(self.conditions, self.scope, self.cases)
        )
        return onward

    def require_every_column(self) -> None:
        """Reading is what finds a column absent or unsound."""
        _ = dict(self.inputs), self.covariates
        for error in self.conditions.absent.values():
            raise error

    def _design(self, read: Callable[[ColumnScope], Read]) -> Read:
        try:
            return read(self.scope_as_given)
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
        return UserError(self.cases.place, problem, error.remedy).in_rows(error.rows)

    def _read(self, key: str) -> Inputs:
        return self._inputs(key, self.model.terms_of(key), typical=False)

    def _inputs(self, key: str, terms: Sequence[Term], typical: bool) -> Inputs:
        context = CaseContext(
            self.cases, self.scope, self.model.rows.designs, self.source.stream, typical, self.continues
        )
        seeded = partial(self.seeded, name=self.cases.identity) if self.drawn.columns else None

        def of(term: Term) -> tuple[TermDesign, Sequence[RandomPart]]:
            if seeded is None:
                return term.on_cases(key, context)
            design, parts = self.drawn.split(key, term, context, seeded)
            # Effects that are correlated with a drawn outcome's must be drawn together with them.
            is_shared = len({each.namespace for each in term.predictors.values()}) > 1
            return design, list(map(seeded, parts)) if is_shared else parts

        read = self._design(lambda _: {term: of(term) for term in terms})
        parts = [part for _, own in read.values() for part in own]
        return Inputs(
            Design({term: design for term, (design, _) in read.items()}),
            tuple(part for part in parts if part.seeds is not None),
            tuple(part for part in parts if part.seeds is None),
        )


class TypicalScenario(Scenario):
    """Cases in no group in particular, even if a column names one, and with one trial each."""

    @cached_property
    def drawn(self) -> DrawnTable:
        return DrawnTable(self.cases, self.scope_as_given, {})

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
