"""Whether chains have run long enough, asked while they can still run on."""

import numpy as np

from bayescli.fitting.convergence import measures
from bayescli.fitting.diagnostics import LEAST_ESS_A_CHAIN, highest_rhat
from bayescli.fitting.exact.base import InDoubt
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.slicing import line_blocks

# A chain that stays longer has found a place that is proposed too seldom, and would bend a tail.
_LONGEST_STAY, _LONGEST_STAY_SHARE = 25, 0.006
# Chains whose draws are worth less than this share of what is needed would take too long.
_HOPELESS = 0.2
_VALUES_AT_ONCE = 64_000


@immutable
class Mixing:
    """`worth` is the least ESS over the least that passes. `agree` is by R-hat."""

    worth: float
    agree: bool
    stay: int
    chains: int
    draws: int

    @classmethod
    def of(cls, draws: Floats) -> "Mixing":
        """From draws shaped (parameters, chains, draws)."""
        count, chains, length = draws.shape
        parts = [measures(draws[some]) for some in line_blocks(count, chains * length, _VALUES_AT_ONCE)]
        rhat, *sizes = np.nan_to_num(np.hstack(parts))
        moves = np.pad(np.diff(draws) != 0, ((0, 0), (0, 0), (1, 0)), constant_values=True)
        stay = np.diff(np.flatnonzero(moves), append=moves.size).max()
        agree = (rhat <= highest_rhat(np.array(count))).all()
        return cls(
            float(np.min(sizes)) / (LEAST_ESS_A_CHAIN * chains), bool(agree), int(stay), chains, length
        )

    @property
    def is_good(self) -> bool:
        """Runs too short to pass the checks are not held to them."""
        return (self.draws < 2 * LEAST_ESS_A_CHAIN or (self.worth >= 1 and self.agree)) and not self._sticks

    @property
    def is_hopeful(self) -> bool:
        return self.worth > _HOPELESS * min(1, self.draws / 1000)

    def check(self) -> None:
        if self._sticks:
            raise InDoubt(f"a chain stayed in one place for {self.stay} draws")

    @property
    def _sticks(self) -> bool:
        return self.stay > max(_LONGEST_STAY, _LONGEST_STAY_SHARE * self.chains * self.draws)
