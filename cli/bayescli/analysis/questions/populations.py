"""The rows that means() averages over: the fitted ones, or a balanced grid."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli.dataset.grids import refuse_too_many
from bayescli.dataset.loading import Dataset
from bayescli.dataset.table import Table
from bayescli.errors import Place, UserError
from bayescli.immutable import immutable
from bayescli.language.nodes import Call, names_in
from bayescli.language.values import Floats, Value
from bayescli.model.model import Model
from bayescli.model.prediction.checks import group_columns
from bayescli.model.rows import equal_rows
from bayescli.terms.encoding import Encoding
from bayescli.terms.latent_values import Measured


def row_weights(model: Model, table: Table) -> Floats:
    """Of one outcome's rows."""
    if (node := model.outcome.left.arguments.get("weights")) is None:
        return np.ones(len(table))
    weights = model.scope(table).numbers(node)
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        problem = f"{node.text} is no weight in {table.name_rows(bad)}, so the rows cannot be averaged"
        raise UserError(node.place, problem, "Mend or filter out those rows.")
    return weights


def every_combination(axes: Mapping[str, Value]) -> dict[str, Value]:
    """The last column changes fastest."""
    places = np.meshgrid(*(np.arange(len(axis.numbers)) for axis in axes.values()), indexing="ij")
    return {name: axis.take(own.ravel()) for (name, axis), own in zip(axes.items(), places, strict=True)}


@immutable(eq=False)
class Population:
    """`model` has one outcome, and `table` holds the fitted rows."""

    model: Model
    dataset: Dataset
    table: Table

    @cached_property
    def _of_trials(self) -> list[str]:
        left = self.model.outcome.left
        nodes = [left.arguments[name] for name in ("trials", "failures") if name in left.arguments]
        return names_in(nodes + [left.response] * ("failures" in left.arguments))

    @cached_property
    def ordinary(self) -> list[str]:
        """The columns that the outcome's mean reads, unless only to look up a group."""
        model, arguments = self.model, self.model.outcome.left.arguments
        noise = [function for term in model.terms if term.is_noise for function in term.functions]
        nodes = [node for formula in model.nonlinear.values() for node in formula.covariates.values()]
        for expansion in (predictor.expansion for predictor in model.predictors.values()):
            nodes += replace(expansion, bars=()).variables()
            for bar in expansion.bars:
                nodes += [*bar.varying.variables(), *bar.structure.weights, *filter(None, [bar.structure.by])]
        nodes = [node for node in nodes if not (isinstance(node, Call) and node.function in noise)]
        nodes += [arguments[name] for name in ("lb", "ub", "se", "item") if name in arguments]
        return [name for name in dict.fromkeys([*names_in(nodes), *self._of_trials]) if name in self.table]

    @cached_property
    def of_groups(self) -> list[str]:
        grouping = {name for groups in self.model.groups for name in groups.grouping.columns}
        return [
            n for n in dict.fromkeys(group_columns(self.model)) if n in grouping and n not in self.ordinary
        ]

    @cached_property
    def _inputs(self) -> dict[str, tuple[str, ...]]:
        """What each joined or derived column is worked out from."""
        recipe = self.dataset.recipe
        joined = {name: lookup.by for lookup in recipe.lookups for name in lookup.added}
        overwritten = {
            step.name: (step.original_name, *(name for name in step.inputs if name != step.name))
            for step in recipe.overwriting()
        }
        return joined | overwritten | {step.name: tuple(step.inputs) for step in recipe.repeatable()}

    def are_tied(self, one: str, other: str) -> bool:
        """Whether setting one sets the other. An overwritten column may be given its final values."""
        final = {step.name for step in self.dataset.recipe.overwriting()}
        pairs = ((one, other), (other, one))
        return one == other or any(x not in final and y in self.sources([x]) for x, y in pairs)

    def sources(self, names: Iterable[str]) -> list[str]:
        """All that these are worked out from, however indirectly."""
        found = list(dict.fromkeys(x for name in names for x in self._inputs.get(name, ())))
        for name in found:
            found += [x for x in self._inputs.get(name, ()) if x not in found]
        return found

    @cached_property
    def read(self) -> list[str]:
        """Every column that bears on the mean."""
        own = [*self.ordinary, *self.of_groups]
        return [name for name in dict.fromkeys([*own, *self.sources(own)]) if name in self.table]

    @cached_property
    def _encodings(self) -> list[Encoding]:
        """Those with levels."""
        effects = (e for key in self.model.predictors for e in self.model.coefficients.effects[key])
        return [factor for effect in effects for factor in effect.factors if factor.levels]

    def values_of(self, name: str) -> Value:
        """Those that occur, in order."""
        column = self.table.columns[name].in_listing_order()
        return replace(column, numbers=np.unique(column.numbers[~column.missing]))

    def is_factor(self, name: str) -> bool:
        """Whether it holds labels, or numbers that the model takes for labels."""
        if self.table.columns[name].is_categorical or name in group_columns(self.model):
            return True
        if (item := self.model.outcome.left.arguments.get("item")) and names_in([item]) == [name]:
            return True
        count = len(self.values_of(name).numbers)
        return any(names_in([each.node]) == [name] and len(each.levels) >= count for each in self._encodings)

    def fitted(self, given: Collection[str], without: Collection[str]) -> tuple[Table, Floats]:
        """The rows and their weights. Those that will be equal once `given` is set are one row."""
        table, weights = self.table, row_weights(self.model, self.table)
        if self.model.latent_values:  # each row draws values of its own
            return table.take(weights > 0), weights[weights > 0]
        kept = [name for name in self.ordinary + self.of_groups if name not in without]
        keys = [
            *(name for name in kept if not set(given) & set(self.sources([name]))),
            *self._free(kept, given),
        ]
        columns = [table.columns[name].numbers for name in keys if name not in given]
        first, kind = equal_rows(columns, len(table))
        totals = np.bincount(kind, weights).astype(float)
        return table.take(first[totals > 0]), totals[totals > 0]

    def _free(self, names: Iterable[str], roots: Collection[str]) -> list[str]:
        """These columns; but one that follows from any of `roots` gives way to all that it comes from."""
        found: list[str] = []
        for name in names:
            follows = not set(roots).isdisjoint(self.sources([name]))
            found += self._free(self._inputs[name], roots) if follows else [name]
        return [name for name in dict.fromkeys(found) if name in self.table]

    def balanced(
        self, given: Collection[str], without: Collection[str], place: Place
    ) -> tuple[Table, Floats]:
        """Every combination of the other factors' labels, with numbers at their means."""
        kept = [name for name in self.ordinary + self.of_groups if name not in (*without, *given)]
        # A measurement without its standard error is read as the true value.
        latent = (each for term in self.model.terms for each in term.latent_values())
        errors = names_in(each.se for each in latent if isinstance(each, Measured))
        roots = {*kept, *given}
        for step in self.dataset.recipe.overwriting():
            is_moved = step.name not in given and not roots.isdisjoint(self.sources([step.name]))
            if is_moved and step.name in self.read and step.original_name not in self.table:
                problem = f'"{step.name}" cannot be worked out for the balanced rows, as derive overwrites it'
                raise UserError(place, problem, "Derive it under another name.")
        free = [name for name in self._free(kept, roots) if name not in (*given, *errors)]
        held = [name for name in free if not self.is_factor(name)]
        for each in self._encodings:
            if numbers := [name for name in self._free(names_in([each.node]), roots) if name in held]:
                problem = f"the labels of {each.node.text} cannot be balanced with {numbers[0]} at its mean"
                raise UserError(place, problem, f"Take out over, or set it, as in {numbers[0]} = c(...).")
        axes = {name: self._mean(name) if name in held else self.values_of(name) for name in free}
        count = int(np.prod([len(axis.numbers) for axis in axes.values()], dtype=object))
        refuse_too_many(count, place)
        return Table("the balanced rows", every_combination(axes), np.arange(count) + 1), np.ones(count)

    def _mean(self, name: str) -> Value:
        column, weights = self.table.columns[name], row_weights(self.model, self.table)
        mean = np.average(column.numbers[~column.missing], weights=weights[~column.missing])
        return replace(column, numbers=np.array([np.floor(mean + 0.5) if name in self._of_trials else mean]))
