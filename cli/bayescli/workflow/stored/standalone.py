"""What a file keeps of a fit besides its draws: all that predicting needs, and no row, path or address."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from bayescli.dataset.derivations import Derivation
from bayescli.dataset.expressions import Recipe
from bayescli.dataset.joins import Lookup
from bayescli.dataset.lags import Lag
from bayescli.dataset.loading import Dataset
from bayescli.dataset.outline import BESIDE_THE_DATA, Outline, Ranges, needs_rows
from bayescli.dataset.raw_values import changed_columns
from bayescli.dataset.sources import all_steps, reachable
from bayescli.dataset.table import Table
from bayescli.engine_records import Program
from bayescli.errors import NOWHERE, Located, Place, UserError
from bayescli.immutable import immutable
from bayescli.language.nodes import Member
from bayescli.language.parser import parse
from bayescli.language.values import Floats, Value, numbers
from bayescli.model.fitted import Attempt, Convergence, Fitted, Posterior
from bayescli.model.model import Learned, Model
from bayescli.model.prediction.checks import group_columns
from bayescli.model.rows import Rows
from bayescli.spec.records import Checks, OutcomeSpec, QuestionSpec, Report, Sampling, Spec
from bayescli.spec.tables import DatasetSpec, Join, NewdataSpec, Source
from bayescli.workflow.stored.folder import file_digest
from bayescli.workflow.stored.saved import Saved


@immutable(eq=False)
class Sampled:
    """How one imputation's draws were made."""

    attempts: tuple[Attempt, ...]
    convergence: Convergence
    log_priors: Mapping[str, Floats]
    sampler: Mapping[str, Floats]
    code: str

    @classmethod
    def of(cls, fit: Fitted) -> "Sampled":
        posterior = fit.posterior
        return cls(fit.attempts, fit.convergence, posterior.log_priors, posterior.sampler, fit.program.code)

    def fitted(self, model: Model, blocks: Mapping[str, Floats]) -> Fitted:
        posterior = Posterior(model.layout, blocks, self.log_priors, self.sampler)
        return Fitted(model, posterior, self.convergence, Program(self.code, {}, {}), self.attempts)


@immutable(eq=False)
class StoredSpec:
    """The parts of a spec that questions and scores read."""

    file: str
    outcomes: tuple[OutcomeSpec, ...]
    rescor: bool | None
    newdata: Mapping[str, NewdataSpec]
    questions: tuple[QuestionSpec, ...]
    sampling: Sampling
    report: Report
    checks: Checks
    called: str

    @classmethod
    def of(cls, spec: Spec) -> "StoredSpec":
        newdata = {
            name: replace(own, file=own.file and Source(_line_of(own.file.place)))
            for name, own in spec.newdata.items()
        }
        questions = tuple(
            QuestionSpec(own.name, own.ask, own.quantiles, own.interval, hide=own.hide, estimate=own.estimate)
            for own in spec.questions
        )
        report = replace(spec.report, summary=None)
        return cls(
            spec.path.name,
            spec.outcomes,
            spec.rescor,
            newdata,
            questions,
            spec.sampling,
            report,
            spec.checks,
            spec.called,
        )

    def spec(self, dataset: DatasetSpec) -> Spec:
        parts = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "file"}
        return Spec(Path(self.file), "", dataset, **parts)


@immutable(eq=False)
class StoredDataset:
    """The steps that lead to the columns which are read. Of a joined table, only its keys and columns."""

    spec: DatasetSpec
    ranges: Ranges
    counts: tuple[int, int]
    fingerprint: str
    lookups: tuple[tuple[str, tuple[str, ...], tuple[str, ...]], ...]
    derivations: tuple[Derivation, ...]
    labels: Mapping[str, Value]
    lags: Mapping[str, Lag]
    group_labels: tuple[str, ...]

    @classmethod
    def of(cls, dataset: Dataset, read: Collection[str], groups: Collection[str]) -> "StoredDataset":
        recipe = dataset.recipe
        return cls(
            _without_files(dataset),
            Ranges.of(dataset.table, read, groups, changed_columns(dataset)),
            (dataset.rows_read, dataset.rows_filtered_out),
            dataset.fingerprint,
            tuple((each.table.name, each.by, tuple(each.added)) for each in recipe.lookups),
            tuple(replace(step, original=None) for step in recipe.derivations if step.name in read),
            {name: value for name, value in recipe.labels.items() if name in read},
            {name: lag.without_past() for name, lag in recipe.lags.items() if name in read},
            tuple(sorted(dataset.group_labels)),
        )

    def dataset(self) -> Dataset:
        lookups = tuple(_absent_lookup(*each) for each in self.lookups)
        return Dataset(
            self.spec,
            Outline(self.ranges),
            *self.counts,
            self.fingerprint,
            {name.text: contrast for name, contrast in self.spec.contrasts.items()},
            Recipe(lookups, self.derivations, self.labels, self.lags),
            group_labels=frozenset(self.group_labels),
        )


@immutable(eq=False)
class Standalone:
    """`ranges` are those of the fitted rows."""

    spec: StoredSpec
    dataset: StoredDataset
    learned: Learned
    prior_only: bool
    ranges: Ranges
    sampled: tuple[Sampled, ...]

    @classmethod
    def of(cls, saved: Saved) -> "Standalone":
        model = saved.model
        read, groups = _columns_read(saved), group_columns(model)
        learned = Learned(**{field.name: getattr(model, field.name) for field in fields(Learned)})
        # A row's true value starts at its measurement.
        layout = {
            k: b if b.main else replace(b, start=np.zeros(len(b.start))) for k, b in model.layout.items()
        }
        return cls(
            StoredSpec.of(saved.spec),
            StoredDataset.of(saved.dataset, read, groups),
            replace(learned, layout=layout),
            model.prior_only,
            Ranges.of(model.population or model.table, read, groups),
            tuple(map(Sampled.of, saved.fits)),
        )

    def saved(self, blocks: Sequence[Mapping[str, Floats]]) -> Saved:
        learned = {field.name: getattr(self.learned, field.name) for field in fields(Learned)}
        model = Model(**learned, table=Outline(self.ranges), rows=_NoRows(), prior_only=self.prior_only)
        fits = tuple(each.fitted(model, own) for each, own in zip(self.sampled, blocks, strict=True))
        return Saved(self.spec.spec(self.dataset.spec), self.dataset.dataset(), fits)


class _NoRows(Rows):
    """Whatever reads them is an error."""

    def __init__(self) -> None:
        pass

    def __getattr__(self, name: str) -> NoReturn:
        raise needs_rows("this") if name in Rows.__annotations__ else AttributeError(name)

    def of(self, *_: Any) -> Rows:
        return self


def _columns_read(saved: Saved) -> set[str]:
    """By the model, or by the spec's questions of made-up cases; and all that those columns come from."""
    return reachable([*saved.model.columns, *_named_in_cases(saved.spec)], all_steps(saved.dataset))


def _named_in_cases(spec: Spec) -> Iterator[str]:
    def is_made_up(name: str) -> bool:
        own = spec.newdata.get(name)
        return own is not None and (is_made_up(own.origin.text) if own.origin else not own.file)

    for own in (own for name, own in spec.newdata.items() if is_made_up(name)):
        yield from (name.text for name in (*(own.rows or ()), *(own.grid or ()), *own.cross, *own.set))
        yield from (name for text in (*own.filters, *own.set.values()) for name in _names_in(text))
    for node in (node for question in spec.questions for node in parse(question.ask).walk()):
        if isinstance(node, Member) and is_made_up(node.table.name):
            yield node.column.name


def _names_in(text: Located) -> list[str]:
    try:
        return [name.name for name in parse(text).names()]
    except UserError:  # a label, and no expression
        return []


def _without_files(dataset: Dataset) -> DatasetSpec:
    """The labels that `recode` replaces are kept, as held-out rows have them."""
    spec = dataset.spec
    joins = tuple(Join(Source(NOWHERE), each.by) for each in spec.joins)
    source = spec.source and _known_by_its_hash(spec.source, dataset)
    return replace(spec, place=_line_of(spec.place), source=source, rows=None, joins=joins)


def _known_by_its_hash(source: Source, dataset: Dataset) -> Source:
    """Where the dataset's own file is read otherwise than another would be, it must be recognised."""
    if not (source.path or source.url or source.held):
        return source
    plain, spec = Source(NOWHERE, na=source.na), dataset.spec
    bare = replace(source, place=NOWHERE, path=None, url=None, sha256=None, held=None)
    is_changed = spec.recode or spec.longer or any(step.overwrites for step in dataset.recipe.derivations)
    if source.path and (is_changed or bare != plain) and (found := file_digest(source.path)):
        return replace(bare, sha256=found)
    return plain


def _line_of(place: Place) -> Place:
    """Without its text, which may be a path."""
    return Place(place.file, place.line, place.key)


def _absent_lookup(title: str, by: tuple[str, ...], added: tuple[str, ...]) -> Lookup:
    remedy = f"Give that column too. Or {BESIDE_THE_DATA[0].lower()}{BESIDE_THE_DATA[1:]}"
    faults = {
        name: (f'"{name}" is joined from {title}, which a saved fit does not hold', remedy) for name in added
    }
    columns = {name: numbers([np.nan]) for name in (*by, *added)}
    return Lookup(Table(title, columns, np.zeros(1, dtype=np.intp), faults), by)
