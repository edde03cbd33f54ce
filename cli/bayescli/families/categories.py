"""What the families of labelled outcomes share. An outcome is its category's position, from 0."""

from collections.abc import Mapping

import numpy as np

from bayescli import limits
from bayescli.errors import UserError, counted, listing
from bayescli.families.base import Family, Shape, StanRows, Support, Values
from bayescli.families.links import Link
from bayescli.language.nodes import Node
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats, Value


class Categories(Family):
    """`mean` gives the categories' probabilities, shaped (draws, categories, rows)."""

    wrappers: tuple[str, ...] = ("weights",)

    def __init__(self, link: Link, categories: tuple[str, ...] = ("", ""), outcome_name: str = "") -> None:
        super().__init__(link)
        self.categories, self.count, self.outcome_name = categories, len(categories), outcome_name
        self.support = Support("labels", 0, self.count - 1, discrete=True, atoms=(0, self.count - 1))

    def learn(self, outcome: Value, node: Node) -> "Categories":
        if self.ordered and outcome.kind == "label" and outcome.order == "sorted":
            remedy = (
                f"List the labels from lowest to highest under dataset.levels: {listing(outcome.levels)}."
            )
            raise UserError(node.place, f"{node.text} is text, so its order is not known", remedy)
        levels = outcome.as_labels().without_empty_levels().levels
        if not 2 <= len(levels) <= limits.CATEGORIES:
            remedy = f"The {self.name} family needs 2 to {limits.CATEGORIES} categories."
            raise UserError(node.place, f"{node.text} has {counted(len(levels), 'distinct value')}", remedy)
        return type(self)(self.link, levels, node.names()[0].name)

    def stan_outcome(self, y: Floats, known: Mapping[str, Floats]) -> Floats:
        return y + 1

    def probabilities(self, values: Values) -> list[Floats]:
        """One array for each category."""
        raise NotImplementedError

    def mean(self, values: Values) -> Floats:
        return np.stack(np.broadcast_arrays(*self.probabilities(values)), axis=1)

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        left, position = rng.random(shape), np.zeros(shape)
        for probability in self.probabilities(values)[:-1]:
            left -= probability
            position += left >= 0
        return position

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        shares = (p * ((position > y) == upper) for position, p in enumerate(self.probabilities(values)))
        return sum(shares, np.zeros(()))


class Scored(Categories):
    """Probabilities in proportion to exp(score). The first category's score is 0, and is left out."""

    def scores(self, values: Values) -> list[Floats]:
        raise NotImplementedError

    def stan_scores(self, rows: StanRows) -> list[Code]:
        raise NotImplementedError

    def probabilities(self, values: Values) -> list[Floats]:
        sizes, total, _ = _exponentiated(self.scores(values))
        return [size / total for size in sizes]

    def log_density(self, y: Floats, values: Values) -> Floats:
        scores = self.scores(values)
        _, total, shift = _exponentiated(scores)
        own = sum(((y == position) * score for position, score in enumerate(scores, 1)), -shift)
        return own - np.log(total)

    def stan_density(self, rows: StanRows) -> None:
        """Scores are taken relative to the observed category's, so that a good fit cannot overflow."""
        scores = self.stan_scores(rows)
        own = rows.local("own_score", stan_chosen(scores, rows.y, rows))
        odds = sum((apply("exp", score - own) for score in scores), apply("exp", -own))
        rows.add(-apply("log", odds))


def stan_chosen(scores: list[Code], positions: np.ndarray, rows: StanRows) -> Code:
    """Each row's score for the category at its position, at a cost that does not grow with the categories."""
    pieces, sources = [Code("rep_vector(0, 1)")], np.ones(len(positions), dtype=np.intp)
    for position, score in enumerate(scores, 1):
        if len(own := np.flatnonzero(positions == position)):
            sources[own] = sources.max() + 1 + np.arange(len(own)) * score.per_row
            if score.per_row:
                places = rows.builder.declare(f"array[{len(own)}] int", f"rows_of_{position + 1}", own + 1)
            pieces.append(score.at(str(places)) if score.per_row else apply("rep_vector", score, 1))
    return Code(f"{_joined(pieces)}[{rows.integers('source', sources)}]", per_row=True)


def _joined(vectors: list[Code]) -> Code:
    """By halves, so that none is copied many times."""
    half = len(vectors) // 2
    return apply("append_row", _joined(vectors[:half]), _joined(vectors[half:])) if half else vectors[0]


def _exponentiated(scores: list[Floats]) -> tuple[list[Floats], Floats, Floats]:
    """exp(score - shift) for every category, their sum, and a shift that is 0 unless they would overflow."""
    shift = np.zeros(())
    if any(score.max(initial=0) > 700 for score in scores):
        shift = np.max(np.broadcast_arrays(shift, *scores), axis=0)
        scores = [score - shift for score in scores]
    sizes = [np.exp(score) for score in (-shift, *scores)]
    return sizes, sum(sizes[1:], sizes[0]), shift
