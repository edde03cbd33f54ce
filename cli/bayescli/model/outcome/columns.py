"""The columns of cbind(a, b, c), each as an outcome, and the check that they make up a whole."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from bayescli import limits
from bayescli.errors import UserError
from bayescli.families.base import Family, Values
from bayescli.families.compositions import Composition
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Name, Sum
from bayescli.language.values import Floats
from bayescli.model.outcome.observed import Observed
from bayescli.model.outcome.outcome import Outcome
from bayescli.model.outcome.reading import OutcomeReader, RowFaults
from bayescli.model.outcome.syntax import LeftSide
from bayescli.model.outcome.transform import Step, Transform
from bayescli.parameters.namespace import Namespace

# As a share of the whole: what rounding to whole percentages can add to or take from each column.
_ROUNDING = 0.00501


@immutable(eq=False)
class Column(Outcome):
    """Shares are read as parts of their row's sum, which undoes rounding. Percentages have a transform."""

    family: Composition

    @property
    def _whole(self) -> float:
        return 100.0 if self.transform.steps else 1.0

    def siblings(self) -> "list[Column]":
        """Every column of its whole, itself too."""
        found = []
        for position, node in enumerate(self.left.columns):
            family = type(self.family)(self.family.link, self.family.columns, position)
            family.namespace = self.namespace
            found.append(replace(self, family=family, left=replace(self.left, response=node), raw=node))
        return found

    def observe(self, scope: ColumnScope) -> Observed:
        faults, written = RowFaults(self.family, self.left, scope.table), self.left.written
        total = np.sum([scope.numbers(node) for node in self.left.columns], axis=0)
        if self.family.discrete:
            observed = super().observe(scope)
            if not self.family.position:  # a fault in one column says more than one in their sum
                for column in self.siblings()[1:]:
                    Outcome.observe(column, scope)
            remedy = "Add a column for the rest, or take trials() out to use each row's total."
            faults.refuse(total != observed.trials, written, "does not add up to the trials", remedy, total)
            return observed
        self._refuse_broken_wholes(total, faults, scope)
        shares = np.minimum(scope.numbers(self.raw) / total, np.nextafter(1, 0))
        weights = OutcomeReader(self.family, self.left, scope).weights()
        faults.check(observed := Observed(self._whole * shares, shares).weighted(weights))
        return observed

    def conditions(self, scope: ColumnScope) -> Observed:
        """Without trials(), a case that has none of the columns is one trial."""
        given = super().conditions(scope)
        has_counts = any(name in scope.table for name in self.family.columns)
        if "trials" not in given.absent or "trials" in self.left.calls or has_counts:
            return given
        return replace(given, known={"trials": np.ones(len(given))}, absent={})

    def plain_log_likelihood(self, observed: Sequence[Observed], values: Values) -> Floats:
        return self.family.joint_log_density([column.modelled for column in observed], values)

    def notes(self, observed: Observed) -> list[str]:
        notes = [f"The coefficients compare each column of {self.text} with {self.family.columns[0]}."]
        if not self.family.discrete:
            notes.append(f"Each row is scaled to add up to exactly {self._whole:g}.")
        return [*notes, *super().notes(observed)]

    def _refuse_broken_wholes(self, total: Floats, faults: RowFaults, scope: ColumnScope) -> None:
        for node in self.left.columns:
            remedy = (
                "The dirichlet family has no room for an absent part. Join rare columns into one, replace "
                "zeros by the least share that could be measured, or give counts to the multinomial family."
            )
            faults.refuse(~((x := scope.numbers(node)) > 0), node, "is not above 0", remedy, x)
        remedy = "Add a column for the rest, or divide each column by the rows' sums under dataset.derive."
        broken = ~(np.abs(total / self._whole - 1) <= _ROUNDING * len(self.left.columns))
        faults.refuse(broken, self.left.written, f"does not add up to {self._whole:g}", remedy, total)


def learn_columns(left: LeftSide, family: Family, scope: ColumnScope, number: int) -> Column:
    """The first column, which stands for them all until the likelihood is put together."""
    if not 2 <= len(left.columns) <= limits.OUTCOMES:
        problem = f"the {family.name} family needs 2 to {limits.OUTCOMES} columns"
        remedy = "Write cbind(a, b, c) ~ x. For one label in each row, use the categorical family."
        raise UserError(left.written.place, problem, remedy)
    names: list[str] = []
    for node in left.columns:
        if not isinstance(node, Name):
            problem = f"each part of a {family.name} outcome must be a column, and {node.text} is not"
            raise UserError(node.place, problem, "Give it a name under dataset.derive.")
        if node.name in names:
            raise UserError(node.place, f"{node.name} is listed twice", "List each column once.")
        names.append(node.name)
    values = [scope.numbers(node) for node in left.columns]
    whole = cast(type[Composition], type(family))(family.link, tuple(names))
    if number:
        whole.namespace = Namespace(names[0], f"_y{number}")
    arguments = {key: node for key, node in left.arguments.items() if key in left.calls}
    if "trials" in family.wrappers:
        arguments.setdefault("trials", Sum(left.written.place, tuple(("+", node) for node in left.columns)))
    in_percent = not family.discrete and np.median(np.sum(values, axis=0)) > 10
    transform = Transform((Step("line", 0.01),) * bool(in_percent))
    return Column(whole, replace(left, arguments=arguments), left.columns[0], transform, ())
