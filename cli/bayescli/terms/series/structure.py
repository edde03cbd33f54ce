"""The shape that a correlation within series has, and the series that rows belong to."""

from collections.abc import Iterator, Sequence

import numpy as np
from markupsafe import Markup

from bayescli.component import Component
from bayescli.dataset.table import Cases
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Binary, Call, Node
from bayescli.language.stan import Code
from bayescli.language.time_steps import refuse_repeats
from bayescli.language.values import Floats, Indices, Mask, Value
from bayescli.parameters.blocks import ParameterBlock
from bayescli.parameters.stated import StatedPriors
from bayescli.slicing import line_blocks
from bayescli.stan.builder import CodeBuilder
from bayescli.terms.grouping import Grouping
from bayescli.terms.new_levels import stated_policy
from bayescli.terms.series.windows import Windows, keys_of, series_of

_MATRIX_VALUES = 2**21
_JITTER = 1e-13  # a draw may lie within rounding of a singular matrix


@immutable(eq=False)
class Structure(Component):
    """How values of variance 1 are correlated. Its `parameters` are the block `key`, shaped (count, draws).

    `series` has no factors if all the rows are one series.
    """

    call: Call
    time: Node
    series: Grouping
    key: str

    @property
    def memory(self) -> int | None:
        """How many rows in a run screen off those beyond, if any number does."""
        return None

    def places(self, scope: ColumnScope, series: Value | None) -> Indices:
        """Each row's place in its series."""
        raise NotImplementedError

    def block(self, stated: StatedPriors) -> ParameterBlock:
        raise NotImplementedError

    def correlation(self, parameters: Floats, places: Indices) -> Floats:
        """Shaped (draws, places, places)."""
        raise NotImplementedError

    def spread(self, parameters: Floats) -> Floats:
        """In each draw, the values' sd as a multiple of the scale that users see."""
        return np.ones(parameters.shape[1])

    def stan_covariances(
        self, builder: CodeBuilder, patterns: Sequence[Indices]
    ) -> tuple[Code, list[Indices]]:
        """A vector of covariances, for a scale of 1; and each pattern's matrix, as places in that."""
        raise NotImplementedError

    def text(self) -> str:
        raise NotImplementedError

    def notes(self) -> list[str]:
        return []

    def scoring_note(self) -> str:
        columns = self.series.columns
        apart = (
            f" To hold out whole series, compare with --cv group:{columns[0]}." if len(columns) == 1 else ""
        )
        return (
            f"With {self.call.text}, elpd scores each row given all the others, later ones included. "
            f"It says how well a gap is filled, and is not the score of a forecast.{apart}"
        )

    def mathml(self, value: Markup, scale: Markup) -> list[list[Markup]]:
        """How the normal values with this symbol arise."""
        raise NotImplementedError

    def open_columns(self) -> tuple[str, ...]:
        return self.series.columns

    def keys(self, scope: ColumnScope) -> Indices:
        """Series that the fit never saw are numbered after the others."""
        index, labelled = series_labels(self.series, scope)
        return keys_of(index, self.places(scope, labelled))

    def keys_of_cases(self, scope: ColumnScope, cases: Cases) -> Indices:
        """A new label starts a new series, so one left out or mistyped must not pass for that."""
        plainly = {
            _plain(group): label for group, label in zip(self.series.groups, self.series.labels, strict=True)
        }
        for group in () if cases.groups else self.series.locate(scope)[1]:
            name, table = self.series.name, cases.table.name
            if None in group:
                problem = f"{table} does not give {name}, which says what series a row continues"
                raise UserError(cases.place, problem, "Give it, or set groups to new for a fresh series.")
            if meant := plainly.get(_plain(group)):
                problem = f'{table} has the {name} "{":".join(map(str, group))}", which the fit never saw'
                raise UserError(cases.place, problem, f'Did you mean "{meant}"? Or set groups to new.')
        return self.keys(scope)

    def averaged(self, keys: Indices, cases: Cases) -> Mask:
        """The cases that stand for any series at all, and so share none."""
        is_unseen = series_of(keys) >= len(self.series.groups)
        return is_unseen & (stated_policy(self.series, cases) == "average")

    def unnamed(self, scope: ColumnScope) -> Mask:
        """The rows that do not say what series they are in."""
        index, unknown = self.series.locate(scope)
        return np.array([False] * len(self.series.groups) + [None in group for group in unknown])[index]

    def refuse_repeats(self, keys: Indices, scope: ColumnScope) -> None:
        refuse_repeats(keys, series_labels(self.series, scope)[1], self.time, scope.table)

    def whiteners(self, parameters: Floats, windows: Windows) -> Iterator[tuple[slice, Floats]]:
        """For some draws at a time, the weights that take a window's values to its targets' innovations.

        They are shaped (targets, rows, draws). An innovation is a value less its mean given those before it
        in the window, over its sd given them.
        """
        size, parameters = len(windows.places), np.nan_to_num(parameters)  # a rehearsal's draw is NaN
        wanted = np.eye(size)[:, windows.given :]
        for draws in line_blocks(parameters.shape[1], size**2, _MATRIX_VALUES):
            matrices = self.correlation(parameters[:, draws], windows.places) + _JITTER * size * np.eye(size)
            yield draws, np.ascontiguousarray(np.linalg.solve(np.linalg.cholesky(matrices).mT, wanted).T)


def learn_series(node: Node | None, scope: ColumnScope) -> Grouping:
    factors = () if node is None else tuple(_factors(node))
    return Grouping(factors, tuple(Grouping(factors, ()).locate(scope)[1]))


def series_labels(series: Grouping, scope: ColumnScope) -> tuple[Indices, Value | None]:
    """Each row's series, by number; and by label, unless there is only the one."""
    index, unknown = series.locate(scope)
    labels = Grouping(series.factors, (*series.groups, *unknown)).labels
    return index, Value(index.astype(float), "label", tuple(labels)) if series.factors else None


def _factors(node: Node) -> list[Node]:
    is_pair = isinstance(node, Binary) and node.operator == ":"
    return [factor for side in node.children for factor in _factors(side)] if is_pair else [node]


def _plain(group: Sequence[str | None]) -> tuple[str, ...]:
    return tuple("".join(str(label).casefold().split()) for label in group)
