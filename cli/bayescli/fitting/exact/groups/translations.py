"""Translation moves: one term's effects rise, another's fall, and no row's predictor changes.

Only the normal priors decide how far, so the amount is drawn exactly, and without a pass over the rows.
"""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from bayescli.fitting.exact.groups.mains import Mains
from bayescli.fitting.exact.groups.rows import Membership
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.model.model import Model
from bayescli.model.rows import parent_levels


class Side:
    """A column of one term, whose effects each move by their `rates` times the amount of their set."""

    def __init__(self, term: int, column: int, sets: Indices, count: int, rates: Floats) -> None:
        self.term, self.column, self.sets, self.rates = term, column, Membership(sets, count), rates
        self.squares = self.sets.sums(rates[None] ** 2)


@immutable(eq=False)
class Translation:
    sides: tuple[Side, Side]

    def draw(self, mains: Mains, effects: list[Floats], rng: np.random.Generator) -> None:
        precision = slope = np.zeros(())
        for side in self.sides:
            inverse = mains["inverse", side.term]
            row = inverse[:, None, :, side.column] @ inverse
            precision = precision + row[:, :, side.column] * side.squares
            slope = slope - side.sets.sums((row @ effects[side.term])[:, 0] * side.rates)
        amounts = (slope + np.sqrt(precision) * rng.standard_normal(slope.shape)) / precision
        for side in self.sides:
            effects[side.term][:, side.column] += side.rates * side.sets.spread(amounts)


def nestings(model: Model) -> dict[tuple[int, int], Indices]:
    """For a term and one that it is nested in, by their numbers: the group that each of its own lies in."""
    indices, found = [term.index_in(model.rows.designs) for term in model.groups], {}
    for finer, coarser in permutations(range(len(indices)), 2):
        parents = parent_levels(indices[finer], indices[coarser], model.effects[finer].levels)
        if parents is not None:
            found[finer, coarser] = parents
    return found


def translations_of(model: Model) -> Iterator[Translation]:
    """Crossed terms move as wholes, and nested ones within each of the coarser groups."""
    nested, terms, done = nestings(model), model.effects, set()
    for first, second in sorted(permutations(range(len(terms)), 2), key=lambda pair: pair not in nested):
        levels = terms[second].levels
        is_nested = (first, second) in nested
        sets = nested.get((first, second), np.zeros(terms[first].levels, dtype=np.intp))
        count = levels if is_nested else 1
        for column in range(terms[second].width):
            own, rates = _standing_in(model, first, second, column)
            if rates is not None and (pair := frozenset([(first, own), (second, column)])) not in done:
                done.add(pair)
                rising = Side(second, column, np.arange(levels) * is_nested, count, np.ones(levels))
                yield Translation((rising, Side(first, own, sets, count, -rates)))


def _standing_in(model: Model, first: int, second: int, column: int) -> tuple[int, Floats | None]:
    """A column of the first term that, times a rate for each of its groups, is this one of the second."""
    one, other = model.groups[first], model.groups[second]
    designs = model.centred.designs[key := other.effects.predictors[column]]
    if key in one.predictors:
        wanted = designs[other].values[:, column - other.effects.columns_in(key).start]
        index = one.index_in(model.centred.designs)
        for own, values in enumerate(designs[one].values.T, one.effects.columns_in(key).start):
            rates, read = np.zeros(one.effects.levels), values != 0
            rates[index[read]] = wanted[read] / values[read]
            if np.allclose(rates[index] * values, wanted, rtol=1e-12, atol=0):
                return own, rates
    return 0, None
