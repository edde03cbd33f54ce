"""What the families of several columns share: cbind(a, b, c), the parts of a whole.

Each column is an outcome, and its family is its margin. All of them read the same predictors.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from bayescli.families.base import Family, Sample, Shape, StanRows, Values
from bayescli.families.categories import stan_chosen
from bayescli.families.links import LOGIT, Link
from bayescli.families.ratios import Ratio
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats


class Composition(Family):
    """The column at `position` among `columns`. The first is the reference, whose predictor is 0."""

    links, takes_columns = (LOGIT,), True
    margin: Family  # of one column against all the others

    def __init__(self, link: Link, columns: tuple[str, ...] = ("", ""), position: int = 0) -> None:
        super().__init__(link)
        self.columns, self.position = columns, position

    @property
    def means(self) -> dict[str, str]:
        return {f"mu{number}": name for number, name in enumerate(self.columns[1:], 2)}

    def scale(self, sample: Sample) -> tuple[float, float]:
        return 0.0, 1.0

    def ratio(self, parameter: str) -> Ratio | None:
        of = f"the mean share of the term's column over that of {self.columns[0]}"
        return Ratio("Odds ratio", of) if parameter in self.means else None

    def mean(self, values: Values) -> Floats:
        return self.margin.mean(self._against_the_rest(values))

    def log_density(self, y: Floats, values: Values) -> Floats:
        return self.margin.log_density(y, self._against_the_rest(values))

    def tail(self, y: Floats, values: Values, upper: bool) -> Floats:
        return self.margin.tail(y, self._against_the_rest(values), upper)

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        """Columns that are drawn with generators in the same state are one whole."""
        raise NotImplementedError

    def joint_log_density(self, columns: Sequence[Floats], values: Values) -> Floats:
        raise NotImplementedError

    def stan_joint_density(self, columns: Sequence[Floats], rows: StanRows) -> None:
        raise NotImplementedError

    def scores(self, values: Values) -> list[Floats]:
        return [np.zeros(()), *map(values.predictor, self.means)]

    def log_shares(self, values: Values) -> list[Floats]:
        total = log_total(scores := self.scores(values))
        return [score - total for score in scores]

    def stan_odds(self, columns: Sequence[Floats], rows: StanRows) -> tuple[list[Code], Code]:
        """Each column's odds against the row's largest, which a good fit cannot overflow; and its score."""
        scores, largest = list(map(rows.predictor, self.means)), np.argmax(columns, axis=0)
        own = rows.local("largest_score", stan_chosen(scores, largest, rows))
        odds = [apply("exp", -own), *(apply("exp", score - own) for score in scores)]
        return [rows.local("odds", each) for each in odds], own

    def _against_the_rest(self, values: Values) -> Values:
        scores = self.scores(values)
        log_odds = scores.pop(self.position) - log_total(scores)
        others = {name: values[name] for name in ("trials", "phi") if name in values}
        return Values({"mu": LOGIT}, {"mu": log_odds}, others, absent=values.absent)


def log_total(logs: Sequence[Floats]) -> Floats:
    largest = reduce(np.maximum, logs)
    return largest + np.log(sum(np.exp(each - largest) for each in logs))
