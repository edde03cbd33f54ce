"""Many rows and few parameters: Metropolis-Hastings with independent proposals, all scored together."""

from typing import Self

from bayescli.fitting.exact.base import Chains, ExactSampler, Thinned
from bayescli.immutable import immutable
from bayescli.model.likelihoods.least_squares import is_sum_of_squares
from bayescli.model.model import Model

# Distinct rows times what each reads, at which NUTS takes about half a second. Tails cost it far more.
_LEAST_WORK, _TAILS = 2000, 4
# With more parameters, or fewer rows for each, the posterior is too far from normal for a proposal to fit.
_MOST_PARAMETERS, _ROWS_FOR_A_PARAMETER = 250, 25
# Some share of a longer simplex, such as a baseline hazard's weights, lies against 0 however many the rows.
_LONGEST_SIMPLEX = 10


@immutable(eq=False)
class Independence(ExactSampler):
    method, warmup = "independence Metropolis-Hastings", 25

    @classmethod
    def of(cls, model: Model) -> Self | None:
        has_values_of_its_own = model.effects or model.latent_values
        if has_values_of_its_own or not (model.independent and model.rows.mergeable):
            return None
        has_modes = any(each.family.multimodal or each.family.period for each in model.outcomes)
        if has_modes or model.nonlinear or any(prior.shrinks for prior in model.b.priors):
            return None
        # In a sum of squares a few rows stand for all, even under mo() or several outcomes: NUTS is quick.
        return None if is_sum_of_squares(model.outcomes, model.rows) else cls(model)

    @property
    def pays(self) -> bool:
        rows, size = self.model.rows, len(self.model.names)
        predictors = len(self.model.predictors)
        # A failed try is dear under many predictors, as dozens of categories have.
        if size > _MOST_PARAMETERS or len(rows) < max(_ROWS_FOR_A_PARAMETER, 2 * predictors) * size:
            return False
        blocks = self.model.layout.values()
        if any(len(each.names) > _LONGEST_SIMPLEX and each.priors[0].name == "dirichlet" for each in blocks):
            return False
        inputs = predictors + size - self.model.coefficients.size
        tails = _TAILS if any(seen.is_censored_or_truncated for seen in rows.outcomes) else 1
        return len(rows.distinct.rows) * inputs * tails >= _LEAST_WORK

    def sample(self, wanted: Chains) -> Thinned:
        from bayescli.fitting.exact.many_rows.metropolis import draw

        return draw(self.model, wanted, self.warmup)


SAMPLER = Independence
