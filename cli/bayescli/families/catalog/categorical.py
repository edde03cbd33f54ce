"""One of several unordered labels. The first is the reference; the others have predictors mu2, mu3, ..."""

from bayescli.families.base import StanRows, Values
from bayescli.families.categories import Scored
from bayescli.families.links import LOGIT
from bayescli.language.stan import Code
from bayescli.language.values import Floats


class Unordered(Scored):
    links = (LOGIT,)

    def scores(self, values: Values) -> list[Floats]:
        return [values.predictor(f"mu{number}") for number in range(2, self.count + 1)]

    def stan_scores(self, rows: StanRows) -> list[Code]:
        return [rows.predictor(f"mu{number}") for number in range(2, self.count + 1)]


FAMILY = Unordered
