"""The draws of a model's parameters, under the names that users see."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from bayescli.language.values import Floats
from bayescli.model.model import Block


@dataclass(frozen=True, eq=False)
class Posterior:
    """`blocks` are shaped (parameters, draws), with one chain's draws after another's.

    `log_priors` holds the log density of each prior in each draw, under a description of what it covers.
    `sampler` holds Stan's statistics (`divergent__` and so on), shaped (chains, draws).
    """

    layout: Mapping[str, Block]
    blocks: Mapping[str, Floats]
    log_priors: Mapping[str, Floats]
    sampler: Mapping[str, Floats]

    @property
    def chains(self) -> int:
        return self.sampler["lp__"].shape[0]

    @property
    def draws(self) -> int:
        """Over all chains."""
        return self.sampler["lp__"].size

    @cached_property
    def parameters(self) -> dict[str, Floats]:
        return {
            name: draws
            for key, block in self.layout.items()
            for name, draws in zip(block.names, self.blocks[key], strict=True)
        }

    def at(self, draws: slice) -> dict[str, Floats]:
        return {key: block[:, draws] for key, block in self.blocks.items()}
