"""What the families of labelled outcomes share. An outcome is its category's position, from 0."""

import numpy as np

from bayescli.families.base import Family, Sample, Shape, Support, Values
from bayescli.families.links import FOR_CATEGORIES, Link
from bayescli.language.values import Floats


class Categories(Family):
    """`mean` gives the categories' probabilities, shaped (draws, categories, rows)."""

    wrappers = ("weights",)

    def __init__(self, link: Link, count: int = 2) -> None:
        super().__init__(link)
        self.count = count
        self.support = Support("labels", 0, count - 1, discrete=True, atoms=(0, count - 1))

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
    ordered_thresholds = False

    def scale(self, sample: Sample) -> tuple[float, float]:
        return 0.0, 1.0

    def thresholds_for(self, shares: Floats) -> Floats:
        """The thresholds that give the categories these shares when mu is 0."""
        raise NotImplementedError


def thresholds_at(positions: np.ndarray, values: Values) -> Floats:
    """Each row's threshold, shaped (draws, rows)."""
    return values["threshold"][positions.astype(np.intp), :, 0].T


def softmax(scores: list[Floats]) -> list[Floats]:
    sizes, total = _sizes(scores)[:2]
    return [size / total for size in sizes]


def log_sum_exp(scores: list[Floats]) -> Floats:
    _, total, largest = _sizes(scores)
    return np.log(total) + largest


def _sizes(scores: list[Floats]) -> tuple[list[Floats], Floats, Floats]:
    """The first score is 0, so the others need a shift only if they could overflow."""
    largest = np.zeros(())
    if any(score.size and score.max() > 700 for score in scores):
        largest = np.max(np.broadcast_arrays(*scores), axis=0)
        scores = [score - largest for score in scores]
    sizes = [np.exp(score) for score in scores]
    return sizes, sum(sizes[1:], sizes[0]), largest
