"""What the families of labelled outcomes share. An outcome is its category's position, from 0."""

from collections.abc import Iterator, Mapping

import numpy as np
from markupsafe import Markup

from bayescli import limits, mathml
from bayescli.errors import UserError, counted, listing
from bayescli.families.base import Family, Sample, Shape, StanRows, Support, Values
from bayescli.families.links import FOR_CATEGORIES, Link
from bayescli.language.nodes import Node
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats, Value
from bayescli.parameters.blocks import Blocks, ParameterBlock
from bayescli.parameters.distributions import DISTRIBUTIONS
from bayescli.parameters.prior import WIDTH, Prior
from bayescli.parameters.stated import PriorKey, StatedPriors
from bayescli.stan.context import ProgramContext
from bayescli.stan.declarations import part_of
from bayescli.stan.fragment import Fragment, render


class Categories(Family):
    """`mean` gives the categories' probabilities, shaped (draws, categories, rows)."""

    wrappers = ("weights",)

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


class Ordinal(Categories):
    """mu is the predictor itself. The link turns its distance from a threshold into a probability."""

    links: tuple[Link, ...] = FOR_CATEGORIES
    ordered, intercept_block, ordered_thresholds = True, "threshold", False
    event: str  # whose probability it models at threshold k
    falls = True  # whether a higher predictor lowers that probability

    def scale(self, sample: Sample) -> tuple[float, float]:
        return 0.0, 1.0

    def blocks(self, sample: Sample, stated: StatedPriors) -> list[ParameterBlock]:
        names, level = tuple(f"threshold[{n}]" for n in range(1, self.count)), float(sample.offset.mean())
        priors, own = [], self.namespace
        for name in names:
            keys: list[PriorKey] = [(key, "a parameter") for key in own.prior_keys(name)]
            keys += [(key, "a class of parameters") for key in own.prior_keys("threshold")]
            if (prior := stated.find(name, keys, [*DISTRIBUTIONS, "flat"])) and prior.bounded:
                raise UserError(
                    prior.place, "a threshold cannot be bounded", "Use a prior such as normal(0, 3)."
                )
            priors.append(prior or Prior("student_t", (3.0, level, WIDTH)))
        counts = np.bincount(sample.y.astype(np.intp), sample.weights, self.count)
        padded = counts + 0.5 * (counts.sum() / len(sample.y) if counts.any() else 1)
        start = self.thresholds_for(padded / padded.sum()) + level
        names = tuple(map(own.qualified, names))
        return [ParameterBlock(own.key("threshold"), "threshold", names, start, tuple(priors), rank=-1)]

    def constants(self, blocks: Blocks) -> dict[str, Floats]:
        return {"threshold": blocks[self.namespace.key("threshold")][:, :, None]}

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        yield from super().stan_parameters(program)
        key, size = self.namespace.key("threshold"), self.count - 1
        program.add_priors(self.namespace.qualified("threshold"), program.layout[key], range(size))
        yield render(
            "thresholds", {}, {key: part_of(key)}, name=key, size=size, ordered=self.ordered_thresholds
        )

    def mathml_inputs(self, parameters: Mapping[str, Markup]) -> Mapping[str, Markup]:
        return {**parameters, "threshold": mathml.symbol("threshold")}

    def equations(self) -> list[mathml.Line]:
        sides = [
            mathml.below(mathml.symbol("threshold"), mathml.symbol("k")),
            mathml.of_row(mathml.symbol("mu")),
        ]
        event = mathml.of_row(mathml.words(self.outcome_name)) + mathml.SPACE + mathml.words(self.event)
        left = mathml.applied(self.link.name, mathml.applied("Pr", event)) + mathml.operator("=")
        return [[left, mathml.operator("−").join(sides if self.falls else reversed(sides))]]

    def thresholds_for(self, shares: Floats) -> Floats:
        """The thresholds that give the categories these shares when mu is 0."""
        raise NotImplementedError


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
        parts = [rows.data(f"is_{n + 1}", rows.y == n) * score for n, score in enumerate(scores, 1)]
        own = rows.local("own_score", sum(parts[1:], parts[0]))
        odds = sum((apply("exp", score - own) for score in scores), apply("exp", -own))
        rows.add(-apply("log", odds))


def stan_thresholds_at(name: str, positions: np.ndarray, rows: StanRows) -> Code:
    """A threshold for each row. `positions` count from 0."""
    return Code(f"{rows['threshold']}[{rows.integers(name, positions + 1)}]", per_row=True)


def _exponentiated(scores: list[Floats]) -> tuple[list[Floats], Floats, Floats]:
    """exp(score - shift) for every category, their sum, and a shift that is 0 unless they would overflow."""
    shift = np.zeros(())
    if any(score.max(initial=0) > 700 for score in scores):
        shift = np.max(np.broadcast_arrays(shift, *scores), axis=0)
        scores = [score - shift for score in scores]
    sizes = [np.exp(score) for score in (-shift, *scores)]
    return sizes, sum(sizes[1:], sizes[0]), shift
