"""A table of cases as a fitted model reads it. A predictor's columns are looked up when first needed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from bayescli.dataset.table import Cases, Table
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Name
from bayescli.language.values import Floats, Indices, Mask
from bayescli.model.fitted import Posterior
from bayescli.model.latent.variables import name_of, variables_of
from bayescli.model.lazy import Lazy
from bayescli.model.model import Model
from bayescli.model.outcome import Observed
from bayescli.model.prediction.common_numbers import CommonNumbers
from bayescli.model.prediction.dependence import Dependence
from bayescli.model.prediction.drawn_terms import DrawnTable
from bayescli.model.prediction.other_rows import stages, with_other_rows
from bayescli.randomness import stream
from bayescli.terms.base import Design, Term, TermDesign
from bayescli.terms.latent_values import Measured
from bayescli.terms.random_parts import CaseContext, RandomPart

if TYPE_CHECKING:
    from bayescli.model.prediction.given import Given
    from bayescli.model.prediction.simulation import Simulation

Read = TypeVar("Read")
# By outcome and table. One that is still being made is None.
Simulations = dict[tuple[str, Cases], "Simulation | None"]


@immutable(eq=False)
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


@immutable(eq=False)
class Inputs:
    """What a draw settles of a predictor, and the parts that are drawn anew or averaged over.

    `common` are the sources of the parts that a drawn outcome may have too.
    """

    design: Design
    new: tuple[RandomPart, ...]
    averaged: tuple[RandomPart, ...]
    common: frozenset[str] = frozenset()

    def arrays(self) -> list[np.ndarray]:
        return [*self.design.arrays(), *(a for part in self.new + self.averaged for a in part.arrays())]


class Scenario:
    """Its source has one outcome."""

    continues = False

    def __init__(self, source: DrawSource, cases: Cases, simulations: Simulations | None = None) -> None:
        self.source, self.model, self.cases = replace(source, common=cases.identity), source.model, cases
        self.scope_as_given = ColumnScope(cases.table, dict(self.model.frozen))
        self.inputs = Lazy(self.model.predictors, self._read)
        self.dependence = Dependence(self.model.whole or self.model, cases.recipe)
        self.simulations = {} if simulations is None else simulations

    def __len__(self) -> int:
        return len(self.cases.table)

    @cached_property
    def drawn(self) -> DrawnTable:
        # A drawn column is itself predicted, from a scenario of its own.
        from bayescli.model.prediction.drawn_columns import drawn_columns

        def read(scope: ColumnScope) -> DrawnTable:
            drawn = DrawnTable(self.cases, scope, dict(drawn_columns(self)))
            return with_other_rows(drawn, self.model, self.dependence) if self.cases.simulate else drawn

        return self._design(read)

    @cached_property
    def correlated_draws(self) -> "dict[int, Callable[[], Simulation]]":
        from bayescli.model.prediction.drawn_columns import drawn_residuals

        return drawn_residuals(self) if self.cases.simulate else {}

    @cached_property
    def given(self) -> "Given":
        """Of a `continued` scenario."""
        from bayescli.model.prediction.given import given_to

        return self._design(lambda _: given_to(self))

    @cached_property
    def stages(self) -> Indices | None:
        return stages(self.cases, self.dependence)

    @cached_property
    def drawn_outcomes(self) -> dict[str, Mask]:
        """Those that are drawn to serve as predictors, each with its rows."""
        table, every = self.cases.table, np.ones(len(self), dtype=bool)
        gaps = (name_of(x) for x in variables_of(self.dependence.model) if not isinstance(x, Measured))
        found = {x: table.columns[x].missing if x in table else every for x in gaps if self.cases.lacks(x)}
        return found | {name.text: every for name in self.cases.simulate}

    @property
    def tied_outcomes(self) -> list[str]:
        """Those whose noise is not independent of this one's, and itself."""
        names = list(self.dependence.reads)
        return [names[n] for n in self.dependence.model.joint.tied_to(names.index(self.model.outcome.name))]

    @property
    def scope(self) -> ColumnScope:
        return self.drawn.scope

    def stream_name(self, name: str) -> str:
        """An outcome that is drawn as a predictor, or is correlated with one, is that very draw."""
        return name if self.drawn_outcomes.keys().isdisjoint(self.tied_outcomes) else self.cases.identity

    def with_groups_drawn(self, name: str) -> "Scenario":
        """Among several outcomes, averaged groups are drawn from seeds, so that all have the same ones."""
        if not self.model.outcome.namespace.label:
            return self

        def read(key: str) -> Inputs:
            own, identity = self.inputs[key], self.cases.identity
            parts = (self.seeded(x, identity if x.source in own.common else name) for x in own.averaged)
            return Inputs(own.design, (*own.new, *parts), ())

        shared = copy(self)
        shared.inputs = Lazy(self.inputs, read)
        return shared

    def seeded(self, part: RandomPart, name: str) -> RandomPart:
        """A case that is to be averaged over groups gets a new one of its own, which its outcomes share."""
        if part.seeds is not None:
            return part
        rng = self.source.stream("groups of cases", name, part.source)
        return replace(part, seeds=rng.integers(2**64, size=len(self), dtype=np.uint64))

    def nudged(self, table: Table, name: Name) -> "Scenario":
        """After a small step in one column. It carries on through the outcomes that are drawn."""
        cases = replace(self.cases, table=table, unnudged=self.cases.table)
        if any(column.reads_other_rows for column in self.drawn.columns.values()):
            raise UserError(name.place, "a lag or a group statistic carries the draws into other rows")
        for own in (self.model.whole or self.model).by_outcome:
            drawn, family = own.outcome.name, own.outcome.family
            is_redrawn = f"mi({drawn})" in self.drawn.columns and not cases.records(drawn)
            if drawn not in self.drawn.columns and not is_redrawn:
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
        context = CaseContext(self.cases, self.scope, self.source.stream, typical, self.continues)
        seeded = partial(self.seeded, name=self.cases.identity)

        def of(term: Term) -> tuple[TermDesign, Sequence[RandomPart]]:
            if not self.drawn.columns:
                return term.on_cases(key, context)
            design, parts = self.drawn.split(key, term, context, seeded)
            if all(part.seeds is not None for part in parts) or not (rows := self._tied_rows(term)).any():
                return design, parts
            drawn = [seeded(x if x.seeds is not None else x.only_in(rows)) for x in parts]
            return design, drawn + [x.only_in(~rows) for x in parts if x.seeds is None and not rows.all()]

        read = self._design(lambda _: {term: of(term) for term in terms})
        parts = [part for _, own in read.values() for part in own]
        return Inputs(
            Design({term: design for term, (design, _) in read.items()}),
            tuple(part for part in parts if part.seeds is not None),
            tuple(part for part in parts if part.seeds is None),
            frozenset(
                part.source for term, (_, own) in read.items() for part in own if self._is_common(term)
            ),
        )

    def _outcomes_of(self, term: Term) -> set[str]:
        outcomes = self.dependence.model.outcomes
        return {each.name for each in outcomes if any(map(each.namespace.owns, term.predictors))}

    def _is_common(self, term: Term) -> bool:
        """Whether another outcome may draw its effects for the table: it is drawn, or its slopes read one."""
        outcomes = self._outcomes_of(term)
        return len(outcomes) > 1 and bool(self.cases.simulate or outcomes & self.drawn_outcomes.keys())

    def _tied_rows(self, term: Term) -> Mask:
        """Where its effects cannot be averaged over, as they are correlated with some that are drawn."""
        rows, simulated = np.zeros(len(self), dtype=bool), [name.text for name in self.cases.simulate]
        for key in self.model.predictors.keys() & term.predictors:
            with suppress(UserError):  # the table need not have the columns of every predictor
                rows |= bool(self.drawn.watch(partial(term.design, key))[1])
        for name in self.dependence.upstream(self.model.outcome.name, self.drawn_outcomes):
            # A gap in a record belongs to the group that the row began in.
            has_moved = name not in simulated and self.cases.records(name) and self._has_regrouped(term)
            if name in self._outcomes_of(term) and not has_moved:
                rows |= self.drawn_outcomes[name]
        return rows

    def _has_regrouped(self, term: Term) -> bool:
        groups, lineage = term.new_levels(), self.cases.lineage
        changed = {each.name for each in lineage.changes}
        columns = groups.grouping.columns if groups else ()
        return any(x in lineage.start and (x in changed or x not in self.cases.table) for x in columns)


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
