"""A pass over the rows: their log-likelihood in a few chains at once, and its sums by group."""

from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from bayescli.fitting.exact.groups.mains import Mains
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.model import Model
from bayescli.terms.base import Design


@immutable(eq=False)
class Given:
    """What the main parameters settle: the families' blocks, and each predictor but for its effects."""

    blocks: dict[str, Floats]
    linear: dict[str, Floats]


class Membership:
    """Which group each cell is in."""

    def __init__(self, index: Indices, levels: int) -> None:
        self.index, self._sizes = index, np.bincount(index, minlength=levels)
        self._order = None if (np.diff(index) >= 0).all() else np.argsort(index, kind="stable")
        self._present = np.flatnonzero(self._sizes)
        self._starts = (np.cumsum(self._sizes) - self._sizes)[self._present]
        self._is_identity = self._order is None and bool((self._sizes == 1).all())

    def spread(self, by_group: np.ndarray) -> np.ndarray:
        if self._is_identity:
            return by_group
        if self._order is None and len(self.index) > 8 * len(self._sizes):
            return by_group.repeat(self._sizes, axis=-1)
        return by_group.take(self.index, axis=-1, mode="wrap")

    def sums(self, by_cell: Floats) -> Floats:
        if self._is_identity:
            return by_cell
        ordered = by_cell if self._order is None else by_cell.take(self._order, axis=-1, mode="wrap")
        found = np.add.reduceat(ordered, self._starts, axis=-1)
        if len(self._present) == len(self._sizes):
            return found
        padded = np.zeros((len(by_cell), len(self._sizes)), found.dtype)
        padded[:, self._present] = found
        return padded


class GroupedRows:
    """A cell is a distinct row; or, where there is one term, all the rows of a group."""

    def __init__(self, model: Model, precision: DTypeLike) -> None:
        self.model, self.precision = model, precision
        distinct, terms = model.centred.distinct, model.groups
        finest = max(terms, key=lambda term: term.effects.levels)
        order = np.argsort(finest.index_in(distinct.rows.designs), kind="stable")
        rows = distinct.rows.take(order)
        self.count = len(rows)
        self._counts = self._rounded(distinct.counts[order]) if len(rows) < len(model.rows) else None
        self._outcomes = [
            replace(
                each,
                modelled=self._rounded(each.modelled),
                known={name: self._rounded(values) for name, values in each.known.items()},
            )
            for each in rows.outcomes
        ]
        self._of_rows = [Membership(term.index_in(rows.designs), term.effects.levels) for term in terms]
        levels = finest.effects.levels
        self.memberships = self._of_rows if len(terms) > 1 else [Membership(np.arange(levels), levels)]
        steady = model.coefficients.steady
        self._columns = {
            key: self._rounded(np.asarray(design[model.coefficients].values)[:, : steady[key]].T)
            for key, design in rows.designs.items()
        }
        self._others = {
            key: Design({t: own for t, own in design.items() if t not in (model.coefficients, *terms)})
            for key, design in rows.designs.items()
        }
        self._lookups = [
            (key, n, column, None if (values == 1).all() else self._rounded(values))
            for n, term in enumerate(terms)
            for key in term.predictors
            for column, values in enumerate(
                rows.designs[key][term].values.T, term.effects.columns_in(key).start
            )
        ]
        scales = {effects.key("sd") for effects in model.effects}
        self._keys = [
            k for k, b in model.layout.items() if b.main and not b.is_correlation and k not in scales
        ]

    def given(self, mains: Mains) -> Given:
        blocks = {k: self._rounded(mains["block", k].T) for k in self._keys if ("block", k) in mains.places}
        linear = {}
        for key, columns in self._columns.items():
            first = self.model.coefficients.places[key].start
            if len(columns):
                linear[key] = np.dot(blocks["b"][first : first + len(columns)].T, columns)
            else:
                linear[key] = np.zeros((len(mains), self.count), self.precision)
            for term, design in self._others[key].items():
                linear[key] += term.value(key, design, blocks).T
        return Given(blocks, linear)

    def cells(self, given: Given, effects: list[Floats]) -> Floats:
        """Their log-likelihoods, shaped (chains, cells)."""
        model, linear = self.model, dict(given.linear)
        for key, n, column, values in self._lookups:
            share = self._of_rows[n].spread(effects[n][:, column].astype(self.precision))
            if values is not None:
                share *= values
            share += linear[key]
            linear[key] = share
        found = model.joint.log_likelihood(self._outcomes, model.each_values(linear, given.blocks))
        if self._counts is not None:
            found = found * self._counts
        return found if len(effects) > 1 else self._of_rows[0].sums(found)

    def _rounded(self, values: np.ndarray) -> Floats:
        return np.ascontiguousarray(values, self.precision if values.dtype == np.float64 else None)
