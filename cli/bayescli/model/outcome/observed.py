"""What the likelihood reads of each row, besides its predictors."""

from collections.abc import Mapping
from dataclasses import field, replace
from typing import Any

import numpy as np

from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Mask

# brms's codes.
LEFT, EXACT, RIGHT, INTERVAL = -1, 0, 1, 2
CENSORING = {"left": LEFT, "none": EXACT, "right": RIGHT, "interval": INTERVAL}


@immutable(eq=False)
class Observed:
    """`y` is the raw outcome and `modelled` its transform; both are NaN in newdata.

    `known` may hold weights, trials, se, lb, ub, censoring and y2, the upper end of a censored interval.
    `absent` holds the error for each of those that newdata lacks.
    """

    y: Floats
    modelled: Floats
    known: Mapping[str, Floats] = field(default_factory=dict)
    absent: Mapping[str, UserError] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def weights(self) -> Floats | None:
        return self.known.get("weights")

    @property
    def trials(self) -> Floats | None:
        return self.known.get("trials")

    @property
    def censoring(self) -> Floats | None:
        return self.known.get("censoring")

    @property
    def row_weights(self) -> Floats:
        """1 for every row, if there are no weights."""
        return self.known.get("weights", np.ones(len(self)))

    @property
    def row_censoring(self) -> Floats:
        """EXACT for every row, if there is no censoring."""
        return self.known.get("censoring", np.full(len(self), float(EXACT)))

    @property
    def censored(self) -> Mask:
        return self.row_censoring != EXACT

    @property
    def is_truncated(self) -> bool:
        return "lb" in self.known or "ub" in self.known

    @property
    def is_censored_or_truncated(self) -> bool:
        return self.is_truncated or bool(self.censored.any())

    @property
    def gaps(self) -> Mask:
        """The rows of `y | mi()` that have no outcome. Their `y` is a stand-in, and must not be scored."""
        return self.known["gaps"] > 0 if "gaps" in self.known else np.zeros(len(self), dtype=bool)

    def weighted(self, weights: Floats | None) -> "Observed":
        known = {name: array for name, array in self.known.items() if name != "weights"}
        return replace(self, known=known if weights is None else known | {"weights": weights})

    def take(self, rows: Any) -> "Observed":
        known = {name: array[rows] for name, array in self.known.items()}
        return replace(self, y=self.y[rows], modelled=self.modelled[rows], known=known)

    def arrays(self) -> list[np.ndarray]:
        return [self.y, *self.known.values()]
