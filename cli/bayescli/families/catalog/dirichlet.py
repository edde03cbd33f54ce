"""Shares in several columns that add up to 1, with a precision phi. One column by itself is beta."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from bayescli.families.base import Parameter, Sample, Shape, StanDistribution, StanInputs, StanRows, Values
from bayescli.families.catalog.beta import Beta
from bayescli.families.compositions import Composition, log_total
from bayescli.families.links import LOGIT
from bayescli.families.positives import SMALLEST
from bayescli.families.stan_distribution import stan_vector
from bayescli.families.support import PROPORTIONS
from bayescli.language.stan import apply, code
from bayescli.language.values import Floats


class Dirichlet(Composition):
    support, wrappers, margin = PROPORTIONS, ("weights",), Beta(LOGIT)

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        return self.margin.parameters(sample)

    def joint_log_density(self, columns: Sequence[Floats], values: Values) -> Floats:
        log_gamma, pairs = scipy.special.gammaln, zip(self._shapes(values), columns, strict=True)
        return sum(
            ((shape - 1) * np.log(y) - log_gamma(shape) for shape, y in pairs), log_gamma(values["phi"])
        )

    def draw(self, values: Values, rng: np.random.Generator, shape: Shape) -> Floats:
        """Gamma variates over their sum. They are drawn as logarithms, as a small shape would give 0."""
        shapes = self._shapes(values)
        logs = [np.log(rng.gamma(a + 1, size=shape)) - rng.exponential(size=shape) / a for a in shapes]
        return np.clip(np.exp(logs[self.position] - log_total(logs)), SMALLEST, np.nextafter(1, 0))

    def stan_distribution(self, inputs: StanInputs) -> StanDistribution:
        shapes = apply("softmax", stan_vector([code(0), *map(inputs.predictor, self.means)])) * inputs["phi"]
        own = inputs.named("dirichlet", "v", shapes, vectorised=False)
        return replace(own, valid=(*own.valid, f"min({shapes}) > 0"))

    def stan_joint_density(self, columns: Sequence[Floats], rows: StanRows) -> None:
        odds, _ = self.stan_odds(columns, rows)
        unit = rows.local("phi_over_odds", rows["phi"] / sum(odds[1:], odds[0]))
        for own, y in zip(odds, columns, strict=True):
            rows.add(shape := rows.local("shape", own * unit), log_y=np.log(y))
            rows.add(-apply("lgamma", shape))
        rows.add(apply("lgamma", rows["phi"]))

    def _shapes(self, values: Values) -> list[Floats]:
        return [np.maximum(np.exp(share) * values["phi"], SMALLEST) for share in self.log_shares(values)]


FAMILY = Dirichlet
