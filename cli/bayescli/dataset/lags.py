"""`lag(x, n, time =, by =)`. Each is a column of its own, named by its text and found once on all the rows.

So dropped rows, folds and imputations leave it as it is, and only a table of cases looks it up again.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayescli.dataset.derivations import Derivation, derivation
from bayescli.dataset.outline import needs_rows
from bayescli.dataset.table import Table
from bayescli.errors import UserError, listing
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.evaluator import whole_constant
from bayescli.language.nodes import LAG, Call, Node
from bayescli.language.time_steps import TimeStep, learn_time_step, refuse_repeats
from bayescli.language.values import Floats, Indices, Mask, Value, numbers

_MOST_STEPS = 1_000_000
_BEFORE_THE_FILTER = "lag() also reads the rows that the filter drops."


@immutable(eq=False)
class Lag:
    """The past is the value of `x` at each of the dataset's `past_positions` in each of its `past_series`.

    A fit that stands alone has no past, and knows only its first and last positions: `withheld`.
    """

    name: str
    steps: int
    x: Derivation
    time: Derivation
    by: tuple[Derivation, ...]
    step: TimeStep
    past: Value
    past_series: Value
    past_positions: Indices
    withheld: tuple[int, int] | None = None

    def without_past(self) -> "Lag":
        span = self.withheld or (int(self.past_positions.min()), int(self.past_positions.max()))
        past, series = (replace(each, numbers=np.full(1, np.nan)) for each in (self.past, self.past_series))
        return replace(
            self, past=past, past_series=series, past_positions=np.zeros(1, np.intp), withheld=span
        )

    @property
    def keys(self) -> list[str]:
        """The columns that say which row is which."""
        return list(dict.fromkeys(name for part in (self.time, *self.by) for name in part.inputs))

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys([*self.x.inputs, *self.keys]))

    def apply(self, table: Table, tells: bool, moved: bool = True, copies: Indices | None = None) -> Table:
        """The table with this column. What goes wrong is raised only if the column is used.

        If the table `tells` of `x`, its own rows come before the past, each within its own one of `copies`.
        Rows that have not `moved` to another time or series keep their lags in place of the past's.
        """
        try:
            return table.with_columns({self.name: self._looked_up(table, tells, moved, copies)})
        except UserError as error:
            unknown = table.with_columns({self.name: numbers(np.full(len(table), np.nan))})
            return unknown.with_fault(self.name, f"cannot find {self.name}: {error.problem}", error.remedy)

    def _looked_up(self, table: Table, tells: bool, moved: bool, copies: Indices | None) -> Value:
        if absent := [name for name in self.keys if name not in table]:
            remedy = "Give each row its time and series. Or name the lag under derive, and give that column."
            raise UserError(self.time.node.place, f"{table.name} lacks {listing(absent)}", remedy)
        time, series = self.time.compute(table), _series(self.by, table)
        rows = np.flatnonzero(~time.missing & ~series.missing)
        series = series.take(rows)
        positions = self.step.positions(time.take(rows), self.time.node, series)
        codes = series.codes + (0 if copies is None else copies[rows] * len(series.levels))
        keys = _keys(codes, positions)
        if moved or self.name not in table.sound_columns:
            wanted = _keys(series.relevelled(self.past_series.levels).codes, positions - self.steps)
            if self.withheld:
                first, last = self.withheld
                lost = (wanted.real >= 0) & (wanted.imag >= first) & (wanted.imag <= last)
                if (lost := lost & ~(tells & np.isin(keys - 1j * self.steps, keys))).any():
                    raise _past_withheld(self, table, rows[lost])
            found = _find(wanted, _keys(self.past_series.codes, self.past_positions))
            lags = replace(self.past, numbers=np.full(len(table), np.nan))
            lags.numbers[rows] = np.append(self.past.numbers, np.nan)[found]
        else:
            lags = table.columns[self.name]
        return self._from_own_rows(table, rows, keys, lags) if tells else lags

    def _from_own_rows(self, table: Table, rows: Indices, keys: np.ndarray, lags: Value) -> Value:
        found = _find(keys - 1j * self.steps, keys)
        if not (within := found >= 0).any():
            return lags
        own = self.x.compute(table) if all(name in table for name in self.x.inputs) else None
        if own is None or (own.kind == "label") != (lags.kind == "label"):
            problem = f"{table.name} does not give {self.x.node.text} for its own earlier rows"
            raise UserError(self.x.node.place, problem, "Give all the columns that it comes from.")
        if own.kind == "label":
            lags = lags.relevelled(list(dict.fromkeys(lags.levels + own.without_empty_levels().levels)))
            own = own.relevelled(lags.levels)
        values, first = own.numbers[rows], _find(keys, keys)
        if (doubtful := within & np.isin(found, first[_differ(values, values[first])])).any():
            problem = (
                f"{table.name} has several values of {self.x.node.text} at the earlier time of "
                f"{table.name_rows(np.unique(rows[doubtful]))}"
            )
            remedy = "Give a series one row for each time, and use cross for its alternatives."
            raise UserError(self.x.node.place, problem, remedy)
        merged = lags.numbers.copy()
        merged[rows[within]] = values[found[within]]
        return replace(lags, numbers=merged)


def _past_withheld(lag: Lag, table: Table, rows: Indices) -> UserError:
    error = needs_rows(f"the earlier time of {table.name_rows(rows)} in {table.name}", lag.x.node.place)
    remedy = "Or give the earlier rows too, and predict with --missing keep to leave the first ones empty."
    return UserError(error.place, error.problem, f"{error.remedy} {remedy}")


def lag_calls(nodes: Iterable[Node], known: Collection[str] = ()) -> list[Call]:
    """Those that are not yet known, each after any that stands inside it."""
    found = (part for node in nodes for part in reversed(list(node.walk())))
    calls = {part.text: part for part in found if isinstance(part, Call) and part.function == LAG}
    return [call for text, call in calls.items() if text not in known]


def learn_lag(call: Call, kept: Table, whole: Table) -> Lag:
    """`whole` also has the rows that the filter drops. Statistics are over the `kept` ones, as always."""
    bound = bind(call, "x", "n time by")
    if "time" not in bound:
        remedy = "Write it like lag(x, 1, time = day), with by = store if there are several series."
        raise UserError(call.place, "lag() needs the time, as it never goes by the order of the rows", remedy)
    steps = whole_constant(bound["n"], 1, _MOST_STEPS) if "n" in bound else 1
    group = bound.get("by")
    groups = group.children if isinstance(group, Call) and group.function == "c" else filter(None, [group])
    x, time, *by = (derivation(kept, call.text, node) for node in (bound["x"], bound["time"], *groups))
    x.compute(kept), time.compute(kept)
    used = _series(by, kept).without_empty_levels().levels
    try:
        times, series = time.compute(whole), _series(by, whole).relevelled(used)
        rows = ~times.missing & ~series.missing
        times, series = times.take(rows), series.take(rows)
        named = series if by else None
        step = learn_time_step(times, time.node, named)
        positions = step.positions(times, time.node, named)
        refuse_repeats(positions, named, time.node, replace(whole, source_rows=whole.source_rows[rows]))
        past = x.compute(whole).take(rows)
    except UserError as error:
        if len(whole) == len(kept):
            raise
        raise UserError(error.place, error.problem, f"{_BEFORE_THE_FILTER} {error.remedy}") from None
    return Lag(call.text, steps, x, time, tuple(by), step, past, series, positions)


def with_lags_of(
    nodes: Iterable[Node], lags: Mapping[str, Lag], kept: Table, whole: Table
) -> tuple[dict[str, Lag], Table, Table]:
    """The lags and both tables, with those that these expressions add."""
    lags = dict(lags)
    for call in lag_calls(nodes, lags):
        lag = lags[call.text] = learn_lag(call, kept, whole)
        is_whole, kept = whole is kept, lag.apply(kept, tells=False)
        whole = kept if is_whole else lag.apply(whole, tells=False)
    return lags, kept, whole


def _series(by: Sequence[Derivation], table: Table) -> Value:
    """A label for each combination of the columns' labels."""
    series = Value(np.zeros(len(table)), "label", ("",))
    for number, part in enumerate(by):
        own = part.compute(table).as_labels()
        pairs = numbers(series.numbers * len(own.levels) + own.numbers).as_labels()
        places = (divmod(int(level), len(own.levels)) for level in pairs.levels)
        # A doubled comma keeps ("a, b", "c") apart from ("a", "b, c").
        names = (series.levels[a] + ", " * bool(number) + own.levels[b].replace(",", ",,") for a, b in places)
        series = replace(pairs, levels=tuple(names))
    return series


def _keys(series: Indices, positions: Indices) -> np.ndarray:
    """Complex numbers sort by their first part and then by their second."""
    return series + 1j * positions


def _find(wanted: np.ndarray, keys: np.ndarray) -> Indices:
    """The first place of each among the keys, or -1."""
    order = np.argsort(keys, kind="stable")
    places = order[np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1)]
    return np.where(keys[places] == wanted, places, -1)


def _differ(first: Floats, second: Floats) -> Mask:
    return (first != second) & ~(np.isnan(first) & np.isnan(second))
