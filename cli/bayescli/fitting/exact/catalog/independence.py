"""Many rows and few parameters: Metropolis-Hastings with independent proposals, all scored together."""

from dataclasses import dataclass
from typing import Self

from bayescli.fitting.exact.base import Chains, ExactSampler
from bayescli.model.fitted import Posterior
from bayescli.model.model import Model

_FEWEST_DISTINCT_ROWS = 1000
# With more parameters, or fewer rows for each, the posterior is too far from normal for a proposal to fit.
_MOST_PARAMETERS, _ROWS_FOR_A_PARAMETER = 250, 40


@dataclass(frozen=True, eq=False)
class Independence(ExactSampler):
    method, warmup = "independence Metropolis-Hastings", 25

    @classmethod
    def of(cls, model: Model) -> Self | None:
        has_values_of_its_own = model.effects or any(term.latent_values() for term in model.terms)
        if has_values_of_its_own or not (model.independent and model.rows.mergeable):
            return None
        has_modes = any(each.family.multimodal or each.family.period for each in model.outcomes)
        if has_modes or model.nonlinear or any(prior.shrinks for prior in model.b.priors):
            return None
        return None if _is_least_squares(model) else cls(model)

    @property
    def pays(self) -> bool:
        rows, size = self.model.rows, len(self.model.names)
        if size > _MOST_PARAMETERS or len(rows) < _ROWS_FOR_A_PARAMETER * size:
            return False
        return len(rows.distinct.rows) >= _FEWEST_DISTINCT_ROWS

    def sample(self, wanted: Chains) -> Posterior:
        from bayescli.fitting.exact.many_rows.metropolis import draw

        return draw(self.model, wanted, self.warmup)


def _is_least_squares(model: Model) -> bool:
    """Then a few rows stand for all, and their number costs NUTS nothing."""
    means = [key for each in model.outcomes for key in each.mean_keys]
    plain = not any(
        seen.censored.any() or {"se", "lb", "ub"} & set(seen.known) for seen in model.rows.outcomes
    )
    return (
        plain and all(each.family.least_squares for each in model.outcomes) and [*model.predictors] == means
    )


SAMPLER = Independence
