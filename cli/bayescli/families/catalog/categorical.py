"""One of several unordered labels. The first is the reference; the others have predictors mu2, mu3, ..."""

import numpy as np

from bayescli.families.base import StanRows, Values
from bayescli.families.categories import Categories, log_sum_exp, softmax
from bayescli.families.links import LOGIT
from bayescli.language.stan import apply
from bayescli.language.values import Floats


class Categorical(Categories):
    links = (LOGIT,)

    @property
    def keys(self) -> list[str]:
        return [f"mu{number}" for number in range(2, self.count + 1)]

    def probabilities(self, values: Values) -> list[Floats]:
        return softmax(self._scores(values))

    def log_density(self, y: Floats, values: Values) -> Floats:
        scores = self._scores(values)
        total = -log_sum_exp(scores)
        for position, score in enumerate(scores[1:], 1):
            total[:, y == position] += score[:, y == position]
        return total

    def stan_density(self, rows: StanRows) -> None:
        """Scores are taken relative to the observed category's, so that a good fit cannot overflow."""
        scores = [rows.predictor(key) for key in self.keys]
        parts = [rows.data(f"is_{n + 1}", rows.y == n) * score for n, score in enumerate(scores, 1)]
        own = rows.local("own_score", sum(parts[1:], parts[0]))
        odds = sum((apply("exp", score - own) for score in scores), apply("exp", -own))
        rows.add(-apply("log", odds))

    def _scores(self, values: Values) -> list[Floats]:
        return [np.zeros(()), *(values.predictor(key) for key in self.keys)]


FAMILY = Categorical
