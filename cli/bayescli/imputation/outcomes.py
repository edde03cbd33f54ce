"""The columns that each outcome is made of, and which outcomes depend on a column."""

from collections.abc import Collection, Iterable, Sequence

from bayescli.dataset.loading import Dataset
from bayescli.dataset.table import Table
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Name, names_in
from bayescli.model.formulas import OutcomeFormulas
from bayescli.model.outcome.syntax import LeftSide, read_left_side
from bayescli.model.outcome.transform import learn_transform


@immutable(eq=False)
class OutcomeColumns:
    """A row must have the `response`, and the columns `beside` it for which the likelihood is no density.

    The formula `gives` the distribution of some columns, and `reads` others. Both include their sources.
    """

    left: LeftSide
    response: list[str]
    beside: list[str]
    gives: frozenset[str]
    reads: frozenset[str]

    @classmethod
    def of(cls, formulas: OutcomeFormulas, dataset: Dataset, required: Sequence[str]) -> "OutcomeColumns":
        left = read_left_side(formulas.left)
        is_whole = bool(left.columns) and not left.stated_total
        keys = ("weights", "censoring", *["trials"] * is_whole)
        others = [
            *(left.arguments[key] for key in keys if key in left.arguments),
            *left.columns[1:] * is_whole,
        ]
        response = [name for name in names_in([left.response]) if name in required]
        beside = [name for name in names_in(others) if name in required and name not in response]
        own = [*names_in([left.response])[:1], *names_in(left.columns[1:] * is_whole)]
        read = [n for n in names_in([formulas.left, *formulas.names_read()]) if n not in own]
        reads = frozenset([*read, *sources(dataset, (name for name in read if name in dataset.table))])
        gives = frozenset(sources(dataset, (name for name in own if name in dataset.table))) - reads
        return cls(left, response, beside, gives | frozenset(own), reads - frozenset(own))

    def can_be_drawn(self, table: Table, others: Iterable["OutcomeColumns"]) -> bool:
        """Whether a draw from the model tells what the outcome's column would have held."""
        left = self.left
        changes_trials = bool(left.columns) and not left.stated_total
        # An item's categories are learned from its answers, to which a stand-in could add.
        if (
            changes_trials
            or {"censoring", "item"} & set(left.arguments)
            or len(names_in([left.response])) > 1
        ):
            return False
        # What a derived outcome came from cannot be worked back to.
        if any(self.gives & each.gives or (self.gives - {*self.response}) & each.reads for each in others):
            return False
        return isinstance(learn_transform(left.response, ColumnScope(table))[0], Name)


def downstream(outcomes: Sequence[OutcomeColumns], names: Collection[str]) -> set[str]:
    """The columns of the outcomes that depend on these, directly or through other outcomes."""
    found = set[str]()
    for _ in outcomes:
        found.update(*[each.gives for each in outcomes if each.reads & {*names, *found}])
    return found


def sources(dataset: Dataset, names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(source for name in names for source in dataset.sources_of(name)))
