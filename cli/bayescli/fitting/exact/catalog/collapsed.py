"""For least squares with normal effects or many columns: a chain on the scales, the rest integrated out."""

from typing import Self

from bayescli.fitting.exact.base import Chains, ExactSampler, Thinned
from bayescli.fitting.exact.linear import is_least_squares
from bayescli.immutable import immutable
from bayescli.model.model import Model
from bayescli.parameters.blocks import GaussianBlock

# Coefficients and effects of small terms. Every offer factorises a matrix of this size.
_MOST_TOGETHER, _MOST_FOR_CROSSED = 160, 60
# Numbers in the sums of a large term, if no two of its levels are alike.
_MOST_SUMS = 50_000_000
_LEAST_SIZE, _FEWEST_ROWS_FOR_SWEEPS = 400, 4000


@immutable(eq=False)
class Collapsed(ExactSampler):
    """Each of the `large` terms is integrated out level by level."""

    method = "collapsed sampling"
    warmup = 240

    large: tuple[GaussianBlock, ...]

    @classmethod
    def of(cls, model: Model) -> Self | None:
        if not is_least_squares(model) or any(prior.shrinks for prior in model.b.priors):
            return None
        scales = [prior for key, block in model.layout.items() if key != "b" for prior in block.priors]
        if any(all(prior.name == "constant" for prior in own) for own in (scales, model.b.priors)):
            return None
        designs = model.rows.designs["mu"].items()
        grouped = [e for t, d in designs if (e := t.gaussian_block()) and len(d.indices()) == 1]
        large = sorted(grouped, key=lambda effects: -effects.size)
        together = len(model.b.names) + model.effect_count - sum(effects.size for effects in large)
        while len(large) > 1 and together + large[-1].size <= _MOST_FOR_CROSSED:
            together += large.pop().size
        if model.effects and together > _MOST_TOGETHER:
            return None
        if any(each.size * each.width * together**2 > _MOST_SUMS for each in large):
            return None
        return cls(model, tuple(large))

    @property
    def pays(self) -> bool:
        if len(self.large) > 1 and len(self.model.rows) < _FEWEST_ROWS_FOR_SWEEPS:
            return False
        return len(self.model.b.names) + self.model.effect_count >= _LEAST_SIZE

    def sample(self, wanted: Chains) -> Thinned:
        from bayescli.fitting.exact.linear.squares import checked_squares
        from bayescli.fitting.exact.linear.sweeps import Sweeps

        with checked_squares(self.model, wanted.rng) as squares:
            return Sweeps(squares, self.large, wanted).posterior()


SAMPLER = Collapsed
