"""One of several unordered labels. The first is the reference; the others have predictors mu2, mu3, ..."""

from collections.abc import Mapping

import numpy as np
from markupsafe import Markup

from bayescli import mathml
from bayescli.families.base import StanDistribution, StanInputs, StanRows, Values
from bayescli.families.categories import Scored
from bayescli.families.links import LOGIT
from bayescli.families.ratios import Ratio, odds_ratio
from bayescli.families.slopes import Slopes
from bayescli.families.stan_distribution import stan_vector
from bayescli.language.stan import Code, code
from bayescli.language.values import Floats


class Unordered(Scored):
    links = (LOGIT,)

    @property
    def means(self) -> dict[str, str]:
        return {f"mu{number}": label for number, label in enumerate(self.categories[1:], 2)}

    def mathml_inputs(self, parameters: Mapping[str, Markup]) -> Mapping[str, Markup]:
        scores = (mathml.of_row(mathml.symbol("mu"), label) for label in self.categories[1:])
        return {"probabilities": Markup().join(mathml.call("softmax", [mathml.numeral(0), *scores]))}

    def ratio(self, parameter: str) -> Ratio | None:
        return odds_ratio(f"the term's category against {self.categories[0]}")

    def scores(self, values: Values) -> list[Floats]:
        return [values.predictor(key) for key in self.means]

    def slopes(self, y: Floats, values: Values, weights: Floats) -> Slopes:
        keys, (_, *chances) = map(self.namespace.key, self.means), self.probabilities(values)
        own = {
            key: np.broadcast_to(chance, (1, len(y)))[0] for key, chance in zip(keys, chances, strict=True)
        }
        return Slopes(own, {key: y == position for position, key in enumerate(own, 1)}, weights)

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        scores = stan_vector([code(0), *map(inputs.predictor, self.means)])
        return inputs.named("categorical_logit", "v", scores, vectorised=False)

    def stan_scores(self, rows: StanRows) -> list[Code]:
        return [rows.predictor(key) for key in self.means]


FAMILY = Unordered
