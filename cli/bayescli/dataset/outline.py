"""What a fit that stands alone knows of its table: the columns' kinds, labels and ranges, and no row."""

from collections.abc import Collection, Mapping
from dataclasses import field, replace
from typing import Any, NoReturn

import numpy as np

from bayescli.dataset.table import Table
from bayescli.errors import NOWHERE, Place, UserError
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Value
from bayescli.slicing import evenly_spaced

BESIDE_THE_DATA = "Use the fit beside its spec and data: name the spec in place of the saved file."
_MOST_LISTED, _LEAST_SHARING, _STAND_INS = 20, 3, 12
_CUT_SHARES, _MOST_SORTED = np.array([0.1, 0.3, 0.5, 0.7, 0.9]), 5000


def needs_rows(what: str, place: Place = NOWHERE) -> UserError:
    problem = f"{what} needs the rows that the model was fitted to, and a saved fit does not hold them"
    return UserError(place, problem, BESIDE_THE_DATA)


def require_rows(table: Table, what: str, place: Place = NOWHERE) -> None:
    if isinstance(table, Outline):
        raise needs_rows(what, place)


@immutable(eq=False)
class Distribution:
    """The `shares` of `count` numbers that lie below a few `cuts`, each halfway between two of them."""

    cuts: Floats
    shares: Floats
    count: int

    @classmethod
    def of(cls, value: Value) -> "Distribution":
        known = value.numbers[np.isfinite(value.numbers)]
        known = known[evenly_spaced(min(len(known), _MOST_SORTED), len(known))]
        values, counts = np.unique(known, return_counts=True)
        shares = counts.cumsum()[:-1] / len(known)
        places = np.unique(np.searchsorted(shares, _CUT_SHARES).clip(0, len(shares) - 1))[: len(shares)]
        return cls(values[places] / 2 + values[places + 1] / 2, shares[places], len(known))

    def distance(self, numbers: Floats) -> float:
        """Kolmogorov's, at the cuts."""
        return float(np.abs((numbers[:, None] < self.cuts).mean(axis=0) - self.shares).max(initial=0))


@immutable(eq=False)
class Ranges:
    """Each of the `listed` columns holds its distinct values, and any other a few that evenly span its range.

    Of the `unread` ones, only the name and kind are kept. Some also have their `distributions`.
    """

    name: str
    columns: Mapping[str, Value]
    listed: tuple[str, ...]
    unread: tuple[str, ...]
    distributions: Mapping[str, Distribution] = field(default_factory=dict)

    @classmethod
    def of(
        cls, table: Table, read: Collection[str], groups: Collection[str], described: Collection[str] = ()
    ) -> "Ranges":
        """Numbers are listed if they name `groups`, or if they are few and several rows share each."""
        if isinstance(table, Outline):
            return table.ranges
        columns, listed, unread = {}, [], []
        for name, value in table.columns.items():
            if name not in read or name in table.faults:
                columns[name] = Value(np.empty(0), value.kind)
                unread.append(name)
                continue
            values, counts = np.unique(value.numbers[np.isfinite(value.numbers)], return_counts=True)
            is_shared = len(values) <= _MOST_LISTED and bool((counts >= _LEAST_SHARING).all())
            if value.is_categorical or name in groups or is_shared:
                listed.append(name)
            else:
                even = np.linspace(values[0], values[-1], min(len(values), _STAND_INS))
                values = even if (values % 1).any() else np.rint(even)
            columns[name] = replace(value, numbers=values)
        distributions = {
            name: Distribution.of(table.columns[name]) for name in described if name not in unread
        }
        return cls(table.name, columns, tuple(listed), tuple(unread), distributions)


class Outline(Table):
    """Its columns say how to read new rows. Whatever would take them for rows is an error."""

    ranges: Ranges

    def __init__(self, ranges: Ranges) -> None:
        faults = dict.fromkeys(ranges.unread, (needs_rows("this").problem, BESIDE_THE_DATA))
        empty = Table(ranges.name, ranges.columns, np.empty(0, dtype=np.intp), faults)
        vars(self).update(vars(empty), ranges=ranges)

    def __len__(self) -> NoReturn:
        raise needs_rows("this")

    @property
    def source_rows(self) -> NoReturn:
        raise needs_rows("this")

    def take(self, rows: Any) -> NoReturn:
        raise needs_rows("this")


def distinct_values(table: Table, name: str, place: Place) -> Value:
    """A column with all of its values, each at least once."""
    if isinstance(table, Outline) and name in table and name not in table.ranges.listed:
        raise needs_rows(f'finding every value of "{name}"', place)
    return table.column(name, place)


def distribution_of(table: Table, name: str) -> Distribution | None:
    if isinstance(table, Outline):
        return table.ranges.distributions.get(name)
    return Distribution.of(table.columns[name])


def without_rows(table: Table) -> Table:
    columns = {name: value.take(slice(0)) for name, value in table.columns.items()}
    return Table(table.name, columns, np.empty(0, dtype=np.intp), table.faults)
