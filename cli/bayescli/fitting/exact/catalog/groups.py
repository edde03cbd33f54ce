"""For group effects under any likelihood but least squares: every group takes its own Metropolis step."""

from typing import Self

from bayescli.families.base import Family
from bayescli.families.links import CAUCHIT, INVERSE, SQRT
from bayescli.fitting.exact.base import Chains, ExactSampler, Thinned
from bayescli.fitting.exact.linear import is_least_squares
from bayescli.immutable import immutable
from bayescli.model.model import Model

# A group's algebra is written out entry by entry, and the main parameters are proposed all together.
_WIDEST, _MOST_MAIN, _ROWS_FOR_A_PARAMETER = 6, 80, 100
_LEAST_SIZE = 3000


@immutable(eq=False)
class GroupByGroup(ExactSampler):
    method, warmup = "Metropolis within Gibbs", 150

    @classmethod
    def of(cls, model: Model) -> Self | None:
        groups = [term for term in model.groups if term.separable and term.effects.width <= _WIDEST]
        if not 0 < len(groups) == len(model.effects) or model.latent_values:
            return None
        if not (model.independent and model.rows.mergeable) or is_least_squares(model):
            return None
        cors = {effects.key("cor") for effects in model.effects}
        if any(block.is_correlation and key not in cors for key, block in model.layout.items()):
            return None
        others = (each for each in model.components if not any(each is term for term in groups))
        if model.nonlinear or any(each.other_starts(model.layout) for each in others):
            return None
        if any(_may_have_modes(each.family) for each in model.outcomes):
            return None
        is_settled = all(prior.name == "constant" for prior in model.priors)
        return None if is_settled or any(prior.shrinks for prior in model.b.priors) else cls(model)

    @property
    def pays(self) -> bool:
        rows, size = self.model.rows, sum(self.model.is_main)
        if size > _MOST_MAIN or len(rows) < max(_LEAST_SIZE, _ROWS_FOR_A_PARAMETER * size):
            return False
        # Each sd and correlation that is proposed with the others lowers the chance that they all suit.
        scales = sum(e.width * (e.width + 1) // 2 if e.correlated else e.width for e in self.model.effects)
        return len(rows.distinct.rows) + 2 * self.model.effect_count >= _LEAST_SIZE * max(1, scales / 4) ** 2

    def sample(self, wanted: Chains) -> Thinned:
        from bayescli.fitting.exact.groups.chains import draw

        return draw(self.model, wanted)


def _may_have_modes(family: Family) -> bool:
    """Or walls, which a normal approximation knows nothing of."""
    is_bent = family.link_overreaches or family.link in (CAUCHIT, INVERSE, SQRT) or family.discrimination
    return bool(is_bent or family.multimodal or family.period or family.tails == "power")


SAMPLER = GroupByGroup
